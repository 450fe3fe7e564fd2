"""kill -9 at ten points of build, train and reannotate, on the examples.

After each kill the store must show the old state or the new one. The command is then repeated, and the scores that
follow must be those of an undisturbed run.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import harness
from harness import ORTHOSPARK, row
from orthospark.cli.main import main as orthospark
from orthospark.cli.spark import start_spark
from orthospark.commands.status import status
from orthospark.core.settings import load_settings

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# A command is killed as soon as a new file matches.
POINTS = {
    "build": [
        "staging/*/sequences/part-*",
        "tables/genes/_delta_log/*.json",
        "tables/sequences/*/*/*.parquet",
        "models/*/*",
    ],
    "train": ["models/*/*", "mlflow/artifacts/**/model.json"],
    "reannotate": [
        "proteomes/*/*/lists.arrow",
        "tables/results/*/*.parquet",
        "out/*/run.json",
        "manifest/proteomes/*/*.json",
    ],
}


def run(*words: object) -> None:
    orthospark([*map(str, words), "--quiet"], standalone_mode=False)


def kill_at(pattern: str, store: Path, words: list[object]) -> bool:
    before = set(store.glob(pattern))
    with subprocess.Popen([ORTHOSPARK, *map(str, words), "--quiet"], start_new_session=True) as process:
        while process.poll() is None:
            if set(store.glob(pattern)) - before:
                os.killpg(process.pid, 9)
                return True
            time.sleep(0.002)
    return False


def state(store: Path) -> object:
    found = status(store=str(store))
    releases = {name: sorted(release.champions) for name, release in found.manifest.releases.items()}
    return found.manifest.current, releases, [(p.name, p.release, p.counts["annotations"]) for p in found.proteomes]


def main() -> None:
    work = harness.parser_for(__doc__, "work").parse_args().work / "kills"
    shutil.rmtree(work, ignore_errors=True)
    spark = start_spark(load_settings().spark, light=True)
    store, before, sample = work / "store", work / "before", EXAMPLES / "sample.fasta"
    records = list(harness.read_fasta(EXAMPLES / "reference.fasta.gz"))
    building = [
        "build",
        "--store",
        store,
        "--ontology",
        EXAMPLES / "go.obo.gz",
        "--annotations",
        EXAMPLES / "annotations.tsv.gz",
    ]
    small = ["--set", "train.proteins=400"]
    run(*building, *small, "--release", "old", "--fasta", harness.write_fasta(work / "old.fasta", records[:-300]))
    run("annotate", sample, "--store", store, "--out", work / "first")

    def annotated(method: str) -> bytes:
        run(
            "annotate",
            sample,
            "--store",
            store,
            "--out",
            work / "check",
            "--method",
            method,
            "--read-only",
            "--overwrite",
        )
        return (work / "check/scores.tsv.gz").read_bytes()

    steps: dict[str, tuple[list[object], Callable[[], bytes]]] = {
        "build": (
            [*building, *small, "--release", "new", "--fasta", harness.write_fasta(work / "new.fasta", records[100:])],
            lambda: annotated("default"),
        ),
        "train": (["train", "--store", store, "--method", "orthoml2go", *small], lambda: annotated("orthoml2go")),
        "reannotate": (
            ["reannotate", "--store", store, "--out", store / "out"],
            lambda: b"".join((store / "out/sample" / name).read_bytes() for name in ("scores.tsv.gz", "changes.tsv")),
        ),
    }
    row("Command", "Killed at", "Readers see", "The rerun is as undisturbed")
    for name, (words, outcome) in steps.items():
        shutil.rmtree(before, ignore_errors=True)
        shutil.copytree(store, before)
        states = {repr(state(store)): "the old state"}
        run(*words)
        states[repr(state(store))], expected = "the new state", outcome()
        for pattern in POINTS[name]:
            shutil.rmtree(store)
            shutil.copytree(before, store)
            spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()  # the tables went back in time
            was_killed = kill_at(pattern, store, words)
            seen = states.get(repr(state(store)), "A MIX")
            run(*words)
            row(name, pattern if was_killed else "NOT KILLED", seen, outcome() == expected)


if __name__ == "__main__":
    main()
