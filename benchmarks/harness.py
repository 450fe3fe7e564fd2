"""What the benchmarks share: their folders, a session, timing a whole process tree, and judging predictions."""

import argparse
import contextlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from Bio.SeqIO.FastaIO import SimpleFastaParser
from pyspark.sql import SparkSession
from xopen import xopen

from orthospark.cli.spark import start_spark
from orthospark.core import files
from orthospark.core.settings import load_settings
from orthospark.formats.ids import match_ids
from orthospark.formats.predictions import read_predictions
from orthospark.formats.truth import Truth
from orthospark.go.metrics import Benchmark, calibration_error
from orthospark.go.ontology import ASPECTS

ORTHOSPARK = Path(sys.executable).with_name("orthospark")
_FOLDERS = {
    "data": "the benchmark data: cafa3/, gaf/, ontology/, proteomes/, taxonomy/",
    "references": "Swiss-Prot 2014 as plain/, release-1/ and release-2/",
    "enlarged": "the same with synthetic copies of each protein",
    "work": "for stores and results; a store that is there already is used again",
}


def parser_for(description: str | None, *folders: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name in folders:
        parser.add_argument(name, type=lambda text: Path(text).resolve(), help=_FOLDERS[name])
    return parser


def session() -> SparkSession:
    return start_spark(load_settings().spark)


def proteomes(data: Path) -> dict[str, str]:
    names = {"alga": "Olucimarinus.picoplaza3.faa.gz", "mixed": "uniprot_mixed_20000.fasta.gz"}
    return {name: str(data / "proteomes" / file) for name, file in names.items()}


def with_cafa3(data: Path, dump: Path, *, for_cafa3: bool = False) -> dict[str, str]:
    """`build`'s sources for a dump plus the CAFA3 training set. CAFA3 itself is judged on the ontology of its day."""
    ontology = "cafa3/go_2016-05-26.obo.gz" if for_cafa3 else "ontology/go-basic_2021-12-15.obo.gz"
    paths = {"fasta": "cafa3/train.fasta.gz", "annotations": "cafa3/train_annotations.tsv.gz", "taxonomy": "taxonomy"}
    return {"orthodb": str(dump)} | {name: str(data / path) for name, path in (paths | {"ontology": ontology}).items()}


def as_flags(options: dict[str, str]) -> list[str]:
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float  # the peak of the whole tree's proportional set size

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def timed(*command: object) -> Usage:
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                if status := process.wait(1):
                    raise subprocess.CalledProcessError(status, list(map(str, command)))
                return Usage(time.perf_counter() - start, peak / 1e9)
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(True))))


def read_fasta(path: Path | str) -> Iterator[tuple[str, str]]:
    with files.open_text(str(path)) as text:
        yield from SimpleFastaParser(text)


def write_fasta(path: Path, records: Iterable[tuple[str, str]]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "w", compresslevel=1, threads=0) as file:
        file.writelines(f">{header}\n{sequence}\n" for header, sequence in records)
    return str(path)


def dump_without(dump: Path, folder: Path, is_hidden: Callable[[str, str], bool]) -> Path:
    """An OrthoDB dump less the sequences whose header and residues are to be hidden."""
    if not folder.exists():
        (fasta,) = dump.glob("*_aa_fasta.gz")
        write_fasta(folder / fasta.name, (record for record in read_fasta(fasta) if not is_hidden(*record)))
        for table in dump.glob("*.tab.gz"):
            (folder / table.name).symlink_to(table)
    return folder


def judge(folder: Path, truths: dict[str, Truth]) -> dict[str, dict[str, tuple[float, float]]]:
    """A result folder's Fmax and calibration error, by truth and aspect."""
    predictions, judged = read_predictions(str(folder / "scores.tsv.gz")), {}
    for name, truth in truths.items():
        benchmark = Benchmark(truth.ontology, truth.matrix)
        owners = match_ids(predictions["protein"], truth.proteins)
        known = predictions.filter(owners >= 0)
        rows = benchmark.judged(owners[owners >= 0], truth.ontology.index(known["term"]), known["score"].to_numpy())
        _, terms, scores, true = rows
        of_aspect = {aspect: truth.ontology.aspects[terms] == ASPECTS.index(aspect) for aspect in ASPECTS}
        judged[name] = {
            aspect: (tally.curve().fmax, calibration_error(scores[of_aspect[aspect]], true[of_aspect[aspect]]))
            for aspect, tally in benchmark.tallies(rows).items()
        }
    return judged


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def thousandths(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.3f}".removeprefix("0") for value in values)
