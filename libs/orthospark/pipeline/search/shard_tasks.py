"""What a task of the search does with its shards. Kernels are imported late, for the driver never runs them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.schemas import Role
from orthospark.pipeline.parts import Numbered
from orthospark.pipeline.task_progress import reported
from orthospark.search import hits, lists
from orthospark.search.candidates import CANDIDATES
from orthospark.search.lists import Policy
from orthospark.store.partitions import StoredShard
from orthospark.taxa.hidden_clades import HiddenClades

# `query` is a position among its part's distinct sequences.
QUERIES = pa.schema({"query": pa.int32(), "hash": pa.int64(), "sequence": pa.string()})
ENTRIES = pa.schema({"tier": pa.int8(), "key": pa.int64()})  # of candidate lists, by `lists.entry_keys`
RANKED = pa.schema([*CANDIDATES, ("tier", pa.int8())])
WORK = pa.schema({"work": pa.int64()})  # query residues times the reference's residues that they were compared with


class Hiding(NamedTuple):
    """In training, the clades that each query must not see."""

    hashes: np.ndarray  # of the queries, in the order of the clades' ranges
    clades: HiddenClades


@dataclass(frozen=True)
class Job:
    """One task's part of a pass over the reference: some shards, for a share of the wave's queries."""

    tier: int  # one of LIST_KINDS
    shards: Sequence[StoredShard]
    share: int = 0
    shares: int = 1


@dataclass(frozen=True)
class Scan:
    """A pass over the reference."""

    jobs: list[Job]
    policy: Policy
    block_residues: int
    hiding: Hiding | None = None
    seen: Sequence[StoredShard] = ()  # the shards of the release that these queries were last searched against

    def rank(self, server: int, questions: Numbered) -> Numbered:
        """Each part's best candidates in one job's shards, and which of its listed entries those still have."""
        asked = dict(questions)
        if not asked:
            return
        job, everyone = self.jobs[server], pa.concat_tables(tables["queries"] for tables in asked.values())
        hashes, rows = np.unique(everyone["hash"].to_numpy(), return_index=True)
        listed = arrays.distinct(np.concatenate([tables["listed"]["key"].to_numpy() for tables in asked.values()]))
        found, present, residues = self._scan(job, everyone.take(rows), listed)
        for part, tables in asked.items():
            queries, own = tables["queries"], tables["listed"]
            owners, candidates = hits.for_each(found, hashes.searchsorted(queries["hash"].to_numpy()))
            tier = np.full(len(owners), job.tier, np.int8)

            answer = {
                "ranked": arrays.replaced(candidates, query=queries["query"].take(owners), tier=tier),
                "present": own.filter(arrays.among(own["key"].to_numpy(), present)),
                "scanned": pa.table([[residues * int(arrays.lengths(queries["sequence"]).sum())]], WORK),
            }
            yield part, answer

    def _scan(self, job: Job, queries: pa.Table, listed: np.ndarray) -> tuple[pa.Table, np.ndarray, int]:
        from orthospark.search.ranking import Ranker

        hiding, (depth, family_places) = self.hiding, self.policy.kept
        ranker = Ranker(
            arrays.whole(queries["sequence"]),
            queries["hash"].to_numpy(),
            sensitivity=self.policy.sensitivity(job.tier),
            depth=depth,
            family_places=family_places,
            exclude_identical=self.policy.exclude_identical,
            block_residues=self.block_residues,
            hidden=hiding.clades.ranges[arrays.rows_of(queries["hash"], hiding.hashes)] if hiding else None,
        )
        present, residues = [np.empty(0, np.int64)], 0
        for shard in reported(job.shards):
            seen = self._seen_within(job, shard)
            for batch in self._targets(job, shard, ["sequence", *["taxon"] * bool(hiding)]):
                if hiding:
                    batch = batch.append_column("place", pa.array(hiding.clades.places_of(batch["taxon"].to_numpy())))
                if self.seen:
                    keys = entries_of(batch)
                    ordered = np.sort(keys)  # which keeps the look-up in the cache
                    present.append(ordered[arrays.among(ordered, listed)])
                    batch = batch.filter(~arrays.among(keys, seen))
                compared = np.asarray(batch["compared"])
                ranker.scan(batch, compared)
                residues += int(arrays.lengths(batch["sequence"])[compared].sum())
        return ranker.candidates(), np.sort(np.concatenate(present)), residues

    def _targets(self, job: Job, shard: StoredShard, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """The rows that the job's lists may hold, with their `hash`, `family` and whether they are `compared`."""
        for batch in shard.partition.batches(["hash", "family", *columns], optional=["role"]):
            roles = batch["role"] if "role" in batch.schema.names else pa.nulls(len(batch), pa.int8())
            roles = roles.fill_null(Role.REPRESENTATIVE).to_numpy()  # an older release has none
            skipped = (roles == Role.REDUNDANT) & self.policy.for_annotation
            # With another family, a sequence is a new entry when it ceases to be skipped.
            batch = batch.set_column(1, "family", pa.array(batch["family"].to_numpy() ^ skipped))
            batch = batch.append_column("compared", pa.array(~skipped))
            yield batch.filter(roles == Role.REPRESENTATIVE) if job.tier == lists.DEEP else batch

    def _seen_within(self, job: Job, span: StoredShard) -> np.ndarray:
        """The sorted entries of the earlier release that could be in this shard's lists."""
        overlapping = [
            shard
            for shard in self.seen
            if job.tier in (shard.tier, lists.DEEP)
            and shard.first_hash <= span.last_hash
            and span.first_hash <= shard.last_hash
        ]
        found = [entries_of(batch) for shard in overlapping for batch in self._targets(job, shard, [])]
        return np.sort(np.concatenate([np.empty(0, np.int64), *found]))


def entries_of(rows: pa.RecordBatch | pa.Table, hashes: str = "hash") -> np.ndarray:
    return lists.entry_keys(rows[hashes].to_numpy(), rows["family"].to_numpy())
