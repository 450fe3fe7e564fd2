"""Training a verifier on a sample of the reference that was searched against the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from orthospark.core.run import Cutoff
from orthospark.core.settings import Settings
from orthospark.go.metrics import Benchmark
from orthospark.go.ontology import ASPECTS
from orthospark.learning.folds import FOLDS, HELD_OUT, uniform
from orthospark.learning.term_model import TermModel
from orthospark.pipeline import tasks
from orthospark.pipeline.fit import TRAINING_ROWS, FitPlan, fit_model, training_rows
from orthospark.predictors import features, sample
from orthospark.predictors.evidence import Evidence
from orthospark.predictors.knowledge import Knowledge
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.networks import Networks, Profiler, fit_networks
from orthospark.predictors.predict import verified

_FITTED_CANDIDATES = 60  # about so many per protein and aspect; more only slow the fitting


def train_model(
    spark: SparkSession,
    neighbourhood: Neighbourhood,
    knowledge: Knowledge,
    method: str,
    settings: Settings,
    embedded: pa.Table | None = None,
) -> TermModel:
    """The queries are those of `sample.prepare_sample`, with their DONORS columns and, if there is one, `embedding`.

    `embedded` has the hash, taxon, embedding and experimental_terms of more proteins, for the embedding network.
    """
    queries, ontology = neighbourhood.queries, knowledge.ontology
    sample.require_enough(queries)
    folds, experimental = sample.cluster_folds(neighbourhood, settings.train.seed), sample.is_experimental(queries)
    owners, terms = sample.truth_of(queries)
    truth = pa.table({"record": queries["record"].take(owners), "term": terms}).filter(folds[owners] == HELD_OUT)

    with tasks.shared(spark, (neighbourhood, knowledge)) as shared:

        def rehearsal(fold: int) -> tuple[Evidence, Benchmark]:
            return sample.rehearsal(*shared.value, folds == fold, method, settings)

        networks: Sequence[Networks | None] = [None] * FOLDS
        present = np.unique(folds).tolist()
        if method == "default":
            profiler = Profiler.of(knowledge.census, ontology, queries["sequence"], experimental=experimental)
            parts = tasks.run_tasks(spark, present, lambda fold: features.profiles(rehearsal(fold)[0], profiler))
            profiles = np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]
            networks = fit_networks(queries, profiler, profiles, embedded, folds, knowledge, settings.train.seed)
        final = networks[HELD_OUT]
        plan = _plan(method, settings, experimental=experimental, embeddings=bool(final and final.embedding))
        with tasks.shared(spark, networks) as fitted:
            rows = tasks.frame_from(spark, present, lambda f: _rows(*rehearsal(f), fitted.value[f], f), TRAINING_ROWS)
            model = fit_model(rows, truth, ontology, plan, settings)
    return final.attached_to(model) if final else model


def _plan(method: str, settings: Settings, *, experimental: bool, embeddings: bool) -> FitPlan:
    names = features.feature_names(method, embeddings=embeddings)
    # The trees trust close hits as far as is right for long-studied proteins, which is too far for newly studied ones.
    averaged = tuple(name for name in (features.PROFILE_SCORE, features.EMBEDDING_SCORE) if name in names)
    return FitPlan(
        method=method,
        kind="xgboost" if method == "default" else settings.paper.verifier,
        features=names,
        fallback=features.VOTE,
        truth="experimental annotations" if experimental else "the reference's own, mostly electronic terms",
        averaged=averaged if experimental else (),
    )


def _rows(evidence: Evidence, benchmark: Benchmark, networks: Networks | None, fold: int) -> Iterator[pa.Table]:
    queries = evidence.neighbourhood.queries
    records, hashes = queries["record"].to_numpy(), queries["hash"].to_numpy()
    for batch in features.candidates(evidence, networks):
        wanted = benchmark.is_judged(batch.queries, batch.terms)
        if fold != HELD_OUT:
            draws = uniform(hashes[batch.queries] ^ batch.terms.astype(np.int64) << 32, 0)
            wanted &= draws * np.bincount(batch.queries)[batch.queries] < _FITTED_CANDIDATES
        kept = batch.take(np.flatnonzero(wanted))
        labels, folds = benchmark.is_true(kept.queries, kept.terms), np.full(len(kept.terms), fold)
        yield training_rows(records[kept.queries], kept.terms, folds, labels, kept.features, benchmark.ontology)


def held_out_fmax(
    spark: SparkSession,
    neighbourhood: Neighbourhood,
    knowledge: Knowledge,
    model: TermModel,
    settings: Settings,
    among: np.ndarray | None = None,
) -> dict[str, float]:
    """A model's Fmax on the sample's held-out proteins, or on those of them whose hashes are given.

    An aspect in which they have no truth is left out.
    """
    chosen = sample.cluster_folds(neighbourhood, settings.train.seed) == HELD_OUT
    if among is not None:
        chosen &= np.isin(neighbourhood.queries["hash"].to_numpy(), among)

    with tasks.shared(spark, (neighbourhood, knowledge, model)) as shared:

        def measure(rows: np.ndarray) -> dict[str, float]:
            near, known, judged = shared.value
            evidence, benchmark = sample.rehearsal(near, known, rows, judged.method, settings)
            scored, _ = verified(evidence, judged, dict.fromkeys(ASPECTS, Cutoff(1.0)))
            owners = np.searchsorted(evidence.neighbourhood.queries["record"].to_numpy(), scored.records)
            curves = benchmark.curves(owners, scored.terms, scored.scores.round(3))
            return {aspect: curve.fmax for aspect, curve in curves.items()}

        return tasks.run_tasks(spark, [chosen], measure)[0]
