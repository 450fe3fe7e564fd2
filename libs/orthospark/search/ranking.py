"""The first pass of the search: stream targets past indexed queries, and keep each query's most promising few."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orthospark.search.candidates import CANDIDATES
from orthospark.search.extension import PROFILE_ROWS, profile_target, rank_pair
from orthospark.search.index import POSITION_BITS, Index, Probes, build_index, look_up_seeds, new_probes
from orthospark.search.matches import Matches, find_pairs, new_matches
from orthospark.search.scoring import Sequences, profile_size, sequence_at, sequences_of
from orthospark.search.seeds import (
    FAST,
    SENSITIVE,
    SHAPE_BITS,
    UNKNOWN_IN_TARGET,
    Scheme,
    Strip,
    lay_out,
    new_strip,
    pick_seeds,
    slot_sizes,
)
from orthospark.search.simd import LANES, at, kernel, step

_LARGEST_BLOCK = (1 << POSITION_BITS) - (1 << 20)  # leaves room for the query that straddles a block's end
_TILE = 8192  # residues of targets whose seeds are looked up together
_LEAST_RANK_SCORE = 40
_CANDIDATE = np.dtype([(field.name, field.type.to_pandas_dtype()) for field in CANDIDATES][1:])


class _Lists(NamedTuple):
    """Each query's candidates so far, best first."""

    rows: np.ndarray
    sizes: np.ndarray
    query_hashes: np.ndarray
    family_places: int
    exclude_identical: bool


class _Batch(NamedTuple):
    """Targets, cut into tiles, and the room to work on one tile."""

    sequences: Sequences
    hashes: np.ndarray
    families: np.ndarray
    starts: np.ndarray
    tiles: np.ndarray
    strip: Strip
    probes: Probes
    profile: np.ndarray


class Ranker:
    """Keeps the best `depth` candidates of each query over all the batches that it is shown.

    The result depends on neither the size of the blocks nor the order and batching of the targets.
    """

    def __init__(
        self,
        queries: pa.Array,
        query_hashes: np.ndarray,
        *,
        sensitive: bool,
        depth: int,
        family_places: int,
        exclude_identical: bool,
        block_residues: int,
    ) -> None:
        self._scheme = SENSITIVE if sensitive else FAST
        sequences = sequences_of(queries)
        _, cuts = _cut(sequences, min(block_residues, _LARGEST_BLOCK))
        indexes = [build_index(sequences, first, last, self._scheme) for first, last in pairwise(cuts.tolist())]
        self._blocks = [(index, new_matches(index)) for index in indexes]
        self._lists = _Lists(
            np.zeros((len(queries), depth), _CANDIDATE),
            np.zeros(len(queries), np.int64),
            np.array(query_hashes, np.int64),
            family_places,
            exclude_identical,
        )

    def scan(self, batch: pa.RecordBatch) -> None:
        """Rank targets, given as `hash`, `family` and `sequence`, none of which has been scanned before."""
        if batch.num_rows == 0:
            return
        sequences = sequences_of(batch["sequence"])
        starts, tiles = _cut(sequences, _TILE)
        room = int(np.diff(starts[tiles]).max())
        hashes, families = (np.array(batch[name].to_numpy(), np.int64) for name in ("hash", "family"))
        strip, probes = new_strip(room, UNKNOWN_IN_TARGET), new_probes(room * len(self._scheme.offsets))
        profile = np.empty(profile_size(PROFILE_ROWS, room), np.int8)
        targets = _Batch(sequences, hashes, families, starts, tiles, strip, probes, profile)
        for index, matches in self._blocks:
            _scan(index, self._scheme, targets, matches, self._lists)

    def candidates(self) -> pa.Table:
        """The lists so far, in the order of `best_candidates`."""
        rows, sizes = self._lists.rows, self._lists.sizes
        used = np.arange(rows.shape[1]) < sizes[:, None]
        query = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return pa.table([query, *(rows[name][used] for name in CANDIDATES.names[1:])], schema=CANDIDATES)


def _cut(sequences: Sequences, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each sequence's slot starts, and the bounds of runs of sequences that take about `size` bytes."""
    starts = np.concatenate([[0], np.cumsum(slot_sizes(sequences))])
    firsts = np.flatnonzero(np.diff(starts[:-1] // size, prepend=-1))
    return starts, np.append(firsts, len(starts) - 1)


@kernel
def _scan(index: Index, scheme: Scheme, batch: _Batch, matches: Matches, lists: _Lists) -> None:
    strip, probes = batch.strip, batch.probes
    for tile in range(len(batch.tiles) - 1):
        first, last = at(batch.tiles, tile), at(batch.tiles, tile + 1)
        origin = at(batch.starts, first) - LANES
        lay_out(batch.sequences, first, last, batch.starts, strip)
        count = np.int64(0)
        for target in range(first, last):
            length = len(sequence_at(batch.sequences, target))
            count = pick_seeds(strip, at(batch.starts, target) - origin, length, scheme, probes.seeds, count)
        count = look_up_seeds(index.table, strip, scheme, probes, count)
        end = np.int64(0)
        for target in range(first, last):
            begin = end
            while end < count and at(probes.seeds, end) >> SHAPE_BITS < at(batch.starts, target + 1) - origin:
                end += 1
            pairs = find_pairs(index, strip, at(batch.starts, target) - origin, scheme, probes, begin, end, matches)
            if pairs:
                _rank_pairs(index, batch, target, matches, pairs, lists)


@step
def _rank_pairs(index: Index, batch: _Batch, target: int, matches: Matches, pairs: int, lists: _Lists) -> None:
    profile = profile_target(sequence_at(batch.sequences, target), batch.profile)
    hashed = at(batch.hashes, target)
    for number in range(pairs):
        pair = matches.pairs[number]
        query = index.first + pair.query
        if lists.exclude_identical and at(lists.query_hashes, query) == hashed:
            continue
        score, band = rank_pair(index, pair.query, profile, matches.anchors[number][: pair.anchors])
        if score >= _LEAST_RANK_SCORE:
            _offer(lists, query, hashed, at(batch.families, target), score, band)


@step
def _offer(lists: _Lists, query: int, target: int, family: int, score: int, band: int) -> None:
    """Put a candidate in its place, at the cost of the worst of its family if that is full, or of the whole list."""
    rows, size = lists.rows[query], at(lists.sizes, query)
    place = size
    while place and (rows[place - 1].rank_score, target) < (score, rows[place - 1].target):
        place -= 1
    if place == len(rows):
        return
    relatives = worst_relative = 0
    for other in range(size):
        if rows[other].family == family:
            relatives, worst_relative = relatives + 1, other
    if relatives < lists.family_places:
        freed = min(size, len(rows) - 1)
        lists.sizes[query] = freed + 1
    elif worst_relative >= place:
        freed = worst_relative
    else:
        return
    for other in range(freed, place, -1):
        rows[other] = rows[other - 1]
    row = rows[place]
    row.target, row.family, row.rank_score, row.diagonal = target, family, score, band
