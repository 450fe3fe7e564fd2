"""The store's lock on object storage."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from orthospark.core import files
from orthospark.core.errors import BusyError, OrthosparkError
from orthospark.store import lock
from orthospark.store.lock import locked

pytestmark = pytest.mark.cluster


@pytest.fixture
def folder(cluster, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 4.0)
    return f"{cluster.root}/locks"


def test_contenders_take_turns(folder):
    files.write_json(counter := f"{folder}/counter.json", 0)

    def add_one(_):
        with locked(folder, "counter", wait_seconds=120):
            count = files.read_json(counter)
            time.sleep(0.05)
            files.write_json(counter, count + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert files.read_json(counter) == 12


def test_a_living_holder_keeps_its_lease_and_a_dead_one_loses_it(folder):
    with locked(folder, "long", wait_seconds=0), pytest.raises(BusyError), locked(folder, "long", wait_seconds=6):
        pass
    files.write_bytes(dead := f"{folder}/long.lock/dead.lease", b"held\n")
    with pytest.raises(BusyError), locked(folder, "long", wait_seconds=0):
        pass
    with locked(folder, "long", wait_seconds=15):
        assert not files.exists(dead)


def test_a_holder_that_cannot_renew_is_stopped_before_its_lease_ends(cluster, folder):
    storage, went_on = cluster.service("storage"), False
    with pytest.raises(OrthosparkError, match="out of reach too long"), locked(folder, "lost", wait_seconds=0):
        storage.suspend()
        try:
            for _ in range(40):
                time.sleep(0.1)
            went_on = True
        finally:
            storage.resume()
    assert not went_on
