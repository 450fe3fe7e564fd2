"""The deployment files, as far as they can be checked without the platforms that they are for."""

import os
import subprocess
from importlib.metadata import version
from pathlib import Path

import pyspark
import pytest
import yaml

from orthospark.cli.jars import DELTA, S3
from orthospark.core.settings import load_settings

ROOT = Path(__file__).resolve().parents[2]


def run_with_stub(folder, command, code):
    """Run a scheduler's shell line with an `orthospark` that only exits."""
    stub = folder / ".venv/bin/orthospark"
    stub.parent.mkdir(parents=True, exist_ok=True)
    stub.write_text(f"#!/bin/sh\necho said\nexit {code}\n")
    stub.chmod(0o755)
    return subprocess.run(command, env={"PATH": f"{stub.parent}:{os.defpath}"}, capture_output=True, text=True)


@pytest.mark.parametrize("code", range(6))
def test_schedulers_complain_only_when_a_person_is_needed(tmp_path, code):
    is_fine = code in (0, 3, 5)
    line = (ROOT / "conf/schedulers/update.cron").read_text().splitlines()[-1].split(maxsplit=5)[5]
    cron = run_with_stub(tmp_path, ["sh", "-c", line.replace("/srv/orthospark", str(tmp_path))], code)
    assert cron.stdout == ("" if is_fine else "said\n")

    job = yaml.safe_load((ROOT / "conf/schedulers/update-cronjob.yaml").read_text())["spec"]["jobTemplate"]["spec"]
    pod = run_with_stub(tmp_path, job["template"]["spec"]["containers"][0]["args"], code)
    assert pod.returncode == (0 if is_fine else code)


def test_the_local_profile_is_valid_settings():
    assert load_settings(str(ROOT / "conf/local.toml")).spark.conf == {"spark.local.dir": "/scratch"}


def test_the_pinned_jars_fit_the_installed_spark_and_delta():
    spark_line = pyspark.__version__.rpartition(".")[0]
    assert DELTA[0].name == f"delta-spark_{spark_line}_2.13-{version('delta-spark')}.jar"
    assert (Path(pyspark.__file__).parent / "jars" / S3[0].name.replace("aws", "client-api")).exists()
