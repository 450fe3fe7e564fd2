"""The exports that carry products, symbols and EC numbers: gene models, FASTA and cross-references."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.arrays import follow, rows_of
from orthospark.core.errors import InputError
from orthospark.core.progress import log
from orthospark.core.schemas import EC, HYPOTHETICAL, NAME_KINDS, PRODUCT, SYMBOL
from orthospark.formats.queries.gff3 import TERMS_KEY, Addition, GeneModels, Model, product_features
from orthospark.formats.tabular import limits, text
from orthospark.formats.tabular.ids import KnownIds, match_ids
from orthospark.go import ec_numbers
from orthospark.go.ontology import DATABASES
from orthospark.results.exports.layouts import Text, term_ids, term_lists
from orthospark.results.exports.selection import Selection
from orthospark.results.files import tsv
from orthospark.results.files.names import SEPARATOR, names_by_record
from orthospark.results.files.reading import ResultFolder

_MODIFIERS = {PRODUCT: "protein", SYMBOL: "gene", EC: "EC_number"}  # as in the headers of NCBI's FASTA files
_GFF3_KEYS = ("product", "gene", "ec_number", TERMS_KEY)
_LINKS = pa.schema({"owner": pa.int64(), "term": pa.int64(), "through": pa.string(), "score": pa.int16()})
_HEADER = re.compile(r"^>[^\S\n]*(\S*)(.*)$", re.MULTILINE)


def gff3(selections: Iterable[Selection], path: str, naming_keys: Sequence[str] = ()) -> Text:
    """`naming_keys` are the attributes that name the proteins, where those are known."""
    models = GeneModels(path, naming_keys)
    if models.is_gtf:
        raise InputError("terms can be added only to GFF3; convert a GTF file first", path)
    for rows in selections:
        proteins = rows.result.proteins
        descriptions = arrays.pick(proteins["description"], rows_of(rows.names, proteins["protein"]))
        placed = models.placed(KnownIds(rows.names, descriptions), rows.result.run.proteome)
        lists = dict(zip(arrays.distinct(rows.owners).tolist(), term_lists(rows)[1].to_pylist(), strict=True))
        found = {place.protein for place in placed}
        if missing := [rows.names[owner].as_py() for owner in lists if owner not in found]:
            log.warning("%s has no feature for %d annotated ids, such as %s", path, len(missing), missing[0])
        names = pa.table(rows.owners_names()).to_pylist()
        additions = _name_additions([(place.model, names[place.protein]) for place in placed])
        additions += [Addition(p.feature, TERMS_KEY, lists[p.protein]) for p in placed if p.protein in lists]
        counts = (f"{key}: {len({id(a.feature) for a in additions if a.key == key}):,}" for key in _GFF3_KEYS)
        tell = log.debug if naming_keys else log.info  # a run's own models always match
        tell("%s", f"gene models matched: {len(placed):,}; features that got {', '.join(counts)}")
        yield from models.with_attributes(additions)


def _name_additions(models: list[tuple[Model, dict[str, str]]]) -> list[Addition]:
    """Nothing is added beside what a model has. NCBI refuses a symbol or EC number on a hypothetical protein."""
    additions, symbols = [], defaultdict(set)
    for model, names in models:
        own = {key.lower(): value for feature in model.values() for key, value in feature.attributes.items()}
        features = product_features(model)
        if names[PRODUCT] and "product" not in own:
            additions += [Addition(feature, "product", [names[PRODUCT]]) for feature in features]
        if own.get("product", names[PRODUCT]).lower() != HYPOTHETICAL:
            if names[EC] and "ec_number" not in own:
                additions.append(Addition(features[0], "ec_number", names[EC].split(SEPARATOR)))
            if names[SYMBOL] and "gene" not in own:
                symbols[model.get("gene", features[0])].add(names[SYMBOL])
    # Isoforms that disagree leave their gene without a symbol.
    return additions + [Addition(gene, "gene", list(own)) for gene, own in symbols.items() if len(own) == 1]


def fasta(result: ResultFolder, path: str) -> Text:
    """The file as it is, with names after each header's own words."""
    proteins = result.proteins
    ids, lines = arrays.whole(proteins["protein"]), proteins["line"].to_numpy()
    names = names_by_record(result.names, proteins["record"].to_numpy())
    cells = {kind: tsv.one_line(column).to_pylist() for kind, column in names.items()}
    first_line, records, matched = 1, 0, 0
    for block in map(bytes.decode, text.read_blocks(path, limits.PROTEOME, record_start=">")):
        headers = list(_HEADER.finditer(block))
        starts = [0, *(header.start() for header in headers)]
        own_lines = first_line + np.cumsum([block.count("\n", *span) for span in pairwise(starts)], dtype=np.int64)
        written = pa.array([header[1] for header in headers], pa.string())
        # A repeated id was renamed in the results, where its line still tells it apart.
        at_line = arrays.positions_in(lines, own_lines)
        is_same = pc.equal(pc.replace_substring_regex(arrays.pick(ids, at_line), r"_\d+$", ""), written)
        rows = np.where(np.asarray(is_same.fill_null(False)), at_line, match_ids(written, ids))
        pieces, done = [], 0
        for header, row in zip(headers, rows.tolist(), strict=True):
            if row >= 0:
                pieces += [block[done : header.end()], *_modifiers(header[2], {k: cells[k][row] for k in NAME_KINDS})]
                done = header.end()
        yield "".join([*pieces, block[done:]]).encode()
        first_line, records, matched = first_line + block.count("\n"), records + len(rows), matched + sum(rows >= 0)
    if not matched:
        raise InputError(f"no header names a protein of {result.run.proteome}, such as {ids[0].as_py()!r}", path)
    log.info("%s", f"{matched:,} of the {records:,} records of {path} are proteins of {result.run.proteome}")


def _modifiers(description: str, names: dict[str, str]) -> Iterator[str]:
    for kind, key in _MODIFIERS.items():
        if names[kind] and f"[{key}=".lower() not in description.lower():
            yield f" [{key}={names[kind].replace(SEPARATOR, ',') if kind == EC else names[kind]}]"


def xrefs(selections: Iterable[Selection]) -> Text:
    """The reactions and pathways that GO gives for the terms, and for the activities that have the EC numbers."""
    yield b"protein\tdatabase\tid\tthrough\tscore\n"
    for rows in selections:
        ontology = rows.result.ontology
        linked = pa.concat_tables([_links_of_terms(rows), _links_of_numbers(rows)])
        parts = []
        for database in DATABASES[1:]:
            terms, ids = ontology.cross_references(database)
            offsets = np.searchsorted(terms, np.arange(len(ontology) + 1))
            owners, places = arrays.spread(offsets, linked["term"].to_numpy())
            parts.append(
                arrays.with_constants(arrays.replaced(linked.take(owners), id=ids.take(places)), database=database)
            )
        order = [("owner", "ascending"), ("database", "ascending"), ("id", "ascending"), ("score", "descending")]
        found = pa.concat_tables(parts).sort_by(order)
        found = found.group_by(["owner", "database", "id"], use_threads=False).aggregate(
            [("through", "first"), ("score", "first")]
        )
        if not ontology.cross_references("RHEA")[0].size:
            log.warning(
                "%s: its ontology has no reactions; build a release with the whole go-basic.obo", rows.result.path
            )
        columns = [found["database"], found["id"], found["through_first"], tsv.scores(found["score_first"])]
        yield tsv.lines([rows.names.take(found["owner"]), *columns])


def _links_of_terms(rows: Selection) -> pa.Table:
    return pa.table([rows.owners, rows.terms, term_ids(rows), rows.scores], _LINKS.names).cast(_LINKS)


def _links_of_numbers(rows: Selection) -> pa.Table:
    """Only a number that one term has: several terms are several reactions, of which the protein may do just one."""
    by_number = defaultdict(list)
    for term, number in rows.result.ontology.ec_numbers.items():
        by_number[number].append(term)
    names = rows.result.names.filter(pc.equal(rows.result.names["kind"], EC))
    owners = follow(rows.protein_owners, rows_of(names["record"], rows.result.proteins["record"]))
    links = [
        {"owner": owner, "term": by_number[number][0], "through": f"EC:{number}", "score": score}
        for owner, number, score in zip(
            owners.tolist(), names["name"].to_pylist(), names["score"].to_pylist(), strict=True
        )
        if ec_numbers.depth(number) == ec_numbers.LEVELS and len(by_number[number]) == 1 and score >= rows.least_score
    ]
    return pa.Table.from_pylist(links, _LINKS)
