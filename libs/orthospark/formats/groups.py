"""Orthogroups: rows of protein and group, or one of OrthoFinder's tables."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays, schemas
from orthospark.core.errors import InputError
from orthospark.formats.columns import PROTEIN_NAMES
from orthospark.formats.tables import NO_HEADER, Header, Rows, TableFile

_GROUP_NAMES = ("hog", "orthogroup", "orthogroupid", "group", "groupid", "og", "ogid", "cluster", "family")
_TREE_NAMES = ("hog", "og", "genetreeparentclade")  # the leading columns of OrthoFinder's N0.tsv
_NO_GROUP = ["", "-", "NA", "N/A", "\\N"]


def read_groups(path: str) -> pa.Table:
    """SOURCE_MEMBERS under the file's own ids. Of a protein's groups, the larger is the more ancient."""
    table = TableFile(path)
    header = table.find_header({*_GROUP_NAMES, *PROTEIN_NAMES, *_TREE_NAMES})
    protein, group = header.position(*PROTEIN_NAMES), header.position(*_GROUP_NAMES)
    first = min(next(place for place, cell in enumerate([*row, "end"]) if cell) for row in table.head.values())
    first_members = _first_member_column(table, header, first) if protein is None else None
    if first_members is not None:
        data_lines = [line for line, row in table.head.items() if header is NO_HEADER and _is_group(row[first])]
        blocks = [_listed(rows, first, first_members) for rows in table.rows(header, min(data_lines, default=1))]
    else:
        protein = (first + 1 if group == first else first) if protein is None else protein
        group = (first + 1 if protein == first else first) if group is None else group
        blocks = [_paired(rows, protein, group) for rows in table.rows(header)]
    members = [block.filter((pc.field("gene") != "") & ~pc.field("group").isin(_NO_GROUP)) for block in blocks]
    if not sum(map(len, members)):
        raise InputError("no groups here; expected rows of protein and group, or OrthoFinder's Orthogroups.tsv", path)
    return _with_depths(pa.concat_tables(members))


def _first_member_column(table: TableFile, header: Header, first: int) -> int | None:
    """Where the lists of members begin, if the table has a row per group."""
    if header is not NO_HEADER and header.position(*_GROUP_NAMES) == first:
        return first + max(1, sum(key in _TREE_NAMES for key in header.keys[: first + len(_TREE_NAMES)]))
    return first + 1 if any(_is_group(row[first]) for row in table.head.values()) else None


def _is_group(cell: str) -> bool:
    """An id of OrthoFinder's or OrthoDB's kind."""
    return bool(re.fullmatch(r"(N\d+\.H)?OG\d{7}|\d+at\d+", cell))


def _paired(rows: Rows, protein: int, group: int) -> pa.Table:
    proteins = rows.column(protein)
    problem = "expected one protein, found {}; a table of lists needs its groups first, under the name Orthogroup"
    rows.refuse(pc.and_(pc.match_substring(proteins, ", "), pc.not_equal(rows.column(group), "")), problem, proteins)
    return pa.table({"gene": proteins, "group": rows.column(group)})


def _listed(rows: Rows, group: int, first_members: int) -> pa.Table:
    places, cells = rows.cells_from(first_members)
    lists = pc.split_pattern(cells, ",")
    groups = rows.column(group).take(places[pc.list_parent_indices(lists).to_numpy()])
    return pa.table({"gene": pc.utf8_trim_whitespace(lists.flatten()), "group": groups})


def _with_depths(members: pa.Table) -> pa.Table:
    genes, groups = (arrays.whole(members[name]).dictionary_encode() for name in ("gene", "group"))
    keys = arrays.pair_keys(genes.indices.to_numpy(), groups.indices.to_numpy())
    gene, group = arrays.split_keys(arrays.distinct(keys))
    sizes = np.bincount(group)
    order = np.lexsort((pc.rank(groups.dictionary).to_numpy()[group], -sizes[group], gene))
    columns = [genes.dictionary.take(gene[order]), groups.dictionary.take(group[order])]
    return pa.table([*columns, arrays.places_in_runs(gene[order])], schemas.SOURCE_MEMBERS)
