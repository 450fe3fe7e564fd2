"""The rank score: an estimate of a pair's alignment score at a small part of its cost.

A band of diagonals is followed from an anchor in both directions, a block of rows at a time. Within a block there are
no gaps, so each row is one vector addition; between blocks the path may jump to any diagonal at a flat cost.
"""

from typing import NamedTuple

import numpy as np

from orthospark.search.index import BLOCK, Index
from orthospark.search.scoring import (
    BIAS_UNIT,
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

_JUMP = 13
_DROP = 36  # an extension ends this far below its best score
_CENTRE = LANES // 2
_AT_ANCHOR = np.where(np.arange(LANES) == _CENTRE, 0, -_JUMP).astype(np.int8)


def _scores_by_code() -> tuple[np.ndarray, np.ndarray]:
    letters = letters_of("".join(GROUPS))
    codes = code_table(UNKNOWN_IN_QUERY)[letters].astype(np.int64)
    scores = np.full((PROFILE_ROWS, len(BLOSUM62)), -1, np.int8)
    scores[codes] = BLOSUM62[letters]
    return np.append(codes, UNKNOWN_IN_QUERY), scores


_CODES, _SCORES = _scores_by_code()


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
    """The most that a pair may score: as if it were all as alike as its best seed match. Few pairs come near."""
    likeness = overlap = 0
    for anchor in anchors:
        rows = min(at(index.lengths, query), target_length - anchor.diagonal) + min(anchor.diagonal, 0)
        likeness, overlap = max(likeness, anchor.likeness), max(overlap, rows)
    return (overlap + LANES // 2) * (likeness - 8) // 22 + 100


@step
def rank_pair(index: Index, query: int, target: Target, anchors: np.ndarray) -> tuple[int, int]:
    """A pair's rank score and band: the heaviest anchor's extension, chained with those that lie before or after it."""
    total = low = high = top = bottom = top_diagonal = bottom_diagonal = 0
    for turn in range(len(anchors)):
        row, diagonal = _take_heaviest(anchors)
        floor, ceiling, shift = 0, at(index.lengths, query), 0
        if turn and row >= bottom and row + diagonal >= bottom + bottom_diagonal - BLOCK:
            floor, shift = max(bottom, bottom + bottom_diagonal - diagonal), diagonal - bottom_diagonal
        elif turn and row < top and row + diagonal < top + top_diagonal:
            ceiling, shift = min(top, top + top_diagonal - diagonal), diagonal - top_diagonal
        elif turn:
            continue
        start = at(index.starts, query)
        score, first, first_diagonal, last, last_diagonal = _extend_both_ways(
            index, start, target, row, diagonal, floor, ceiling
        )
        if turn == 0:
            total, low, high = score, diagonal, diagonal
            top, top_diagonal, bottom, bottom_diagonal = first, first_diagonal, last, last_diagonal
        else:
            gain = score - GAP_OPEN - abs(shift) - max(first - bottom, top - last, 0) // 4
            if gain <= 0:
                continue
            total += gain
            if row < top:
                top, top_diagonal = first, first_diagonal
            else:
                bottom, bottom_diagonal = last, last_diagonal
        low, high = min(low, min(first_diagonal, last_diagonal)), max(high, max(first_diagonal, last_diagonal))
    return total, pack_band(low, high)


@step
def _take_heaviest(anchors: np.ndarray) -> tuple[np.int64, np.int64]:
    heaviest = anchors[0]
    for anchor in anchors:
        if anchor.weight > heaviest.weight:
            heaviest = anchor
    heaviest.weight = 0
    return np.int64(heaviest.row), np.int64(heaviest.diagonal)


@step
def _extend_both_ways(
    index: Index, start: int, target: Target, row: int, diagonal: int, floor: int, ceiling: int
) -> tuple[int, int, int, int, int]:
    """The score around an anchor, between rows `floor` and `ceiling`, and the row and diagonal of either end."""
    row &= -BLOCK
    rows_after = min(ceiling, target.length - diagonal + _CENTRE) - row
    rows_before = row - max(floor, -diagonal - _CENTRE)
    after, down, last_diagonal = _extend(index, start, target, row, diagonal, rows_after, np.int64(BLOCK))
    before, up, first_diagonal = _extend(index, start, target, row - BLOCK, diagonal, rows_before, np.int64(-BLOCK))
    return before + after, row - up, first_diagonal, row + down, last_diagonal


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
