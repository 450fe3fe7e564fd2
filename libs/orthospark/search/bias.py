"""What each residue of a query would score against any sequence of the same make, related or not.

A match pays that back. So neither a biased composition nor a tandem repeat gives a hit by itself, while two collagens
that also share their other residues still do.
"""

from typing import NamedTuple

import numpy as np

from orthospark.search.scoring import BLOSUM62, LETTER_BITS, Sequences, letters_of, sequence_at
from orthospark.search.simd import (
    TABLE_SIZE,
    at,
    filled,
    greatest,
    kernel,
    load32,
    look_up,
    lowest_bit,
    step,
    store,
    widen,
)

BIAS_UNIT = 8  # biases are in eighths of a point

_REACH = 20  # residues to either side that count as a residue's surroundings
_MILD = BIAS_UNIT  # what lies beyond this counts twice: scores over few letters also vary more
_LONGEST_PERIOD = 2 * TABLE_SIZE
_LEAST_REPEAT_SCORE = 20  # of the surroundings against themselves, one period apart; by chance it is about -40
_COPIES = 4  # to either side, that tell what a place in a repeat usually holds
_MARGIN = _REACH + _LONGEST_PERIOD + 1
_UNKNOWN = int(letters_of("X")[0])

_AVERAGE = "ARNDCQEGHILKMFPSTWYV"
_PERCENT = (8.3, 5.5, 4.1, 5.5, 1.4, 3.9, 6.7, 7.1, 2.3, 5.9, 9.7, 5.8, 2.4, 3.9, 4.7, 6.6, 5.3, 1.1, 2.9, 6.9)
# How much better two letters score than the second does against Swiss-Prot's average residue.
_EXCESS = np.rint(BIAS_UNIT * (BLOSUM62 - np.dot(_PERCENT, BLOSUM62[letters_of(_AVERAGE)]) / 100)).astype(np.int16)


class _Room(NamedTuple):
    letters: np.ndarray  # one sequence, with _MARGIN unknown residues at either end
    by_letter: np.ndarray


def measure_bias(sequences: Sequences) -> np.ndarray:
    """A value for each residue, at its place in the sequences' text."""
    longest = int(np.diff(sequences.offsets).max(initial=0))
    bias = np.empty(len(sequences.text), np.int8)
    _measure(sequences, _Room(np.empty(longest + 2 * _MARGIN, np.uint8), np.empty(TABLE_SIZE, np.int16)), bias)
    return bias


@kernel
def _measure(sequences: Sequences, room: _Room, bias: np.ndarray) -> None:
    for index in range(len(sequences.offsets) - 1):
        text, start = sequence_at(sequences, index), at(sequences.offsets, index)
        for row in range(-_MARGIN, len(text) + _MARGIN):
            store(room.letters, _MARGIN + row, at(text, row) & LETTER_BITS if 0 <= row < len(text) else _UNKNOWN)
        _measure_composition(text, room.by_letter, bias, start)
        for longest in range(TABLE_SIZE, _LONGEST_PERIOD + 1, TABLE_SIZE):
            _raise_in_repeats(room.letters, len(text), longest, bias, start)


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
def _raise_in_repeats(letters: np.ndarray, length: int, longest: int, bias: np.ndarray, start: int) -> None:
    """Within a tandem repeat, a residue is measured against its own place in the other copies too."""
    window = filled(load32(_EXCESS, 0), 0)  # a lane for each period, from `longest` down
    for row in range(_REACH):
        window = window + widen(_against_earlier(letters, row, longest), window)
    for row in range(length):
        window = window + widen(_against_earlier(letters, row + _REACH, longest), window)
        if row > _REACH:
            window = window - widen(_against_earlier(letters, row - _REACH - 1, longest), window)
        best = greatest(window)
        if best >= _LEAST_REPEAT_SCORE:
            period, letter = longest - lowest_bit(window == best), at(letters, _MARGIN + row)
            total = copies = 0
            for other in range(row - _COPIES * period, row + _COPIES * period + 1, period):
                if 0 <= other < length and other != row:
                    total += at(_EXCESS, at(letters, _MARGIN + other) * TABLE_SIZE + letter)
                    copies += 1
            store(bias, start + row, max(at(bias, start + row), total // max(copies, 1)))


@step
def _against_earlier(letters: np.ndarray, row: int, distance: int) -> np.ndarray:
    """A residue's scores against a vector of residues that begins so far before it."""
    scores = load32(BLOSUM62, at(letters, _MARGIN + row) * TABLE_SIZE)
    return look_up(scores, load32(letters, _MARGIN + row - distance))
