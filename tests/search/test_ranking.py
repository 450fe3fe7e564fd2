import random
from collections import Counter

import pyarrow as pa
import pytest

from orthospark.search.candidates import CANDIDATES, Sensitivity, best_candidates
from orthospark.search.ranking import Ranker
from search.proteins import batch_of, families, hashes_of, mutant, protein, rank

all_levels = pytest.mark.parametrize("sensitivity", list(Sensitivity))


@pytest.fixture(scope="module")
def queries_and_batch():
    queries, targets = families(1, count=40, members=30)
    rng = random.Random(1)
    unit = protein(rng, 30)
    repeats = ["".join(mutant(rng, unit, 0.2) for _ in range(rng.randint(3, 60))) for _ in range(60)]
    targets = list(dict.fromkeys(targets + repeats + queries[:5]))
    return queries + repeats[:20] + queries[:2], batch_of(targets, hashes_of(targets) % 11)


@all_levels
def test_lists_depend_on_neither_blocks_nor_batches_nor_order(queries_and_batch, sensitivity):
    queries, batch = queries_and_batch
    settings = {"sensitivity": sensitivity, "depth": 8, "family_places": 2}
    expected = rank(queries, batch, **settings)
    shuffled = batch.take(random.Random(2).sample(range(len(batch)), len(batch)))
    pieces = [shuffled.slice(start, 97) for start in range(0, len(batch), 97)]
    assert expected.num_rows > 400
    for block_residues in (1, 3000, 10**9):
        assert rank(queries, *pieces, block_residues=block_residues, **settings) == expected


@all_levels
@pytest.mark.parametrize(("depth", "family_places"), [(1, 1), (8, 1), (8, 3), (20, 20)])
def test_lists_are_the_best_of_all_ranked_pairs(queries_and_batch, sensitivity, depth, family_places):
    queries, batch = queries_and_batch
    everything = rank(queries, batch, sensitivity=sensitivity, depth=len(batch), family_places=len(batch))
    lists = rank(queries, batch, sensitivity=sensitivity, depth=depth, family_places=family_places)
    assert lists == best_candidates(everything, depth, family_places)


def test_a_list_does_not_depend_on_the_other_queries(queries_and_batch):
    queries, batch = queries_and_batch
    together = rank(queries, batch)
    for number in range(0, len(queries), 5):
        ours = together.filter(together["query"].to_numpy() == number)
        assert rank([queries[number]], batch).drop_columns("query") == ours.drop_columns("query")


def test_sliced_and_large_string_arrays_are_read_right(queries_and_batch):
    queries, batch = queries_and_batch
    sliced = pa.array(["MKV", *queries, "WW"], pa.large_string()).slice(1, len(queries))
    settings = {"sensitivity": Sensitivity.FAST, "depth": 30, "family_places": 30, "exclude_identical": False}
    ranker = Ranker(sliced, hashes_of(queries), block_residues=5000, **settings)
    ranker.scan(batch.set_column(2, "sequence", batch["sequence"].cast(pa.large_string())))
    assert ranker.candidates() == rank(queries, batch)


@pytest.mark.parametrize(
    ("sensitivity", "substitutions"),
    [(Sensitivity.FAST, 0.35), (Sensitivity.SENSITIVE, 0.55), (Sensitivity.DEEP, 0.62)],
)
def test_relatives_are_found_and_come_first(sensitivity, substitutions):
    rng = random.Random(3)
    queries = [protein(rng, 300) for _ in range(200)]
    relatives = [mutant(rng, query, substitutions, indels=3) for query in queries]
    best = rank(queries, batch_of(relatives), sensitivity=sensitivity, depth=1)
    assert (hashes_of(relatives)[best["query"].to_numpy()] == best["target"].to_numpy()).sum() >= 196


def test_near_copies_take_only_their_familys_places():
    rng = random.Random(4)
    query = protein(rng, 300)
    copies = list({mutant(rng, query, 0.03) for _ in range(2000)})
    others = [mutant(rng, query, 0.3) for _ in range(5)]
    batch = batch_of(copies + others, [0] * len(copies) + [1, 2, 3, 4, 5])
    lists = rank([query], batch, depth=8, family_places=3)
    assert Counter(lists["family"].to_pylist()) == {0: 3, 1: 1, 2: 1, 3: 1, 4: 1, 5: 1}


def test_an_identical_target_is_excluded_before_the_cut():
    rng = random.Random(5)
    query = protein(rng, 200)
    batch = batch_of([query, mutant(rng, query, 0.2)])
    assert rank([query], batch, depth=1)["target"][0] == batch["hash"][0]
    assert rank([query], batch, depth=1, exclude_identical=True)["target"][0] == batch["hash"][1]


def test_no_queries_or_no_targets_give_no_candidates():
    assert rank([], batch_of(["MKVLAAGIW"])) == CANDIDATES.empty_table()
    assert rank(["MKVLAAGIW"], batch_of([])) == CANDIDATES.empty_table()
