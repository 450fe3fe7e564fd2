"""Stages of a run: announced to the user, and timed for run.json."""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Iterator

log = logging.getLogger("orthospark")


class Stages:
    """Times named stages. A stage that runs once per wave adds up."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._started = time.perf_counter()

    @contextlib.contextmanager
    def stage(self, name: str, detail: str = "") -> Iterator[None]:
        log.info("%s", f"{name}: {detail}" if detail else name)
        start = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - start

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.seconds.items())

    @property
    def seconds(self) -> dict[str, float]:
        total = time.perf_counter() - self._started
        return {name: round(seconds, 2) for name, seconds in {**self._seconds, "total": total}.items()}
