"""Ranking on Spark: each part sends its queries to the tasks that read the shards, and merges what they answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.schemas import Tier
from orthospark.core.settings import SearchSettings
from orthospark.pipeline import tasks
from orthospark.pipeline.blocks import Tables
from orthospark.pipeline.lookup import in_ranges
from orthospark.pipeline.parts import Numbered, Parts, Service
from orthospark.pipeline.reference import Reference
from orthospark.pipeline.search.shard_tasks import ENTRIES, QUERIES, RANKED, WORK, Hiding, Job, Scan, entries_of
from orthospark.search import lists
from orthospark.search.lists import LISTS, Policy

EARLIER = pa.schema({"query": pa.int32(), "release": pa.string()})  # the queries that have lists, and its attempt
_DEEPENED = pa.schema({"query": pa.int32()})  # those of them whose lists include a deep one

_TASK_RESIDUES = 1_000_000_000  # bounds what a failed task loses, and lets a long search show its progress
_SMALL_RESIDUES = 200_000_000  # a single part ranks these itself sooner than Spark can run two more stages
_INDEXING_COST = 12 * 400  # of a usual query, in residues of the reference that could be streamed instead

type Choice = Callable[[Tables, int], np.ndarray]  # of a part's queries, for one of LIST_KINDS


def valid_rows(proteins: pa.Table) -> np.ndarray:
    return np.flatnonzero(arrays.lengths(proteins["sequence"])).astype(np.int32)


def queries_of(part: Tables) -> tuple[pa.Table, np.ndarray]:
    """A part's distinct sequences as QUERIES, sorted by hash, and each valid protein's position among them."""
    proteins, rows = part["proteins"], valid_rows(part["proteins"])
    hashes, firsts, positions = np.unique(proteins["hash"].to_numpy()[rows], return_index=True, return_inverse=True)
    columns = [np.arange(len(hashes), dtype=np.int32), hashes, proteins["sequence"].take(rows[firsts])]
    return pa.table(columns, QUERIES), positions


@dataclass(frozen=True)
class Search:
    reference: Reference
    policy: Policy
    settings: SearchSettings
    hiding: Hiding | None = None

    def run(self, parts: Parts, older: Sequence[Reference] = ()) -> Parts:
        """From `proteins` to `lists`, and the `work` that they took.

        Parts may bring `earlier` and `lists`, from this release or an `older` one. Only what is left to do is done.
        """
        if "earlier" not in parts.schemas:
            empty = {"earlier": EARLIER.empty_table(), "lists": LISTS.empty_table()}
            parts = parts.map(lambda _: empty, earlier=EARLIER, lists=LISTS)
        parts, policy = parts.map(_started, work=WORK, deepened=_DEEPENED), self.policy
        passes = [list[int](Tier), [lists.DEEP]][: 1 + policy.is_deep]
        for old in older:
            attempt, tiers = old.release.attempt, list(chain(*passes))
            parts = self._rank(parts, tiers, partial(_searched_on, attempt), partial(_advanced, policy, attempt), old)
        for tiers in passes:
            parts = self._rank(parts, tiers, partial(_pending, policy), partial(_completed, policy, tiers))
        return parts.without("deepened")

    def _rank(
        self,
        parts: Parts,
        tiers: Sequence[int],
        choose: Choice,
        merge: Callable[[Tables], pa.Table],
        old: Reference | None = None,
    ) -> Parts:
        is_small = parts.division.parts == 1 and self.reference.release.residues <= _SMALL_RESIDUES
        slots, policy = 1 if is_small else tasks.slots(self.reference.spark), self.policy
        jobs = self._jobs(tiers, parts.division.proteins / parts.division.waves, slots)
        scan = Scan(jobs, policy, self.settings.block_residues, self.hiding, old.shards if old else ())
        answers = {"ranked": RANKED, "present": ENTRIES, "scanned": WORK}
        ask, best = partial(_ask, jobs, choose, old is not None), partial(_best, policy)
        service = Service(len(jobs), ask, {"queries": QUERIES, "listed": ENTRIES}, scan.rank, answers, {"ranked": best})

        def merged(part: Tables) -> Tables:
            return {"lists": merge(part), "work": pa.concat_tables([part["work"], part["scanned"]])}

        return (parts.consult_in_place(service) if is_small else parts.consult(service)).map(merged).without(*answers)

    def _jobs(self, tiers: Sequence[int], queries: float, slots: int) -> list[Job]:
        """Each task indexes its queries and streams its shards; the one that costs less to repeat is not divided."""
        jobs = []
        for tier in reversed(tiers):  # the small tier fills the end
            shards = self.reference.shards if tier == lists.DEEP else self.reference.shards_of(tier)
            residues = sum(shard.residues for shard in shards)
            if residues < _INDEXING_COST * queries:
                jobs += [Job(tier, shards, share, slots) for share in range(slots if shards else 0)]
            else:
                rounds = math.ceil(residues / (slots * _TASK_RESIDUES))
                jobs += (Job(tier, own) for own in tasks.deal(shards, slots * rounds, lambda shard: shard.residues))
        return jobs


def _started(part: Tables) -> Tables:
    deepened = lists.remote(part["lists"], part["earlier"]["query"].to_numpy())
    return {"work": WORK.empty_table(), "deepened": pa.table([deepened], _DEEPENED)}


def _ask(jobs: list[Job], choose: Choice, is_advancing: bool, part: Tables) -> Numbered:
    queries, _ = queries_of(part)
    chosen = {tier: queries.take(choose(part, tier)) for tier in {job.tier for job in jobs}}
    for server, job in enumerate(jobs):
        own = chosen[job.tier].filter(chosen[job.tier]["hash"].to_numpy() % job.shares == job.share)
        if len(own):
            yield server, {"queries": own, "listed": _listed(part, job, own) if is_advancing else ENTRIES.empty_table()}


def _listed(part: Tables, job: Job, queries: pa.Table) -> pa.Table:
    """The entries of these queries' lists that would be in the job's shards."""
    entries = _of_queries(lists.of_tier(part["lists"], job.tier), queries["query"].to_numpy())
    within = in_ranges(entries["target"].to_numpy(), [(shard.first_hash, shard.last_hash) for shard in job.shards])
    keys = arrays.distinct(entries_of(entries, "target")[within])
    return pa.table([np.full(len(keys), job.tier, np.int8), keys], ENTRIES)


def _searched_on(attempt: str, part: Tables, tier: int | None = None) -> np.ndarray:
    queries = part["earlier"].filter(pc.equal(part["earlier"]["release"], attempt))["query"].to_numpy()
    return np.intersect1d(queries, part["deepened"]["query"]) if tier == lists.DEEP else queries


def _advanced(policy: Policy, attempt: str, part: Tables) -> pa.Table:
    """The lists of an older release, with this one's withdrawals marked and its newcomers merged in."""
    queries = _searched_on(attempt, part)
    old, advanced = _of_queries(part["lists"], queries), [_as_lists(part["ranked"])]
    for tier in lists.LIST_KINDS:
        entries, present = lists.of_tier(old, tier), np.sort(lists.of_tier(part["present"], tier)["key"].to_numpy())
        advanced.append(lists.with_withdrawals(entries, arrays.among(entries_of(entries, "target"), present)))
    return pa.concat_tables([_of_queries(part["lists"], queries, invert=True), lists.merged(advanced, *policy.kept)])


def _wanting(part: Tables, tier: int) -> np.ndarray:
    """The queries that are to have a list of this kind."""
    queries = np.arange(len(arrays.distinct(part["proteins"]["hash"].to_numpy()[valid_rows(part["proteins"])])))
    return lists.remote(part["lists"], queries) if tier == lists.DEEP else queries


def _pending(policy: Policy, part: Tables, tier: int) -> np.ndarray:
    """Those that have none yet, or one that withdrawals have used up."""
    listed = part["deepened" if tier == lists.DEEP else "earlier"]["query"].to_numpy()
    whole = np.setdiff1d(listed, lists.incomplete(lists.of_tier(part["lists"], tier), policy))
    return np.setdiff1d(_wanting(part, tier), whole)


def _completed(policy: Policy, tiers: Sequence[int], part: Tables) -> pa.Table:
    kept = [part["lists"].filter(~np.isin(part["lists"]["tier"].to_numpy(), tiers))]
    for tier in tiers:
        whole = np.setdiff1d(_wanting(part, tier), _pending(policy, part, tier))
        kept.append(_of_queries(lists.of_tier(part["lists"], tier), whole))
    return pa.concat_tables([*kept, lists.merged([_as_lists(part["ranked"])], *policy.kept)])


def _best(policy: Policy, ranked: pa.Table) -> pa.Table:
    return lists.merged([_as_lists(ranked)], *policy.kept).select(RANKED.names)


def _as_lists(ranked: pa.Table) -> pa.Table:
    return arrays.replaced(ranked, withdrawn=np.zeros(len(ranked), bool))


def _of_queries(table: pa.Table, queries: np.ndarray, *, invert: bool = False) -> pa.Table:
    return table.filter(np.isin(table["query"].to_numpy(), queries, invert=invert, kind="table"))
