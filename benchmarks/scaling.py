"""How annotation grows with the cores, the reference and the queries. docs/cluster.md estimates from it."""

import multiprocessing
import os
import random
import shutil
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import harness
import queries
from harness import ORTHOSPARK, row
from orthospark.commands.search import search
from orthospark.store.store import Store
from usage import timed
from whole_annotation import built

RUNS = 3


def search_seconds(fasta: str, store: Path) -> float:
    """The search stage in a running session, on the cores that this process may use."""
    spark = harness.session(f"local[{len(os.sched_getaffinity(0))}]")
    return search(spark, fasta, store=str(store), out=f"{store}-hits.tsv", overwrite=True)["search"]


def by_cores(inputs: dict[str, str], store: Path) -> None:
    """One session's whole process tree is held to one core, and another's to two. They take turns."""
    row("Queries", "Search on 1 core", "On 2", "Ratio of the medians")
    held_to = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"), os.sched_setaffinity)
    with held_to((0, {0})) as one, held_to((0, {0, 1})) as two:
        for session in (one, two):
            session.submit(search_seconds, inputs["alga"], store).result()  # to warm it
        for name, fasta in inputs.items():
            runs = [[each.submit(search_seconds, fasta, store).result() for each in (one, two)] for _ in range(RUNS)]
            slow, fast = zip(*runs, strict=True)
            ratio = statistics.median(slow) / statistics.median(fast)
            row(name, harness.tenths(slow), harness.tenths(fast), f"{ratio:.2f}x")


def by_reference(fasta: str, stores: list[Path]) -> None:
    billions = [Store(str(store)).release().residues / 1e9 for store in stores]
    row("Queries", *(f"Search of {each:.2f} billion residues" for each in billions), "Each further billion")
    for count in (100, 8000, 20_000):
        proteins = queries.sample(fasta, count, stores[0].with_name("sample.fasta"))
        small, large = (statistics.median(search_seconds(proteins, store) for _ in range(RUNS)) for store in stores)
        row(count, *(f"{each:.1f} s" for each in (small, large, (large - small) / (billions[1] - billions[0]))))


def relatives(fasta: str, times: int, out: Path) -> str:
    """Each protein so many times, each time with another twentieth of its residues redrawn."""
    records, rng = list(harness.read_fasta(fasta)), random.Random(0)
    copies = ((f"{n}-{header}", queries.mutated(text, 0.05, rng)) for n in range(times) for header, text in records)
    return harness.write_fasta(out, copies)


def by_queries(fasta: str, sizes: list[int], store: Path) -> None:
    row("Queries", "Whole process", "Python's driver", "JVM", "Stages", "Results", "Kept in the store")
    out = store.with_name("out")
    for size in sizes:
        for proteome in Store(str(store)).latest_proteomes():
            timed(ORTHOSPARK, "remove", "--store", store, "--proteome", proteome.name, "--quiet")
        shutil.rmtree(out, ignore_errors=True)
        proteins, before = relatives(fasta, size // 20_000, store.with_name("relatives.fasta")), gigabytes_in(store)
        usage = timed(ORTHOSPARK, "annotate", proteins, "--store", store, "--out", out, "--quiet")
        sizes_in_gb = (usage.root_gigabytes, usage.java_gigabytes, gigabytes_in(out), gigabytes_in(store) - before)
        driver, java, results, kept = (f"{each:.2f} GB" for each in sizes_in_gb)
        row(size, usage, driver, java, harness.by_stage(harness.seconds_in(out)), results, kept)


def gigabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "references", "enlarged", "work")
    parts = ["cores", "reference", "queries"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--proteins", type=int, nargs="+", default=[20_000, 60_000, 200_000], help="multiples of 20,000"
    )
    given = parser.parse_args()
    store, inputs = built(given.data, given.enlarged / "release-1", given.work / "large"), queries.proteomes(given.data)
    if "cores" in given.only:
        by_cores({name: inputs[name] for name in ("mixed", "alga")}, store)
    if "reference" in given.only:
        by_reference(inputs["mixed"], [built(given.data, given.references / "release-1", given.work / "small"), store])
    if "queries" in given.only:
        by_queries(inputs["mixed"], given.proteins, store)


if __name__ == "__main__":
    main()
