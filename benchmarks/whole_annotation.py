"""The whole `annotate` process beside its peers: DIAMOND's two searches alone, and a Spark that only starts."""

import shutil
import statistics
import sys
from pathlib import Path

import harness
import queries
from harness import ORTHOSPARK, row
from orthospark.store.store import Store
from peers import Peers
from usage import Usage, timed

QUICK_START = Path(__file__).with_name("quick_start.py")
RUNS = 3


def built(data: Path, dump: Path, folder: Path) -> Path:
    """A store of a dump and the CAFA3 training set."""
    flags = harness.as_flags(harness.with_cafa3(data, dump))
    timed(ORTHOSPARK, "build", "--store", folder / "store", "--release", "r", *flags, "--quiet")
    return folder / "store"


def annotation(fasta: str, store: Path) -> tuple[Usage, str]:
    """The median run, with its stages. Each is the store's first of these proteins, so no hits are reused."""
    runs, out = [], store.with_name("out")
    for _ in range(RUNS):
        for proteome in Store(str(store)).latest_proteomes():
            timed(ORTHOSPARK, "remove", "--store", store, "--proteome", proteome.name, "--quiet")
        shutil.rmtree(out, ignore_errors=True)
        usage = timed(ORTHOSPARK, "annotate", fasta, "--store", store, "--out", out, "--quiet")
        runs.append((usage, harness.by_stage(harness.seconds_in(out))))
    return sorted(runs, key=lambda run: run[0].seconds)[RUNS // 2]


def beside_diamond(data: Path, enlarged: Path, work: Path, names: list[str], algos: list[int]) -> None:
    store = built(data, enlarged / "release-1", work / "large")
    large = Peers(enlarged / "release-1/odb0v1_aa_fasta.gz", work / "large")
    experimental = Peers(data / "cafa3/train.fasta.gz", work / "experimental")
    row("Queries", f"DIAMOND --algo {algos}: large tier", "Experimental tier", "annotate", "Stages", "Ratio")
    for name in names:
        fasta = queries.proteomes(data)[name]
        tiers = [
            [peers.diamond(fasta, sensitive=peers is experimental, algo=algo) for algo in algos]
            for peers in (large, experimental)
        ]
        usage, stages = annotation(fasta, store)
        row(name, *map(harness.tenths, tiers), usage, stages, f"{sum(map(min, tiers)) / usage.seconds:.1f}x")


def beside_quick_start(data: Path, references: Path, work: Path) -> None:
    store, table = built(data, references / "release-1", work / "small"), work / "tiny"
    timed(sys.executable, QUICK_START, table, "--write")  # which also fills the cache of jars
    peer = statistics.median(timed(sys.executable, QUICK_START, table).seconds for _ in range(RUNS))
    usage, stages = annotation(queries.sample(queries.proteomes(data)["mixed"], 100, work / "100.fasta"), store)
    row("100 proteins", f"Delta's quick start {peer:.1f} s", usage, stages, f"{peer / usage.seconds:.2f}x")


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "references", "enlarged", "work")
    parser.add_argument("--proteomes", nargs="*", default=["mixed", "alga", "yeast", "E. coli"])
    parser.add_argument("--algo", nargs="+", type=int, default=[0, 1], help="DIAMOND's")
    given = parser.parse_args()
    beside_quick_start(given.data, given.references, given.work)
    beside_diamond(given.data, given.enlarged, given.work, given.proteomes, given.algo)


if __name__ == "__main__":
    main()
