"""How much a term says, in bits. `annotated` is a matrix from `Ontology.annotated`."""

from typing import TYPE_CHECKING

import numpy as np

from orthospark.core import arrays
from orthospark.go.metrics import ratio
from orthospark.go.ontology import ASPECTS, Ontology

if TYPE_CHECKING:
    from scipy import sparse


def term_counts(annotated: "sparse.csr_array") -> np.ndarray:
    """How many proteins have each term."""
    return np.bincount(annotated.indices, minlength=annotated.shape[1])


def carried_over(ontology: Ontology, numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Counts by GO number, made under another release of GO, as this one's: no parent has fewer than its child."""
    terms = ontology.index(numbers)
    positions, ancestors = ontology.lineages(terms[terms >= 0])
    carried = np.zeros(len(ontology), counts.dtype)
    np.maximum.at(carried, ancestors, counts[terms >= 0][positions])
    return carried


def shape_counts(ontology: Ontology) -> np.ndarray:
    """How many terms lie at or below each: what stands in for `term_counts` without annotations (Seco et al. 2004)."""
    return np.bincount(ontology.ancestors, minlength=len(ontology))


def frequencies(ontology: Ontology, counts: np.ndarray) -> np.ndarray:
    """Each term's count as a share of its aspect's root's."""
    totals = np.zeros(len(ASPECTS))
    np.maximum.at(totals, ontology.aspects, counts)
    return ratio(counts, totals[ontology.aspects])


def information_content(ontology: Ontology, counts: np.ndarray | None = None) -> np.ndarray:
    """-log2 of each term's frequency. It is finite, and never falls from a parent to its child.

    One more protein is spread over the terms by the ontology's shape. That orders the terms that nothing has, and is
    all there is for an aspect without annotations.
    """
    shape = frequencies(ontology, shape_counts(ontology))
    return np.log2(1 / frequencies(ontology, shape if counts is None else counts + shape)).astype(np.float32)


def information_accretion(ontology: Ontology, annotated: "sparse.csr_array") -> np.ndarray:
    """-log2 P(term | all its parents), after Clark and Radivojac (2013).

    As in CAFA 5, one more protein is taken to have every term, so that a term that nothing has stays finite.
    """
    from scipy import sparse

    parent_counts = np.diff(ontology.parent_offsets)
    counts = term_counts(annotated)
    with_parents = counts.copy()  # which leaves a root at 0 bits
    children = arrays.owners_of(ontology.parent_offsets)
    with_parents[children] = counts[ontology.parents]

    # Only a term with several parents needs the proteins themselves.
    joint = parent_counts[children] > 1
    edges = (np.ones(joint.sum(), np.int8), (ontology.parents[joint], children[joint]))
    parents_had = annotated.astype(np.int8) @ sparse.csr_array(edges, (len(ontology), len(ontology)))
    complete = parents_had.indices[parents_had.data == parent_counts[parents_had.indices]]
    with_parents = np.where(parent_counts > 1, np.bincount(complete, minlength=len(ontology)), with_parents)
    return np.log2((with_parents + 1) / (counts + 1))
