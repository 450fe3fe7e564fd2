"""From a neighbourhood to scored and confident terms, by any of the built-in methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from orthospark.core.choices import METHODS
from orthospark.core.errors import InputError
from orthospark.core.run import Cutoff
from orthospark.core.schemas import ORTHOGROUPS, SCORES
from orthospark.core.settings import Settings
from orthospark.go.ontology import ASPECTS
from orthospark.learning.term_model import TermModel
from orthospark.predictors.calls import describe_calls
from orthospark.predictors.evidence import Evidence
from orthospark.predictors.features import EMBEDDING_SCORE, FEATURES, Candidates, candidates, feature_names
from orthospark.predictors.knowledge import Knowledge
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.networks import Networks
from orthospark.predictors.transfer import terms_of_hits, terms_of_identical_donors
from orthospark.predictors.verdicts import Scored, decide

_EXPLAINED = 0.75  # of the cut-off: the score from which a candidate's features are kept, in case it is reported


@dataclass(frozen=True)
class Prediction:
    scores: pa.Table  # SCORES
    calls: pa.Table  # CALLS
    orthogroups: pa.Table  # ORTHOGROUPS


def needs_model(method: str) -> bool:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    return method in FEATURES


def check_model(model: TermModel, method: str) -> None:
    if model.method != method:
        raise InputError(f"the model was trained for the method {model.method}, not for {method}")
    model.require_features(feature_names(method, embeddings=EMBEDDING_SCORE in model.features))


def method_cutoffs(method: str, model: TermModel | None, settings: Settings) -> dict[str, Cutoff]:
    """The methods without a model give each term a score of 1, so that all are confident."""
    if model is not None:
        return model.cutoffs(settings.cutoff)
    if settings.cutoff.precision:
        raise InputError(f"cutoff.precision needs a trained model, which the method {method} does not use")
    return dict.fromkeys(ASPECTS, Cutoff(settings.cutoff.score or 1.0))


def predict(
    neighbourhood: Neighbourhood,
    knowledge: Knowledge,
    method: str,
    model: TermModel | None,
    settings: Settings,
    revise: Callable[[Scored], Scored] | None = None,
    cutoffs: Mapping[str, Cutoff] | None = None,
) -> Prediction:
    """Each query's result depends on that query alone. `revise` may change the scores before the last step."""
    cutoffs = cutoffs or method_cutoffs(method, model, settings)
    evidence = Evidence(neighbourhood, knowledge, method, settings)
    scored, promising = verified(evidence, model, cutoffs) if model else (_transferred(evidence), [])
    proven = [terms_of_identical_donors(neighbourhood, knowledge.ontology)] if method == "default" else []
    if revise is not None:
        scored = revise(Scored.joined([scored, *proven]))
    scores, called = _decide_by_taxon(Scored.joined([scored, *proven]), neighbourhood.queries, knowledge, cutoffs)
    calls = describe_calls(called, evidence, model, promising)
    return Prediction(scores, calls, pa.table(list(evidence.orthogroups), ORTHOGROUPS.names).cast(ORTHOGROUPS))


def verified(evidence: Evidence, model: TermModel, cutoffs: Mapping[str, Cutoff]) -> tuple[Scored, list[Candidates]]:
    """The model's scores, and the candidates that are near their cut-off or above it."""
    records = evidence.neighbourhood.queries["record"].to_numpy()
    parts, promising = [], []
    for batch in candidates(evidence, Networks.of(model)):
        scores = model.predict(batch.aspect, batch.features)
        parts.append(Scored(records[batch.queries], batch.terms, scores, batch.supported))
        promising.append(
            batch.take(np.flatnonzero(batch.supported & (scores >= _EXPLAINED * cutoffs[batch.aspect].score)))
        )
    return Scored.joined(parts), promising


def _transferred(evidence: Evidence) -> Scored:
    """The paper's unverified methods: all terms of the nearest neighbours, of their orthogroup, or of both."""
    near, shares = evidence.neighbourhood, evidence.shares
    sources = {
        "knn": terms_of_hits(near, np.arange(len(near.hits)), "terms", evidence.knowledge.ontology),
        "og": Scored.certain(near.queries["record"].to_numpy()[shares.queries], shares.terms),
    }
    return Scored.joined(sources[name] for name in evidence.method.split("+"))


def _decide_by_taxon(
    scored: Scored, queries: pa.Table, knowledge: Knowledge, cutoffs: Mapping[str, Cutoff]
) -> tuple[pa.Table, pa.Table]:
    """SCORES, and its rows that hold the most specific confident terms."""
    kinds = np.zeros(len(queries), np.int16)
    rules = []
    for kind, (own_rules, members) in enumerate(knowledge.alike(queries["taxon"].to_numpy())):
        kinds[members] = kind
        rules.append(own_rules)
    row_kinds = kinds[np.searchsorted(queries["record"].to_numpy(), scored.records)]
    scores, called = [SCORES.empty_table()], [SCORES.empty_table()]
    for kind, own_rules in enumerate(rules):
        part = scored.take(np.flatnonzero(row_kinds == kind))
        table, rows = decide(part, knowledge.ontology, cutoffs, own_rules)
        scores.append(table)
        called.append(table.take(rows))
    return _by_record(scores), _by_record(called)


def _by_record(parts: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(parts)
    return table.take(np.argsort(table["record"].to_numpy(), kind="stable"))
