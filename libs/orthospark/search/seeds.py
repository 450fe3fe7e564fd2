"""Spaced seeds over a reduced alphabet: which ones are used, and how they are picked from sequences.

Only seeds rich in residues that evolution tends to keep are used. That choice depends on the seed's own letters, so
query and target make it alike, and a small share of all seeds carries most of the matches between homologues.
"""

from typing import NamedTuple

import numpy as np

from orthospark.search.scoring import Sequences, letters_of, sequence_at, translate
from orthospark.search.simd import (
    LANES,
    TABLE_SIZE,
    at,
    count_bits,
    filled,
    load,
    load8,
    load_word,
    saturating_add,
    step,
    store,
)

# Each group of like residues, and what one of them adds to a seed's merit.
GROUPS = {"A": 1, "KR": 2, "EDNQ": 2, "C": 8, "G": 8, "H": 6, "ILVM": 3, "FYW": 6, "P": 6, "ST": 1}
MEMBER_BITS = 2  # a residue's code is its group, then its place in the group
SHAPE_BITS = 4  # a seed is its position, then its shape
PADDING = 32  # at least this many unknown residues lie between two sequences
UNKNOWN_IN_TARGET = len(GROUPS) << MEMBER_BITS
UNKNOWN_IN_QUERY = (len(GROUPS) + 1) << MEMBER_BITS  # another group, so that unknown residues never match
NO_SEED = -128  # the merit of a residue that no seed may hold

_SHORT = 64  # sequences up to this length have few seeds, and keep them all
_MIXER = 0x5851F42D4C957F2D
_SET_BITS = np.array(
    [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.uint32
) << np.uint32(SHAPE_BITS)


class Scheme(NamedTuple):
    """The seeds of one level of sensitivity."""

    offsets: np.ndarray  # for each shape, the positions that must match
    patterns: np.ndarray  # the same as bits
    holes: np.ndarray  # the bits of a word that each shape ignores
    least_merit: int
    least_likeness: int  # around a seed match: identical residues, plus those of the same group


def _scheme(shapes: list[str], least_merit: int, least_likeness: int) -> Scheme:
    offsets = np.array([[place for place, mark in enumerate(shape) if mark == "1"] for shape in shapes])
    nibbles = np.uint64(15) << (offsets % 8 * 8 + offsets // 8 * 4).astype(np.uint64)
    return Scheme(offsets, (1 << offsets).sum(axis=1), ~nibbles.sum(axis=1).view(np.int64), least_merit, least_likeness)


FAST = _scheme(["11101101111", "1101100101111", "111010010110011", "1101011000100111"], 36, 36)
SENSITIVE = _scheme(["110110111", "1110100111", "110100101011", "11001010001101"], 24, 32)


def code_table(unknown: int) -> np.ndarray:
    """The code of each letter."""
    codes = np.full(TABLE_SIZE, unknown, np.uint8)
    for group, members in enumerate(GROUPS):
        codes[letters_of(members)] = (group << MEMBER_BITS) + np.arange(len(members))
    return codes


def _merit_table() -> np.ndarray:
    merits = np.full(TABLE_SIZE, NO_SEED, np.int8)
    for members, merit in GROUPS.items():
        merits[letters_of(members)] = merit
    return merits


_MERITS = _merit_table()


class Strip(NamedTuple):
    """Sequences laid end to end with padding, one byte for each residue in each array."""

    codes: np.ndarray
    merits: np.ndarray
    words: np.ndarray  # the groups at a position and 8 further on, so that 8 bytes hold 16 residues
    table: np.ndarray  # the code of each letter
    unknown: int


def new_strip(size: int, unknown: int) -> Strip:
    """A strip for sequences whose slots take `size` bytes. The first slot starts at LANES."""
    size += 3 * LANES
    codes = np.full(size, unknown, np.uint8)
    return Strip(codes, np.zeros(size, np.int8), np.zeros(size, np.uint8), code_table(unknown), unknown)


def slot_sizes(sequences: Sequences) -> np.ndarray:
    """The bytes that each sequence takes in a strip."""
    return (np.diff(sequences.offsets) + PADDING + LANES - 1) & -LANES


@step
def lay_out(sequences: Sequences, first: int, last: int, starts: np.ndarray, strip: Strip) -> None:
    """Put sequences `first` to `last` in a strip, each at `starts[i] - starts[first] + LANES`."""
    origin = at(starts, first) - LANES
    unknown, no_seed = filled(load(strip.codes, 0), strip.unknown), filled(load(strip.merits, 0), NO_SEED)
    for index in range(first, last):
        text, start = sequence_at(sequences, index), at(starts, index) - origin
        translate(text, strip.table, strip.codes, start)
        translate(text, _MERITS, strip.merits, start)
        for position in (start + len(text), start + len(text) + LANES):
            store(strip.codes, position, unknown)
            store(strip.merits, position, no_seed)
    for position in range(LANES, at(starts, last) - origin, LANES):
        near, far = load(strip.codes, position) >> MEMBER_BITS, load(strip.codes, position + 8) >> MEMBER_BITS
        store(strip.words, position, near | far << 4)


@step
def pick_seeds(strip: Strip, start: int, length: int, scheme: Scheme, seeds: np.ndarray, count: int) -> int:
    """Append the seeds of the sequence at `start` to the first `count` of `seeds`, and return the new count."""
    shapes, weight = scheme.offsets.shape
    least = scheme.least_merit if length > _SHORT else 0
    for chunk in range(start, start + length - weight + 1, LANES):
        for shape in range(shapes):
            merit = load(strip.merits, chunk)
            for place in range(1, weight):
                merit = saturating_add(merit, load(strip.merits, chunk + at(scheme.offsets, shape * weight + place)))
            chosen = merit > least - 1
            for lane in range(0, LANES, 8):
                byte = chosen >> lane & 255
                store(seeds, count, load8(_SET_BITS, byte * 8) + ((chunk + lane) << SHAPE_BITS | shape))
                count += count_bits(byte)
    return count


@step
def hash_seed(strip: Strip, scheme: Scheme, seed: int) -> int:
    """A hash of a seed's shape and groups, whose upper bits are well mixed."""
    word = load_word(strip.words, seed >> SHAPE_BITS) | at(scheme.holes, seed & (1 << SHAPE_BITS) - 1)
    return (word ^ word >> 29) * _MIXER
