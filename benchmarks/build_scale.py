"""Time, memory and disk of `build --no-train`: release-1, its enlarged copy, and a flat file of Swiss-Prot's size."""

import itertools
import shutil
from collections import defaultdict
from pathlib import Path

from xopen import xopen

import harness
from harness import ORTHOSPARK, row
from orthospark.core import files
from orthospark.store.store import Store
from usage import timed

ENTRIES = 570_000
# References, comments, cross-references and features make up most of a real entry, which has about 6.5 kB.
OTHER_LINES = (
    'RN   [1]\nRP   NUCLEOTIDE SEQUENCE.\nRT   "A title that fills most of one line.";\nRL   Unpublished.\n' * 8
    + "CC   -!- FUNCTION: A comment that fills most of one line of the flat file.\n" * 20
    + "DR   InterPro; IPR000001; A_domain_of_some_kind.\n" * 45
)
FEATURES = 'FT   REGION          1..4\nFT                   /note="A region"\n' * 15


def write_flat_file(plain: Path, path: Path) -> None:
    """Real sequences, terms and taxa; past the last protein, the first ones again, reversed."""
    terms = defaultdict(list)
    with files.open_text(str(plain / "annotations.tsv.gz")) as text:
        for protein, term in map(str.split, text):
            terms[protein].append(term)
    records = list(harness.read_fasta(plain / "proteins.fasta.gz"))
    repeated = itertools.chain(records, ((header, sequence[::-1]) for header, sequence in records))
    with xopen(path, "w", compresslevel=1, threads=0) as file:
        for number, (header, sequence) in enumerate(itertools.islice(repeated, ENTRIES)):
            protein, taxon = header.split(" OX=")
            code = "IDA" if number % 8 == 0 else "IEA"
            file.write(
                f"ID   N{number}_TEST   Reviewed;   {len(sequence)} AA.\nAC   X{number:09d};\n"
                f"DE   RecName: Full=Protein {protein};\nOS   Species {taxon}.\nOX   NCBI_TaxID={taxon};\n{OTHER_LINES}"
                + "".join(f"DR   GO; {term}; F:a term; {code}:UniProtKB.\n" for term in terms[protein])
                + f"DR   OrthoDB; {number // 10}at2759; -.\n{FEATURES}"
                + f"SQ   SEQUENCE   {len(sequence)} AA;  1000 MW;  0000000000000000 CRC64;\n"
                + "".join(f"     {sequence[start : start + 60]}\n" for start in range(0, len(sequence), 60))
                + "//\n"
            )


def main() -> None:
    given = harness.parser_for(__doc__, "data", "references", "enlarged", "work").parse_args()
    store, flat_file = given.work / "build-scale/store", given.work / "build-scale/generated.dat.gz"
    if not flat_file.exists():
        flat_file.parent.mkdir(parents=True, exist_ok=True)
        write_flat_file(given.references / "plain", flat_file)
    sources = {
        "release-1": ("--orthodb", given.references / "release-1"),
        "enlarged": ("--orthodb", given.enlarged / "release-1"),
        "flat file": ("--swissprot", flat_file),
    }
    row("Source", "Sequences", "Residues", "Build", "Store")
    for name, source in sources.items():
        flags = ["--release", "r", "--ontology", given.data / "ontology/go-basic_2021-12-15.obo.gz", *source]
        usage = timed(ORTHOSPARK, "build", "--store", store, *flags, "--no-train", "--quiet")
        release, size = Store(str(store)).release(), sum(path.stat().st_size for path in store.rglob("*"))
        row(name, f"{release.sequences:,}", f"{release.residues:,}", usage, f"{size / 1e9:.2f} GB")
        shutil.rmtree(store)


if __name__ == "__main__":
    main()
