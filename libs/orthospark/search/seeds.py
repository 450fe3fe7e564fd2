"""Spaced seeds over a reduced alphabet: which ones are used, and how they are picked from sequences.

Seeds are short, and only those of enough merit are used: rich in residues that are rare, or that evolution tends to
keep. Query and target make that choice alike, and it drops the seeds that would give most matches by chance.
"""

from typing import NamedTuple

import numpy as np

from orthospark.search.candidates import Sensitivity
from orthospark.search.scoring import Sequences, letters_of, sequence_at, translate
from orthospark.search.simd import (
    LANES,
    TABLE_SIZE,
    at,
    count_bits,
    filled,
    folded_product,
    load,
    load8,
    load_word,
    lowest_bit,
    saturating_add,
    step,
    store,
    store_word,
)

# Each group of like residues, and what one of them adds to a seed's merit. The hydrophobic ones come first.
GROUPS = {
    "ILVM": 3,
    "FY": 7,
    "W": 13,
    "C": 9,
    "AS": 2,
    "T": 4,
    "KR": 4,
    "EQ": 2,
    "D": 6,
    "N": 5,
    "G": 7,
    "H": 8,
    "P": 7,
}
MEMBER_BITS = 2  # a residue's code is its group, then its place in the group
SHAPE_BITS = 4  # a seed is its position, then its shape
PADDING = 32  # at least this many unknown residues lie between two sequences
UNKNOWN_IN_TARGET = len(GROUPS) << MEMBER_BITS
UNKNOWN_IN_QUERY = (len(GROUPS) + 1) << MEMBER_BITS  # another group, so that unknown residues never match
NO_SEED = -128  # the merit of a residue that no seed may hold

_SHORTEST_SHAPE = 7
_LAST_HYDROPHOBIC = 4 << MEMBER_BITS  # the code of A
_FLANK, _SEED_CORE = 16, 8  # residues
# A short sequence has few seeds and costs little, so the merit that they need falls with its length.
_FULL_LENGTH, _RESIDUES_PER_POINT = 360, 24
_MIXER = 0x5851F42D4C957F2D
# For each byte, the places of its set bits, as the positions of seeds.
SET_BITS = np.array(
    [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.uint32
) << np.uint32(SHAPE_BITS)


class Scheme(NamedTuple):
    """The seeds of one level of sensitivity. Each array has a value for each shape."""

    patterns: np.ndarray  # the positions that must match, as bits
    holes: np.ndarray  # the bits of a word that are ignored
    least_merits: np.ndarray
    most_unlike_flanks: int  # of the 32 residues that flank a seed match: those hydrophobic in only one sequence
    least_likeness: int  # around a seed match: identical residues, plus those of the same group


def _scheme(least_merits: dict[str, int], most_unlike_flanks: int, least_likeness: int) -> Scheme:
    shapes = [[place for place, mark in enumerate(shape) if mark == "1"] for shape in least_merits]
    patterns = [sum(1 << place for place in shape) for shape in shapes]
    kept = np.array([sum(15 << place % 8 * 8 + place // 8 * 4 for place in shape) for shape in shapes], np.uint64)
    merits = np.array([*least_merits.values()])
    return Scheme(np.array(patterns), ~kept.view(np.int64), merits, most_unlike_flanks, least_likeness)


FAST = _scheme({"11101100101": 37, "101111011": 36, "101100010111": 36}, most_unlike_flanks=12, least_likeness=30)
SENSITIVE = _scheme(
    {"1101010011": 29, "10011111": 29, "100011011001": 29, "110011000000101": 29},
    most_unlike_flanks=13,
    least_likeness=28,
)
_DEEP_SHAPES = ("11010011", "1101000101", "1110101", "110001001001", "10110011", "11001000011", "10101000111")
DEEP = _scheme(dict.fromkeys(_DEEP_SHAPES, 25), most_unlike_flanks=13, least_likeness=27)
SCHEMES = {Sensitivity.FAST: FAST, Sensitivity.SENSITIVE: SENSITIVE, Sensitivity.DEEP: DEEP}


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
    hydrophobic: np.ndarray  # a bit for each residue
    table: np.ndarray  # the code of each letter
    unknown: int


def new_strip(size: int, unknown: int) -> Strip:
    """A strip for sequences whose slots take `size` bytes. The first slot starts at LANES."""
    size += 3 * LANES
    codes = np.full(size, unknown, np.uint8)
    merits, words, hydrophobic = np.zeros(size, np.int8), np.zeros(size, np.uint8), np.zeros(size // 8, np.uint8)
    return Strip(codes, merits, words, hydrophobic, code_table(unknown), unknown)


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
        store_word(strip.hydrophobic, position // 8, ~(load(strip.codes, position) > _LAST_HYDROPHOBIC))


@step
def pick_seeds(strip: Strip, start: int, length: int, scheme: Scheme, seeds: np.ndarray, count: int) -> int:
    """Append the seeds of the sequence at `start` to the first `count` of `seeds`, and return the new count."""
    relief = max(_FULL_LENGTH - length, 0) // _RESIDUES_PER_POINT
    for chunk in range(start, start + length - _SHORTEST_SHAPE + 1, LANES):
        for shape in range(len(scheme.patterns)):
            merit, places = load(strip.merits, chunk), at(scheme.patterns, shape) - 1
            while places:
                merit = saturating_add(merit, load(strip.merits, chunk + lowest_bit(places)))
                places &= places - 1
            chosen = merit > max(at(scheme.least_merits, shape) - relief - 1, 0)
            first = filled(load8(seeds, 0), chunk << SHAPE_BITS | shape)
            for lane in range(0, LANES, 8):
                byte = chosen >> lane & 255
                store(seeds, count, load8(SET_BITS, byte * 8) + first)
                count, first = count + count_bits(byte), first + (8 << SHAPE_BITS)
    return count


@step
def flanks_of(strip: Strip, seed: int) -> int:
    """Which residues are hydrophobic, of those before a seed and those after its core. Even remote homologues agree."""
    first, side = (seed >> SHAPE_BITS) - _FLANK, (1 << _FLANK) - 1
    bits = load_word(strip.hydrophobic, first >> 3) >> (first & 7)
    return bits & side | bits >> _SEED_CORE & side << _FLANK


@step
def hash_seed(strip: Strip, scheme: Scheme, seed: int) -> int:
    """A hash of a seed's shape and groups."""
    word = load_word(strip.words, seed >> SHAPE_BITS) | at(scheme.holes, seed & (1 << SHAPE_BITS) - 1)
    return folded_product(word, _MIXER)
