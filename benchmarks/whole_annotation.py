"""Whole annotations, by stage and through each interface, beside DIAMOND's two searches alone.

The reference is the enlarged one plus the CAFA3 training set.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import harness
from harness import ORTHOSPARK, row, timed
from orthospark.commands.annotate import annotate
from orthospark.commands.build import build
from orthospark.commands.remove import remove
from orthospark.store.store import Store
from search_speed import diamond

JOB = Path(__file__).resolve().parent.parent / "jobs/annotate.py"


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "enlarged", "work")
    parser.add_argument("--no-peer", action="store_true")
    given, spark = parser.parse_args(), harness.session()
    work, plain = given.work / "whole", given.enlarged / "plain"
    store, sources = str(work / "store"), harness.with_cafa3(given.data, plain)
    del sources["orthodb"]
    tiers = {"large": plain / "proteins.fasta.gz", "experimental": sources["fasta"]}
    both = {
        "fasta": list(map(str, tiers.values())),
        "annotations": [str(plain / "annotations.tsv.gz"), sources["annotations"]],
    }
    build(spark, store=store, release="r", groups=str(plain / "groups.tsv.gz"), **sources | both)
    inputs = harness.proteomes(given.data)
    inputs = {
        "100": harness.write_fasta(work / "100.fasta", list(harness.read_fasta(inputs["mixed"]))[::200]),
        **inputs,
    }

    def report(name: str, interface: str, usage: object) -> None:
        row(name, interface, usage, json.loads((work / "out/run.json").read_text())["seconds"])
        shutil.rmtree(work / "out")
        for proteome in Store(store).latest_proteomes():  # or the next run would reuse its hits
            remove(spark, store=store, proteome=proteome.name)

    for name, fasta in inputs.items():
        flags = (fasta, "--store", store, "--out", work / "out", "--overwrite", "--quiet")
        usage = timed(ORTHOSPARK, "annotate", *flags)
        report(name, "command", usage)
        submit = (
            Path(sys.executable).with_name("spark-submit"),
            "--driver-memory",
            "3g",
            f"--conf=spark.pyspark.python={sys.executable}",
        )
        report(name, "spark-submit", timed(*submit, JOB, *flags))
        start = time.perf_counter()
        annotate(spark, fasta, store=store, out=str(work / "out"))
        report(name, "Python, warm", f"{time.perf_counter() - start:.1f} s")
    if not given.no_peer:
        peer = 0.0
        for (tier, fasta), mode in zip(tiers.items(), ([], ["--sensitive"]), strict=True):
            if not (database := work / f"{tier}.dmnd").exists():
                timed("diamond", "makedb", "--quiet", "--in", fasta, "-d", database)
            seconds = [diamond(inputs["mixed"], database, work / "hits.tsv", *mode, "--algo", algo) for algo in (0, 1)]
            row("mixed", f"DIAMOND, {tier} tier, --algo 0 and 1", *(f"{each:.1f} s" for each in seconds))
            peer += min(seconds)
        row("mixed", "the command beside DIAMOND", f"{peer / usage.seconds:.2f}x")


if __name__ == "__main__":
    main()
