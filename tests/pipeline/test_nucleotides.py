"""Nucleotides of each kind give what their proteins give."""

import random
from importlib.util import find_spec

import pytest
from Bio import SeqIO
from Bio.Seq import reverse_complement

from dumps import read_tsv, scores_in, write_fasta
from nucleotides import coding, genome_with_models, random_bases
from orthospark import frames
from orthospark.commands.annotate import annotate
from orthospark.core.errors import InputError
from orthospark.core.settings import load_settings
from orthospark.pipeline.genes import of_files

HAS_EXTRA = bool(find_spec("pyrodigal"))
needs_extra = pytest.mark.skipif(not HAS_EXTRA, reason="needs the extra: make test EXTRA=contigs")


@pytest.fixture(scope="module")
def known(world):
    return {name: "M" + sequence for name, sequence in list(world.queries.items())[:30]}


@pytest.fixture(scope="module")
def transcripts(known):
    rng = random.Random(0)
    made = {
        name: random_bases(rng, 90) + "TAA" + coding(rng, own) + random_bases(rng, 200) for name, own in known.items()
    }
    return {name: rng.choice([bases, reverse_complement(bases)]) for name, bases in made.items()} | {
        "short": "ACGT" * 9
    }


@pytest.fixture(scope="module")
def out(spark, built, known, transcripts, tmp_path_factory):
    """The results of one sheet with every kind, and with a bad row."""
    folder, rng = tmp_path_factory.mktemp("nucleotides"), random.Random(1)
    genome, models = genome_with_models(rng, known)
    (folder / "models.gff3").write_text(models)
    contig = "".join(random_bases(rng, 60) + "TAAGGAGGTAACTAA" + coding(rng, own, 11) for own in known.values())
    given = {
        "proteins": known,
        "cds": {name: coding(rng, own) for name, own in known.items()} | {"=empty": ""},
        "transcripts": transcripts,
    } | ({"contigs": {"c": contig, "tiny": "ACGT"}} if HAS_EXTRA else {})
    rows = [f"{kind},{write_fasta(folder / f'{kind}.fa', own)},{kind.upper()},," for kind, own in given.items()]
    rows += [f"genome,{write_fasta(folder / 'genome.fa', {'chr1': genome})},,models.gff3,1", "bad,proteins.fa,cds,,"]
    (folder / "sheet.csv").write_text("\n".join(["name,fasta,Kind,GFF3,code", *rows]))
    asked = {"read_only": True, "settings": load_settings(overrides={"search.wave_size": 60})}
    with pytest.raises(InputError, match=r"(?s)1 of \d proteomes failed.*are proteins"):
        annotate(spark, samples=str(folder / "sheet.csv"), store=built, out=folder / "out", **asked)
    return folder / "out"


def found_in(folder):
    return {record.id: str(record.seq) for record in SeqIO.parse(folder / "proteins.faa", "fasta") if record.seq}


@pytest.mark.parametrize("name", ["cds", "genome"])
def test_marked_genes_give_the_scores_of_their_proteins(out, known, name):
    assert found_in(out / name) == known
    assert sorted(scores_in(out / name)) == sorted(scores_in(out / "proteins"))


def test_transcripts_give_the_frames_that_have_hits(out, known):
    assert found_in(out / "transcripts") == {f"{name}.p1": residues for name, residues in known.items()}


def test_the_gene_models_do_not_depend_on_how_many_are_held_at_once(spark, built, out, tmp_path, monkeypatch):
    monkeypatch.setattr(of_files, "_GENES_PER_PIECE", 1)
    asked = {"kind": "cds", "read_only": True, "settings": load_settings(overrides={"search.wave_size": 17})}
    annotate(spark, str(out.parent / "cds.fa"), store=built, out=tmp_path / "cds", **asked)
    for name in ("genes.gff3", "proteins.faa", "records.tsv"):
        assert (tmp_path / "cds" / name).read_text() == (out / "cds" / name).read_text()


@needs_extra
def test_contigs_give_most_genes(out, known):
    ends = {residues[-40:] for residues in found_in(out / "contigs").values()}
    assert sum(residues[-40:] in ends for residues in known.values()) >= 24


@pytest.mark.parametrize(
    ("name", "last"), [("cds", "'=empty"), ("transcripts", "short"), pytest.param("contigs", "tiny", marks=needs_extra)]
)
def test_a_record_without_a_protein_is_accounted_for(out, name, last):
    row = read_tsv(out / name / "records.tsv")[-1]
    assert (row["record"], row["proteins"]) == (last, "0") and row["notes"]


@pytest.mark.parametrize("name", ["cds", "genome", "transcripts", pytest.param("contigs", marks=needs_extra)])
def test_the_gene_models_carry_each_proteins_terms_and_product(out, name):
    rows = [line.split("\t") for line in (out / name / "genes.gff3").read_text().splitlines() if "\tmRNA\t" in line]
    models = {own["ID"]: own for own in (dict(pair.split("=") for pair in row[8].split(";")) for row in rows)}
    annotated = [row for row in read_tsv(out / name / "proteins.tsv") if row["status"] == "annotated"]
    assert len(annotated) >= 20
    for row in annotated:
        own = models[f"rna-{row['protein']}"]
        assert set(own["Ontology_term"].split(",")) == set(row["go_ids"].split("; ")) and own["product"]


def test_a_frame_of_transcripts_gives_the_same_proteins_and_terms(spark, built, out, transcripts):
    records = spark.createDataFrame(list(transcripts.items()), "record string, sequence string")
    proteins = frames.find_proteins(records, kind="transcripts", store=built)
    assert dict(proteins.select("protein", "sequence").collect()) == found_in(out / "transcripts")
    terms = frames.annotate(proteins, store=built).select("protein", "go_id").collect()
    assert set(map(tuple, terms)) == {(r["protein"], r["go_id"]) for r in read_tsv(out / "transcripts/annotations.tsv")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "DNA or RNA.*--kind cds.*--gff3"),
        ({"kind": "cds", "code": 7}, "none of NCBI's genetic codes"),
        ({"code": 4}, "also give --kind"),
        ({"kind": "contigs", "taxon": 3702}, "Run a gene finder first" if HAS_EXTRA else "needs pyrodigal"),
        ({"gff3": "out/genes.gff3", "overwrite": True}, "one of the inputs"),
    ],
)
def test_a_wrong_choice_is_named(spark, built, transcripts, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    if "gff3" in options:
        (tmp_path / "out").mkdir()
        (tmp_path / options["gff3"]).write_text("mine")
    with pytest.raises(InputError, match=message):
        annotate(spark, write_fasta(tmp_path / "a.fa", transcripts), store=built, out="out", read_only=True, **options)
