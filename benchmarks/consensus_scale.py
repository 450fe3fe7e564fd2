"""Time and memory of `consensus predict` with a model, on four made-up predictors of about 250 rows a protein in all.

Each protein stands for one of CAFA3's training set. Each predictor gives it most of that one's terms with their
ancestors, and those of a random other at lower scores.
"""

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.formats.obo import read_ontology
from orthospark.formats.truth import Truth, read_truth
from orthospark.go.ontology import go_ids
from orthospark.results import tsv

PREDICTORS = "abcd"
TRAINING_PROTEINS = 1500


def write_inputs(folder: Path, known: Truth, proteins: int, seed: int) -> int:
    """The predictors' files and the truth. Returns the number of predictions."""
    random, total = np.random.default_rng(seed), 0
    folder.mkdir(parents=True, exist_ok=True)
    models = random.integers(len(known.proteins), size=proteins)

    def terms_of(donors: np.ndarray, share: float) -> list[pa.Array]:
        owners, terms = known.matrix[donors].nonzero()
        kept = random.random(len(terms)) < share
        ids = pc.binary_join_element_wise("protein_", pa.array(owners[kept]).cast(pa.string()), "")
        return [ids, go_ids(known.ontology.numbers).take(terms[kept])]

    (folder / "truth.tsv").write_bytes(tsv.lines(terms_of(models, 1)))
    for name in PREDICTORS:
        with (folder / f"{name}.tsv").open("wb") as file:
            for donors, share, lowest in ((models, 0.6, 200), (random.permutation(models), 0.55, 1)):
                ids, terms = terms_of(donors, share)
                file.write(tsv.lines([ids, terms, tsv.scores(random.integers(lowest, lowest + 800, len(ids)))]))
                total += len(ids)
    return total


def run(*words: object) -> str:
    """Run orthospark, sampling the memory and CPU time of all its processes."""
    start, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen([Path(sys.executable).parent / "orthospark", *map(str, words)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"failed: {process.args}")
    return f"{time.perf_counter() - start:.0f} s, {sum(cpu.values()):.0f} CPU s, {peak / 1e9:.1f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cafa3/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--proteins", type=int, nargs="+", default=[20_000, 200_000])
    data, work, sizes = vars(parser.parse_args()).values()
    obo = data / "cafa3/go_2016-05-26.obo.gz"
    known = read_truth(str(data / "cafa3/train_annotations.tsv.gz"), read_ontology(str(obo)))

    def arguments(folder: Path) -> list[object]:
        files = [f"{name}={folder / name}.tsv" for name in PREDICTORS]
        return [*files, "--ontology", obo, "--model", work / "model", "--overwrite"]

    if not (work / "model/model.json").exists():
        write_inputs(work / "training", known, TRAINING_PROTEINS, seed=0)
        print(
            "training:",
            run("consensus", "train", *arguments(work / "training"), "--truth", work / "training/truth.tsv"),
        )
    for proteins in sizes:
        rows = write_inputs(work / "inputs", known, proteins, seed=1)
        cost = run("consensus", "predict", *arguments(work / "inputs"), "--out", work / "out")
        print(f"{proteins:,} proteins, {rows:,} rows: {cost}")


if __name__ == "__main__":
    main()
