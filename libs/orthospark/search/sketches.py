"""MinHash sketches, by which `build` recognises near-copies."""

import numba
import numpy as np
import pyarrow as pa

from orthospark.core.arrays import unpacked

SKETCH_SIZE = 16
_WORD_RESIDUES = 12  # too long to be shared by chance, even in all of OrthoDB
_WORD_MASK = np.uint64((1 << 5 * _WORD_RESIDUES) - 1)


def sketches(sequences: pa.Array) -> pa.ListArray:
    """Each sequence's lowest word hashes, ascending. A sequence shorter than a word is its own only word."""
    lowest, sizes = _lowest_words(*unpacked(sequences))
    filled = np.arange(SKETCH_SIZE) < sizes[:, None]
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(sizes)).astype(np.int32), lowest[filled])


@numba.njit(cache=True, nogil=True)
def _lowest_words(letters: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nothing = np.iinfo(np.int64).max
    lowest = np.full((len(offsets) - 1, SKETCH_SIZE), nothing, np.int64)
    for row in range(len(offsets) - 1):
        sketch, word = lowest[row], np.uint64(0)
        first_whole = min(offsets[row] + _WORD_RESIDUES, offsets[row + 1]) - 1
        for position in range(offsets[row], offsets[row + 1]):
            word = (word << np.uint64(5) | np.uint64(letters[position] & 31)) & _WORD_MASK
            mixed = word * np.uint64(0x9E3779B97F4A7C15)
            value = np.int64((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9))
            if value < sketch[-1] and position >= first_whole:
                _insert(sketch, value)
    return lowest, (lowest != nothing).sum(axis=1)


@numba.njit(cache=True, nogil=True)
def _insert(sketch: np.ndarray, value: np.int64) -> None:
    place = 0
    while sketch[place] < value:
        place += 1
    if sketch[place] != value:
        for later in range(len(sketch) - 1, place, -1):
            sketch[later] = sketch[later - 1]
        sketch[place] = value
