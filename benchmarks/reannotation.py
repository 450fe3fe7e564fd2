"""From release-1 to release-2: `reannotate` beside a fresh `annotate` with the same model."""

import json
from collections import Counter

import harness
import queries
from harness import ORTHOSPARK, row
from orthospark.commands.annotate import annotate
from orthospark.commands.reannotate import reannotate
from orthospark.commands.remove import remove
from orthospark.commands.train import train
from orthospark.core.settings import load_settings
from orthospark.store.store import Store
from usage import timed


def main() -> None:
    given = harness.parser_for(__doc__, "data", "enlarged", "work").parse_args()
    work, fasta = given.work / "reannotation", queries.proteomes(given.data)["mixed"]
    store, ontology = str(work / "store"), given.data / "ontology/go-basic_2021-12-15.obo.gz"
    for release in ("release-1", "release-2"):
        flags = ["--release", release, "--ontology", ontology, "--orthodb", given.enlarged / release]
        timed(ORTHOSPARK, "build", "--store", store, *flags, "--no-train", "--quiet")

    spark = harness.session()
    if not Store(store).manifest().models:
        train(spark, store=store, release="release-1", settings=load_settings(overrides={"train.proteins": 2000}))
    for proteome in Store(store).latest_proteomes():  # or its hits would be reused
        remove(spark, store=store, proteome=proteome.name)
    common = {"store": store, "model": 1, "overwrite": True}
    annotate(spark, fasta, out=str(work / "first"), release="release-1", name="mixed", **common)
    annotate(spark, fasta, out=str(work / "fresh"), release="release-2", name="mixed", read_only=True, **common)
    reannotate(spark, out=str(work / "again"), release="release-2", **common)

    folders = (work / "fresh", work / "again/mixed")
    fresh, again = (json.loads((folder / "run.json").read_text()) for folder in folders)
    for name in ("scores.tsv.gz", "annotations.tsv"):
        row(f"{name} is byte-identical", len({(folder / name).read_bytes() for folder in folders}) == 1)
    row("Share of a fresh run's work", f"{again['counts']['search_work'] / fresh['counts']['search_work']:.1%}")
    for stage in ("search", "total"):
        seconds = fresh["seconds"][stage], again["seconds"][stage]
        row(f"{stage}, fresh and again", *(f"{each:.1f} s" for each in seconds), f"{seconds[0] / seconds[1]:.1f}x")
    row(
        "Changes",
        dict(Counter(line.split("\t")[3] for line in (folders[1] / "changes.tsv").read_text().splitlines()[1:])),
    )


if __name__ == "__main__":
    main()
