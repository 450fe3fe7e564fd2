from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from orthospark.search.candidates import CANDIDATES, best_candidates, list_depth


def crowded_table(seed):
    rng = np.random.default_rng(seed)
    target = (rng.permutation(600) - 300) * (2**63 // 301)
    columns = [rng.integers(0, 7, 600), target, target % 9, rng.integers(50, 60, 600), np.zeros(600, int)]
    return pa.table(columns, schema=CANDIDATES).append_column("shard", [np.arange(600)])


def one_by_one(table, depth, family_places):
    kept, by_query, by_family = [], Counter(), Counter()
    for row in sorted(table.to_pylist(), key=lambda row: (row["query"], -row["rank_score"], row["target"])):
        if by_query[row["query"]] < depth and by_family[row["query"], row["family"]] < family_places:
            by_query[row["query"]] += 1
            by_family[row["query"], row["family"]] += 1
            kept.append(row)
    return kept


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("depth", "family_places"), [(10, 2), (30, 1), (5, 5), (1000, 1000)])
def test_lists_follow_the_rule_whether_cut_whole_or_in_parts(seed, depth, family_places):
    table = crowded_table(seed)
    whole = best_candidates(table, depth, family_places)
    parts = [best_candidates(table.slice(start, 150), depth, family_places) for start in range(0, 600, 150)]
    assert whole.to_pylist() == one_by_one(table, depth, family_places)
    assert best_candidates(pa.concat_tables(parts), depth, family_places) == whole


def test_an_empty_table_stays_empty():
    assert best_candidates(CANDIDATES.empty_table(), 5, 2) == CANDIDATES.empty_table()


def test_lists_are_deeper_than_the_hits_reported():
    assert all(list_depth(hits) > hits for hits in (1, 25, 500))
