"""The tables that the search hands on, and the rule by which candidate lists are cut and merged."""

from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core.arrays import order_by, places_in_runs

CANDIDATES = pa.schema(
    [
        ("query", pa.int32()),  # position among the queries
        ("target", pa.int64()),  # hash of the reference sequence
        ("family", pa.int64()),
        ("rank_score", pa.int32()),
        ("diagonal", pa.int32()),  # where to align: see `scoring.pack_band`
    ]
)

ALIGNMENTS = pa.schema(
    (name, pa.int32())
    for name in (
        "raw_score",  # BLOSUM62, gap costs 11 and 1
        "score",  # corrected for biased composition
        "identities",
        "columns",
        "mismatches",
        "gap_opens",
        "query_start",  # positions count from 1, and ends are inclusive
        "query_end",
        "target_start",
        "target_end",
        "target_length",
    )
)


class Sensitivity(Enum):
    """Each level has seeds of its own."""

    FAST = auto()
    SENSITIVE = auto()
    DEEP = auto()


def list_depth(max_hits: int) -> int:
    """How many candidates to align in order to report `max_hits` hits: the rank score only estimates the real one."""
    return max_hits + max(3, max_hits // 8)


def best_candidates(table: pa.Table, depth: int, family_places: int) -> pa.Table:
    """Each query's first `depth` rows by falling rank score, then target, with at most `family_places` of a family.

    The result is sorted by query, then in that order. Cutting partial lists first does not change it.
    """
    query, target, family, score = (table[name].to_numpy() for name in ("query", "target", "family", "rank_score"))
    order = order_by((query.astype(np.int64) << 32) - score, target)
    if family_places < depth:
        order = np.delete(order, _surplus(query[order], family[order], family_places))
    return table.take(order[places_in_runs(query[order]) < depth])


def _surplus(query: np.ndarray, family: np.ndarray, places: int) -> np.ndarray:
    """The rows that come after so many others of the same query and family."""
    # Few families are that large, and a plain sort of one number per row finds them.
    mixed = family + query.astype(np.int64) * 0x5851F42D4C957F2D
    ordered = np.sort(mixed)
    large = pa.array(ordered[places:][ordered[places:] == ordered[:-places]])
    rows = pc.indices_nonzero(pc.is_in(mixed, large)).to_numpy().astype(np.int64)
    rows = rows[np.lexsort((family[rows], query[rows]))]
    return rows[np.minimum(places_in_runs(query[rows]), places_in_runs(family[rows])) >= places]
