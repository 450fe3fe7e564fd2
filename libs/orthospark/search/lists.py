"""Candidate lists that outlast a release.

A list is kept a little deeper than it is used, and a withdrawn entry keeps its place. The list is then exactly the best
of everything that was ever scanned for it, so merging in a release's newcomers gives what a fresh scan would, unless
withdrawals have used up the spare places.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.schemas import Tier
from orthospark.core.settings import Settings
from orthospark.search.candidates import ALIGNMENTS, CANDIDATES, Sensitivity, best_candidates, list_depth

# Raise it whenever the kernels would rank or align a pair differently: stored lists are then searched afresh.
SEARCH_VERSION = 2

# A query has a list for each tier. Without a close labelled candidate it has one more, of all tiers' representatives.
DEEP = len(Tier)
LIST_KINDS = (*Tier, DEEP)  # the values of a list's `tier`

LISTS = pa.schema([*CANDIDATES, ("tier", pa.int8()), ("withdrawn", pa.bool_())])
PAIR = ["query", "tier", "target"]
ALIGNED = pa.schema([*(LISTS.field(name) for name in PAIR), *ALIGNMENTS])

_FAMILY_PLACES = 3
_SPARE_FAMILY_PLACES = 3
_SPARE_DEPTH = 20
_CLOSE_RANK_SCORE = 130  # about 55 bits


@dataclass(frozen=True)
class Policy:
    """What a query's lists hold. For annotation, near-copies take only a few places and the lists are kept."""

    max_hits: int
    for_annotation: bool = True
    sensitive: bool = False  # in every tier, not just the experimental one
    exclude_identical: bool = False

    @classmethod
    def of(cls, settings: Settings, *, exclude_identical: bool) -> Policy:
        """For annotation by any method."""
        return cls(max(settings.search.max_hits, settings.paper.neighbours), exclude_identical=exclude_identical)

    @property
    def is_deep(self) -> bool:
        """Whether there is a deep pass."""
        return self.for_annotation or self.sensitive

    def sensitivity(self, tier: int) -> Sensitivity:
        if tier == DEEP:
            return Sensitivity.DEEP
        return Sensitivity.SENSITIVE if self.sensitive or tier == Tier.EXPERIMENTAL else Sensitivity.FAST

    @property
    def used(self) -> tuple[int, int]:
        """The depth, and the places per family, of what is aligned."""
        depth = list_depth(self.max_hits)
        return depth, _FAMILY_PLACES if self.for_annotation else depth

    @property
    def kept(self) -> tuple[int, int]:
        depth, places = self.used
        return (depth + _SPARE_DEPTH, places + _SPARE_FAMILY_PLACES) if self.for_annotation else self.used

    @property
    def key(self) -> str:
        """Equal where stored lists can be reused."""
        return "-".join(map(str, (SEARCH_VERSION, *self.used, *self.kept, self.sensitive, self.exclude_identical)))


def entry_keys(targets: np.ndarray, families: np.ndarray) -> np.ndarray:
    """A sequence that changes its family is a new entry, as is one that changes its tier."""
    return targets + families * 0x5851F42D4C957F2D


def of_tier(table: pa.Table, tier: int) -> pa.Table:
    return table.filter(pc.equal(table["tier"], int(tier)))


def merged(parts: list[pa.Table], depth: int, family_places: int) -> pa.Table:
    """Partial LISTS as one, sorted by tier, query and rank."""
    table = pa.concat_tables([LISTS.empty_table(), *parts])
    return pa.concat_tables(best_candidates(of_tier(table, tier), depth, family_places) for tier in LIST_KINDS)


def in_use(lists: pa.Table, policy: Policy) -> pa.Table:
    """The entries that are aligned. A target that two passes found counts once, in its tier."""
    if policy.used != policy.kept:
        lists = merged([lists.filter(pc.invert(lists["withdrawn"]))], *policy.used)
    is_deep, keys = lists["tier"].to_numpy() == DEEP, entry_keys(lists["target"].to_numpy(), _queries_of(lists))
    is_rival = ~is_deep & np.isin(_queries_of(lists), _queries_of(lists)[is_deep], kind="table")
    is_deep[is_deep] = np.isin(keys[is_deep], keys[is_rival])
    return lists.filter(~is_deep) if is_deep.any() else lists


def remote(lists: pa.Table, queries: np.ndarray) -> np.ndarray:
    """Those of the queries that get the deep pass."""
    is_close = (lists["tier"].to_numpy() < Tier.UNLABELLED) & (lists["rank_score"].to_numpy() >= _CLOSE_RANK_SCORE)
    close = _queries_of(lists)[is_close & ~lists["withdrawn"].to_numpy()]
    return queries[np.isin(queries, close, invert=True, kind="table")]


def _queries_of(lists: pa.Table) -> np.ndarray:
    return lists["query"].to_numpy().astype(np.int64)


def with_withdrawals(lists: pa.Table, present: np.ndarray) -> pa.Table:
    """Mark the entries that a release lacks. One that it brings back is dropped, for it arrives as a newcomer."""
    returned = present & lists["withdrawn"].to_numpy()
    return arrays.replaced(lists, withdrawn=~present).filter(~returned)


def incomplete(lists: pa.Table, policy: Policy) -> np.ndarray:
    """The queries for which something that was once cut from these lists, all of one tier, might now be in use."""
    (depth, places), (kept_depth, kept_places) = policy.used, policy.kept
    queries = lists["query"].to_numpy()
    sizes = np.bincount(queries)
    has_lost = np.bincount(queries[lists["withdrawn"].to_numpy()], minlength=len(sizes)) > 0
    full = np.flatnonzero(has_lost & (sizes == kept_depth))
    lists = lists.select(["query", "family", "withdrawn"]).filter(has_lost[queries])
    families = lists.group_by(["query", "family"]).aggregate([("withdrawn", "count"), ("withdrawn", "sum")])
    owners, size = families["query"].to_numpy(), families["withdrawn_count"].to_numpy()
    live = size - families["withdrawn_sum"].to_numpy().astype(np.int64)
    usable = np.bincount(owners, np.minimum(live, places))
    return np.union1d(full[usable[full] < depth], owners[(size == kept_places) & (live < places)])
