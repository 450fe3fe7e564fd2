from dataclasses import replace

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.evidence import groups
from orthospark.prediction import sample
from orthospark.search.candidates import Sensitivity
from orthospark.search.ranking import Ranker
from orthospark.taxa.clades import places_of
from orthospark.taxa.hidden_clades import HiddenClades, hidden_depths, summed_counts
from prediction import world

NEAR, METADATA = world.families(200)
TAXA = NEAR.donors["taxon"].to_numpy()
HIDDEN = HiddenClades.of(NEAR.queries, world.NCBI)
PLACES = HIDDEN.places_of(TAXA)
IS_HIDDEN = (HIDDEN.ranges[:, :1] <= PLACES) & (HIDDEN.ranges[:, 1:] > PLACES)  # at [query, donor]


def test_each_range_is_exactly_the_drawn_clade():
    clades = np.pad(places_of(world.NCBI, TAXA), ((0, 0), (0, 1)))
    depths = hidden_depths(clades, NEAR.queries["hash"].to_numpy())
    drawn = clades[np.arange(200), depths][:, None]
    assert (((drawn == clades[:, depths].T) & (drawn > 0)) == IS_HIDDEN).all()
    assert set(depths) == {1, 2, 3, 4}


def test_the_search_does_not_see_a_hidden_clade():
    sequences = pa.array([NEAR.queries["sequence"][0].as_py()] * 200)
    limits = {"depth": 200, "family_places": 200, "block_residues": 10**6}
    ranker = Ranker(
        sequences,
        -np.arange(1, 201),
        sensitivity=Sensitivity.FAST,
        exclude_identical=True,
        hidden=HIDDEN.ranges,
        **limits,
    )
    ranker.scan(
        pa.record_batch({"hash": np.arange(200), "family": np.arange(200), "sequence": sequences, "place": PLACES})
    )
    found, seen = ranker.candidates(), np.zeros((200, 200), bool)
    seen[found["query"], found["target"]] = True
    assert (seen != IS_HIDDEN).all()


def test_a_groups_shares_are_those_without_the_hidden_clade():
    choice, hashes = groups.assign_groups(NEAR.hits, NEAR.donors), NEAR.queries["hash"].to_numpy()
    halves = [HIDDEN.count_members(part, *choice, hashes, world.GO) for part in (NEAR.donors[:70], NEAR.donors[70:])]
    shares = groups.shares_of(replace(NEAR, hidden_members=summed_counts(halves)), choice, world.GO)
    has = world.GO.annotated_lists(NEAR.donors["terms"]).toarray()
    for query in range(200):
        members = (np.arange(200) % 40 == query % 40) & ~IS_HIDDEN[query] & (np.arange(200) != query)
        counts = has[members].sum(axis=0)
        own = shares.queries == query
        assert shares.terms[own].tolist() == np.flatnonzero(counts).tolist()
        assert np.allclose(shares.shares[own], (counts / counts[world.GO.aspects].clip(1))[counts > 0])


def test_hundreds_of_near_copies_count_once_however_the_reference_is_divided():
    rows = [{"taxon": world.HUMAN, "groups": [7]}] * 500 + [{"taxon": world.CRESS, "groups": [7]}] * 9
    donors = world.donors_of(rows + [{"taxon": world.YEAST}] * 20)
    donors = arrays.replaced(donors, family=np.r_[np.arange(509), 1000 + np.arange(20) // 2])

    def lowest(table, count):
        return table.take(np.argsort(sample.family_rank(table, world.NCBI, 0))[:count])

    assert sorted(np.unique(lowest(donors, 12)["taxon"], return_counts=True)[1]) == [1, 1, 10]
    for count in (5, 12, 30):
        parts = [lowest(donors.take(np.arange(start, len(donors), 3)), count) for start in range(3)]
        assert lowest(pa.concat_tables(parts), count) == lowest(donors, count)
