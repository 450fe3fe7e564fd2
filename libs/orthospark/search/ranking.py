"""The first pass of the search: stream targets past indexed queries, and keep each query's most promising few."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orthospark.core.arrays import rows_of
from orthospark.search.bias import measure_bias
from orthospark.search.candidates import CANDIDATES, Sensitivity
from orthospark.search.extension import PROFILE_ROWS, profile_target, rank_limit, rank_pair
from orthospark.search.index import POSITION_BITS, Index, Probes, build_index, look_up_seeds, new_probes
from orthospark.search.matches import Cursor, Matches, gather_pairs, new_matches, refill
from orthospark.search.scoring import Sequences, pack_band, profile_size, sequence_at, sequences_of
from orthospark.search.seeds import (
    SCHEMES,
    UNKNOWN_IN_TARGET,
    Scheme,
    Strip,
    lay_out,
    new_strip,
    pick_seeds,
    slot_sizes,
)
from orthospark.search.simd import LANES, at, kernel, step, store

_LARGEST_BLOCK = (1 << POSITION_BITS) - (1 << 20)  # leaves room for the query that straddles a block's end
_TILE = 8192  # residues of targets whose seeds are looked up together
_LEAST_RANK_SCORE = 50
_COPY_RANK_SCORE = 10_000_000  # above any other
_CANDIDATE = np.dtype([(field.name, field.type.to_pandas_dtype()) for field in CANDIDATES][1:])


class _Lists(NamedTuple):
    """Each query's candidates so far, best first."""

    rows: np.ndarray
    sizes: np.ndarray
    floors: np.ndarray  # no lower score can enter
    query_hashes: np.ndarray
    hidden: np.ndarray  # at [query, first or last]: the range of targets' `place` that it does not see
    family_places: int


class _Batch(NamedTuple):
    """Targets, cut into tiles, and the room to work on one tile."""

    sequences: Sequences
    hashes: np.ndarray
    families: np.ndarray
    places: np.ndarray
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
        sensitivity: Sensitivity,
        depth: int,
        family_places: int,
        exclude_identical: bool,
        block_residues: int,
        hidden: np.ndarray | None = None,
    ) -> None:
        """`hidden` has a range for each query, from and before. Targets whose `place` lies in it are passed over."""
        self._scheme = SCHEMES[sensitivity]
        self._exclude_identical = exclude_identical
        sequences = sequences_of(queries)
        _, cuts = _cut(sequences, min(block_residues, _LARGEST_BLOCK))
        bias = measure_bias(sequences)
        indexes = [build_index(sequences, bias, first, last, self._scheme) for first, last in pairwise(cuts.tolist())]
        self._blocks = [(index, new_matches(index)) for index in indexes]
        self._lists = _Lists(
            np.zeros((len(queries), depth), _CANDIDATE),
            np.zeros(len(queries), np.int64),
            np.full(len(queries), _LEAST_RANK_SCORE, np.int32),
            np.array(query_hashes, np.int64),
            np.zeros((len(queries), 2), np.int32) if hidden is None else np.array(hidden, np.int32),
            family_places,
        )

    def scan(self, batch: pa.RecordBatch, compared: np.ndarray | None = None) -> None:
        """Rank targets, given as `hash`, `family` and `sequence`, none of which has been scanned before.

        Those that the mask `compared` leaves out are found only by a query with the same sequence.
        """
        wanted = batch if compared is None or compared.all() else batch.filter(compared)
        if wanted.num_rows:
            targets = _prepare(wanted, self._scheme)
            for index, matches in self._blocks:
                _scan(index, self._scheme, targets, matches, self._lists)
        if batch.num_rows and not self._exclude_identical:
            _offer_copies(rows_of(self._lists.query_hashes, batch["hash"]), *_keys_of(batch), self._lists)

    def candidates(self) -> pa.Table:
        """The lists so far, in the order of `best_candidates`."""
        rows, sizes = self._lists.rows, self._lists.sizes
        used = np.arange(rows.shape[1]) < sizes[:, None]
        query = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return pa.table([query, *(rows[name][used] for name in CANDIDATES.names[1:])], schema=CANDIDATES)


def _keys_of(batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    return np.array(batch["hash"], np.int64), np.array(batch["family"], np.int64)


def _prepare(batch: pa.RecordBatch, scheme: Scheme) -> _Batch:
    sequences = sequences_of(batch["sequence"])
    hashes, families = _keys_of(batch)
    places = np.array(batch["place"] if "place" in batch.schema.names else np.zeros(len(batch)), np.int32)
    starts, tiles = _cut(sequences, _TILE)
    room = int(np.diff(starts[tiles]).max())
    strip, probes = new_strip(room, UNKNOWN_IN_TARGET), new_probes(room * len(scheme.patterns))
    profile = np.empty(profile_size(PROFILE_ROWS, room), np.int8)
    return _Batch(sequences, hashes, families, places, starts, tiles, strip, probes, profile)


def _cut(sequences: Sequences, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each sequence's slot starts, and the bounds of runs of sequences that take about `size` bytes."""
    starts = np.concatenate([[0], np.cumsum(slot_sizes(sequences))])
    firsts = np.flatnonzero(np.diff(starts[:-1] // size, prepend=-1))
    return starts, np.append(firsts, len(starts) - 1)


@kernel
def _scan(index: Index, scheme: Scheme, batch: _Batch, matches: Matches, lists: _Lists) -> None:
    """Look up the seeds of a tile of targets at once, then rank the pairs of one target after another."""
    strip, probes = batch.strip, batch.probes
    for tile in range(len(batch.tiles) - 1):
        first, last = at(batch.tiles, tile), at(batch.tiles, tile + 1)
        origin = at(batch.starts, first) - LANES
        lay_out(batch.sequences, first, last, batch.starts, strip)
        count = np.int64(0)  # Numba would compile each step anew for a literal
        for target in range(first, last):
            length = len(sequence_at(batch.sequences, target))
            count = pick_seeds(strip, at(batch.starts, target) - origin, length, scheme, probes.seeds, count)
        cursor = Cursor(0, look_up_seeds(index.table, strip, scheme, probes, count), 0, 0)
        for target in range(first, last):
            start, end, pairs = at(batch.starts, target) - origin, at(batch.starts, target + 1) - origin, 0
            while True:
                cursor, pairs = gather_pairs(index, start, end, matches, cursor, pairs)
                if cursor.match < cursor.matches or cursor.probe == cursor.probes:
                    break
                cursor = refill(index, strip, scheme, probes, matches, cursor)
            if pairs:
                _rank_pairs(index, batch, target, matches, pairs, lists)


@step
def _rank_pairs(index: Index, batch: _Batch, target: int, matches: Matches, pairs: int, lists: _Lists) -> None:
    profile = profile_target(sequence_at(batch.sequences, target), batch.profile)
    hashed = at(batch.hashes, target)
    for number in range(pairs):
        pair = matches.pairs[number]
        query = index.first + pair.query
        if lists.hidden[query, 0] <= at(batch.places, target) < lists.hidden[query, 1]:
            continue
        anchors = matches.anchors[number][: pair.anchors]
        limit = rank_limit(index, pair.query, profile.length, anchors)
        if limit < at(lists.floors, query):
            continue
        score, band = rank_pair(index, pair.query, profile, anchors)
        score = min(score, limit)
        if score >= at(lists.floors, query) and hashed != at(lists.query_hashes, query):  # see `_offer_copies`
            _offer(lists, query, hashed, at(batch.families, target), score, band)


@kernel
def _offer_copies(copies: np.ndarray, hashes: np.ndarray, families: np.ndarray, lists: _Lists) -> None:
    """Offer each query the target with its own sequence, if any. That needs no seed, and some proteins have none."""
    for query, target in enumerate(copies):
        if target >= 0:
            _offer(lists, query, at(hashes, target), at(families, target), _COPY_RANK_SCORE, pack_band(0, 0))


@step
def _offer(lists: _Lists, query: int, target: int, family: int, score: int, band: int) -> None:
    """Put a candidate in its place, at the cost of the worst of its family if that is full, or of the whole list."""
    rows, size = lists.rows[query], at(lists.sizes, query)
    place = relatives = worst_relative = 0
    for other in range(size):
        row = rows[other]
        place += (row.rank_score > score) | (row.rank_score == score) & (row.target < target)
        if row.family == family:
            relatives, worst_relative = relatives + 1, other
    if place == len(rows):
        return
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
    if at(lists.sizes, query) == len(rows):
        store(lists.floors, query, rows[-1].rank_score)
