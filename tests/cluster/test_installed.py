"""The package as others install it, away from the checkout."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_builds_and_annotates(origin, examples, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"VIRTUAL_ENV": str(tmp_path / "env")}, check=True)

    uv = ROOT / ".tools/uv/bin/uv"
    run(uv, "venv", "--quiet", "--python", ROOT / ".venv", "env")
    run(uv, "pip", "install", "--quiet", next(ROOT.glob("dist/*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}")
    sources = ["--fasta", examples / "reference.fasta.gz", "--annotations", examples / "annotations.tsv.gz"]
    sources += ["--ontology", examples / "go.obo.gz", "--set", "train.proteins=400"]
    run("env/bin/orthospark", "build", "--store", "store", "--release", "one", *sources)
    run("env/bin/orthospark", "annotate", examples / "sample.fasta", "--store", "store", "--out", "out")
    assert "GO:" in (tmp_path / "out/annotations.tsv").read_text()
    assert "GO slim profile" in (tmp_path / "out/report.html").read_text()
