"""The process from which a local Spark forks its Python workers (spark.python.daemon.module)."""

import gc
import importlib
import sys


def main() -> None:
    # Spark puts its own zips and jars on the path. They hold no bytecode, and every task reads their indexes anew.
    for archive in [entry for entry in sys.path if entry.endswith((".zip", ".jar"))]:
        sys.path.remove(archive)
        sys.path_importer_cache.pop(archive, None)
    daemon = importlib.import_module("pyspark.daemon")
    importlib.import_module("pyarrow.parquet")  # once here, not once per worker
    gc.freeze()  # the daemon collects garbage after every task; spare it the modules
    daemon.manager()


if __name__ == "__main__":
    main()
