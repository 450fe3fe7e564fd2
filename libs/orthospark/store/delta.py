"""The store's Delta tables. Each is partitioned by attempt, and only ever appended to or cleared of whole attempts."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from orthospark.core import files
from orthospark.store.store import Store

RELEASE_TABLES = ("sequences", "genes", "groups")


def append(
    store: Store, table: str, rows: DataFrame, partitions: Sequence[str] = (), compression: str = "zstd"
) -> dict[str, list[str]]:
    """Append rows that have an `attempt` column, and return each attempt's new Parquet files.

    The manifest keeps these, so that tasks can read them without replaying Delta's log in the JVM.
    """
    writer = rows.write.format("delta").mode("append").partitionBy("attempt", *partitions)
    # Plain object storage cannot keep two writers of one Delta log apart.
    with store.lock(f"table-{table}"):
        before = set(_commits(store, table))
        writer.option("compression", compression).save(files.hadoop_uri(store.path("tables", table)))
        commits = [commit for commit in _commits(store, table) if commit not in before]
    added = defaultdict(list)
    for commit in commits:
        for action in map(json.loads, files.read_bytes(commit).splitlines()):
            if file := action.get("add"):
                added[file["partitionValues"]["attempt"]].append(files.join("tables", table, unquote(file["path"])))
    return {attempt: sorted(paths) for attempt, paths in added.items()}


def _commits(store: Store, table: str) -> list[str]:
    log = files.list_folder(store.path("tables", table, "_delta_log"))
    return [path for path in log if files.name_of(path).removesuffix(".json").isdigit()]


def read(spark: SparkSession, store: Store, table: str, attempts: Collection[str]) -> DataFrame:
    rows = spark.read.format("delta").load(files.hadoop_uri(store.path("tables", table)))
    return rows.where(F.col("attempt").isin(list(attempts)))


def delete(spark: SparkSession, store: Store, table: str, attempts: Collection[str]) -> None:
    """Delete attempts that the manifest no longer names, and free their space at once."""
    from delta.tables import DeltaTable

    present = sorted(store.attempts_in("tables", table).intersection(attempts))
    if present and _commits(store, table):
        with store.lock(f"table-{table}"):
            location = files.hadoop_uri(store.path("tables", table))
            DeltaTable.forPath(spark, location).delete(F.col("attempt").isin(present))
    for attempt in present:
        files.remove(store.path("tables", table, f"attempt={attempt}"))


def sweep_releases(spark: SparkSession, store: Store) -> None:
    """Free what removed releases and interrupted builds left. The caller holds `maintenance`."""
    manifest = store.manifest(missing_ok=True)
    kept = {release.attempt for release in manifest.releases.values()} | set(manifest.models)
    for attempt in store.attempts_in("staging"):  # first, for a receipt there would vouch for what goes next
        files.remove(store.path("staging", attempt))
    for table in RELEASE_TABLES:
        delete(spark, store, table, store.attempts_in("tables", table) - kept)
    for folder in ("releases", "models"):
        for attempt in store.attempts_in(folder) - kept:
            files.remove(store.path(folder, attempt))
