"""Lin's similarity (1998): twice the information content that two terms share, over the sum of their own."""

import numba
import numpy as np

from orthospark.go.ontology import Ontology


def most_similar(
    ontology: Ontology,
    content: np.ndarray,
    asked: tuple[np.ndarray, np.ndarray],
    offered: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """For each asked (owner, term index), the row of that owner's most similar offered term, and their similarity.

    Both sets are sorted by owner. The row is -1 where no offered term shares any information; ties go to the first.
    """
    owners, terms, offered_owners, offered_terms = (column.astype(np.int32) for column in (*asked, *offered))
    return _most_similar(
        owners, terms, offered_owners, offered_terms, ontology.ancestors, ontology.ancestor_offsets, content
    )


@numba.njit(cache=True, nogil=True)
def _most_similar(
    owners: np.ndarray,
    terms: np.ndarray,
    offered_owners: np.ndarray,
    offered_terms: np.ndarray,
    ancestors: np.ndarray,
    offsets: np.ndarray,
    content: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    # Through one shared ancestor, the most similar term is the least informative one below it. Noting that term at
    # every ancestor replaces the comparison of all pairs by one walk up from each term.
    noted_for = np.full(len(content), -1, np.int32)
    noted_row = np.zeros(len(content), np.int32)
    noted_content = np.zeros(len(content), np.float32)
    rows, similarities = np.full(len(terms), -1, np.int32), np.zeros(len(terms), np.float32)
    offer = 0
    for asked in range(len(terms)):
        owner, term = owners[asked], terms[asked]
        while offer < len(offered_terms) and offered_owners[offer] <= owner:
            other = offered_terms[offer]
            for ancestor in ancestors[offsets[other] : offsets[other + 1]]:
                if noted_for[ancestor] != offered_owners[offer] or content[other] < noted_content[ancestor]:
                    noted_for[ancestor], noted_row[ancestor] = offered_owners[offer], offer
                    noted_content[ancestor] = content[other]
            offer += 1
        for ancestor in ancestors[offsets[term] : offsets[term + 1]]:
            if noted_for[ancestor] == owner and content[ancestor] > 0:
                lin = np.float32(2 * content[ancestor] / (content[term] + noted_content[ancestor]))
                if lin > similarities[asked] or (lin == similarities[asked] and noted_row[ancestor] < rows[asked]):
                    rows[asked], similarities[asked] = noted_row[ancestor], lin
    return rows, similarities
