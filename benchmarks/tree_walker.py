"""The product's own walk through the trees beside XGBoost's prediction, on one core, and their share of a whole run."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xgboost

import harness
import queries
from harness import ORTHOSPARK, row
from orthospark import frames
from orthospark.model.conversion import ABSENT
from orthospark.store.models import load_model
from orthospark.store.store import Store
from usage import timed

PROTEINS, SAMPLE = 20_000, 1_000


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """Scaled from the sample to all proteins. The first call warms up."""
    work(*arguments)
    start = time.process_time()
    work(*arguments)
    return (time.process_time() - start) * PROTEINS / SAMPLE


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "work")
    parser.add_argument("store", type=Path, help="a trained one")
    given, spark = parser.parse_args(), harness.session()
    fasta, store = queries.proteomes(given.data)["mixed"], Store(str(given.store))
    records = list(harness.read_fasta(queries.sample(fasta, SAMPLE, given.work / "walker.fasta")))
    proteins = spark.createDataFrame([(f"p{n}", text) for n, (_, text) in enumerate(records)], ["protein", "sequence"])
    features = frames.features(proteins, store=store.root).toPandas()
    model, own, theirs = load_model(store, store.model(store.release(), "default")), 0.0, 0.0
    for aspect, rows in features.groupby("aspect"):
        part, matrix = model.aspects[aspect], rows[model.features].to_numpy(np.float32)
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(part.booster))
        own += cpu_seconds(part.classifier.margins, np.ascontiguousarray(matrix.T))
        theirs += cpu_seconds(booster.inplace_predict, np.ascontiguousarray(np.nan_to_num(matrix, nan=ABSENT)))
    flags = ("--store", store.root, "--out", given.work / "walker", "--read-only", "--overwrite", "--quiet")
    whole = sum(timed(ORTHOSPARK, "annotate", fasta, *flags).cpu_by_process.values())
    row("CPU s for the mixed proteins", "Own walk", "XGBoost", "Whole run", "With XGBoost it would take")
    row("", f"{own:.1f}", f"{theirs:.1f}", f"{whole:.1f}", f"{(theirs - own) / whole:+.0%}")


if __name__ == "__main__":
    main()
