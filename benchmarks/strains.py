"""What near-identical strains in the reference cost an annotation's search, beside DIAMOND.

Each strain has E. coli's proteins with one residue in a hundred redrawn. Copies of a protein share a made-up term.
"""

import random
import shutil
from pathlib import Path

import harness
import queries
from harness import row
from orthospark.commands.annotate import annotate
from orthospark.commands.build import build
from peers import Peers

TERMS = ("GO:0005737", "GO:0016020", "GO:0003824")
DIVERGENCE = 0.01


def sources(proteins: list[str], strains: int, folder: Path) -> dict[str, str]:
    rng, ids = random.Random(0), [(f"p{n}s{strain}", n) for n in range(len(proteins)) for strain in range(strains)]
    fasta = harness.write_fasta(
        folder / "strains.fasta", ((name, queries.mutated(proteins[n], DIVERGENCE, rng)) for name, n in ids)
    )
    (folder / "terms.tsv").write_text("".join(f"{name}\t{TERMS[n % len(TERMS)]}\tIEA\n" for name, n in ids))
    (folder / "groups.tsv").write_text("protein\tgroup\n" + "".join(f"{name}\tg{n}\n" for name, n in ids))
    return {"fasta": fasta, "annotations": str(folder / "terms.tsv"), "groups": str(folder / "groups.tsv")}


def main() -> None:
    parser = harness.parser_for(__doc__, "data", "work")
    parser.add_argument("--strains", type=int, nargs="+", default=[10, 100])
    given, spark = parser.parse_args(), harness.session()
    proteomes, ontology = queries.proteomes(given.data), str(given.data / "ontology/go-basic_2021-12-15.obo.gz")
    proteins, rng = [text for _, text in harness.read_fasta(proteomes["E. coli"])], random.Random(1)
    relatives = ((f"q{n}", queries.mutated(text, 0.2, rng)) for n, text in enumerate(proteins))
    fasta = harness.write_fasta(given.work / "strains/relative.fasta", relatives)
    row("Strains", "Search stage", "Residues compared, times the queries'", "Proteins with a hit", "DIAMOND")
    for strains in given.strains:
        folder = given.work / "strains" / str(strains)
        files, store = sources(proteins, strains, folder), folder / "store"
        shutil.rmtree(store, ignore_errors=True)
        build(spark, store=str(store), release="strains", ontology=ontology, train=False, **files)
        for _ in range(2):  # the first warms the session up
            options = {"method": "knn", "read_only": True, "overwrite": True}
            (summary,) = annotate(spark, fasta, store=str(store), out=str(folder / "out"), **options)
        seconds, counts = harness.seconds_in(folder / "out"), summary.counts
        peer = Peers(Path(files["fasta"]), folder).diamond(fasta)
        found = counts["proteins"] - counts.get("no_hit", 0)
        row(strains, f"{seconds['search']:.1f} s", f"{counts['search_work']:.2g}", found, f"{peer:.1f} s")


if __name__ == "__main__":
    main()
