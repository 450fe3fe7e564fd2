"""The search on Spark: a wave of queries is broadcast, the shards stream past it, and only the best are aligned."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from orthospark.core import arrays, files
from orthospark.core.schemas import Tier
from orthospark.core.settings import SearchSettings
from orthospark.pipeline import tasks
from orthospark.pipeline.reference import Reference, holding
from orthospark.search import hits, lists
from orthospark.search.lists import ALIGNED, LISTS, PAIR, Policy
from orthospark.store.manifest import Release, Shard
from orthospark.store.store import Store

_TASK_RESIDUES = 1_000_000_000  # bounds what a failed task loses, and lets a long search show its progress
_BATCH_ROWS = 32_768


@dataclass(frozen=True)
class Found:
    """What is known of some of a wave's queries on one release. `query` is a position in the wave."""

    release: Release
    queries: np.ndarray
    lists: pa.Table  # LISTS
    alignments: pa.Table  # ALIGNED, of the entries in use
    work: int = 0  # query residues times reference residues, scanned to get here


def distinct_sequences(proteins: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The queries of a search, sorted by hash, and each protein's position among them."""
    _, rows, positions = np.unique(proteins["hash"].to_numpy(), return_index=True, return_inverse=True)
    return proteins.take(rows), positions


@dataclass(frozen=True)
class _Scan:
    """One tier's part of a pass over the reference."""

    queries: np.ndarray
    seen: tuple[Shard, ...] = ()  # the shards of the release that these queries were last searched against
    listed: np.ndarray | None = None  # the sorted keys of their lists' entries


@dataclass(frozen=True)
class Search:
    reference: Reference
    policy: Policy
    settings: SearchSettings

    def run(self, queries: pa.Table, earlier: Sequence[Found] = ()) -> Found:
        """Search distinct sequences (hash, sequence), doing only what the earlier findings leave to do."""
        everyone = np.arange(len(queries))
        pending = dict.fromkeys(Tier, everyone)
        parts, work = [], 0
        for past in earlier:
            advanced, scanned = self._advance(queries, past)
            work += scanned
            for tier in Tier:
                of_tier = lists.of_tier(advanced, tier)
                complete = np.setdiff1d(past.queries, lists.incomplete(of_tier, self.policy))
                parts.append(of_tier.filter(np.isin(of_tier["query"].to_numpy(), complete, kind="table")))
                pending[tier] = np.setdiff1d(pending[tier], complete)
        fresh, _, scanned = self._rank(queries, {tier: _Scan(rows) for tier, rows in pending.items() if len(rows)})
        kept = pa.concat_tables([*parts, lists.merged(fresh, *self.policy.kept)])
        alignments = self._align(queries, lists.in_use(kept, self.policy), [past.alignments for past in earlier])
        return Found(self.reference.release, everyone, kept, alignments, work + scanned)

    def hits(self, queries: pa.Table, found: Found) -> pa.Table:
        """The best significant alignments: so many per tier for annotation, and otherwise so many in all."""
        lengths, residues = arrays.lengths(queries["sequence"]), self.reference.release.residues
        significant = hits.significant(found.alignments, lengths, residues, self.settings.e_value)
        return hits.best_hits(significant, self.policy.max_hits, per_tier=self.policy.for_annotation)

    def _advance(self, queries: pa.Table, past: Found) -> tuple[pa.Table, int]:
        """Earlier lists, with this release's withdrawals marked and its newcomers merged in."""
        if past.release.attempt == self.reference.release.attempt:
            return past.lists, 0
        keys, tiers = _entries(past.lists, "target"), past.lists["tier"].to_numpy()
        listed = {tier: arrays.distinct(keys[tiers == tier]) for tier in Tier}
        scans = {tier: _Scan(past.queries, past.release.shards_of(tier), listed[tier]) for tier in Tier}
        newcomers, still_there, work = self._rank(queries, scans)
        for tier, found in still_there:
            listed[tier] = listed[tier][~arrays.among(listed[tier], found)]
        present = np.ones(len(keys), bool)
        for tier, gone in listed.items():
            present[tiers == tier] = ~arrays.among(keys[tiers == tier], gone)
        return lists.merged([lists.with_withdrawals(past.lists, present), *newcomers], *self.policy.kept), work

    def _rank(
        self, queries: pa.Table, scans: Mapping[Tier, _Scan]
    ) -> tuple[list[pa.Table], list[tuple[Tier, np.ndarray]], int]:
        """Partial lists; the listed entries that the release has, by tier; and the work done."""
        groups = [group for tier in scans for group in self._balanced(self.reference.release.shards_of(tier))]
        rank = partial(_rank_shards, self.reference.store, self.policy, self.settings.block_residues)
        with tasks.shared(self.reference.spark, (queries.select(["hash", "sequence"]), scans)) as wave:
            combine = partial(_combine, self.policy)
            ranked = tasks.run_and_combine(
                self.reference.spark, groups, lambda shards: rank(*wave.value, shards), combine
            )
        return (
            [part.candidates for part in ranked],
            [tier_keys for part in ranked for tier_keys in part.present],
            sum(part.work for part in ranked),
        )

    def _align(self, queries: pa.Table, wanted: pa.Table, earlier: Sequence[pa.Table]) -> pa.Table:
        known = pa.concat_tables([ALIGNED.empty_table(), *earlier])
        wanted = wanted.select([*PAIR, "diagonal"])
        if len(known):
            known, wanted = (
                known.join(wanted, PAIR, join_type="left semi"),
                wanted.join(known, PAIR, join_type="left anti"),
            )
        groups = [
            group
            for tier in Tier
            for group in self._balanced(
                holding(self.reference.release.shards_of(tier), lists.of_tier(wanted, tier)["target"])
            )
        ]
        align = partial(_align_shards, self.reference.store)
        with tasks.shared(self.reference.spark, (arrays.whole(queries["sequence"]), wanted)) as wave:
            aligned = tasks.run_tasks(self.reference.spark, groups, lambda shards: align(*wave.value, shards))
        return pa.concat_tables([known, *aligned])

    def _balanced(self, shards: Sequence[Shard]) -> list[list[Shard]]:
        """Shards dealt into tasks of about equal residues, as many as fill whole rounds of the executors."""
        slots = tasks.slots(self.reference.spark)
        rounds = math.ceil(sum(shard.residues for shard in shards) / (slots * _TASK_RESIDUES))
        return tasks.deal(shards, slots * rounds, weight=lambda shard: shard.residues)


def _batches(store: Store, shard: Shard, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with files.open_parquet(store.path(shard.path)) as file:
        yield from file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False)


@dataclass(frozen=True)
class _Ranked:
    candidates: pa.Table  # LISTS
    present: list[tuple[Tier, np.ndarray]]
    work: int


def _combine(policy: Policy, parts: list[_Ranked]) -> _Ranked:
    candidates = lists.merged([part.candidates for part in parts], *policy.kept)
    return _Ranked(candidates, [found for part in parts for found in part.present], sum(part.work for part in parts))


def _rank_shards(
    store: Store, policy: Policy, block_residues: int, wave: pa.Table, scans: Mapping[Tier, _Scan], shards: list[Shard]
) -> _Ranked:
    from orthospark.search.ranking import Ranker

    tier = Tier(shards[0].tier)
    scan = scans[tier]
    queries = wave.take(scan.queries)
    depth, family_places = policy.kept
    ranker = Ranker(
        arrays.whole(queries["sequence"]),
        queries["hash"].to_numpy(),
        sensitive=policy.sensitive or tier == Tier.EXPERIMENTAL,
        depth=depth,
        family_places=family_places,
        exclude_identical=policy.exclude_identical,
        block_residues=block_residues,
    )
    present, residues = [np.empty(0, np.int64)], 0
    for shard in shards:
        seen = _entries_within(store, scan.seen, shard)
        for batch in _batches(store, shard, ["hash", "family", "sequence"]):
            if scan.listed is not None:
                keys = _entries(batch)
                ordered = np.sort(keys)  # which keeps the look-up in the cache
                present.append(ordered[arrays.among(ordered, scan.listed)])
                batch = batch.filter(~arrays.among(keys, seen))
            ranker.scan(batch)
            residues += int(arrays.lengths(batch["sequence"]).sum())
    found = ranker.candidates()
    constant = [np.full(len(found), tier, np.int8), np.zeros(len(found), bool)]
    candidates = pa.table(
        [scan.queries[found["query"].to_numpy()].astype(np.int32), *found.columns[1:], *constant], LISTS
    )
    work = residues * int(arrays.lengths(queries["sequence"]).sum())
    return _Ranked(candidates, [(tier, np.sort(np.concatenate(present)))], work)


def _entries(rows: pa.RecordBatch | pa.Table, hashes: str = "hash") -> np.ndarray:
    return lists.entry_keys(rows[hashes].to_numpy(), rows["family"].to_numpy())


def _entries_within(store: Store, shards: Sequence[Shard], span: Shard) -> np.ndarray:
    """The sorted entries of those of another release's shards that overlap this one."""
    overlapping = [
        shard for shard in shards if shard.first_hash <= span.last_hash and span.first_hash <= shard.last_hash
    ]
    found = [_entries(batch) for shard in overlapping for batch in _batches(store, shard, ["hash", "family"])]
    return np.sort(np.concatenate([np.empty(0, np.int64), *found]))


def _align_shards(store: Store, queries: pa.Array, wanted: pa.Table, shards: list[Shard]) -> pa.Table:
    from orthospark.search.alignment import align

    wanted = lists.of_tier(wanted, shards[0].tier)
    targets = wanted["target"].to_numpy()
    aligned = [ALIGNED.empty_table()]
    for shard in shards:
        rows = np.flatnonzero((targets >= shard.first_hash) & (targets <= shard.last_hash))
        for batch in _batches(store, shard, ["hash", "sequence"]):
            pairs = wanted.take(rows if len(batch) == shard.sequences else rows[np.isin(targets[rows], batch["hash"])])
            aligned.append(pa.table([*pairs.select(PAIR).columns, *align(queries, batch, pairs).columns], ALIGNED))
    return pa.concat_tables(aligned).combine_chunks()
