"""How many proteins get a hit in an annotation, beside DIAMOND --sensitive on the whole reference.

Real proteins are those of new_genome.py, which must have run. Decoys are shuffled or reversed, so their hits are false.
"""

import random
from pathlib import Path

import pandas as pd

import harness
import left_out
import queries
from harness import row
from orthospark.commands.annotate import annotate
from peers import Peers

DECOYS = 1000


def with_hits(folder: Path) -> set[str]:
    proteins = pd.read_csv(folder / "proteins.tsv", sep="\t", dtype=str, quoting=3)
    return set(proteins.protein[proteins.best_hit.notna()])


def first_column(table: Path) -> set[str]:
    return {line.split()[0] for line in table.read_text().splitlines()}


def decoys(data: Path, work: Path) -> dict[str, list[str]]:
    """Of the panel's proteins, and of those richest in repeats. Those are given forwards too."""
    rng = random.Random(0)
    real = rng.sample([text for _, text in harness.read_fasta(work / "queries.fasta")], DECOYS)
    repeats = [text for _, text in harness.read_fasta(queries.hard_sets(data, work / "hard")["repeats"])][::4]
    return {
        "Shuffled": ["".join(rng.sample(text, len(text))) for text in real],
        "Reversed": [text[::-1] for text in real],
        "Repeats, reversed": [text[::-1] for text in repeats],
        "Repeats, as they are": repeats,
    }


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "work")
    parser.add_argument("--panel", choices=left_out.PANELS, default="test")
    given = parser.parse_args()
    work = given.work / "new-genome" / given.panel
    theirs = first_column(work / "diamond.tsv")
    row("Queries", "Proteins", "With a hit", "DIAMOND")
    for species in left_out.PANELS[given.panel]:
        ids = {header for header, _ in harness.read_fasta(work / f"{species.taxon}.fasta")}
        row(species.name, len(ids), len(with_hits(work / "out" / str(species.taxon))), len(ids & theirs))

    sets = decoys(given.data, work)
    named = [(f"{kind}-{n}", text) for kind, texts in enumerate(sets.values()) for n, text in enumerate(texts)]
    fasta, peers = harness.write_fasta(work / "decoys.fasta", named), Peers(work / "reference.fasta", work)
    options = {"store": str(work / "store"), "out": str(work / "decoys"), "read_only": True, "overwrite": True}
    annotate(harness.session(), fasta, **options)
    peers.diamond(fasta, sensitive=True, algo=0)
    found = with_hits(work / "decoys"), first_column(peers.out)
    for kind, (name, texts) in enumerate(sets.items()):
        row(name, len(texts), *(sum(protein.startswith(f"{kind}-") for protein in each) for each in found))


if __name__ == "__main__":
    main()
