from pathlib import Path

import pytest

from orthospark.core.settings import load_settings

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The benchmark data and format samples, which lie beside the checkout and are not part of it."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the benchmark data in ../shared")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def spark():
    from orthospark.cli.spark import start_spark

    session = start_spark(
        load_settings(overrides={"spark.master": "local[2]", "spark.driver_memory": "2g"}).spark, light=True
    )
    yield session
    session.stop()
