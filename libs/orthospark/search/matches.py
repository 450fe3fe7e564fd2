"""From one target's seeds to the queries that resemble it, each with a few anchors: places where the two match."""

from typing import NamedTuple

import numpy as np

from orthospark.search.index import AHEAD, BLOCK, POSITION_BITS, Index, Probes
from orthospark.search.seeds import MEMBER_BITS, SET_BITS, SHAPE_BITS, Scheme, Strip, flanks_of
from orthospark.search.simd import LANES, at, count_bits, count_lane_bits, filled, load, load8, prefetch, step, store

MAX_ANCHORS = 6
# `weight` adds up the likeness of the matches on and near an anchor's diagonal; the other fields are the best one's.
ANCHOR = np.dtype([("row", np.int32), ("diagonal", np.int32), ("likeness", np.int32), ("weight", np.int32)])
PAIR = np.dtype([("query", np.int32), ("anchors", np.int32)])

_BEFORE_SEED = 24  # where a seed lies in the window that is compared
_NEAR = 12
_CHUNK = 2048


class Matches(NamedTuple):
    """Seed matches waiting to be checked, and the pairs that they have given for the current target."""

    seeds: np.ndarray
    tags: np.ndarray
    positions: np.ndarray  # at first in the table, and then in the block
    likeness: np.ndarray
    pair_of: np.ndarray  # by query; stale unless that pair names the query
    pairs: np.ndarray
    anchors: np.ndarray


def new_matches(index: Index) -> Matches:
    """Room for the matches of any target with a block."""
    fullest = int(np.diff(index.table.buckets).max())
    seeds, tags, positions, likeness = np.zeros((4, _CHUNK + fullest + AHEAD + 8), np.uint32)
    queries = len(index.lengths)
    return Matches(
        seeds,
        tags,
        positions,
        likeness,
        np.zeros(queries, np.int32),
        np.zeros(queries, PAIR),
        np.zeros((queries, MAX_ANCHORS), ANCHOR),
    )


class Cursor(NamedTuple):
    """How far a tile's probes have been turned into matches, and those into pairs."""

    probe: int
    probes: int
    match: int
    matches: int


@step
def refill(index: Index, strip: Strip, scheme: Scheme, probes: Probes, matches: Matches, cursor: Cursor) -> Cursor:
    """Replace the waiting matches with those of the next probes."""
    probe, count = _list_entries(index, strip, scheme, probes, cursor, matches)
    count = _keep_tagged(index, matches, count)
    return Cursor(probe, cursor.probes, 0, _keep_alike(index, strip, scheme, matches, count))


@step
def gather_pairs(
    index: Index, start: int, end: int, matches: Matches, cursor: Cursor, pairs: int
) -> tuple[Cursor, int]:
    """Add the waiting matches of the target from `start` to `end` to its `pairs` pairs, and give their new number."""
    match = cursor.match
    while match < cursor.matches and at(matches.seeds, match) >> SHAPE_BITS < end:
        position = at(matches.positions, match)
        query = at(index.owners, position // LANES)
        pair = at(matches.pair_of, query)
        if (pair >= pairs) | (matches.pairs[pair].query != query):
            pair, pairs = pairs, pairs + 1
            store(matches.pair_of, query, pair)
            matches.pairs[pair].query, matches.pairs[pair].anchors = query, 0
            prefetch(index.bias, position // BLOCK)
            prefetch(index.codes, position - LANES - _BEFORE_SEED)
            prefetch(index.codes, position + 2 * LANES - _BEFORE_SEED)
        row = position - at(index.starts, query)
        column = (at(matches.seeds, match) >> SHAPE_BITS) - start
        _add_match(matches.pairs[pair], matches.anchors[pair], row, column - row, at(matches.likeness, match))
        match += 1
    return Cursor(cursor.probe, cursor.probes, match, cursor.matches), pairs


@step
def _list_entries(
    index: Index, strip: Strip, scheme: Scheme, probes: Probes, cursor: Cursor, matches: Matches
) -> tuple[int, int]:
    """List the entries of the probes' buckets whose flanks are like the probe's, until a chunk is full."""
    probe, count, flanks = cursor.probe, 0, index.table.flanks
    while probe < cursor.probes and count < _CHUNK:
        coming, coming_end = at(probes.begins, probe + AHEAD), at(probes.ends, probe + AHEAD)
        prefetch(flanks, coming)
        prefetch(flanks, (coming + coming_end) >> 1)
        prefetch(flanks, coming_end)
        seed, entry, end = at(probes.seeds, probe), at(probes.begins, probe), at(probes.ends, probe)
        own = flanks_of(strip, seed)
        while True:
            unlike = count_lane_bits(load8(flanks, entry) ^ own) > scheme.most_unlike_flanks
            chosen = ~unlike & (1 << min(end - entry, 8)) - 1
            entries = (load8(SET_BITS, chosen * 8) >> SHAPE_BITS) + entry
            store(matches.positions, count, entries)
            store(matches.seeds, count, filled(entries, seed))
            store(matches.tags, count, filled(entries, at(probes.tags, probe)))
            count, entry = count + count_bits(chosen), entry + 8
            if entry >= end:
                break
        probe += 1
    return probe, count


@step
def _keep_tagged(index: Index, matches: Matches, count: int) -> int:
    """Keep the entries that have their probe's tag, as bare positions."""
    kept = 0
    for match in range(count):
        prefetch(index.table.entries, at(matches.positions, match + AHEAD))
        position = at(index.table.entries, at(matches.positions, match)) ^ at(matches.tags, match)
        store(matches.positions, kept, position)
        store(matches.seeds, kept, at(matches.seeds, match))
        kept += position < 1 << POSITION_BITS
    return kept


@step
def _keep_alike(index: Index, strip: Strip, scheme: Scheme, matches: Matches, count: int) -> int:
    """Keep the matches whose seeds are truly equal and whose surroundings are more alike than chance makes them."""
    kept = 0
    for match in range(count):
        coming = at(matches.positions, match + AHEAD) - _BEFORE_SEED
        prefetch(index.owners, coming // LANES)
        prefetch(index.codes, coming)
        prefetch(index.codes, coming + 63)
        position, seed = at(matches.positions, match), at(matches.seeds, match)
        difference = load(index.codes, position - _BEFORE_SEED) ^ load(strip.codes, (seed >> SHAPE_BITS) - _BEFORE_SEED)
        same_group = ~(difference > (1 << MEMBER_BITS) - 1)
        likeness = count_bits(same_group) + count_bits(difference == 0)
        unmatched = at(scheme.patterns, seed & (1 << SHAPE_BITS) - 1) & ~(same_group >> _BEFORE_SEED)
        store(matches.positions, kept, position)
        store(matches.seeds, kept, seed)
        store(matches.likeness, kept, likeness)
        kept += (unmatched == 0) & (likeness >= scheme.least_likeness)
    return kept


@step
def _add_match(pair: np.record, anchors: np.ndarray, row: int, diagonal: int, likeness: int) -> None:
    """Add a match to the anchor on a nearby diagonal, or make it an anchor, if need be in place of the lightest."""
    lightest = 0
    for index in range(pair.anchors):
        anchor = anchors[index]
        if abs(anchor.diagonal - diagonal) <= _NEAR:
            anchor.weight += likeness
            if likeness > anchor.likeness:
                anchor.row, anchor.diagonal, anchor.likeness = row, diagonal, likeness
            return
        if anchor.weight < anchors[lightest].weight:
            lightest = index
    if pair.anchors < MAX_ANCHORS:
        lightest = pair.anchors
        pair.anchors += 1
    anchor = anchors[lightest]
    anchor.row, anchor.diagonal, anchor.likeness, anchor.weight = row, diagonal, likeness, likeness
