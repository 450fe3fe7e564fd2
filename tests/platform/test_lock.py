import signal
import subprocess
import sys
import time

import pytest

from orthospark.core.errors import BusyError, OrthosparkError
from orthospark.store import lock
from orthospark.store.lock import locked

HOLD = """
import sys
from orthospark.store.lock import locked
with locked(sys.argv[1], "writer", wait_seconds=0):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_lock_excludes_others_until_its_holder_is_killed(tmp_path):
    folder = str(tmp_path / "locks")
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(BusyError, match="another run holds"), locked(folder, "writer", wait_seconds=0.2):
            pass
        with locked(folder, "../another/name", wait_seconds=0):
            holder.kill()
    with locked(folder, "writer", wait_seconds=0):
        assert [path.name for path in tmp_path.iterdir()] == ["locks"]


def test_a_failure_inside_the_block_frees_the_lock(tmp_path):
    for _ in range(2):
        with pytest.raises(ZeroDivisionError), locked(str(tmp_path), "writer", wait_seconds=0):
            raise ZeroDivisionError


@pytest.mark.parametrize("handler", [signal.SIG_IGN, signal.default_int_handler])
def test_a_lost_lease_stops_its_holder_whatever_becomes_of_interrupts(tmp_path, monkeypatch, handler):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    outer, inner = lock._Lease(str(tmp_path / "outer")), lock._Lease(str(tmp_path / "inner"))
    assert outer.try_acquire() and inner.try_acquire()
    (tmp_path / "outer").rename(tmp_path / "gone")
    (tmp_path / "outer").touch()  # so that it cannot be renewed
    before = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(OrthosparkError, match="out of reach too long"), outer.held(), inner.held():
            for _ in range(200):
                time.sleep(0.05)
            pytest.fail("the holder went on")
        assert signal.getsignal(signal.SIGINT) == handler
    finally:
        signal.signal(signal.SIGINT, before)
