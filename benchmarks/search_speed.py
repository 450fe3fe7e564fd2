"""The search beside DIAMOND's default mode: speed on the enlarged reference, and quality on the real proteins."""

import statistics
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession

import harness
from harness import ORTHOSPARK, row, timed
from orthospark.commands.build import build
from orthospark.commands.search import search

QUALITY_SAMPLE = 2000


def prepared(spark: SparkSession, data: Path, plain: Path, folder: Path) -> tuple[str, Path]:
    """A store and a DIAMOND database of the same file."""
    fasta, database = plain / "proteins.fasta.gz", folder / "reference.dmnd"
    sources = {"fasta": str(fasta), "annotations": str(plain / "annotations.tsv.gz")}
    ontology = str(data / "ontology/go-basic_2021-12-15.obo.gz")
    build(spark, store=str(folder / "store"), release="plain", ontology=ontology, train=False, **sources)
    if not database.exists():
        timed("diamond", "makedb", "--quiet", "--in", fasta, "-d", database)
    return str(folder / "store"), database


def diamond(queries: str, database: Path, out: Path, *options: object) -> float:
    fixed = ("-k", 25, "-e", "1e-3", "-c1", "--quiet")
    return timed("diamond", "blastp", "-q", queries, "-d", database, "-o", out, *fixed, *options).seconds


def hits_in(path: Path, sequences: dict[str, int]) -> dict[str, dict[int, float]]:
    """Each query's distinct target sequences, best first, with their bit scores."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for cells in map(str.split, path.read_text().splitlines()):
        found[cells[0]].setdefault(sequences[cells[1]], float(cells[11]))
    return found


def quality(found: dict[str, dict[int, float]], gold: dict[str, dict[int, float]]) -> tuple[float, float]:
    """The share of the gold's best hits that were found, and the bit-score-weighted share of its top 10."""
    tops = {query: list(hits.items())[:10] for query, hits in gold.items()}
    best = statistics.mean(top[0][0] in found[query] for query, top in tops.items())
    top_hits = [(hit in found[query], bits) for query, top in tops.items() for hit, bits in top]
    return best, sum(bits for is_found, bits in top_hits if is_found) / sum(bits for _, bits in top_hits)


def compare_quality(spark: SparkSession, data: Path, plain: Path, folder: Path) -> None:
    store, database = prepared(spark, data, plain, folder)
    sequences = {header.split()[0]: hash(text) for header, text in harness.read_fasta(plain / "proteins.fasta.gz")}
    row("Queries", "DIAMOND: best hit / top 10", "orthospark")
    for name, path in harness.proteomes(data).items():
        records = list(harness.read_fasta(path))
        queries = harness.write_fasta(folder / f"{name}.fasta", records[1 :: len(records) // QUALITY_SAMPLE])
        gold, peer, own = (folder / f"{name}-{kind}.tsv" for kind in ("gold", "diamond", "own"))
        if not gold.exists():
            diamond(queries, database, gold, "--sensitive", "--algo", 1)
        diamond(queries, database, peer, "--algo", 1)
        search(spark, queries, store=store, out=str(own), overwrite=True)
        qualities = (quality(hits_in(path, sequences), hits_in(gold, sequences)) for path in (peer, own))
        row(name, *map(harness.thousandths, qualities))


def compare_speed(spark: SparkSession, data: Path, plain: Path, folder: Path) -> None:
    store, database = prepared(spark, data, plain, folder)
    out = folder / "hits.tsv"
    row("Queries", "DIAMOND --algo 0", "--algo 1", "Search", "Ratio", "With input and output", "Whole process")
    for name, queries in harness.proteomes(data).items():
        peer = [diamond(queries, database, out, "--algo", algorithm) for algorithm in (0, 1)]
        runs = [search(spark, queries, store=store, out=str(out), overwrite=True) for _ in range(3)]
        own, in_all = (statistics.median(run[stage] for run in runs) for stage in ("search", "total"))
        whole = timed(ORTHOSPARK, "search", queries, "--store", store, "--out", out, "--overwrite", "--quiet")
        row(name, *(f"{s:.1f} s" for s in (*peer, own)), f"{min(peer) / own:.1f}x", f"{in_all:.1f} s", whole)


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "references", "enlarged", "work")
    parser.add_argument("--only", choices=["quality", "speed"])
    given, spark = parser.parse_args(), harness.session()
    if given.only != "speed":
        compare_quality(spark, given.data, given.references / "plain", given.work / "plain")
    if given.only != "quality":
        compare_speed(spark, given.data, given.enlarged / "plain", given.work / "plain-enlarged")


if __name__ == "__main__":
    main()
