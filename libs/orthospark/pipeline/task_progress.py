"""How far a running task has come. Spark counts only finished tasks, and one machine runs few at a time.

Tasks write their share into a folder that the command line names, and so only where they run beside the driver.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyspark import TaskContext

FOLDER_VARIABLE = "ORTHOSPARK_PROGRESS"


def reported[Item](items: Sequence[Item]) -> Iterator[Item]:
    """The items of a task's main loop, which take about equally long."""
    folder, task = os.environ.get(FOLDER_VARIABLE), TaskContext.get()
    for done, item in enumerate(items):
        if folder and task:
            with contextlib.suppress(OSError):  # progress is not worth a run
                Path(folder, f"{task.stageId()}-{task.partitionId()}").write_text(str(done / len(items)))
        yield item
    if folder and task:
        Path(folder, f"{task.stageId()}-{task.partitionId()}").unlink(missing_ok=True)


def running_shares(folder: str, stage: int) -> float:
    """How many tasks' worth of a stage its running tasks have done."""
    total = 0.0
    for path in Path(folder).glob(f"{stage}-*"):
        with contextlib.suppress(OSError, ValueError):  # it is just being written or removed
            total += float(path.read_text())
    return total
