"""Remote homologues, and references with many near-identical strains."""

import random
from dataclasses import replace

import pyarrow as pa
import pytest

import dumps
from dumps import Gene, leaf, read_tsv, scores_in
from orthospark.commands.annotate import annotate
from orthospark.commands.build import build
from orthospark.commands.reannotate import reannotate
from orthospark.commands.search import search
from orthospark.core.schemas import Role
from orthospark.core.settings import load_settings
from orthospark.pipeline.reference import Reference
from orthospark.pipeline.search import tiers
from orthospark.results.files.reading import ResultFolder
from orthospark.store.store import Store

FAMILIES, STRAINS = 40, 30


@pytest.fixture(scope="module")
def distant(spark, tmp_path_factory):
    """A store of small families and one crowd of strains. The queries are remote from each family, or strains."""
    folder, rng = tmp_path_factory.mktemp("distant"), random.Random(7)
    ancestors = [dumps.random_protein(rng, 400) for _ in range(FAMILIES + 1)]
    genes = [
        Gene(f"G{family}_{n}", dumps.mutated(rng, ancestors[family], 0.05), (leaf(0, family),), group=family)
        for family in range(FAMILIES)
        for n in range(3)
    ]
    variants = dict.fromkeys(dumps.mutated(rng, ancestors[-1], 0.005) for _ in range(2 * STRAINS))
    strains = [Gene(f"S{n}", text, (leaf(1, 0),), group=FAMILIES) for n, text in enumerate(variants)][:STRAINS]
    odd_one = Gene("odd", ancestors[-1][:-9], (leaf(1, 1),), group=FAMILIES)
    queries = {f"remote{n}": dumps.mutated(rng, ancestors[n], 0.72) for n in range(FAMILIES)}
    queries |= {gene.accession: gene.sequence for gene in strains}
    (folder / "go.obo").write_text(dumps.ontology_text())

    def release(name, own):
        dump = dumps.write_dump(folder / name, own, f"odb1v{name[1:]}")
        asked = {"ontology": folder / "go.obo", "settings": load_settings(overrides={"build.shards": int(name[1:])})}
        build(spark, store=folder / "store", release=name, orthodb=dump, train=False, **asked)

    release("r1", [*genes, *strains, odd_one])
    return folder, queries, [*genes, *strains], release


def with_hits(folder):
    return {row["protein"] for row in read_tsv(folder / "proteins.tsv") if row["best_hit"]}


def test_each_group_has_a_representative_and_only_surplus_copies_are_redundant(spark, distant):
    store = Store(str(distant[0] / "store"))
    shards = Reference(spark, store, store.release("r1")).shards
    rows = pa.concat_tables(shard.read(["accession", "role"]) for shard in shards).to_pylist()
    by_role = {role: [row["accession"] for row in rows if row["role"] == role] for role in Role}
    assert len({name.partition("_")[0] for name in by_role[Role.REPRESENTATIVE]}) == FAMILIES + 1
    assert len(by_role[Role.REPRESENTATIVE]) == FAMILIES + 1
    assert all(name.startswith("S") for name in by_role[Role.REDUNDANT])
    assert STRAINS / 2 < len(by_role[Role.REDUNDANT]) <= STRAINS - 4


def test_annotation_finds_what_the_fast_search_misses_and_every_strain_finds_itself(spark, distant, tmp_path):
    folder, queries, *_ = distant
    fasta, asked = dumps.write_fasta(tmp_path / "q.fasta", queries), {"store": folder / "store", "release": "r1"}
    search(spark, fasta, out=str(tmp_path / "fast.tsv"), **asked)
    annotate(spark, fasta, out=tmp_path / "out", method="knn", read_only=True, **asked)
    fast = {line.split()[0] for line in (tmp_path / "fast.tsv").read_text().splitlines()}
    assert len(with_hits(tmp_path / "out") - fast) > FAMILIES / 4
    for row in read_tsv(tmp_path / "out/proteins.tsv"):
        if row["protein"].startswith("S"):
            assert row["best_hit_name"] == row["protein"]
        elif row["best_hit"]:
            assert row["best_hit_name"].startswith(f"G{row['protein'].removeprefix('remote')}_")
    (hits,) = (part.hits for part in ResultFolder(str(tmp_path / "out")).parts("hits"))
    assert len(hits.group_by(["record", "donor"]).aggregate([])) == len(hits)


def test_reannotation_stays_exact_as_roles_change_and_close_hits_come_and_go(spark, distant, tmp_path, monkeypatch):
    folder, queries, genes, release = distant
    rng, fasta = random.Random(8), dumps.write_fasta(tmp_path / "q.fasta", queries)
    asked = {"store": folder / "store", "method": "knn"}
    annotate(spark, fasta, out=tmp_path / "first", release="r1", **asked)
    close = [Gene(f"C{n}", dumps.mutated(rng, queries[f"remote{n}"], 0.2), (leaf(2, n),)) for n in range(10)]
    fewer = [replace(gene, terms=()) if rng.random() < 0.2 else gene for gene in genes if rng.random() < 0.6]
    for name, own in {"r2": [*fewer, *close], "r3": genes}.items():
        release(name, own)
        annotate(spark, fasta, out=tmp_path / f"fresh-{name}", read_only=True, **asked)
        with monkeypatch.context() as patch:
            patch.setattr(tiers, "_SMALL_RESIDUES", 0)  # through the shuffles
            reannotate(spark, store=asked["store"], out=tmp_path / name)
        fresh, again = tmp_path / f"fresh-{name}", tmp_path / name / "q"
        assert scores_in(again) == scores_in(fresh)
        assert list(ResultFolder(str(again)).parts("hits")) == list(ResultFolder(str(fresh)).parts("hits"))
