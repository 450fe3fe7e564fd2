"""The hits' votes on words, symbols or EC numbers, as the features that a verifier reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.arrays import pair_keys
from orthospark.evidence.carriers import ANY, Carriers
from orthospark.evidence.neighbourhood import Neighbourhood
from orthospark.go.taxonomy import ARCHAEA, BACTERIA, EUKARYOTES, Taxonomy
from orthospark.taxa.clades import KINGDOM, places_of

type Features = dict[str, np.ndarray]

_VOTERS = 24  # of each query's hits
_LEAST_SCORE = 0.25  # of the best hit's; weaker hits cost time and change next to nothing
_LEAST_OF_DONOR, _LEAST_OF_QUERY = 65, 60  # percent; an alignment that covers less is partial
# They differ in how many paralogues they have, and in naming.
_LINEAGES = (BACTERIA, ARCHAEA, EUKARYOTES, 4751, 33090, 33208, 7742)


class Voters:
    """Each query's best hits. Arrays have a value per hit, and none depends on another query."""

    def __init__(self, neighbourhood: Neighbourhood, taxonomy: Taxonomy) -> None:
        near = self.neighbourhood = neighbourhood
        self.taxonomy = taxonomy
        scores, ranks = near.hits["bit_score"].to_numpy(), arrays.places_in_runs(near.query_rows)
        kept = np.flatnonzero((ranks < _VOTERS) & (scores >= _LEAST_SCORE * scores[np.arange(len(ranks)) - ranks]))
        self.hits: pa.Table = near.hits.take(kept)
        self.queries = near.query_rows[kept]
        used, self.donor_rows = np.unique(near.donor_rows[kept], return_inverse=True)
        self.donors: pa.Table = near.donors.select(["taxon", "tier", "description", "symbol", "ec", "terms"]).take(used)
        self.query_taxa: np.ndarray = near.queries["taxon"].to_numpy()
        self._best = np.searchsorted(self.queries, self.queries)

    def column(self, name: str) -> np.ndarray:
        return self.hits[name].to_numpy()

    def of_donors(self, name: str) -> np.ndarray:
        return self.donors[name].to_numpy()[self.donor_rows]

    @cached_property
    def covers_donor(self) -> np.ndarray:
        return self.column("donor_coverage") >= _LEAST_OF_DONOR

    @cached_property
    def is_whole(self) -> np.ndarray:
        return self.covers_donor & (self.column("query_coverage") >= _LEAST_OF_QUERY)

    @cached_property
    def _clades(self) -> tuple[np.ndarray, np.ndarray]:
        """The query's and the donor's."""
        clades = places_of(self.taxonomy, np.r_[self.query_taxa, self.donors["taxon"].to_numpy()])
        clades = np.pad(clades, ((0, 0), (0, 3)))
        return clades[self.queries], clades[len(self.query_taxa) + self.donor_rows]

    @cached_property
    def kinship(self) -> np.ndarray:
        """How many clades the query shares with the donor, from the domain down."""
        own, theirs = self._clades
        return np.count_nonzero((own == theirs) & (own > 0), axis=1)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return arrays.lengths(self.neighbourhood.queries["sequence"])[self.queries]

    @cached_property
    def _similarity(self) -> np.ndarray:
        return self.column("identities") / np.maximum(self._lengths, self.column("donor_length"))

    @cached_property
    def weights(self) -> Features:
        """What each hit counts for in each kind of vote."""
        weight = self.column("bit_score") * self._similarity
        relative = weight / np.maximum(weight[self._best], 1e-9)
        # Relatives' names are copies of each other, so in one vote the hits of a class share a voice.
        classes = pair_keys(self.queries, self._clades[1][:, KINGDOM + 2])
        _, kinds, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        cubed = relative * relative * relative
        return {
            "vote": relative,
            "close_vote": cubed,
            "closest_vote": cubed * cubed * cubed,
            "plain_vote": np.ones(len(relative)),
            "clade_vote": cubed / sizes[kinds],
            "domain_vote": cubed * (self.kinship > 0),
            "kingdom_vote": cubed * (self.kinship > KINGDOM),
        }

    @cached_property
    def traits(self) -> Features:
        """What is told of the best hit that has a label."""
        scores, is_placed = self.column("bit_score"), (self._clades[0][:, 0] > 0) & (self._clades[1][:, 0] > 0)
        # The donor's paralogues are the other hits in its taxon.
        taxa = pair_keys(self.queries, self.of_donors("taxon"))
        _, firsts, kinds, sizes = np.unique(taxa, return_index=True, return_inverse=True, return_counts=True)
        rivals = np.zeros(len(firsts), np.float32)
        is_first = np.arange(len(taxa)) == firsts[kinds]
        np.maximum.at(rivals, kinds[~is_first], scores[~is_first])
        known = np.where(self.of_donors("taxon") > 0, 1, np.nan)
        return {
            **{name: self.column(name) for name in ("identity", "bit_score", "query_coverage", "donor_coverage")},
            "similarity": self._similarity,
            "relative_score": scores / scores[self._best],
            "length_ratio": self._lengths / self.column("donor_length"),
            "kinship": np.where(is_placed, np.minimum(self.kinship, KINGDOM + 3), np.nan),
            "paralogues": sizes[kinds] * known,
            "paralogue_score": np.where(is_first, rivals[kinds], scores[firsts[kinds]]) / scores * known,
            "lineage": self._lineages[self.queries],
        }

    @cached_property
    def _lineages(self) -> np.ndarray:
        return arrays.rows_of(self.taxonomy.enclosing(self.query_taxa, _LINEAGES), np.array(_LINEAGES, np.int32))

    def tally(self, hits: np.ndarray, labels: np.ndarray) -> Tally:
        """From distinct rows of hit and label, sorted by hit. Labels are numbers from 0."""
        voting = arrays.distinct(hits)
        everyone = np.r_[hits, voting]
        keys = pair_keys(self.queries[everyone], np.r_[labels + 1, np.zeros_like(voting)])  # 0 stands for any label
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(arrays.places_in_runs(keys[order]) == 0)
        ways = np.full(len(order), ANY, np.uint8)
        carriers = Carriers(keys[order][starts], np.r_[starts, len(order)], everyone[order].astype(np.int32), ways)
        queries, found = arrays.split_keys(carriers.keys)
        rows = np.flatnonzero(found > 0)
        counts = np.bincount(hits, minlength=len(self.queries))
        return Tally(self, carriers, rows, queries[rows], found[rows] - 1, counts)


@dataclass(frozen=True)
class Tally:
    """A row for each query and each label that one of its hits has."""

    voters: Voters
    carriers: Carriers
    rows: np.ndarray  # in the carriers
    queries: np.ndarray
    labels: np.ndarray
    label_counts: np.ndarray  # by hit

    @cached_property
    def best(self) -> np.ndarray:
        """The best hit that has the label."""
        return self.carriers.first(self.rows)

    def positions(self, queries: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return arrays.positions_in(pair_keys(self.queries, self.labels), pair_keys(queries, labels))

    def any_carrier(self, mask: np.ndarray) -> np.ndarray:
        return self.carriers.maxima(self.rows, mask.astype(np.float32)[:, None])[0] > 0

    @cached_property
    def features(self) -> Features:
        voters, carriers = self.voters, self.carriers
        voting, places = np.unique(carriers.rows(self.queries, np.zeros_like(self.queries)), return_inverse=True)
        weights = np.stack(list(voters.weights.values()), axis=1, dtype=np.float32)
        sums, turnouts = carriers.sums(self.rows, weights), carriers.sums(voting, weights)[:, places]
        with np.errstate(invalid="ignore"):
            features = dict(zip(voters.weights, sums / turnouts, strict=True))
        # Hits without any label speak too: they may be no enzymes.
        for name, own in zip(("vote", "close_vote", "closest_vote"), sums, strict=False):
            features[f"{name}_of_all"] = own / np.bincount(voters.queries, voters.weights[name])[self.queries]
        features["carriers"], features["voters"] = sums[3], turnouts[3]
        features["labels"] = self.label_counts[self.best]
        features |= {name: values[self.best] for name, values in voters.traits.items()}
        rivals = carriers.first_without(self.rows, voting[places])
        for name in ("identity", "similarity", "relative_score", "kinship"):
            features[f"rival_{name}"] = np.where(rivals >= 0, voters.traits[name][rivals], np.nan)
        return features
