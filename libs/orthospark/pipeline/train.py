"""Training a verifier on a sample of the reference that was searched against the rest."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from orthospark.core.run import Cutoff
from orthospark.core.settings import Settings
from orthospark.go.ontology import ASPECTS
from orthospark.learning.folds import FOLDS, HELD_OUT
from orthospark.learning.term_model import TermModel
from orthospark.pipeline import tasks
from orthospark.pipeline.fit import TRAINING_ROWS, Recipe, fit_model, training_rows
from orthospark.predictors import sample
from orthospark.predictors.features import FALLBACK, FEATURES
from orthospark.predictors.knowledge import Knowledge
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.predict import verified


def train_model(
    spark: SparkSession, neighbourhood: Neighbourhood, knowledge: Knowledge, method: str, settings: Settings
) -> TermModel:
    """The queries are those of `sample.prepare_sample`, with their DONORS columns."""
    queries = neighbourhood.queries
    sample.require_enough(queries)
    folds = sample.cluster_folds(neighbourhood, settings.train.seed)
    recipe = Recipe(
        method=method,
        kind="xgboost" if method == "default" else settings.paper.verifier,
        features=FEATURES[method],
        fallback=FALLBACK,
        truth="experimental annotations"
        if sample.is_experimental(queries)
        else "the reference's own, mostly electronic terms",
    )
    owners, terms = sample.truth_of(queries)
    truth = pa.table({"record": queries["record"].take(owners), "term": terms}).filter(folds[owners] == HELD_OUT)

    with tasks.shared(spark, (neighbourhood, knowledge)) as shared:

        def rows_of_fold(fold: int) -> Iterator[pa.Table]:
            evidence, benchmark = sample.rehearsal(*shared.value, folds == fold, method, settings)
            records, ontology = evidence.neighbourhood.queries["record"].to_numpy(), benchmark.ontology
            for batch in evidence.candidates(benchmark.known.T):
                labels, same_fold = benchmark.is_true(batch.queries, batch.terms), np.full(len(batch.terms), fold)
                yield training_rows(records[batch.queries], batch.terms, same_fold, labels, batch.features, ontology)

        rows = tasks.rows_of(spark, range(FOLDS), rows_of_fold, TRAINING_ROWS)
        return fit_model(rows, truth, knowledge.ontology, recipe, settings)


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
