import random

import numpy as np
import pyarrow as pa
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from orthospark.search.alignment import align
from orthospark.search.candidates import ALIGNMENTS, Sensitivity
from orthospark.search.scoring import BLOSUM62, letters_of
from orthospark.search.statistics import e_values
from search.proteins import batch_of, families, mutant, protein, rank, search

MATRIX = substitution_matrices.load("BLOSUM62")
BIOPYTHON = PairwiseAligner(mode="local", substitution_matrix=MATRIX, open_gap_score=-12, extend_gap_score=-1)


def align_on_main_diagonal(queries, targets):
    batch = batch_of(targets)
    pairs = pa.table({"query": range(len(queries)), "target": batch["hash"], "diagonal": [0] * len(queries)})
    return align(pa.array(queries), batch, pairs).to_pylist()


def is_significant(score, query):
    return e_values(np.array([score]), np.array([len(query)]), 200_000_000)[0] <= 1e-3


def test_the_matrix_is_blosum62():
    residues = MATRIX.alphabet.removesuffix("*")
    letters = letters_of(residues)
    assert BLOSUM62[letters][:, letters].tolist() == [[MATRIX[a][b] for b in residues] for a in residues]


@pytest.mark.parametrize("longest_indel", [8, 200])
def test_scores_are_biopythons(longest_indel):
    rng = random.Random(longest_indel)
    queries = [protein(rng, rng.randint(60, 900)) for _ in range(300)]
    targets = [mutant(rng, query, rng.uniform(0.05, 0.5), rng.randint(0, 3), longest_indel) for query in queries]
    hits = [hit for hit in search(queries, targets) if hit["score"] > 80 and hit["identities"] > 0.4 * hit["columns"]]
    shortfalls = np.array([BIOPYTHON.score(hit["query"], hit["target"]) - hit["raw_score"] for hit in hits])
    assert len(hits) > 270
    assert shortfalls.min() == 0
    assert (shortfalls == 0).mean() >= 0.99


def test_a_known_alignment_is_described_exactly():
    left, right = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ", "APILSRVGDGTQDNLSGAEKAVQVKVKALPDAQFEVVHSLAKW"
    [hit] = align_on_main_diagonal(["PP" + left + right], ["WWWW" + left.replace("Y", "F") + "CCC" + right + "GG"])
    matched = len(left + right)
    assert (hit["query_start"], hit["query_end"]) == (3, 2 + matched)
    assert (hit["target_start"], hit["target_end"], hit["target_length"]) == (5, 7 + matched, 9 + matched)
    assert (hit["identities"], hit["mismatches"], hit["gap_opens"], hit["columns"]) == (matched - 1, 1, 1, matched + 3)


def test_positions_and_counts_agree_with_each_other():
    for hit in search(*families(2, count=30, members=8)):
        ours = hit["query"][hit["query_start"] - 1 : hit["query_end"]]
        theirs = hit["target"][hit["target_start"] - 1 : hit["target_end"]]
        if hit["score"]:
            assert len(ours) + len(theirs) == hit["columns"] + hit["identities"] + hit["mismatches"]
            assert BIOPYTHON.score(ours, theirs) >= hit["raw_score"]


def test_an_alignment_depends_on_its_pair_alone():
    queries, targets = families(3, count=20, members=6)
    batch, strings = batch_of(targets), pa.array(queries)
    pairs = rank(queries, batch)
    alone = [align(strings, batch, pairs.slice(row, 1)) for row in range(pairs.num_rows)]
    assert pairs.num_rows > 80
    assert pa.concat_tables(alone) == align(strings, batch, pairs)


@pytest.mark.parametrize("length", [2970, 35_000, 100_000])
def test_the_longest_proteins_align_from_end_to_end(length):
    rng = random.Random(length)
    giant = protein(rng, length)
    shorter = giant[: length // 2] + giant[length // 2 + 150 :]
    itself, other = search([giant], [giant, shorter])
    assert (itself["raw_score"], itself["identities"]) == (sum(MATRIX[residue][residue] for residue in giant), length)
    assert (other["raw_score"], other["columns"]) == (sum(MATRIX[one][one] for one in shorter) - 161, length)


@pytest.mark.parametrize("length", [2972, 2973, 3000])
def test_the_highest_scores_do_not_overflow(length):
    assert align_on_main_diagonal(["W" * length], ["W" * length])[0]["raw_score"] == 11 * length


@pytest.mark.parametrize("residues", ["Q", "QQQH", "SPTQ", "KKNNDE", "GGGSY"])
def test_biased_junk_is_not_significant(residues):
    rng = random.Random(residues)
    queries, targets = ([protein(rng, 300 + number, residues) for number in range(20)] for _ in range(2))
    for query, hit in zip(queries, align_on_main_diagonal(queries, targets), strict=True):
        assert is_significant(hit["raw_score"], query)
        assert not is_significant(hit["score"], query)


@pytest.mark.parametrize("period", [3, 7, 20, 42])
def test_repeats_of_one_build_do_not_hit_each_other_unless_related(period):
    rng = random.Random(period)
    fixed = {place: rng.choice("GCWP") for place in range(0, period, 3)}

    def repeat():
        return "".join(fixed.get(place % period) or protein(rng, 1) for place in range(900))

    queries = [repeat() for _ in range(10)]
    for query, hit in zip(queries, align_on_main_diagonal(queries, [repeat() for _ in queries]), strict=True):
        assert is_significant(hit["raw_score"], query)
        assert not is_significant(hit["score"], query)
    for query, hit in zip(
        queries, align_on_main_diagonal(queries, [mutant(rng, q, 0.1) for q in queries]), strict=True
    ):
        assert is_significant(hit["score"], query)


def test_short_and_seedless_proteins_hit_their_own_copies():
    rng = random.Random(6)
    metallothionein = "MDPCECSKTGTCKCGDSCKCTNCSCTTCKKSCCPCCPSGCTKCASGCVCKGKTCDTSCCQ"
    proteins = [metallothionein, *(protein(rng, rng.randint(20, 30)) for _ in range(200))]
    hits = [hit for hit in search(proteins, proteins) if hit["query"] == hit["target"]]
    assert [hit["query"] for hit in hits if is_significant(hit["score"], hit["query"])] == proteins


@pytest.mark.parametrize("sensitivity", list(Sensitivity))
def test_odd_residues_and_tiny_sequences_are_scored_like_any_other(sensitivity):
    rng = random.Random(7)
    odd = protein(rng, 60) + "BJZXUO" + protein(rng, 60)
    sequences = ["M", "WW", "X" * 200, odd, odd[1:], *(odd[:length] for length in range(3, 70))]
    hits = search(sequences, sequences, sensitivity=sensitivity, depth=100, family_places=100)
    as_x = str.maketrans("JUO", "XXX")
    assert len(hits) > 2000
    for hit in hits:
        assert hit["raw_score"] == BIOPYTHON.score(hit["query"].translate(as_x), hit["target"].translate(as_x))


def test_no_pairs_give_no_rows_and_a_missing_target_is_refused():
    pairs = pa.table({"query": [0], "target": [5], "diagonal": [0]})
    assert align(pa.array(["MKV"]), batch_of(["MKV"]), pairs.slice(0, 0)) == ALIGNMENTS.empty_table()
    with pytest.raises(ValueError, match="not given"):
        align(pa.array(["MKV"]), batch_of(["MKV"]), pairs)
