"""What each residue of a query would score against any sequence of the same make, related or not.

A match pays that back. So neither a biased composition nor a tandem repeat gives a hit by itself, while two collagens
that also share their other residues still do.
"""

from typing import NamedTuple

import numpy as np

from orthospark.search.scoring import (
    BLOSUM62,
    LETTER_BITS,
    LETTERS,
    PROFILE_MARGIN,
    Sequences,
    build_profile,
    letters_of,
    profile_size,
    sequence_at,
)
from orthospark.search.simd import (
    TABLE_SIZE,
    at,
    filled,
    greatest,
    kernel,
    load32,
    lowest_bit,
    step,
    store,
    widen,
)

BIAS_UNIT = 8  # biases are in eighths of a point

_REACH = 20  # residues to either side that count as a residue's surroundings
_MILD = BIAS_UNIT  # what lies beyond this counts twice: scores over few letters also vary more
_LONGEST_PERIOD = 64
_REPEAT_SCORE = 19  # of the surroundings against themselves, one period apart; by chance it is about -40
_COPIES = 4  # to either side, that tell what a place in a repeat usually holds

_AVERAGE = "ARNDCQEGHILKMFPSTWYV"
_PERCENT = (8.3, 5.5, 4.1, 5.5, 1.4, 3.9, 6.7, 7.1, 2.3, 5.9, 9.7, 5.8, 2.4, 3.9, 4.7, 6.6, 5.3, 1.1, 2.9, 6.9)
# How much better two letters score than the second does against Swiss-Prot's average residue.
_EXCESS = np.rint(BIAS_UNIT * (BLOSUM62 - np.dot(_PERCENT, BLOSUM62[letters_of(_AVERAGE)]) / 100)).astype(np.int16)


class _Self(NamedTuple):
    """A sequence with its own profile, and a vector's worth of periods."""

    text: np.ndarray
    profile: np.ndarray
    stride: int
    longest: int


def measure_bias(sequences: Sequences) -> np.ndarray:
    """A value for each residue, at its place in the sequences' text."""
    longest = int(np.diff(sequences.offsets).max(initial=0))
    bias, profile = np.empty(len(sequences.text), np.int8), np.empty(profile_size(TABLE_SIZE, longest), np.int8)
    _measure(sequences, profile, np.empty(TABLE_SIZE, np.int16), bias)
    return bias


@kernel
def _measure(sequences: Sequences, profile: np.ndarray, sums: np.ndarray, bias: np.ndarray) -> None:
    for index in range(len(sequences.offsets) - 1):
        text, start = sequence_at(sequences, index), at(sequences.offsets, index)
        _measure_composition(text, sums, bias, start)
        stride = build_profile(text, BLOSUM62, LETTERS, profile)
        for longest in range(TABLE_SIZE, _LONGEST_PERIOD + 1, TABLE_SIZE):  # a short period hides behind its multiples
            _raise_in_repeats(_Self(text, profile, stride, longest), bias, start)


@step
def _measure_composition(text: np.ndarray, sums: np.ndarray, bias: np.ndarray, start: int) -> None:
    """How much better each residue scores against its surroundings than against average residues."""
    window = filled(load32(_EXCESS, 0), 0)
    for row in range(min(len(text), _REACH)):
        window = window + load32(_EXCESS, (at(text, row) & LETTER_BITS) * TABLE_SIZE)
    for row in range(len(text)):
        if row + _REACH < len(text):
            window = window + load32(_EXCESS, (at(text, row + _REACH) & LETTER_BITS) * TABLE_SIZE)
        if row > _REACH:
            window = window - load32(_EXCESS, (at(text, row - _REACH - 1) & LETTER_BITS) * TABLE_SIZE)
        store(sums, 0, window)
        letter = at(text, row) & LETTER_BITS
        others = at(sums, letter) - at(_EXCESS, letter * TABLE_SIZE + letter)
        excess = (others + _REACH) // (2 * _REACH)
        store(bias, start + row, min(excess + max(excess - _MILD, 0), 127))


@step
def _raise_in_repeats(own: _Self, bias: np.ndarray, start: int) -> None:
    """Within a tandem repeat, a residue is measured against its own place in the other copies too."""
    text, window = own.text, filled(load32(_EXCESS, 0), 0)  # a lane for each period, the longest first
    for row in range(min(len(text), _REACH)):
        window = window + widen(_against_earlier(own, row), window)
    for row in range(len(text)):
        if row + _REACH < len(text):
            window = window + widen(_against_earlier(own, row + _REACH), window)
        if row > _REACH:
            window = window - widen(_against_earlier(own, row - _REACH - 1), window)
        if window > _REPEAT_SCORE:
            period, letter = own.longest - lowest_bit(window == greatest(window)), at(text, row) & LETTER_BITS
            total = copies = 0
            for other in range(row - _COPIES * period, row + _COPIES * period + 1, period):
                if 0 <= other < len(text) and other != row:
                    total += at(_EXCESS, (at(text, other) & LETTER_BITS) * TABLE_SIZE + letter)
                    copies += 1
            store(bias, start + row, max(at(bias, start + row), total // max(copies, 1)))


@step
def _against_earlier(own: _Self, row: int) -> np.ndarray:
    """A residue's scores against the one a period before it."""
    return load32(own.profile, (at(own.text, row) & LETTER_BITS) * own.stride + PROFILE_MARGIN + row - own.longest)
