"""Karlin-Altschul statistics of BLOSUM62 with gap costs 11 and 1."""

import numpy as np

LAMBDA = 0.267
K = 0.041

_TYPICAL_LENGTH = 360  # of a reference protein


def bit_scores(scores: np.ndarray) -> np.ndarray:
    """Alignment scores in bits."""
    return (LAMBDA * np.asarray(scores, np.float64) - np.log(K)) / np.log(2)


def e_values(scores: np.ndarray, query_lengths: np.ndarray, reference_residues: int) -> np.ndarray:
    """How many alignments this good a query would find by chance in a reference of that size."""
    target_starts = reference_residues * _starts(_TYPICAL_LENGTH, scores) / _TYPICAL_LENGTH
    return _starts(query_lengths, scores) * target_starts * np.exp2(-bit_scores(scores))


def _starts(lengths: np.ndarray | int, scores: np.ndarray) -> np.ndarray:
    """At how many places in a sequence a chance alignment can start and still have room to reach its score.

    Such an alignment's length has a mean and a variance that grow in step with the score.
    """
    scores = np.maximum(np.asarray(scores, np.float64), 1)
    needed, spread = np.maximum(1.9 * scores - 27, 0), 3 * np.sqrt(scores)
    return np.maximum(spread * np.logaddexp(0, (lengths - needed) / spread), 1)
