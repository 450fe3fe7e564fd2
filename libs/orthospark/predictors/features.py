"""Candidate terms and their features: one path for training and for prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from orthospark.go.ontology import ASPECTS, Ontology
from orthospark.predictors import residues, votes
from orthospark.predictors.evidence import CHANNELS, WEIGHTINGS, Evidence, stacked
from orthospark.predictors.networks import Networks, Profiler
from orthospark.predictors.priors import Priors

VOTE = "vote of annotated hits"  # the score where nothing could be trained
PROFILE_SCORE = "network's score from all votes, clade and sequence"
EMBEDDING_SCORE = "protein language model's score"
_GROUP_SHARE = "share in the orthogroup"
_GROUP_SIZE = "annotated members of the orthogroup"

# The columns of the values and of the turnout that `votes.tally` returns.
_PER_CHANNEL = WEIGHTINGS | {"similarity of the best {} hit with the term": "similarity of the best {} hit"}
_VOTED = [name.format(channel) for channel in CHANNELS.values() for name in _PER_CHANNEL]
_TURNOUT = [name.format(channel) for channel in CHANNELS.values() for name in _PER_CHANNEL.values()]
_TALLIED = [*_VOTED, _GROUP_SHARE, EMBEDDING_SCORE]

_OF_BEST_HIT = {
    "identity of the best hit": "identity",
    "query coverage of the best hit": "query_coverage",
    "donor coverage of the best hit": "donor_coverage",
}
_OF_PRIORS = {
    "term's frequency in experiments": "overall",
    "term's frequency in experiments on this clade": "nearest",
    "term's frequency in this kingdom": "labelled",
    "term's enrichment in this kingdom": "enrichment",
}
FEATURES = {
    "default": [
        *_VOTED,
        *_TURNOUT,
        _GROUP_SHARE,
        _GROUP_SIZE,
        *_OF_BEST_HIT,
        *_OF_PRIORS,
        *residues.TRAITS,
        PROFILE_SCORE,
    ],
    # The paper's three kinds: similarity, the term's frequency, and amino-acid composition.
    "orthoml2go": [
        VOTE,
        "share of annotated hits with the term",
        "similarity of the best annotated hit with the term",
        "number of annotated hits",
        *_OF_BEST_HIT,
        _GROUP_SHARE,
        "term's frequency in this kingdom",
        *residues.COMPOSITION,
    ],
}
# A term is a candidate if any of these values is above its floor.
_FLOORS = {
    "default": {
        "vote of experimental hits": 0.08,
        VOTE: 0.15,
        "vote of the closest annotated hits": 0.2,
        _GROUP_SHARE: 0.4,
        EMBEDDING_SCORE: 0.1,
    },
    "orthoml2go": {VOTE: 0.0, _GROUP_SHARE: 0.0},
}
_COMMON = 0.08  # or, in the default method, if it is this frequent in the clade
_TELLING_ODDS = 2  # times those of the term's frequency, from which the language model's score counts as evidence
_NEGLIGIBLE = 0.005  # a language model's score that is taken as 0
_BATCH = 256  # queries whose features stay in cache


def feature_names(method: str, *, embeddings: bool) -> list[str]:
    return FEATURES[method] + [EMBEDDING_SCORE] * embeddings


@dataclass(frozen=True)
class Candidates:
    """Candidate terms of one aspect."""

    aspect: str
    queries: np.ndarray  # rows of the neighbourhood's
    terms: np.ndarray
    supported: np.ndarray  # False where only the term's frequency speaks for it
    features: np.ndarray  # a row for each of `feature_names`

    def take(self, rows: np.ndarray) -> "Candidates":
        columns = ("queries", "terms", "supported", "features")
        return replace(self, **{name: getattr(self, name).take(rows, axis=-1) for name in columns})


@dataclass(frozen=True)
class _Batch:
    """Queries that have the same priors, and what `votes.tally` returned for them in each aspect."""

    queries: np.ndarray
    priors: Priors
    tallies: Sequence[tuple[np.ndarray, ...]]


def candidates(evidence: Evidence, networks: Networks | None) -> Iterator[Candidates]:
    """All queries' candidates, in batches. The default method needs its networks."""
    ontology = evidence.knowledge.ontology
    names = feature_names(evidence.method, embeddings=bool(networks and networks.embedding))
    of_queries = dict(zip(residues.DESCRIPTORS, evidence.descriptors.T, strict=True))
    of_queries |= {name: evidence.of_best_hits(column) for name, column in _OF_BEST_HIT.items()}
    outputs = _columns(networks.profile.terms, ontology) if networks else None
    embedded = _columns(networks.embedding.terms, ontology) >= 0 if networks and networks.embedding else None
    for batch in _batches(evidence, networks):
        if networks:
            scores = networks.profile(_profiles(evidence, batch, networks.profiler))
            scores = np.pad(scores, ((0, 0), (0, 1)), constant_values=np.nan)
        for aspect, (owners, terms, values, turnout) in enumerate(batch.tallies):
            columns = dict(zip(_TALLIED, values.T, strict=True))
            supported = (columns[VOTE] > 0) | (columns[_GROUP_SHARE] > 0)
            columns |= {name: getattr(batch.priors, part)[terms] for name, part in _OF_PRIORS.items()}
            if outputs is not None:
                columns[PROFILE_SCORE] = scores[owners, outputs[terms]]
            if embedded is not None:
                score, prior = columns[EMBEDDING_SCORE], batch.priors.nearest[terms]
                supported |= score * (1 - prior) > _TELLING_ODDS * prior * (1 - score)
                score[~embedded[terms]] = np.nan
            shared = {name: of_queries[name][batch.queries] for name in names if name in of_queries}
            shared |= dict(zip(_TURNOUT, turnout.T, strict=True))
            shared[_GROUP_SIZE] = evidence.shares.labelled[aspect, batch.queries]
            sizes = np.bincount(owners, minlength=len(batch.queries))
            rows = [columns[name] if name in columns else shared[name].repeat(sizes) for name in names]
            yield Candidates(ASPECTS[aspect], batch.queries[owners], terms, supported, np.stack(rows, dtype=np.float32))


def profiles(evidence: Evidence, profiler: Profiler) -> np.ndarray:
    """Each query's input to the profile network. There must be a query."""
    parts = [(batch.queries, _profiles(evidence, batch, profiler)) for batch in _batches(evidence, None)]
    queries, found = map(np.concatenate, zip(*parts, strict=True))
    return found[np.argsort(queries)]


def _profiles(evidence: Evidence, batch: _Batch, profiler: Profiler) -> np.ndarray:
    inputs = _columns(profiler.terms, evidence.knowledge.ontology)
    voted = np.zeros((len(batch.queries), len(profiler.terms) + 1), np.float32)
    for owners, terms, values, _ in batch.tallies:
        vote = values[:, _TALLIED.index(VOTE)]
        voted[owners, inputs[terms]] = vote * (vote > _FLOORS["default"][VOTE])
    return profiler(voted[:, :-1], evidence.clades[batch.queries], evidence.descriptors[batch.queries])


def _columns(numbers: np.ndarray, ontology: Ontology) -> np.ndarray:
    """Each term's position among these GO numbers, which may be another ontology's, or -1."""
    positions = np.full(len(ontology) + 1, -1, np.int32)
    positions[ontology.index(numbers)] = np.arange(len(numbers))
    return positions[:-1]


def _batches(evidence: Evidence, networks: Networks | None) -> Iterator[_Batch]:
    census, method = evidence.knowledge.census, evidence.method
    ballots, opinions = evidence.ballots, _opinions(evidence, networks)
    floors = np.array([_FLOORS[method].get(name, np.inf) for name in _TALLIED], np.float32)
    lineages, kinds = np.unique(census.counted(evidence.clades), axis=0, return_inverse=True)
    for kind, lineage in enumerate(lineages):
        priors, queries = census.priors(lineage), np.flatnonzero(kinds == kind)
        common = np.flatnonzero((priors.nearest >= _COMMON) & (method == "default"))
        for part in np.split(queries, range(_BATCH, len(queries), _BATCH)):
            tallies = [
                votes.tally(evidence.graph, ballots, opinions, aspect, part, common, floors)
                for aspect in range(len(ASPECTS))
            ]
            yield _Batch(part, priors, tallies)


def _opinions(evidence: Evidence, networks: Networks | None) -> votes.Opinions:
    """The orthogroup's shares and the language model's scores, in the order of _TALLIED."""
    queries, shares = evidence.neighbourhood.queries, evidence.shares
    scores, terms = np.zeros((0, 0), np.float32), np.zeros(0, np.int32)
    if networks and networks.embedding:
        scores = networks.embedding_scores(queries, evidence.clades)
        terms = evidence.knowledge.ontology.index(networks.embedding.terms)
    rows, outputs = np.nonzero((scores > _NEGLIGIBLE) & (terms >= 0))
    sources, bounds = [(shares.queries, shares.terms), (rows, terms[outputs])], np.arange(len(queries) + 1)
    offsets, listed = stacked([(np.searchsorted(owners, bounds), own) for owners, own in sources])
    return votes.Opinions(offsets, listed, np.r_[shares.shares, scores[rows, outputs]])
