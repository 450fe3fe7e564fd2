"""Stages of a run: announced to the user, and timed for run.json."""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Iterator

log = logging.getLogger("orthospark")

REPORT_SECONDS = 30  # between two signs of life within a stage


def time_left(share: float, seconds: float) -> str:
    """From the share of some work that is done, and how long that took."""
    if not share:
        return "no estimate yet"
    left = seconds * (1 - share) / share
    amount = f"{left:.0f} s" if left < 90 else f"{left / 60:.0f} min" if left < 5400 else f"{left / 3600:.1f} h"
    return f"about {amount} left"


class Stages:
    """Times named stages. A stage that runs once per wave adds up."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._open: dict[str, float] = {}
        self._started = time.perf_counter()

    @contextlib.contextmanager
    def stage(self, name: str, detail: str = "") -> Iterator[None]:
        log.info("%s", f"{name}: {detail}" if detail else name)
        self._open[name] = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - self._open.pop(name)

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.seconds.items())

    @property
    def seconds(self) -> dict[str, float]:
        """So far, a stage that is still running included."""
        now = time.perf_counter()
        running = {name: self._seconds.get(name, 0) + now - start for name, start in self._open.items()}
        return {
            name: round(seconds, 2)
            for name, seconds in (self._seconds | running | {"total": now - self._started}).items()
        }
