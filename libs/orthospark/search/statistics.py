"""Karlin-Altschul statistics of BLOSUM62 with gap costs 11 and 1."""

import numpy as np

LAMBDA = 0.267
K = 0.041


def bit_scores(scores: np.ndarray) -> np.ndarray:
    """Alignment scores in bits."""
    return (LAMBDA * np.asarray(scores, np.float64) - np.log(K)) / np.log(2)


def e_values(scores: np.ndarray, query_lengths: np.ndarray, reference_residues: int) -> np.ndarray:
    """How many alignments this good a query would find by chance in a reference of that size."""
    return np.asarray(query_lengths, np.float64) * reference_residues * np.exp2(-bit_scores(scores))
