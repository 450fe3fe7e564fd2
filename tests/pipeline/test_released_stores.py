"""What released versions wrote keeps opening. store-format-1.tar.xz is 0.1.0's store of `world`, and its results."""

import json
import tarfile
from pathlib import Path

import pytest
from deltalake import DeltaTable

from dumps import go, leaf, read_tsv, scores_in
from orthospark import frames
from orthospark.commands.annotate import annotate
from orthospark.commands.build import build
from orthospark.commands.explain import explain
from orthospark.commands.export import export
from orthospark.commands.reannotate import reannotate
from orthospark.commands.status import status
from orthospark.core.errors import InputError
from orthospark.store.results import read_results
from orthospark.store.store import Store


@pytest.fixture(autouse=True)
def unpacked(tmp_path):
    with tarfile.open(Path(__file__).with_name("store-format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")


def test_an_optimized_store_of_format_1_is_used_without_being_written_to(spark, world, tmp_path):
    def listing():
        return {path: path.stat().st_mtime_ns for path in store.rglob("*")}

    store = tmp_path / "store"
    for name, column in {"sequences": "length", "groups": "members", "genes": "taxon", "results": "hash"}.items():
        table = DeltaTable(store / "tables" / name)
        table.optimize.z_order([column])
        assert table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    before = listing()
    asked = {"taxon": 3702, "read_only": True, "exclude_identical": True}  # the last, so that it searches anew
    annotate(spark, world.fasta, store=store, out=tmp_path / "new", model=1, **asked)
    assert status(store=store, verify=True).problems == []
    assert listing() == before
    old, new = set(scores_in(tmp_path / "out")), set(scores_in(tmp_path / "new"))
    assert len(old & new) > 0.99 * len(old | new)
    reannotate(spark, store=store, out=tmp_path / "again", model=1)
    assert set(scores_in(tmp_path / "again/alga")) == new


def test_a_store_a_model_and_results_of_format_1_open_whole(spark, world, tmp_path):
    store, old = str(tmp_path / "store"), tmp_path / "out"
    assert sorted(row.protein for row in read_results(spark, store).collect()) == sorted(world.queries)
    stored = {
        (row.protein, row.go_id, f"{row.score:.3f}", row.name) for row in frames.annotations(spark, store).collect()
    }
    assert stored == {
        (row["protein"], row["go_id"], row["score"], row["name"]) for row in read_tsv(old / "annotations.tsv")
    }
    assert go(leaf(0, 0)) in explain(str(old), "q0")
    export(str(old), format="topgo", out=str(tmp_path / "topgo"), min_score=0.1)
    assert go(leaf(0, 0)) in (tmp_path / "topgo").read_text()

    build(spark, store=store, release="r2", orthodb=world.orthodb, train=False, **world.others)
    for release in ("r1", "r2"):
        reannotate(spark, store=store, out=str(tmp_path / release), release=release, model=1)
        before, after = set(scores_in(old)), set(scores_in(tmp_path / release / "alga"))
        assert len(before & after) > 0.99 * len(before | after)  # another processor may round a score differently
        assert run_in(tmp_path / release / "alga")["counts"]["reused_searches"] == 0  # they are of another search
    assert [run_in(tmp_path / release / "alga")["counts"]["with_symbol"] > 0 for release in ("r1", "r2")] == [
        False,
        True,
    ]


def run_in(folder):
    return json.loads((folder / "run.json").read_text())


def test_an_older_store_trains_its_missing_default_once_and_says_so(spark, world, tmp_path, warnings):
    store = str(tmp_path / "store")
    with pytest.raises(InputError, match=r"now `experimental`.*orthospark train --store .* --release r1"):
        annotate(spark, world.fasta, store=store, out=tmp_path / "refused", read_only=True)
    reannotate(spark, store=store, out=str(tmp_path / "again"))
    annotate(spark, world.fasta, store=store, out=tmp_path / "new", name="other")
    assert sum("It is trained now" in message for message in warnings) == 1
    models = Store(store).manifest().models.values()
    assert [(model.method, model.version) for model in models] == [("experimental", "1"), ("default", "2")]
    for run in (run_in(tmp_path / "again/alga"), run_in(tmp_path / "new")):
        assert (run["method"], run["model"]) == ("default", "2") and "whole records" in run["calibration"]


def test_a_pin_of_format_1_stays_with_its_model_though_a_later_one_had_the_same_version(spark, tmp_path):
    store = tmp_path / "store"
    manifest = json.loads((store / "manifest.json").read_text())
    (first,) = manifest["models"].values()
    earlier = first | {"attempt": "1000000000-" + "0" * 16, "date": "2001-01-01"}
    manifest["models"][earlier["attempt"]] = earlier
    (store / "manifest.json").write_text(json.dumps(manifest))
    (path,) = store.glob("manifest/proteomes/*/*.json")
    entry = json.loads(path.read_text())
    path.write_text(json.dumps(entry | {"choices": entry["choices"] | {"model": "1"}}))

    reannotate(spark, store=str(store), out=str(tmp_path / "again"))
    (stored,) = Store(str(store)).latest_proteomes()
    assert (stored.choices.method, stored.model_attempt) == ("experimental", first["attempt"])
    assert "default" not in Store(str(store)).release().champions
