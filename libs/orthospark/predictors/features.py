"""Candidate terms and their features: one path for training and for prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from orthospark.core import arrays
from orthospark.core.settings import Settings
from orthospark.go.ontology import ASPECTS
from orthospark.predictors import groups, residues, votes
from orthospark.predictors.clades import KINGDOM, places_of
from orthospark.predictors.knowledge import Knowledge
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.neighbours import nearest_by_paper
from orthospark.predictors.priors import Priors

_CHANNELS = {"experimental_terms": "experimental", "terms": "annotated"}
ALL_TERMS = list(_CHANNELS).index("terms")
_WEIGHTINGS = [
    "vote of {} hits",
    "vote of the closest {} hits",
    "share of {} hits with the term",
    "vote of {} hits in the same kingdom",
    "vote of {} hits in the same species",
]
_TALLIED = [
    *(
        name.format(channel)
        for channel in _CHANNELS.values()
        for name in [*_WEIGHTINGS, "vote of {} hits for this very term", "similarity of the best {} hit with the term"]
    ),
    "share in the orthogroup",
    "share in the best hit's narrowest orthogroup",
    "vote for the term's best child",
    "vote for the term's weakest parent",
]
_TURNOUT = [
    name.format(channel)
    for channel in _CHANNELS.values()
    for name in [
        "weight of all {} hits",
        "weight of the closest {} hits",
        "number of {} hits",
        "weight of {} hits in the same kingdom",
        "weight of {} hits in the same species",
        "",
        "similarity of the best {} hit",
    ]
]
FALLBACK = "vote of annotated hits"  # the score where nothing could be trained
FEATURES = {
    "default": [
        *_TALLIED,
        *filter(None, _TURNOUT),
        "annotated members of the orthogroup",
        "term's frequency in experiments",
        "term's frequency in experiments on this clade",
        "term's frequency in this kingdom",
        "term's enrichment in this kingdom",
        "term's number of ancestors",
        *residues.DESCRIPTORS[-4:],
    ],
    # The paper's three kinds: similarity, the term's frequency, and amino-acid composition.
    "orthoml2go": [
        "vote of annotated hits",
        "share of annotated hits with the term",
        "similarity of the best annotated hit with the term",
        "similarity of the best annotated hit",
        "number of annotated hits",
        "share in the orthogroup",
        "term's frequency in this kingdom",
        *residues.COMPOSITION,
    ],
}
# A term is a candidate if any of these values is above its floor.
_FLOORS = {
    "default": {"vote of experimental hits": 0.06, "vote of annotated hits": 0.12, "share in the orthogroup": 0.25},
    "orthoml2go": {"vote of annotated hits": 0.0, "share in the orthogroup": 0.0},
}
_COMMON = 0.07  # or, in the default method, if it is this frequent
_BATCH = 256  # queries whose features stay in cache


@dataclass(frozen=True)
class Candidates:
    """Candidate terms of one aspect."""

    aspect: str
    queries: np.ndarray  # rows of the neighbourhood's
    terms: np.ndarray
    supported: np.ndarray  # False where only the term's frequency speaks for it
    features: np.ndarray  # a row for each of the method's FEATURES


class Evidence:
    """A neighbourhood as one method reads it. No query's values depend on the other queries."""

    def __init__(self, neighbourhood: Neighbourhood, knowledge: Knowledge, method: str, settings: Settings) -> None:
        if method != "default":
            hits = nearest_by_paper(neighbourhood.hits, settings.paper)
            neighbourhood = Neighbourhood(neighbourhood.queries, hits, neighbourhood.donors, neighbourhood.groups)
        ontology = knowledge.ontology
        self.neighbourhood, self.knowledge, self.method = neighbourhood, knowledge, method
        self.orthogroups = groups.broadest_groups(
            neighbourhood.hits, neighbourhood.donors, weighted=method == "default"
        )
        self.shares = groups.shares_of(neighbourhood, self.orthogroups, ontology)
        self.graph = votes.Graph(
            ontology.aspects, ontology.ancestor_offsets, ontology.ancestors, ontology.parent_offsets, ontology.parents
        )
        taxa = np.r_[neighbourhood.queries["taxon"].to_numpy(), neighbourhood.donors["taxon"].to_numpy()]
        self._clades, donor_clades = np.split(places_of(knowledge.taxonomy, taxa), [len(neighbourhood.queries)])
        self.ballots = self._ballots(donor_clades)

    def candidates(self, wanted: np.ndarray | None = None) -> Iterator[Candidates]:
        """In batches; `wanted` may say at [aspect, query] which are needed."""
        opinions = self._opinions()
        descriptors = dict(
            zip(residues.DESCRIPTORS, residues.describe(self.neighbourhood.queries["sequence"]).T, strict=True)
        )
        lineages, kinds = np.unique(self.knowledge.census.counted(self._clades), axis=0, return_inverse=True)
        for kind, lineage in enumerate(lineages):
            priors = self.knowledge.census.priors(lineage)
            for aspect in range(len(ASPECTS)):
                queries = np.flatnonzero((kinds.ravel() == kind) & (True if wanted is None else wanted[aspect]))
                for start in range(0, len(queries), _BATCH):
                    yield self._batch(aspect, queries[start : start + _BATCH], opinions, priors, descriptors)

    def _batch(
        self,
        aspect: int,
        queries: np.ndarray,
        opinions: votes.Opinions,
        priors: Priors,
        descriptors: dict[str, np.ndarray],
    ) -> Candidates:
        ontology, names = self.knowledge.ontology, FEATURES[self.method]
        common = np.flatnonzero((priors.nearest >= _COMMON) & (ontology.aspects == aspect) & (self.method == "default"))
        floors = np.array([_FLOORS[self.method].get(name, np.inf) for name in _TALLIED], np.float32)
        owners, terms, values, turnout = votes.tally(
            self.graph, self.ballots, opinions, aspect, queries, common, floors
        )
        by_candidate = dict(zip(_TALLIED, values.T, strict=True))
        by_query = {name: column[queries] for name, column in descriptors.items() if name in names}
        by_query |= dict(zip(_TURNOUT, turnout.T, strict=True))
        by_query["annotated members of the orthogroup"] = self.shares.labelled[aspect, queries]
        by_term = {
            "term's frequency in experiments": priors.overall,
            "term's frequency in experiments on this clade": priors.nearest,
            "term's frequency in this kingdom": priors.labelled,
            "term's enrichment in this kingdom": priors.enrichment,
            "term's number of ancestors": np.diff(ontology.ancestor_offsets) - 1,
        }
        sizes = np.bincount(owners, minlength=len(queries))
        features = np.empty((len(names), len(terms)), np.float32)
        for row, name in zip(features, names, strict=True):
            if name in by_candidate:
                row[:] = by_candidate[name]
            else:
                row[:] = by_term[name][terms] if name in by_term else by_query[name].repeat(sizes)
        supported = (by_candidate["vote of annotated hits"] > 0) | (by_candidate["share in the orthogroup"] > 0)
        return Candidates(ASPECTS[aspect], queries[owners], terms.copy(), supported, features)

    def _ballots(self, donor_clades: np.ndarray) -> votes.Ballots:
        near, ontology = self.neighbourhood, self.knowledge.ontology
        lengths = np.maximum(arrays.lengths(near.queries["sequence"])[near.query_rows], near.hits["donor_length"])
        similarities = (near.hits["identities"].to_numpy() / lengths).astype(np.float32)
        weights = near.hits["bit_score"].to_numpy() * similarities
        same_kingdom, same_species = (
            (own[near.query_rows] == theirs[near.donor_rows]) & (own[near.query_rows] > 0)
            for own, theirs in zip(_kingdom_and_species(self._clades), _kingdom_and_species(donor_clades), strict=True)
        )
        weightings = [weights, weights**3, np.ones_like(weights), weights * same_kingdom, weights * same_species]
        offsets, numbers = _stacked([arrays.unnest(near.donors[column]) for column in _CHANNELS])
        return votes.Ballots(
            np.searchsorted(near.query_rows, np.arange(len(near.queries) + 1)),
            near.donor_rows,
            np.stack(weightings, axis=1),
            similarities,
            offsets,
            ontology.index(numbers),
        )

    def _opinions(self) -> votes.Opinions:
        near = self.neighbourhood
        narrowest = groups.shares_of(near, groups.narrowest_groups(near.hits, near.donors), self.knowledge.ontology)
        sources, queries = (self.shares, narrowest), np.arange(len(near.queries) + 1)
        offsets, terms = _stacked([(np.searchsorted(source.queries, queries), source.terms) for source in sources])
        return votes.Opinions(offsets, terms, np.concatenate([source.shares for source in sources]))


def _kingdom_and_species(clades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return clades[:, KINGDOM], clades[np.arange(len(clades)), np.count_nonzero(clades, axis=1) - 1]


def _stacked(lists: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Several columns of lists as one array of values, with a row of offsets for each."""
    starts = np.cumsum([0] + [len(values) for _, values in lists[:-1]])
    return np.stack([offsets for offsets, _ in lists]) + starts[:, None], np.concatenate([v for _, v in lists])
