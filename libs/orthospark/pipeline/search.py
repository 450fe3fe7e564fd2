"""The search on Spark: a wave of queries is broadcast, the shards stream past it, and only the best are aligned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.schemas import Tier
from orthospark.core.settings import SearchSettings
from orthospark.pipeline import tasks
from orthospark.pipeline.reference import Reference, holding
from orthospark.pipeline.shard_tasks import Scan, align_shards, combined, entries_of, rank_shards
from orthospark.search import hits, lists
from orthospark.search.lists import ALIGNED, PAIR, Policy
from orthospark.store.manifest import Release, Shard

_TASK_RESIDUES = 1_000_000_000  # bounds what a failed task loses, and lets a long search show its progress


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
        fresh, _, scanned = self._rank(queries, {tier: Scan(rows) for tier, rows in pending.items() if len(rows)})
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
        keys, tiers = entries_of(past.lists, "target"), past.lists["tier"].to_numpy()
        listed = {tier: arrays.distinct(keys[tiers == tier]) for tier in Tier}
        scans = {tier: Scan(past.queries, past.release.shards_of(tier), listed[tier]) for tier in Tier}
        newcomers, still_there, work = self._rank(queries, scans)
        for tier, found in still_there:
            listed[tier] = listed[tier][~arrays.among(listed[tier], found)]
        present = np.ones(len(keys), bool)
        for tier, gone in listed.items():
            present[tiers == tier] = ~arrays.among(keys[tiers == tier], gone)
        return lists.merged([lists.with_withdrawals(past.lists, present), *newcomers], *self.policy.kept), work

    def _rank(
        self, queries: pa.Table, scans: Mapping[Tier, Scan]
    ) -> tuple[list[pa.Table], list[tuple[Tier, np.ndarray]], int]:
        """Partial lists; the listed entries that the release has, by tier; and the work done."""
        groups = [group for tier in scans for group in self._balanced(self.reference.release.shards_of(tier))]
        rank = partial(rank_shards, self.reference.store, self.policy, self.settings.block_residues)
        with tasks.shared(self.reference.spark, (queries.select(["hash", "sequence"]), scans)) as wave:
            combine = partial(combined, self.policy)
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
        align = partial(align_shards, self.reference.store)
        with tasks.shared(self.reference.spark, (arrays.whole(queries["sequence"]), wanted)) as wave:
            aligned = tasks.run_tasks(self.reference.spark, groups, lambda shards: align(*wave.value, shards))
        return pa.concat_tables([known, *aligned])

    def _balanced(self, shards: Sequence[Shard]) -> list[list[Shard]]:
        """Shards dealt into tasks of about equal residues, as many as fill whole rounds of the executors."""
        slots = tasks.slots(self.reference.spark)
        rounds = math.ceil(sum(shard.residues for shard in shards) / (slots * _TASK_RESIDUES))
        return tasks.deal(shards, slots * rounds, weight=lambda shard: shard.residues)
