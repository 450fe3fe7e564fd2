"""What ranking and alignment share: sequences as bytes, BLOSUM62, score profiles and bands.

Throughout, a *letter* is the low five bits of a residue's ASCII code, a *row* is a position in the query, a *column* a
position in the target, and a *diagonal* is column minus row.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from Bio.Align import substitution_matrices
from numba import njit

from orthospark.core.arrays import unpacked
from orthospark.search.simd import LANES, TABLE_SIZE, at, filled, load, load32, look_up, step, store

GAP_OPEN = 11
GAP_EXTEND = 1
LETTER_BITS = TABLE_SIZE - 1
PROFILE_MARGIN = 2 * LANES

_SPREAD_BITS = 12
_ORDER = "ARNDCQEGHILKMFPSTWYVBZX"


def letters_of(residues: str) -> np.ndarray:
    """The letters of a string of residues."""
    return np.frombuffer(residues.encode(), np.uint8) & LETTER_BITS


def _blosum62() -> np.ndarray:
    """Scores by letter. J, O, U and whatever is no residue score as X."""
    scores = np.array(substitution_matrices.load("BLOSUM62").select(_ORDER), np.int8)
    place = np.full(TABLE_SIZE, _ORDER.index("X"))
    place[letters_of(_ORDER)] = range(len(_ORDER))
    return np.ascontiguousarray(scores[place][:, place])


BLOSUM62 = _blosum62()
LETTERS = letters_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ").astype(np.int64)


class Sequences(NamedTuple):
    """An Arrow array of strings as kernels read it."""

    text: np.ndarray
    offsets: np.ndarray


def sequences_of(strings: pa.Array | pa.ChunkedArray) -> Sequences:
    return Sequences(*unpacked(strings))


@njit(inline="always")  # a step may not return a new view
def sequence_at(sequences: Sequences, index: int) -> np.ndarray:
    """One sequence's text."""
    return sequences.text[at(sequences.offsets, index) : at(sequences.offsets, index + 1)]


def profile_size(rows: int, longest: int) -> int:
    """The bytes needed by the profile of a sequence."""
    return rows * (longest + 2 * PROFILE_MARGIN + LANES)


@step
def build_profile(text: np.ndarray, matrix: np.ndarray, rows: np.ndarray, profile: np.ndarray) -> int:
    """Score each of a matrix's `rows` against a sequence, with margins of -1, and return the stride.

    The score of row `r` and column `c` is `profile[r * stride + PROFILE_MARGIN + c]`.
    """
    stride = (len(text) + 2 * PROFILE_MARGIN + LANES - 1) & -LANES
    margin = filled(load(profile, 0), -1)
    for row in rows:
        first = row * stride + PROFILE_MARGIN
        translate(text, matrix[row], profile, first)
        for column in range(0, PROFILE_MARGIN, LANES):
            store(profile, first - PROFILE_MARGIN + column, margin)
            store(profile, first + len(text) + column, margin)
    return stride


@step
def translate(text: np.ndarray, table: np.ndarray, out: np.ndarray, start: int) -> None:
    """Write `table[letter]` for each residue from `out[start]` on, reading nothing past the end of the text."""
    if len(text) < TABLE_SIZE:
        for position in range(len(text)):
            store(out, start + position, at(table, at(text, position) & LETTER_BITS))
        return
    for chunk in range(0, len(text), TABLE_SIZE):
        position = min(chunk, len(text) - TABLE_SIZE)
        store(out, start + position, look_up(load32(table, 0), load32(text, position) & LETTER_BITS))


@step
def pack_band(low: int, high: int) -> int:
    """The `diagonal` of a candidate: the range of diagonals on which it was found, in 32 bits."""
    return low << _SPREAD_BITS | min(high - low, (1 << _SPREAD_BITS) - 1)


@step
def unpack_band(band: int) -> tuple[int, int]:
    """The lowest and highest diagonal given to `pack_band`."""
    low = band >> _SPREAD_BITS
    return low, low + (band & (1 << _SPREAD_BITS) - 1)
