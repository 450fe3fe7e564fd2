"""Progress within a long stage: a bar on a terminal, and otherwise a line now and then."""

import atexit
import contextlib
import logging
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator

from pyspark import StatusTracker
from pyspark.sql import SparkSession
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from orthospark.core.progress import REPORT_SECONDS, log, time_left
from orthospark.pipeline import task_progress, tasks

_POLL_SECONDS = 0.5
_QUIET_SECONDS = 2  # a stage that is over sooner gets no bar
_BAR = "        {percentage:3.0f}% |{bar:40}| {desc}"


def watch_tasks(spark: SparkSession) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    folder = tempfile.mkdtemp(prefix="orthospark-progress-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if tasks.executors_reach(spark, folder):
        spark.sparkContext.environment[task_progress.FOLDER_VARIABLE] = folder
    threading.Thread(target=_watch, args=(spark.sparkContext.statusTracker(), folder), daemon=True).start()


def _watch(tracker: StatusTracker, folder: str) -> None:
    show = _as_bar if sys.stderr.isatty() else _as_lines
    with contextlib.suppress(Exception):  # the session may end at any time
        while True:
            time.sleep(_POLL_SECONDS)
            for stage in sorted(tracker.getActiveStageIds())[:1]:
                show(_shares(tracker, stage, folder))


def _shares(tracker: StatusTracker, stage: int, folder: str) -> Iterator[tuple[float, float]]:
    """While one of Spark's stages runs: the share that is done, and the seconds that this took."""
    started, share = time.monotonic() - _POLL_SECONDS / 2, 0.0
    while stage in tracker.getActiveStageIds() and (info := tracker.getStageInfo(stage)):
        done = info.numCompletedTasks + task_progress.running_shares(folder, stage)
        share = min(max(share, done / info.numTasks), 1)
        yield share, time.monotonic() - started
        time.sleep(_POLL_SECONDS)


def _as_bar(shares: Iterator[tuple[float, float]]) -> None:
    bar = tqdm(total=1, bar_format=_BAR, leave=False, delay=_QUIET_SECONDS, miniters=0)
    with bar, logging_redirect_tqdm([log]):
        for share, seconds in shares:
            bar.set_description_str(time_left(share, seconds), refresh=False)
            bar.update(share - bar.n)


def _as_lines(shares: Iterator[tuple[float, float]]) -> None:
    told = 0.0
    for share, seconds in shares:
        if seconds >= told + REPORT_SECONDS:
            told = seconds
            log.info("  %.0f%% done, %s", 100 * share, time_left(share, seconds))
