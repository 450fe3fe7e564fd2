"""Progress within a long stage, from Spark's count of finished tasks."""

import contextlib
import threading
import time

from pyspark.sql import SparkSession

from orthospark.core.progress import REPORT_SECONDS, log


def watch_tasks(spark: SparkSession) -> None:
    threading.Thread(target=_watch, args=(spark,), daemon=True).start()


def _watch(spark: SparkSession) -> None:
    tracker = spark.sparkContext.statusTracker()
    first_seen: dict[int, tuple[float, int]] = {}
    with contextlib.suppress(Exception):  # the session may end at any time
        while True:
            time.sleep(REPORT_SECONDS)
            for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
                done, now = stage.numCompletedTasks, time.monotonic()
                since, done_then = first_seen.setdefault(stage.stageId, (now, done))
                log.info("  %s", describe(done, stage.numTasks, done - done_then, now - since))


def describe(done: int, tasks: int, done_lately: int, seconds: float) -> str:
    estimate = f", about {(tasks - done) * seconds / done_lately / 60:.0f} min to go" if done_lately else ""
    return f"{done} of {tasks} tasks done{estimate}"
