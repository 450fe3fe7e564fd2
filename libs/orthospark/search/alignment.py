"""The second pass of the search: Smith-Waterman in a band of diagonals, widened until it holds the alignment."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orthospark.core.arrays import rows_of
from orthospark.search.bias import BIAS_UNIT, measure_bias
from orthospark.search.candidates import ALIGNMENTS
from orthospark.search.scoring import (
    BLOSUM62,
    GAP_EXTEND,
    GAP_OPEN,
    LETTER_BITS,
    LETTERS,
    PROFILE_MARGIN,
    Sequences,
    build_profile,
    profile_size,
    sequence_at,
    sequences_of,
    unpack_band,
)
from orthospark.search.simd import (
    LANES,
    TABLE_SIZE,
    aligned,
    at,
    filled,
    greatest,
    kernel,
    load,
    load32,
    lowest_bit,
    maximum,
    running_maximum,
    saturating_add,
    shift_down,
    spread_last,
    step,
    store,
    widen,
)

_CELLS = 32  # in a vector of the band; more would not stay in the registers of AVX2
_LEAST_SCORE = 45  # 22 bits
_CLEARANCE = 10  # diagonals that the band must have on either side of the alignment
_WIDEST = 4096  # diagonals
_MOST_CELLS = 1 << 25  # narrows the band of the longest proteins, to bound memory
_OVERRUN = 16  # an alignment often runs on a little past the place where a long gap belongs
# How far from an alignment segments are looked for, and what they must score at that distance.
_NEARBY, _WEAK_SEGMENT = 256, 35
_FAR, _STRONG_SEGMENT = 1024, 60
_CHANCE_SCORE = 70  # about the best that unrelated proteins reach in a reference of some size
_DEEP_DIP = 40
_ALIGNMENT = np.dtype([(name, np.int32) for name in ALIGNMENTS.names])
_LANE_NUMBERS = np.arange(_CELLS, dtype=np.int8)


class _Room(NamedTuple):
    """Memory for aligning one pair after another."""

    cells: np.ndarray  # the band's scores, row by row, after a row of zeros
    gaps: np.ndarray  # for each diagonal, the best score that ends in a gap in the target
    profile: np.ndarray


class _Pair(NamedTuple):
    query: np.ndarray
    bias: np.ndarray  # of the query
    target: np.ndarray
    profile: np.ndarray
    stride: int


class _Band(NamedTuple):
    """Rows `top` to `bottom` of `width` diagonals, from `low` on."""

    low: int
    width: int
    top: int
    bottom: int


class _Area(NamedTuple):
    """Where to look for segments that score over `least`, and enough to repay part of a gap from `diagonal`."""

    top: int
    bottom: int
    left: int
    right: int
    diagonal: int
    least: int


def align(queries: pa.Array, batch: pa.RecordBatch, pairs: pa.Table) -> pa.Table:
    """Align candidates (`query`, `target`, `diagonal`) whose targets are all in a batch (`hash`, `sequence`).

    Gives a row of ALIGNMENTS for each. One too weak to be significant in any reference has a `score` of 0, and no
    positions or counts.
    """
    results = np.zeros(pairs.num_rows, _ALIGNMENT)
    if pairs.num_rows:
        query_text, target_text = sequences_of(queries), sequences_of(batch["sequence"])
        query, bands = (pairs[name].to_numpy().astype(np.int64) for name in ("query", "diagonal"))
        target = rows_of(pairs["target"].to_numpy(), batch["hash"])
        if target.min() < 0 or query.min() < 0:  # the kernel checks no bounds
            raise ValueError("a pair names a sequence that was not given")
        query_lengths, target_lengths = np.diff(query_text.offsets)[query], np.diff(target_text.offsets)[target]
        longest = int(max(query_lengths.max(), target_lengths.max()))
        small = np.minimum(query_lengths, target_lengths) * int(BLOSUM62.max()) + LANES < np.iinfo(np.int16).max
        biases = Sequences(measure_bias(query_text), query_text.offsets)
        for chosen, cell in ((small, np.int16), (~small, np.int32)):
            if chosen.any():
                room, rows = _new_room(longest, cell), np.flatnonzero(chosen)
                _align_pairs(query_text, biases, target_text, query, target, bands, rows, room, results)
    return pa.table([np.ascontiguousarray(results[name]) for name in ALIGNMENTS.names], schema=ALIGNMENTS)


def _new_room(longest: int, cell: type) -> _Room:
    cells = aligned(_MOST_CELLS + _WIDEST, cell)  # only the pages that are touched cost anything
    profile = np.empty(profile_size(TABLE_SIZE, longest), np.int8)
    return _Room(cells, aligned(_WIDEST + _CELLS, cell), profile)


@kernel
def _align_pairs(
    queries: Sequences,
    biases: Sequences,
    targets: Sequences,
    query: np.ndarray,
    target: np.ndarray,
    bands: np.ndarray,
    chosen: np.ndarray,
    room: _Room,
    results: np.ndarray,
) -> None:
    for index in chosen:
        text = sequence_at(targets, target[index])
        stride = build_profile(text, BLOSUM62, LETTERS, room.profile)
        residues, bias = sequence_at(queries, query[index]), sequence_at(biases, query[index])
        _align_pair(_Pair(residues, bias, text, room.profile, stride), bands[index], room, results[index])


@step
def _align_pair(pair: _Pair, hint: int, room: _Room, result: np.record) -> None:
    """Widen the band for as long as there is a sign of a better alignment outside it, and widening helps."""
    result.target_length = len(pair.target)
    low, high = unpack_band(hint)
    band = _band_around(pair, low - _CLEARANCE, high + _CLEARANCE)
    while True:
        score = _fill(pair, band, room.cells, room.gaps)
        if score <= result.raw_score:
            return
        result.raw_score = score
        if score < _LEAST_SCORE:
            return
        low, high, dip = _trace(pair, band, room, result)
        low, high = _add_segments(pair, result, low, high, dip)
        low, high = low - _CLEARANCE, high + _CLEARANCE
        if band.low <= low and high < band.low + band.width:
            return
        band = _band_around(pair, min(low - _CLEARANCE, band.low), max(high + _CLEARANCE, band.low + band.width - 1))


@step
def _band_around(pair: _Pair, low: int, high: int) -> _Band:
    """A band of whole vectors, centred on diagonals `low` to `high`, and as wide as they are if memory allows."""
    affordable = _MOST_CELLS // min(len(pair.query), len(pair.target) + _WIDEST)
    width = min(high - low + _CELLS, min(affordable, _WIDEST)) & -_CELLS
    low = (low + high + 1 - width) // 2
    return _Band(low, width, max(0, 1 - low - width), min(len(pair.query), len(pair.target) - low))


@step
def _in_profile(pair: _Pair, row: int, diagonal: int) -> int:
    """Where a row's scores begin, from a diagonal on."""
    column = min(max(row + diagonal, -LANES), len(pair.target))
    return (at(pair.query, row) & LETTER_BITS) * pair.stride + PROFILE_MARGIN + column


@step
def _fill(pair: _Pair, band: _Band, cells: np.ndarray, gaps: np.ndarray) -> int:
    """Compute the band's cells, and return the best."""
    zero = best = filled(load32(cells, 0), 0)
    ramp = widen(load32(_LANE_NUMBERS, 0), zero)  # the cost of extending a gap from the first lane to each
    for lane in range(0, band.width + _CELLS, _CELLS):
        store(cells, lane, zero)
        store(gaps, lane, zero)
    for row in range(band.top, band.bottom):
        above, carried = (row - band.top) * band.width, zero
        for lane in range(0, band.width, _CELLS):
            from_above = shift_down(load32(gaps, lane), load32(gaps, lane + _CELLS))
            scores = load32(pair.profile, _in_profile(pair, row, band.low + lane))
            matched = load32(cells, above + lane) + widen(scores, zero)
            here = maximum(maximum(matched, zero), from_above)
            from_left = maximum(running_maximum(here + ramp), carried)
            carried = spread_last(from_left) - _CELLS
            best = maximum(best, here)
            store(gaps, lane, maximum(here - GAP_OPEN, from_above) - GAP_EXTEND)
            store(cells, above + band.width + lane, maximum(here, from_left - (ramp + GAP_OPEN)))
    return greatest(best)


@step
def _find_cell(cells: np.ndarray, score: int) -> int:
    """The first cell with a score."""
    cell = 0
    while not load32(cells, cell) == score:  # noqa: SIM201 (vectors have no `!=`)
        cell += _CELLS
    return cell + lowest_bit(load32(cells, cell) == score)


@step
def _trace(pair: _Pair, band: _Band, room: _Room, result: np.record) -> tuple[int, int, int]:
    """Walk back from the best cell and describe the alignment in `result`.

    Returns its lowest and highest diagonal, and the most that its score drops on the way. The corrected
    score is that of the path's best stretch, once each match has paid its residue's bias.
    """
    score = lowest = np.int64(result.raw_score)
    cell = _find_cell(room.cells, score)
    row, diagonal = band.top + cell // band.width - 1, band.low + cell % band.width
    result.query_end, result.target_end = row + 1, row + diagonal + 1
    low = high = diagonal
    matched = identities = gap_opens = gap_columns = stretch = corrected = dip = 0
    while score > 0:
        ours, theirs = at(pair.query, row) & LETTER_BITS, at(pair.target, row + diagonal) & LETTER_BITS
        gain = at(BLOSUM62, ours * TABLE_SIZE + theirs)
        if at(room.cells, cell - band.width) + gain == score:
            matched, identities = matched + 1, identities + (ours == theirs)
            stretch = max(stretch + gain * BIAS_UNIT - at(pair.bias, row), 0)
            corrected = max(corrected, stretch)
            row, cell, score = row - 1, cell - band.width, score - gain
        else:
            rows, shift = _find_gap(room.cells, band, cell, diagonal - band.low)
            gap_opens, gap_columns = gap_opens + 1, gap_columns + abs(shift)
            stretch = max(stretch - (GAP_OPEN + abs(shift)) * BIAS_UNIT, 0)
            row, diagonal, cell = row - rows, diagonal + shift, cell - rows * band.width + shift
            low, high, score = min(low, diagonal), max(high, diagonal), at(room.cells, cell)
        lowest, dip = min(lowest, score), max(dip, score - lowest)
    result.score = corrected // BIAS_UNIT
    result.identities, result.mismatches = identities, matched - identities
    result.columns, result.gap_opens = matched + gap_columns, gap_opens
    result.query_start, result.target_start = row + 2, row + diagonal + 2
    return low, high, dip


@step
def _find_gap(cells: np.ndarray, band: _Band, cell: int, lane: int) -> tuple[int, int]:
    """How many rows up, and how many diagonals across, the gap that ends in a cell began."""
    length = 1
    while True:
        before = at(cells, cell) + GAP_OPEN + length * GAP_EXTEND
        if length <= lane and at(cells, cell - length) == before:
            return 0, -length
        above = cell - length * (band.width - 1)
        if lane + length < band.width and above >= 0 and at(cells, above) == before:
            return length, length
        length += 1


@step
def _add_segments(pair: _Pair, result: np.record, low: int, high: int, dip: int) -> tuple[int, int]:
    """Stretch an alignment's range of diagonals over ungapped segments that might belong to a better one."""
    rows, columns = len(pair.query), len(pair.target)
    top, left = result.query_start + _OVERRUN, result.target_start + _OVERRUN
    bottom, right = result.query_end - _OVERRUN, result.target_end - _OVERRUN
    before = _Area(top - _NEARBY, top, left - _NEARBY, left, left - top, _WEAK_SEGMENT)
    after = _Area(bottom, bottom + _NEARBY, right, right + _NEARBY, right - bottom, _WEAK_SEGMENT)
    anywhere = _Area(top - _FAR, bottom + _FAR, left - _FAR, right + _FAR, left - top, _STRONG_SEGMENT)
    # A close homologue that is aligned in part, or badly in places, may have long gaps or be on the wrong repeat.
    flawed = 8 * result.columns < 7 * min(rows, columns) or dip > _DEEP_DIP
    suspect = flawed and result.raw_score > _CHANCE_SCORE and 5 * result.identities > 2 * result.columns
    for area in (before, after, anywhere):
        if area.least == _STRONG_SEGMENT and not suspect:
            break
        top, bottom, left, right = max(area.top, 0), min(area.bottom, rows), max(area.left, 0), min(area.right, columns)
        for first in range(max(left - bottom, area.diagonal - _FAR), min(right - top, area.diagonal + _FAR), LANES):
            best = _best_segments(pair, first, max(top, left - first - LANES), min(bottom, right - first))
            lanes = best > area.least
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                if (best > min(abs(first + lane - area.diagonal) // 2, _STRONG_SEGMENT)) >> lane & 1:
                    low, high = min(low, first + lane), max(high, first + lane)
    return low, high


@step
def _best_segments(pair: _Pair, diagonal: int, top: int, bottom: int) -> np.ndarray:
    """The best ungapped score, up to 127, on each of a vector of diagonals."""
    running = best = filled(load(pair.profile, 0), 0)
    for row in range(top, bottom):
        running = maximum(saturating_add(running, load(pair.profile, _in_profile(pair, row, diagonal))), 0)
        best = maximum(best, running)
    return best
