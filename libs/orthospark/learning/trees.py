"""Kernels that walk a Forest's trees."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def margins(
    features: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    lefts: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    total = np.zeros(features.shape[1], np.float32)
    for row in range(len(total)):
        for node in roots[:-1]:
            while lefts[node] >= 0:
                node = lefts[node] + (features[splits[node], row] >= thresholds[node])
            total[row] += values[node]
    return total


@numba.njit(cache=True, nogil=True)
def effects(
    features: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    lefts: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    total = np.zeros(features.shape, np.float32)
    for row in range(features.shape[1]):
        for node in roots[:-1]:
            while lefts[node] >= 0:
                child = lefts[node] + (features[splits[node], row] >= thresholds[node])
                total[splits[node], row] += values[child] - values[node]
                node = child
    return total
