import numpy as np
import pytest

from orthospark.search.statistics import bit_scores, e_values


def test_bit_scores_are_blasts():
    assert bit_scores(np.array([100, 1000])) == pytest.approx([43.1, 389.8], abs=0.05)


def test_e_values_fall_with_the_score_and_grow_with_both_sizes():
    scores = np.array([0, 50, 100, 1000, 1_000_000], np.int32)
    values = e_values(scores, np.full(5, 300, np.int32), 10**11)
    assert (np.diff(values) < 0).all()
    assert values[0] > 1
    assert values[-1] == 0
    assert e_values(scores, np.full(5, 300), 2 * 10**11) == pytest.approx(2 * values)
    assert (e_values(scores, np.full(5, 600), 10**11)[:3] > values[:3]).all()


def test_a_long_query_has_nearly_the_whole_search_space():
    whole = 5000 * 10**8 * 2 ** -bit_scores(np.array([60]))
    assert 0.6 < e_values(np.array([60]), np.array([5000]), 10**8)[0] / whole[0] < 1
