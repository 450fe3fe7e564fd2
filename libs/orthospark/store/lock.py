"""One holder at a time: a file lock on a disk, a lease on object storage."""

import _thread
import contextlib
import random
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from types import FrameType
from urllib.parse import quote

from filelock import FileLock, Timeout

from orthospark.core import files
from orthospark.core.errors import BusyError, OrthosparkError
from orthospark.core.progress import log

LEASE_SECONDS = 60.0  # how long a killed run blocks others, and about how long storage may be away


@contextlib.contextmanager
def locked(folder: str, name: str, *, wait_seconds: float) -> Iterator[None]:
    """Hold the lock `name`, kept in `folder`, for a block. It is not re-entrant, and a killed holder frees it."""
    path = files.join(files.absolute(folder), f"{quote(name, safe='')}.lock")
    lock = _Lease(path) if files.is_remote(path) else _DiskLock(path)
    deadline = time.monotonic() + wait_seconds
    if not lock.try_acquire():
        if wait_seconds:
            log.info("Waiting for another run, which holds the lock %r", name)
        while not lock.try_acquire():
            if time.monotonic() >= deadline:
                raise BusyError(f"{folder}: another run holds the lock {name!r}; {lock.advice}")
            time.sleep(lock.poll_seconds * random.uniform(0.5, 1.5))  # so that two waiters fall out of step
    with lock.held():
        yield


class _DiskLock:
    poll_seconds = 0.1
    advice = "try again when it has ended"

    def __init__(self, path: str) -> None:
        self._lock = FileLock(path)

    def try_acquire(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError as error:
            raise OrthosparkError(f"{self._lock.lock_file}: cannot be written: {error.strerror}") from error
        return True

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._lock.release()


class _Lease:
    """Each contender writes a file of its own, then lists the folder, and wins only if it is alone.

    A listing shows every finished write, so of two contenders at least one sees the other. Ages are differences
    between the storage's own timestamps: the machines' clocks need not agree.
    """

    poll_seconds = 1.0
    advice = f"try again when it has ended, or {LEASE_SECONDS:.0f} s after it was killed"

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = files.join(folder, f"{uuid.uuid4().hex}.lease")
        self._renewed = 0.0
        self._lost = False
        self._released = threading.Event()

    def try_acquire(self) -> bool:
        for _ in range(3):  # two that come at once both step back, and one of them should still win
            self._renew()
            if not self._has_rival():
                return True
            files.remove(self._path)
            time.sleep(random.uniform(0, 0.2))
        return False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        heartbeat = threading.Thread(target=self._keep_renewing, daemon=True)
        heartbeat.start()
        threading.Thread(target=self._watch, args=(in_main_thread,), daemon=True).start()
        try:
            with _interruptible(lambda: self._lost) if in_main_thread else contextlib.nullcontext():
                yield
        except KeyboardInterrupt:
            if not self._lost:
                raise
        finally:
            self._released.set()
            heartbeat.join()
            with contextlib.suppress(OSError):  # it expires by itself
                files.remove(self._path)
        if self._lost:
            raise OrthosparkError(f"{self._folder}: the storage was out of reach too long to keep this lock; run again")

    def _renew(self) -> None:
        began = time.monotonic()
        files.write_bytes(self._path, b"held\n")
        self._renewed = began

    def _has_rival(self) -> bool:
        now = files.info(self._path).mtime
        for path in files.list_folder(self._folder):
            if path != self._path and path.endswith(".lease") and (written := files.info(path).mtime):
                if (now - written).total_seconds() < LEASE_SECONDS:
                    return True
                files.remove(path)
        return False

    def _keep_renewing(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 12):
            with contextlib.suppress(OrthosparkError, OSError):  # _watch decides when it has been too long
                self._renew()

    def _watch(self, interrupt: bool) -> None:
        """Stop the holder before another may take over. A renewal can hang, hence a thread apart."""
        while not self._released.wait(LEASE_SECONDS / 60):
            if time.monotonic() - self._renewed > 0.8 * LEASE_SECONDS:
                self._lost = True
                self._released.set()
                if interrupt:
                    _thread.interrupt_main()


@contextlib.contextmanager
def _interruptible(is_ours: Callable[[], bool]) -> Iterator[None]:
    """Jobs that start in the background ignore SIGINT, and then `interrupt_main` would do nothing."""
    before = signal.getsignal(signal.SIGINT) or signal.SIG_DFL

    def handle(number: int, frame: FrameType | None) -> None:
        if callable(before):
            before(number, frame)
        if is_ours() or before == signal.SIG_DFL:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
