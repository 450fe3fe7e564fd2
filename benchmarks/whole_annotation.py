"""The whole `annotate` process beside its peers: DIAMOND's two searches alone, and a Spark that only starts."""

import shutil
import statistics
import sys
from argparse import Namespace
from pathlib import Path

import harness
import queries
from harness import ORTHOSPARK, row
from orthospark.store.store import Store
from peers import Peers
from usage import Usage, timed

QUICK_START = Path(__file__).with_name("quick_start.py")


def built(data: Path, dump: Path, folder: Path) -> Path:
    """A store of a dump and the CAFA3 training set."""
    flags = harness.as_flags(harness.with_cafa3(data, dump))
    timed(ORTHOSPARK, "build", "--store", folder / "store", "--release", "r", *flags, "--quiet")
    return folder / "store"


def annotation(fasta: str, store: Path, count: int) -> tuple[Usage, str]:
    """The median run, with its stages. Each is the store's first of these proteins, so no hits are reused."""
    runs, out = [], store.with_name("out")
    for _ in range(count):
        for proteome in Store(str(store)).latest_proteomes():
            timed(ORTHOSPARK, "remove", "--store", store, "--proteome", proteome.name, "--quiet")
        shutil.rmtree(out, ignore_errors=True)
        usage = timed(ORTHOSPARK, "annotate", fasta, "--store", store, "--out", out, "--quiet")
        runs.append((usage, harness.by_stage(harness.seconds_in(out))))
    return sorted(runs, key=lambda run: run[0].seconds)[count // 2]


def beside_diamond(given: Namespace) -> None:
    data, work, dump = given.data, given.work, given.enlarged / "release-1"
    store, large = built(data, dump, work / "large"), Peers(dump / "odb0v1_aa_fasta.gz", work / "large")
    experimental = Peers(data / "cafa3/train.fasta.gz", work / "experimental")
    inputs = queries.proteomes(data) | {"new": queries.new_genomes(data, work / "new.fasta")}
    row("Queries", f"DIAMOND --algo {given.algo}: large tier", "Experimental tier", "annotate", "Stages", "Ratio")
    for name in given.proteomes:
        usage, stages = annotation(inputs[name], store, given.runs)
        small = [experimental.diamond(inputs[name], sensitive=True, algo=algo) for algo in (0, 1)]
        for sensitive in [False, *[True] * given.sensitive]:
            tiers = [[large.diamond(inputs[name], sensitive=sensitive, algo=algo) for algo in given.algo], small]
            ratio = f"{sum(map(min, tiers)) / usage.seconds:.1f}x"
            row(name + ", --sensitive" * sensitive, *map(harness.tenths, tiers), usage, stages, ratio)


def beside_quick_start(given: Namespace) -> None:
    work = given.work
    store, table = built(given.data, given.references / "release-1", work / "small"), work / "tiny"
    timed(sys.executable, QUICK_START, table, "--write")  # which also fills the cache of jars
    peer = statistics.median(timed(sys.executable, QUICK_START, table).seconds for _ in range(given.runs))
    fasta = queries.sample(queries.proteomes(given.data)["mixed"], 100, work / "100.fasta")
    usage, stages = annotation(fasta, store, given.runs)
    row("100 proteins", f"Delta's quick start {peer:.1f} s", usage, stages, f"{peer / usage.seconds:.2f}x")


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "references", "enlarged", "work")
    parser.add_argument("--proteomes", nargs="*", default=["new", "mixed", "alga", "yeast", "E. coli"])
    parser.add_argument("--algo", nargs="+", type=int, default=[0, 1], help="DIAMOND's, on the large tier")
    parser.add_argument("--sensitive", action="store_true", help="also beside --sensitive on the large tier")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    beside_quick_start(given)
    beside_diamond(given)


if __name__ == "__main__":
    main()
