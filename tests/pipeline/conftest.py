import random
import shutil
from types import SimpleNamespace

import pytest

import dumps
from orthospark.commands.build import build


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A dump and an experimental tier from the same families, and a proteome of their relatives."""
    folder, rng = tmp_path_factory.mktemp("world"), random.Random(1)
    ancestors, genes = dumps.families()
    proven = [dumps.member(rng, family, ancestors[family]) for family in range(30) for _ in range(3)]
    (folder / "go.obo").write_text(dumps.ontology_text())
    queries = {f"q{n}": dumps.mutated(rng, ancestors[n % 40], 0.15) for n in range(60)}
    queries |= {"orphan": dumps.random_protein(rng), "twin": queries["q0"]}
    return SimpleNamespace(
        ancestors=ancestors,
        genes=genes,
        proven=proven,
        queries=queries,
        fasta=dumps.write_fasta(folder / "alga.fasta", queries),
        orthodb=dumps.write_dump(folder / "dump", genes),
        others={"ontology": str(folder / "go.obo"), **dumps.write_plain(folder, proven)},
    )


@pytest.fixture(scope="session")
def built(spark, world, tmp_path_factory):
    """A store with the trained release r1. Tests that write to it take `store`, which is a copy."""
    folder = tmp_path_factory.mktemp("built") / "store"
    build(spark, store=str(folder), release="r1", orthodb=world.orthodb, **world.others)
    return str(folder)


@pytest.fixture
def store(built, tmp_path):
    return str(shutil.copytree(built, tmp_path / "store"))
