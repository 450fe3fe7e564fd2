"""Scores made consistent with the ontology."""

import numba
import numpy as np

from orthospark.go.ontology import Ontology


def propagate(
    ontology: Ontology, owners: np.ndarray, terms: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each ancestor the best score at or below it.

    Takes rows of (owner, term index, score) in any order, with repeats; rows with a term of -1 or a score of 0 are
    skipped. Returns such rows, roots included, sorted by owner and term.
    """
    order = np.argsort(owners, kind="stable")
    order = order[(terms[order] >= 0) & (scores[order] > 0)]
    rows = owners[order].astype(np.int32), terms[order].astype(np.int32), scores[order].astype(np.float32)
    return _propagate(*rows, ontology.ancestor_offsets, ontology.ancestors.astype(np.int32))


@numba.njit(cache=True, nogil=True)
def _propagate(
    owners: np.ndarray, terms: np.ndarray, scores: np.ndarray, offsets: np.ndarray, ancestors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    best = np.zeros(len(offsets) - 1, np.float32)
    touched = np.empty(len(best), np.int32)
    # Pages that are never written cost nothing, so the bound may be generous.
    bound = 0
    for term in terms:
        bound += offsets[term + 1] - offsets[term]
    out_owners, out_terms, out_scores = (
        np.empty(bound, np.int32),
        np.empty(bound, np.int32),
        np.empty(bound, np.float32),
    )
    size = count = 0
    for row in range(len(owners)):
        if scores[row] > best[terms[row]]:
            for ancestor in ancestors[offsets[terms[row]] : offsets[terms[row] + 1]]:
                if best[ancestor] == 0:
                    touched[count] = ancestor
                    count += 1
                best[ancestor] = max(best[ancestor], scores[row])
        if row + 1 == len(owners) or owners[row + 1] != owners[row]:
            for term in np.sort(touched[:count]):
                out_owners[size], out_terms[size], out_scores[size] = owners[row], term, best[term]
                best[term] = 0
                size += 1
            count = 0
    return out_owners[:size].copy(), out_terms[:size].copy(), out_scores[:size].copy()
