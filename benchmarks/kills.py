"""kill -9 at ten points of build, train and reannotate, on the examples.

After each kill the store must show the old state or the new one. The command is then repeated, and the scores that
follow must be those of an undisturbed run.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path

import harness
from harness import ORTHOSPARK, row
from orthospark.cli.main import main as orthospark
from orthospark.cli.spark import start_spark
from orthospark.commands.status import status
from orthospark.core.settings import load_settings

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SAMPLE = EXAMPLES / "sample.fasta"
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


def outcome(command: str, store: Path) -> bytes:
    """The scores that the command wrote, or that the model which it made gives."""
    if command == "reannotate":
        return b"".join((store / "out/sample" / name).read_bytes() for name in ("scores.tsv.gz", "changes.tsv"))
    method = "default" if command == "build" else "orthoml2go"
    run("annotate", SAMPLE, "--store", store, "--out", store / method, "--method", method, "--read-only")
    return (store / method / "scores.tsv.gz").read_bytes()


def main() -> None:
    work = harness.parser_for(__doc__, "work").parse_args().work / "kills"
    shutil.rmtree(work, ignore_errors=True)
    start_spark(load_settings().spark, light=True)
    records = list(harness.read_fasta(EXAMPLES / "reference.fasta.gz"))
    old, new = (harness.write_fasta(work / f"{start}.fasta", records[start : start + 1500]) for start in (0, 100))
    small = ["--set", "train.proteins=200"]
    building = ["--ontology", EXAMPLES / "go.obo.gz", "--annotations", EXAMPLES / "annotations.tsv.gz", *small]
    before = work / "start"
    run("build", "--store", before, *building, "--release", "old", "--fasta", old)
    run("annotate", SAMPLE, "--store", before, "--out", work / "first")

    def words(command: str, store: Path) -> list[object]:
        flags: dict[str, list[object]] = {
            "build": [*building, "--release", "new", "--fasta", new],
            "train": ["--method", "orthoml2go", *small],
            "reannotate": ["--out", store / "out"],
        }
        return [command, "--store", store, *flags[command]]

    row("Command", "Killed at", "Readers see", "The rerun is as undisturbed")
    for command, patterns in POINTS.items():
        after = shutil.copytree(before, work / command)
        run(*words(command, after))
        states = {repr(state(before)): "the old state", repr(state(after)): "the new state"}
        expected = outcome(command, after)
        for number, pattern in enumerate(patterns):
            store = shutil.copytree(before, work / f"{command}-{number}")
            was_killed = kill_at(pattern, store, words(command, store))
            seen = states.get(repr(state(store)), "A MIX")
            run(*words(command, store))
            row(command, pattern if was_killed else "NOT KILLED", seen, outcome(command, store) == expected)
        before = after


if __name__ == "__main__":
    main()
