"""Accuracy for a species whose whole clade is missing from the reference, and so from training.

The three clades are left out together. The truth is the species' experimental terms in the CAFA3 training set.
"""

from functools import cache

import harness
from harness import row, thousandths
from orthospark.commands.annotate import annotate
from orthospark.commands.build import build
from orthospark.commands.evaluate import measure
from orthospark.core import files
from orthospark.formats.obo import read_ontology
from orthospark.formats.taxonomy import read_taxonomy
from orthospark.formats.truth import read_truth

CLADES = {3702: 33090, 7227: 6656, 83333: 1224}  # Arabidopsis: green plants; fly: arthropods; E. coli: Pseudomonadota
PROTEINS = 1500


def main() -> None:
    given, spark = harness.parser_for(__doc__, "data", "references", "work").parse_args(), harness.session()
    work, taxonomy = given.work / "new-genome", read_taxonomy(str(given.data / "taxonomy"))

    @cache
    def is_hidden(taxon: str) -> bool:
        return not set(CLADES.values()).isdisjoint(taxonomy.lineage(int(taxon)))

    dump = harness.dump_without(given.references / "release-1", work / "dump", lambda h, _: is_hidden(h.split("_")[0]))
    sources = harness.with_cafa3(given.data, dump, for_cafa3=True)
    proteins = [(header, text, header.rpartition("OX=")[2]) for header, text in harness.read_fasta(sources["fasta"])]
    sources["fasta"], store = str(work / "others.fasta"), str(work / "store")
    if not files.exists(sources["fasta"]):
        harness.write_fasta(work / "others.fasta", ((h, text) for h, text, taxon in proteins if not is_hidden(taxon)))
    build(spark, store=store, release="others", **sources)

    ontology = read_ontology(sources["ontology"])
    with files.open_text(sources["annotations"]) as text:
        annotations = [line for line in text if "GO:0005515" not in line]
    row("Species", "Left out", "Fmax", "Naive", "Calibration error")
    for species, clade in CLADES.items():
        own = [(header.split()[0], text) for header, text, taxon in proteins if taxon == str(species)]
        own = dict(own[:: len(own) // PROTEINS])
        fasta, truth, out = (work / f"{species}{ending}" for ending in (".fasta", ".tsv", ""))
        harness.write_fasta(fasta, own.items())
        truth.write_text("".join(line for line in annotations if line.split()[0] in own))
        annotate(spark, str(fasta), store=store, out=str(out), taxon=species, read_only=True, overwrite=True)
        fmax, errors = zip(*harness.judge(out, {"": read_truth(str(truth), ontology)})[""].values(), strict=True)
        metrics = measure([str(out)], truth=str(truth), ontology=ontology, annotations=sources["annotations"]).metrics
        naive = [each["fmax"] for each in metrics.to_pylist() if each["method"] == "naive"]
        row(taxonomy.name(species), taxonomy.name(clade), *map(thousandths, (fmax, naive, errors)))


if __name__ == "__main__":
    main()
