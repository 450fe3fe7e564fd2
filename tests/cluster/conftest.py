"""The loopback cluster of scripts/cluster.py. ORTHOSPARK_TEST_CLUSTER names the folder of one that is to stay up."""

import os
from pathlib import Path

import pytest

from loopback import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    kept = os.environ.get("ORTHOSPARK_TEST_CLUSTER")
    cluster = Cluster(Path(kept) if kept else tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in cluster.description["writer"].items():
                if name.startswith("AWS_"):
                    patch.setenv(name, value)
            yield cluster
    finally:
        if not kept:
            cluster.stop()
