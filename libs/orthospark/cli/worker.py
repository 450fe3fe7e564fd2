"""The process from which a local Spark forks its Python workers (spark.python.daemon.module)."""

import gc
import importlib
import sys
from pathlib import Path


def skip_spark_archives() -> None:
    """Take Spark's zips and jars off the path: they hold no bytecode, and every task reads their indexes anew.

    The zips stay where Spark is not pip's, whose folder has the same code unpacked.
    """
    for archive in map(Path, list(sys.path)):
        is_unpacked = archive.match("pyspark/python/lib/*.zip") and str(archive.parents[3]) in sys.path
        if is_unpacked or archive.match("spark-core*.jar"):
            sys.path.remove(str(archive))
            sys.path_importer_cache.pop(str(archive), None)


def main() -> None:
    skip_spark_archives()
    daemon = importlib.import_module("pyspark.daemon")
    importlib.import_module("pyarrow.parquet")  # once here, not once per worker
    gc.freeze()  # the daemon collects garbage after every task; spare it the modules
    daemon.manager()


if __name__ == "__main__":
    main()
