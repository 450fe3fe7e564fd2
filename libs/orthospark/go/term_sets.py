"""Sets of terms per owner, as rows of (owner, term index)."""

import numpy as np

from orthospark.core import arrays
from orthospark.core.arrays import distinct, pair_keys, split_keys
from orthospark.go.ontology import Ontology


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


def most_specific(
    ontology: Ontology, owners: np.ndarray, terms: np.ndarray, slim: np.ndarray | None = None
) -> np.ndarray:
    """Of sorted rows with their ancestors, the lowest among the slim's terms or else all but vague ones."""
    keys = pair_keys(owners, terms)
    barred = (ontology.vague if slim is None else ~slim)[terms]
    covered = np.zeros(len(keys), bool)
    front = np.flatnonzero(~barred)
    while len(front):
        positions, places = arrays.spread(ontology.parent_offsets, terms[front])
        parents = arrays.positions_in(keys, pair_keys(owners[front][positions], ontology.parents[places]))
        parents = parents[parents >= 0]
        front = distinct(parents[barred[parents] & ~covered[parents]])
        covered[parents] = True
    return ~covered & ~barred
