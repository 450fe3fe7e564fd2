"""The tree of organisms, as arrays that hold all of NCBI's millions of nodes."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.errors import InputError

MERGED = "merged"  # the rank of a retired id, whose parent is the id that replaced it
DEEPEST = 100  # ends the climb in a taxonomy that has a cycle
NODES = pa.schema(
    [
        ("taxon", pa.int32()),
        ("parent", pa.int32()),  # a root's is itself, or 0
        ("rank", pa.string()),
        ("name", pa.string()),
        ("synonyms", pa.list_(pa.string())),
    ]
)
CODE = "genetic_code"  # a further column, if the taxonomy came from the whole of NCBI's nodes.dmp
BACTERIA, ARCHAEA, EUKARYOTES = 2, 2157, 2759

_ID = re.compile(r"(?:ncbitaxon:|taxon:|taxid:|txid|ox=)?\s*([0-9]{1,9})(?:\.0)?")
_RANK_PREFIX = re.compile(r"^[a-z]{1,2}__")  # as in GTDB's d__Bacteria
_TOP_RANKS = ("superkingdom", "domain")


class Taxonomy:
    """One row of `table` per taxon, sorted by id, which is also how a release keeps it."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table.combine_chunks()
        self.complete = (table.schema.metadata or {}).get(b"complete") == b"true"
        self._taxa: np.ndarray = self.table["taxon"].to_numpy()
        self._parents: np.ndarray = self.table["parent"].to_numpy()
        self._is_merged: np.ndarray = pc.equal(self.table["rank"], MERGED).to_numpy()
        self._lineages: dict[int, list[int]] = {}  # those that were asked for

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return Taxonomy, (self.table,)

    def __len__(self) -> int:
        return int(np.count_nonzero(~self._is_merged))

    @classmethod
    def of(cls, nodes: pa.Table, *, complete: bool) -> Taxonomy:
        """From rows of NODES in any order; a taxon's first row counts. Complete lineages skip no ancestor."""
        _, first = np.unique(nodes["taxon"].to_numpy(), return_index=True)
        return cls(nodes.take(first).replace_schema_metadata({"complete": str(complete).lower()}))

    @classmethod
    def empty(cls) -> Taxonomy:
        return cls.of(NODES.empty_table(), complete=False)

    def _row(self, taxon: int) -> int:
        if not 0 < taxon < 2**31:
            return -1
        return int(arrays.positions_in(self._taxa, np.array([taxon], np.int32))[0])

    def _rows_above(self, taxon: int) -> list[int]:
        rows: list[int] = []
        while (row := self._row(taxon)) >= 0 and row not in rows:
            rows.append(row)
            taxon = self._parents[row]
        return [row for row in rows if not self._is_merged[row]]

    def _cell(self, column: str, taxon: int) -> str:
        row = self._row(taxon)
        if row >= 0 and self._is_merged[row]:
            row = self._row(self._parents[row])
        return "" if row < 0 else self.table[column][row].as_py() or ""

    def lineage(self, taxon: int) -> list[int]:
        """From the root down to the taxon, under its current id; empty if it is unknown."""
        if taxon not in self._lineages:
            self._lineages[taxon] = self._taxa[self._rows_above(taxon)[::-1]].tolist()
        return list(self._lineages[taxon])

    def enclosing(self, taxa: np.ndarray, clades: Iterable[int]) -> np.ndarray:
        """For each taxon, the nearest of these clades in its lineage, or 0."""
        wanted, found = np.fromiter(clades, np.int32), np.zeros(len(taxa), np.int32)
        rows = arrays.positions_in(self._taxa, taxa)
        for _ in range(DEEPEST):
            if not len(climbing := np.flatnonzero(rows >= 0)):
                break
            here, above = self._taxa[rows[climbing]], self._parents[rows[climbing]]
            arrived = np.isin(here, wanted)
            found[climbing[arrived]] = here[arrived]
            rows[climbing] = np.where(arrived | (above == here), -1, arrays.positions_in(self._taxa, above))
        return found

    def name(self, taxon: int) -> str:
        """The scientific name; empty if the taxon is unknown."""
        return self._cell("name", taxon)

    def rank(self, taxon: int) -> str:
        return self._cell("rank", taxon)

    def genetic_code(self, taxon: int) -> int | None:
        """That of the taxon's nuclear or prokaryotic genes, if the taxonomy has it."""
        rows = self._rows_above(taxon) if CODE in self.table.column_names else []
        return (self.table[CODE][rows[0]].as_py() or None) if rows else None

    def restricted(self, taxa: Iterable[int]) -> Taxonomy:
        """These taxa, their ancestors, and the retired ids of both."""
        kept = np.zeros(len(self._taxa), bool)
        wanted = np.fromiter(taxa, np.int32)
        while len(wanted):
            rows = arrays.positions_in(self._taxa, np.unique(wanted))
            rows = rows[rows >= 0]
            wanted = self._parents[rows[~kept[rows]]]
            kept[rows] = True
        return Taxonomy(self.table.filter(kept | (self._is_merged & np.isin(self._parents, self._taxa[kept]))))

    def merged_with(self, other: Taxonomy) -> Taxonomy:
        """With the other's taxa that this one lacks."""
        nodes = pa.concat_tables([self.table, other.table], promote_options="permissive")
        return Taxonomy.of(nodes, complete=self.complete if len(self) else other.complete)

    def resolve(self, text: str) -> int:
        """The taxon that an id, a name or a lineage means, or else its nearest known ancestor."""
        parts = [text] if self._exactly(text) else re.split("[;,]", text)
        candidates = [found for found in map(self._nearest, parts) if found]
        if not candidates:
            advice = "give an NCBI id, a scientific name, or a lineage such as 'Viridiplantae; Chlorophyta'"
            if not self.complete:
                advice += ", or build the release with --taxonomy"
            raise InputError(f"the taxon {text!r} is not in the taxonomy; {advice}")

        def merit(taxon: int) -> tuple[int, bool]:
            agreeing = set(self.lineage(taxon))
            # Bacteria is also a genus of stick insects.
            return sum(bool(agreeing & found) for found in candidates), self.rank(taxon) in _TOP_RANKS

        merits = {taxon: merit(taxon) for found in candidates for taxon in found}
        best = sorted(taxon for taxon in merits if merits[taxon] == max(merits.values()))
        if len(best) > 1:
            choices = ", ".join(f"{taxon} ({self._described(taxon)})" for taxon in best[:8])
            raise InputError(f"the taxon {text!r} is ambiguous; give one of the ids {choices}")
        return best[0]

    def _described(self, taxon: int) -> str:
        lineage = self.lineage(taxon)
        return self.name(taxon) + (f", in {self.name(lineage[-2])}" if len(lineage) > 1 else "")

    def _nearest(self, text: str) -> set[int]:
        """A strain falls back to its species, and that to its genus."""
        words = _normalised(text).split()[:12]
        attempts = (self._exactly(" ".join(words[:count])) for count in range(len(words), 0, -1))
        return next(filter(None, attempts), set())

    def _exactly(self, text: str) -> set[int]:
        text = _normalised(text)
        if number := _ID.fullmatch(text):
            return set(self.lineage(int(number[1]))[-1:])
        rows = pc.indices_nonzero(pc.equal(self._lower_names, text)).to_numpy()
        if not len(rows):
            owners, synonyms = self._lower_synonyms
            rows = owners[pc.indices_nonzero(pc.equal(synonyms, text)).to_numpy()]
        return set(self._taxa[rows].tolist()) if text else set()

    @cached_property
    def _lower_names(self) -> pa.Array:
        return _lower(arrays.whole(self.table["name"]))

    @cached_property
    def _lower_synonyms(self) -> tuple[np.ndarray, pa.Array]:
        synonyms = arrays.whole(self.table["synonyms"])
        return pc.list_parent_indices(synonyms).to_numpy(), _lower(synonyms.flatten())


def _normalised(text: str) -> str:
    return " ".join(_RANK_PREFIX.sub("", text.strip().lower()).replace("_", " ").split())


def _lower(names: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_lower(names), "_", " ")
