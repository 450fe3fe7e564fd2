"""The Gene Ontology as arrays, small enough to broadcast.

Tables name a term by its GO number. Kernels name it by its index here; indexes follow the numbers' order.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.errors import InputError
from orthospark.go import ec_numbers

if TYPE_CHECKING:
    from scipy import sparse

ASPECTS = ("MF", "BP", "CC")
PROTEIN_BINDING = 5515
DO_NOT_ANNOTATE = "gocheck_do_not_annotate"
DO_NOT_MANUALLY_ANNOTATE = "gocheck_do_not_manually_annotate"
DATABASES = ("EC", "RHEA", "MetaCyc", "KEGG_REACTION", "KEGG_PATHWAY", "Reactome")  # whose cross-references are kept
_NO_XREFS = pa.array([], pa.list_(pa.string()))


@dataclass(frozen=True)
class Term:
    """A live term. Parents are over is_a and part_of; aliases are ids that were merged into it or replaced by it."""

    number: int
    name: str
    aspect: str
    parents: tuple[int, ...] = ()
    aliases: tuple[int, ...] = ()
    subsets: tuple[str, ...] = ()
    is_a: tuple[int, ...] = ()  # those of `parents` that it is a kind of
    xrefs: tuple[str, ...] = ()  # the same reaction or pathway elsewhere, such as EC:2.7.1.1 or RHEA:22740


def go_id(number: int) -> str:
    return f"GO:{number:07d}"


def go_ids(numbers: np.ndarray | pa.Array | pa.ChunkedArray) -> pa.Array:
    digits = pc.utf8_lpad(pc.cast(numbers, pa.string()), 7, "0")
    return pc.binary_join_element_wise("GO:", digits, "")


class Ontology:
    """One row of `table` per live term, which is also how a release and a result folder keep it."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table.combine_chunks()
        self.version: str = table.schema.metadata[b"version"].decode()
        self.numbers: np.ndarray = self.table["number"].to_numpy()
        self.aspects: np.ndarray = self.table["aspect"].to_numpy()  # positions in ASPECTS
        self.names: pa.Array = arrays.whole(self.table["name"])
        self.parent_offsets, self.parents = arrays.unnest(self.table["parents"])
        self.ancestor_offsets, self.ancestors = arrays.unnest(self.table["ancestors"])  # sorted, itself included
        self.is_root: np.ndarray = np.diff(self.parent_offsets) == 0

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return Ontology, (self.table,)

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def from_terms(cls, terms: Iterable[Term], version: str = "") -> Ontology:
        """Edges to unknown terms and between aspects are dropped, as CAFA drops them."""
        ordered = sorted(terms, key=lambda term: term.number)
        index = {term.number: position for position, term in enumerate(ordered)}

        def within_aspect(term: Term, numbers: tuple[int, ...]) -> list[int]:
            return sorted({index[n] for n in numbers if n in index and ordered[index[n]].aspect == term.aspect})

        parents = [within_aspect(term, term.parents) for term in ordered]
        indexes = pa.list_(pa.int32())
        columns = {
            "number": pa.array([term.number for term in ordered], pa.int32()),
            "name": pa.array([term.name for term in ordered], pa.string()),
            "aspect": pa.array([ASPECTS.index(term.aspect) for term in ordered], pa.int8()),
            "parents": pa.array(parents, indexes),
            "is_a": pa.array([within_aspect(term, term.is_a) for term in ordered], indexes),
            "ancestors": pa.array(_ancestor_lists(parents, ordered), indexes),
            "aliases": pa.array([[n for n in term.aliases if n not in index] for term in ordered], indexes),
            "subsets": pa.array([term.subsets for term in ordered], pa.list_(pa.string())),
            "xrefs": pa.array([term.xrefs for term in ordered], pa.list_(pa.string())),
        }
        return cls(pa.table(columns, metadata={"version": version}))

    @cached_property
    def _index_by_number(self) -> np.ndarray:
        offsets, aliases = arrays.unnest(self.table["aliases"])
        lookup = np.full(max(self.numbers.max(initial=0), aliases.max(initial=0)) + 2, -1, np.int32)
        lookup[aliases] = arrays.owners_of(offsets)
        lookup[self.numbers] = np.arange(len(self))
        return lookup

    def index(self, numbers: np.ndarray | pa.Array | pa.ChunkedArray | list[int]) -> np.ndarray:
        """Each GO number's index, following merges and replacements; -1 where it is unknown or obsolete."""
        return self._index_by_number.take(np.asarray(numbers, np.int32), mode="clip")

    def in_subset(self, name: str) -> np.ndarray:
        offsets, subsets = arrays.unnest(self.table["subsets"])
        mask = np.zeros(len(self), bool)
        mask[arrays.owners_of(offsets)[subsets == name]] = True
        return mask

    def cross_references(self, database: str) -> tuple[np.ndarray, pa.Array]:
        """Rows of term index and id in that database, sorted by term. Releases of format 1 kept none."""
        lists = arrays.whole(self.table["xrefs"]) if "xrefs" in self.table.column_names else _NO_XREFS
        own = pc.starts_with(lists.flatten(), f"{database}:")
        ids = pc.utf8_slice_codeunits(lists.flatten().filter(own), len(database) + 1)
        return pc.list_parent_indices(lists).filter(own).to_numpy(), ids

    @cached_property
    def ec_numbers(self) -> dict[int, str]:
        """By term index, the EC number of each activity that has one. Several numbers give what they share."""
        terms, ids = self.cross_references("EC")
        listed = defaultdict[int, list[str]](list)
        for term, number in zip(terms.tolist(), map(ec_numbers.parse, ids.to_pylist()), strict=True):
            listed[term] += filter(None, [number and ec_numbers.current(number)])
        return {
            term: found for term, own in listed.items() if (found := ec_numbers.shared(ec_numbers.most_specific(own)))
        }

    @cached_property
    def vague(self) -> np.ndarray:
        """The terms that say too little to be a protein's only row. A result folder keeps those of its own run."""
        if "vague" in self.table.column_names:
            return self.table["vague"].to_numpy()
        listed = re.findall(r"^GO:(\d+)", resources.files(__package__).joinpath("groupings.tsv").read_text(), re.M)
        groupings = np.isin(self.numbers, np.array(listed, np.int32))
        return self.not_for_annotation | self.in_subset(DO_NOT_MANUALLY_ANNOTATE) | groupings

    def with_vague(self, vague: np.ndarray) -> Ontology:
        return Ontology(arrays.replaced(self.table, vague=vague).replace_schema_metadata(self.table.schema.metadata))

    @property
    def not_for_annotation(self) -> np.ndarray:
        """The terms that GO accepts in no annotation, and bare (protein) binding."""
        barred = self.in_subset(DO_NOT_ANNOTATE)
        for term in np.flatnonzero(self.numbers == PROTEIN_BINDING).tolist():
            barred[self.ancestors_of(term)] = True
        return barred

    def at_or_below(self, numbers: Iterable[int]) -> np.ndarray:
        """True for these GO numbers and their descendants. Aliases are not followed, for they lead to broader terms."""
        return self._at_or_below(frozenset(numbers)).copy()

    @cached_property
    def _at_or_below(self) -> Callable[[frozenset[int]], np.ndarray]:
        """Many taxa break the same constraints."""
        return lru_cache(256)(lambda numbers: self.with_descendants(np.isin(self.numbers, list(numbers))))

    def ancestors_of(self, term: int) -> np.ndarray:
        return self.ancestors[self.ancestor_offsets[term] : self.ancestor_offsets[term + 1]]

    def with_descendants(self, mask: np.ndarray) -> np.ndarray:
        """The masked terms and all that lie below them."""
        return np.logical_or.reduceat(mask[self.ancestors], self.ancestor_offsets[:-1])

    def lineages(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every (position in `terms`, ancestor) pair, each term being its own ancestor."""
        positions, places = arrays.spread(self.ancestor_offsets, terms)
        return positions, self.ancestors[places]

    @cached_property
    def closure(self) -> sparse.csr_array:
        """True at [term, ancestor]."""
        from scipy import sparse

        ones = np.ones(len(self.ancestors), bool)
        return sparse.csr_array((ones, self.ancestors, self.ancestor_offsets.astype(np.int32)), (len(self), len(self)))

    def annotated(self, owners: np.ndarray, terms: np.ndarray, count: int) -> sparse.csr_array:
        """True at [owner, term] for the given term indexes and their ancestors. An index of -1 is skipped."""
        from scipy import sparse

        known = terms >= 0
        pairs = (owners[known].astype(np.int32), terms[known].astype(np.int32))
        direct = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), (count, len(self)))
        return direct @ self.closure

    def annotated_lists(self, labels: pa.Array | pa.ChunkedArray) -> sparse.csr_array:
        """The same from a list of GO numbers per owner."""
        offsets, numbers = arrays.unnest(labels)
        return self.annotated(arrays.owners_of(offsets), self.index(numbers), len(labels))


def _ancestor_lists(parents: list[list[int]], terms: list[Term]) -> list[list[int]]:
    ancestors: list[set[int]] = [set() for _ in parents]
    try:
        for term in TopologicalSorter(dict(enumerate(parents))).static_order():
            ancestors[term] = {term}.union(*(ancestors[parent] for parent in parents[term]))
    except CycleError as error:
        cycle = ", ".join(go_id(terms[term].number) for term in error.args[1])
        raise InputError(f"the ontology has a cycle over is_a and part_of: {cycle}") from error
    return [sorted(found) for found in ancestors]
