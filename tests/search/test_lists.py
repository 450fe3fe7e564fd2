import numpy as np
import pyarrow as pa
import pytest

from orthospark.search import lists, sketches
from orthospark.search.lists import LISTS, Policy

POLICY = Policy(max_hits=3)
QUERIES, TARGETS = 30, 150


def scanned(scores, families, targets):
    queries, targets = (grid.ravel() for grid in np.meshgrid(np.arange(QUERIES), targets))
    zeros = np.zeros(len(queries), int)
    columns = [queries, targets, families[targets], scores[queries, targets], zeros, zeros, zeros > 0]
    return pa.table(columns, LISTS.names).cast(LISTS).filter(scores[queries, targets] > 0)


def of(table, queries):
    return table.filter(np.isin(table["query"].to_numpy(), queries))


@pytest.mark.parametrize("seed", range(30))
def test_updated_lists_equal_fresh_ones_unless_called_incomplete(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(1, 40, (QUERIES, TARGETS)) * (rng.random((QUERIES, TARGETS)) < rng.random((QUERIES, 1)))
    families = rng.integers(0, rng.choice([3, 12, 500]), TARGETS)
    present = rng.random(TARGETS) < 0.8
    kept = lists.merged([scanned(scores, families, np.flatnonzero(present))], *POLICY.kept)
    for churn in (0.03, 0.3, 0.03, 0.8, 0.1):
        before, present = present, present ^ (rng.random(TARGETS) < churn)
        marked = lists.with_withdrawals(kept, present[kept["target"].to_numpy()])
        kept = lists.merged([marked, scanned(scores, families, np.flatnonzero(present & ~before))], *POLICY.kept)
        fresh = scanned(scores, families, np.flatnonzero(present))
        stale = lists.incomplete(kept, POLICY)
        complete = np.setdiff1d(np.arange(QUERIES), stale)
        expected = lists.merged([of(fresh, complete)], *POLICY.kept)
        assert lists.in_use(of(kept, complete), POLICY) == lists.in_use(expected, POLICY)
        kept = lists.merged([of(kept, complete), of(fresh, stale)], *POLICY.kept)


def test_a_few_withdrawals_need_no_rescan_and_many_do():
    scores, families = np.tile(np.arange(1, TARGETS + 1), (QUERIES, 1)), np.arange(TARGETS)
    kept = lists.merged([scanned(scores, families, np.arange(TARGETS))], *POLICY.kept)
    gone_above = np.where(kept["query"].to_numpy() == 7, 100, TARGETS - 10)
    marked = lists.with_withdrawals(kept, kept["target"].to_numpy() < gone_above)
    assert lists.incomplete(marked, POLICY).tolist() == [7]


def test_a_sketch_is_the_lowest_of_the_distinct_words():
    sequence = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVQ"
    words = pa.array(["x", *(sequence[start : start + 12] for start in range(len(sequence) - 11))])[1:]
    expected = sorted(sketches.sketches(words).flatten().to_pylist())[: sketches.SKETCH_SIZE]
    found = sketches.sketches(pa.array([sequence, "A" * 50, "MKTA"])).to_pylist()
    assert found[0] == expected
    assert [len(sketch) for sketch in found[1:]] == [1, 1]
