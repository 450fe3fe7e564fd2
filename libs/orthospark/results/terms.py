"""Sets of terms per owner, as rows of (owner, term index)."""

import numpy as np

from orthospark.core import arrays
from orthospark.go.ontology import PROTEIN_BINDING, Ontology

NOT_FOR_ANNOTATION = "gocheck_do_not_annotate"


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One number for each pair, in the pairs' order."""
    return first.astype(np.int64) << 32 | second.astype(np.uint32)


def split_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 32, keys.astype(np.int32)


def distinct(keys: np.ndarray) -> np.ndarray:
    """The keys, sorted and without repeats. On many integers this is far faster than np.unique's hashing."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=keys[:1] - 1) != 0]


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return arrays.positions_in(sorted_keys, keys) >= 0


def lies_within(ontology: Ontology, terms: np.ndarray, ancestors: np.ndarray) -> np.ndarray:
    """Whether each term is its counterpart or a descendant of it."""
    inside = terms == ancestors
    depths, aspects = np.diff(ontology.ancestor_offsets), ontology.aspects
    open_rows = np.flatnonzero((aspects[terms] == aspects[ancestors]) & (depths[terms] > depths[ancestors]))
    positions, found = ontology.lineages(terms[open_rows])
    inside[open_rows[positions[found == ancestors[open_rows][positions]]]] = True
    return inside & (terms >= 0)


def with_ancestors(ontology: Ontology, owners: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted, distinct rows, roots left out. A term of -1 is skipped."""
    owners, terms = owners[terms >= 0], terms[terms >= 0]
    positions, ancestors = ontology.lineages(terms)
    return split_keys(distinct(pair_keys(owners[positions], ancestors)[~ontology.is_root[ancestors]]))


def reportable(ontology: Ontology, called: np.ndarray) -> np.ndarray:
    """The terms that may be the most specific: those that a run has `called`, and all others that are not vague."""
    allowed = ~ontology.in_subset(NOT_FOR_ANNOTATION)
    binding = ontology.index([PROTEIN_BINDING])
    allowed[ontology.lineages(binding[binding >= 0])[1]] = False
    allowed[called] = True
    return allowed


def most_specific(ontology: Ontology, owners: np.ndarray, terms: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Of sorted rows that include their ancestors, the allowed ones that have no allowed one below them."""
    keys = pair_keys(owners, terms)
    barred = ~allowed[terms]
    covered = np.zeros(len(keys), bool)
    front = np.flatnonzero(~barred)
    while len(front):
        positions, places = arrays.spread(ontology.parent_offsets, terms[front])
        parents = arrays.positions_in(keys, pair_keys(owners[front][positions], ontology.parents[places]))
        parents = parents[parents >= 0]
        front = distinct(parents[barred[parents] & ~covered[parents]])
        covered[parents] = True
    return ~covered & ~barred
