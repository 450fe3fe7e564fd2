"""The rank score: an estimate of a pair's alignment score at a small part of its cost.

A band of diagonals is followed from an anchor in both directions, a block of rows at a time. Within a block there are
no gaps, so each row is one vector addition; between blocks the path may jump to any diagonal at a flat cost.
"""

from typing import Any, NamedTuple

import numpy as np

from orthospark.search.bias import BIAS_UNIT
from orthospark.search.index import BLOCK, Index
from orthospark.search.scoring import (
    BLOSUM62,
    GAP_OPEN,
    PROFILE_MARGIN,
    build_profile,
    letters_of,
    pack_band,
)
from orthospark.search.seeds import GROUPS, UNKNOWN_IN_QUERY, code_table
from orthospark.search.simd import (
    LANES,
    at,
    filled,
    greatest,
    load,
    lowest_bit,
    maximum,
    prefetch,
    saturating_add,
    step,
)

PROFILE_ROWS = UNKNOWN_IN_QUERY + 1

_JUMP = 13  # what a gap of typical length costs
_DROP = 48  # an extension ends this far below its best score
_SKIPPED_ROWS_PER_POINT = 4
_CENTRE = LANES // 2
_AT_ANCHOR = np.where(np.arange(LANES) == _CENTRE, 0, -_JUMP).astype(np.int8)


def _scores_by_code() -> tuple[np.ndarray, np.ndarray]:
    letters = letters_of("".join(GROUPS))
    codes = code_table(UNKNOWN_IN_QUERY)[letters].astype(np.int64)
    scores = np.full((PROFILE_ROWS, len(BLOSUM62)), -1, np.int8)
    scores[codes] = BLOSUM62[letters]
    return np.append(codes, UNKNOWN_IN_QUERY), scores


_CODES, _SCORES = _scores_by_code()


class _Place(NamedTuple):
    row: Any
    diagonal: Any


class Target(NamedTuple):
    """A target's scores against each code."""

    profile: np.ndarray
    stride: int
    length: int


@step
def profile_target(text: np.ndarray, profile: np.ndarray) -> Target:
    """Prepare a target for `rank_pair`."""
    return Target(profile, build_profile(text, _SCORES, _CODES, profile), len(text))


@step
def rank_limit(index: Index, query: int, target_length: int, anchors: np.ndarray) -> int:
    """The most that a pair may score: as if it were all as alike as its best seed match. Few pairs come near.

    A pair that could not enter a list even so needs no extension, and the list stays exactly what it would have been.
    """
    likeness = overlap = 0
    for anchor in anchors:
        rows = min(at(index.lengths, query), target_length - anchor.diagonal) + min(anchor.diagonal, 0)
        likeness, overlap = max(likeness, anchor.likeness), max(overlap, rows)
    # A residue scores about 5.5 at the full likeness of 128; the rest is leeway for short overlaps.
    return (overlap + LANES // 2) * (likeness - 8) // 22 + 100


@step
def rank_pair(index: Index, query: int, target: Target, anchors: np.ndarray) -> tuple[int, int]:
    """A pair's rank score and band: the heaviest anchor's extension, chained with those that lie before or after it."""
    start, rows = at(index.starts, query), at(index.lengths, query)
    anchor = _take_heaviest(anchors)
    total, first, last = _extend_both_ways(index, start, target, anchor, np.int64(0), rows)
    low, high = min(anchor.diagonal, first.diagonal, last.diagonal), max(anchor.diagonal, first.diagonal, last.diagonal)
    for _ in range(1, len(anchors)):
        anchor = _take_heaviest(anchors)
        after = anchor.row >= last.row and anchor.row + anchor.diagonal >= last.row + last.diagonal - BLOCK
        if after:
            shift = anchor.diagonal - last.diagonal
            floor, ceiling = last.row - min(shift, 0), rows
        elif anchor.row < first.row and anchor.row + anchor.diagonal < first.row + first.diagonal:
            shift = anchor.diagonal - first.diagonal
            floor, ceiling = 0, first.row - max(shift, 0)
        else:
            continue
        score, head, tail = _extend_both_ways(index, start, target, anchor, floor, ceiling)
        skipped = max(head.row - last.row, first.row - tail.row, 0)
        gain = score - GAP_OPEN - abs(shift) - skipped // _SKIPPED_ROWS_PER_POINT
        if gain > 0:
            total += gain
            first, last = (first, tail) if after else (head, last)
            low, high = min(low, head.diagonal, tail.diagonal), max(high, head.diagonal, tail.diagonal)
    return total, pack_band(low, high)


@step
def _take_heaviest(anchors: np.ndarray) -> _Place:
    heaviest = anchors[0]
    for anchor in anchors:
        if anchor.weight > heaviest.weight:
            heaviest = anchor
    heaviest.weight = 0
    return _Place(np.int64(heaviest.row), np.int64(heaviest.diagonal))


@step
def _extend_both_ways(
    index: Index, start: int, target: Target, anchor: _Place, floor: int, ceiling: int
) -> tuple[int, _Place, _Place]:
    """The score around an anchor, between rows `floor` and `ceiling`, and where that stretch begins and ends."""
    row, diagonal = anchor.row & -BLOCK, anchor.diagonal
    rows_after = min(ceiling, target.length - diagonal + _CENTRE) - row
    rows_before = row - max(floor, -diagonal - _CENTRE)
    after, down, last_diagonal = _extend(index, start, target, row, diagonal, rows_after, np.int64(BLOCK))
    before, up, first_diagonal = _extend(index, start, target, row - BLOCK, diagonal, rows_before, np.int64(-BLOCK))
    return before + after, _Place(row - up, first_diagonal), _Place(row + down, last_diagonal)


@step
def _extend(
    index: Index, start: int, target: Target, row: int, diagonal: int, rows: int, stride: int
) -> tuple[int, int, int]:
    """The best score within `rows` rows in one direction, how many rows it takes, and the diagonal on which it ends."""
    behind = best_behind = load(_AT_ANCHOR, 0)  # how far each diagonal is behind the best, which keeps to 8 bits
    score = best = best_rows = 0
    for done in range(0, rows, BLOCK):
        prefetch(index.codes, start + row + 8 * stride)
        gains, column = filled(behind, 0), PROFILE_MARGIN + row + diagonal - _CENTRE
        for offset in range(BLOCK):
            code = at(index.codes, start + row + offset)
            gains = saturating_add(gains, load(target.profile, code * target.stride + column + offset))
        behind = saturating_add(behind, gains)
        gain = greatest(behind)
        behind = maximum(saturating_add(behind, -gain), -_JUMP)
        score += gain * BIAS_UNIT - at(index.bias, (start + row) // BLOCK)
        if score > best:
            best, best_rows, best_behind = score, done + BLOCK, behind
        elif score < best - _DROP * BIAS_UNIT:
            break
        row += stride
    return best // BIAS_UNIT, best_rows, diagonal - _CENTRE + lowest_bit(best_behind == 0)
