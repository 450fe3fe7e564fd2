"""Running Arrow kernels on the executors.

Tables cross the JVM as Arrow IPC bytes, one value each, so that Spark moves them without looking at their rows.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

Task = TypeVar("Task")
Result = TypeVar("Result")

_PIECE_BYTES = 32 << 20


def slots(spark: SparkSession) -> int:
    """How many tasks run at once."""
    return spark.sparkContext.defaultParallelism


@contextlib.contextmanager
def shared(spark: SparkSession, value: Task) -> Iterator["Broadcast[Task]"]:
    """Broadcast a value for the length of a block."""
    broadcast = spark.sparkContext.broadcast(value)
    try:
        yield broadcast
    finally:
        broadcast.destroy()


def rows_of(
    spark: SparkSession, tasks: Sequence[Task], work: Callable[[Task], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """A DataFrame of the tables that `work` yields, with one partition per task."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        pa.set_cpu_count(1)
        for batch in batches:
            for number in batch["id"].to_pylist():
                for table in work(tasks[number]):
                    yield from table.select(schema.names).cast(schema).to_batches()

    return spark.range(0, len(tasks), 1, max(len(tasks), 1)).mapInArrow(run, from_arrow_schema(schema))


def run_tasks(spark: SparkSession, tasks: Sequence[Task], work: Callable[[Task], Result]) -> list[Result]:
    """`work` applied to each task on the executors, the results in order. Tasks are small; broadcast the rest."""

    def pieces(numbered: tuple[int, Task]) -> Iterator[pa.Table]:
        content = memoryview(pickle.dumps(work(numbered[1]), pickle.HIGHEST_PROTOCOL))
        for start in range(0, len(content), _PIECE_BYTES):
            yield pa.table({"task": [numbered[0]], "piece": [content[start : start + _PIECE_BYTES].tobytes()]})

    if not tasks:
        return []
    schema = pa.schema([("task", pa.int32()), ("piece", pa.binary())])
    found: list[list[Any]] = [[] for _ in tasks]
    collected = rows_of(spark, list(enumerate(tasks)), pieces, schema).toArrow()
    for task, piece in zip(collected["task"].to_pylist(), collected["piece"], strict=True):
        found[task].append(piece.as_buffer())
    return [pickle.loads(b"".join(parts)) for parts in found]
