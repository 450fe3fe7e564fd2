import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyspark import TaskContext

import dumps
from orthospark.cli.main import main
from orthospark.commands.status import status
from orthospark.core.progress import time_left
from orthospark.pipeline import task_progress, tasks

COMMAND = [sys.executable, "-m", "orthospark"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("command", [*main.commands, "consensus train", "consensus predict"])
def test_help_has_an_example(command):
    result = run(*command.split(), "--help")
    assert result.exit_code == 0
    assert f"orthospark {command}" in result.output.partition("Example:")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, orthospark.cli.main; print({'pyspark', 'pyarrow', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("fasta", "flags", "cause"),
    [
        (None, [], "no such file"),
        (b"", [], "empty"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xb3K", [], "truncated"),
        (b">a\nMKTAYIAKQR\n", ["--release", "nope"], "no release 'nope'. Its releases: r1"),
        (b">a\nMKTAYIAKQR\n", ["--set", "search.max_hit=3"], "unknown field `max_hit`"),
        (b">a\nMKTAYIAKQR\n", ["--set", "search.max_hits=0"], "search.max_hits"),
        (b">a\nMKTAYIAKQR\n", ["--model", "7"], "no version '7'"),
        (b">a\nMKTAYIAKQR\n", ["--with", "pannzer"], "NAME=FILE"),
    ],
)
def test_bad_input_gives_one_message(spark, built, tmp_path, fasta, flags, cause):
    if fasta is not None:
        (tmp_path / "in.faa").write_bytes(fasta)
    result = run("annotate", tmp_path / "in.faa", "--store", built, "--out", tmp_path / "out", "--quiet", *flags)
    assert result.exit_code == 2
    (line,) = result.output.splitlines()
    assert line.startswith("error: ")
    assert cause in line


def test_a_config_file_changes_settings_and_a_flag_changes_those(spark, built, world, tmp_path):
    (tmp_path / "my.toml").write_text("[search]\nmax_hits = 1\ne_value = 1e-300\n")
    flags = ["--config", tmp_path / "my.toml", "--set", "search.e_value=1e-3"]
    assert run("search", world.fasta, "--store", built, "--out", tmp_path / "hits.tsv", *flags).exit_code == 0
    assert len((tmp_path / "hits.tsv").read_text().splitlines()) == 61


def test_status_lists_the_store(built):
    releases, models, proteomes = run("status", "--store", built).output.split("\n\n")
    assert "r1 (current)" in releases
    assert "MF 0." in models
    assert "(none)" in proteomes


def test_progress_estimates_from_the_rate_so_far():
    assert time_left(0.25, 120) == "about 6 min left"
    assert time_left(0.5, 12) == "about 12 s left"
    assert time_left(0.1, 1000) == "about 2.5 h left"
    assert time_left(0, 5) == "no estimate yet"


def test_a_running_task_tells_how_far_it_has_come(spark, tmp_path):
    def seen(_):
        os.environ[task_progress.FOLDER_VARIABLE] = str(tmp_path)
        stage = TaskContext.get().stageId()
        shares = [task_progress.running_shares(str(tmp_path), stage) for _ in task_progress.reported("abcd")]
        del os.environ[task_progress.FOLDER_VARIABLE]
        return pa.table({"share": [*shares, task_progress.running_shares(str(tmp_path), stage)]})

    found = tasks.collect(spark, [None], seen, pa.schema({"share": pa.float64()}))
    assert found["share"].to_pylist() == [0, 0.25, 0.5, 0.75, 0]


def killed_when(arguments, condition):
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        while not condition():
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.005)
        os.killpg(process.pid, 9)


def test_a_killed_build_or_annotation_is_unseen_and_succeeds_when_repeated(spark, store, world, tmp_path):
    building = ["build", "--store", store, "--release", "r2", "--orthodb", world.orthodb, "--no-train"]
    building += ["--ontology", world.others["ontology"]]
    killed_when(building, lambda: len(list(Path(store).glob("tables/genes/_delta_log/*.json"))) > 1)
    assert list(status(store=store).manifest.releases) == ["r1"]
    assert run(*building).exit_code == 0
    assert len(list(Path(store).glob("tables/genes/attempt=*"))) == 2

    annotating = ["annotate", world.fasta, "--store", store, "--out", tmp_path / "out", "--method", "knn+og"]
    killed_when(annotating, lambda: any(Path(store).glob("tables/results/attempt=*/*.parquet")))
    assert status(store=store).proteomes == []
    assert not (tmp_path / "out" / "run.json").exists()
    assert run(*annotating).exit_code == 0
    assert len(dumps.read_tsv(tmp_path / "out" / "proteins.tsv")) == 62
    assert [proteome.name for proteome in status(store=store).proteomes] == ["alga"]
