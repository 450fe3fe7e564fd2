"""Creating the SparkSession: a tuned local one, or the one that spark-submit has prepared."""

import logging
import os
import re
import sys
import tempfile
import warnings
from typing import Any

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from orthospark.cli import jars
from orthospark.cli.aws import aws_variables, s3_conf
from orthospark.cli.jvm import launch_jvm
from orthospark.cli.platforms import is_submitted
from orthospark.cli.resources import Grant, heap_megabytes, read_grant, workers_that_fit
from orthospark.core.errors import OrthosparkError
from orthospark.core.progress import log
from orthospark.core.settings import SparkSettings

_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_S3_FILE_SYSTEM = "org.apache.hadoop.fs.s3a.S3AFileSystem"
_LOCAL_MASTER = re.compile(r"local\[(\*|[1-9]\d*)(\s*,\s*\d+)?\]")  # workers, and attempts per task
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

_EVERYWHERE = {
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",  # the tables' logs are small
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # it costs calls to the JVM for every column
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    **{f"spark.executorEnv.{name}": "1" for name in _THREAD_VARIABLES},  # Spark already runs a worker per core
}
_ON_A_CLUSTER = {
    # Where the package is read-only Numba caches its kernels here, in the executor's own working folder.
    "spark.executorEnv.XDG_CACHE_HOME": ".cache",
    # Work is cut by the number of cores, so give the executors that were asked for a moment to arrive.
    "spark.scheduler.minRegisteredResourcesRatio": "0.8",
}


def start_spark(settings: SparkSettings, *, light: bool = False, s3: bool = False) -> SparkSession:
    """A session with Delta Lake, and with `s3` one that can reach s3:// paths.

    `light` is for commands whose JVM does little: it starts sooner, and would join and sort more slowly.
    """
    # Tables reach Python as Arrow. Only XGBoost's training passes through pandas, and the tests cover that.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    exists = SparkContext._active_spark_context is not None
    spark = SparkSession.builder.getOrCreate() if exists else _new_session(settings, light, s3)
    if s3:
        # Sent with each task, as Hadoop's copy is, and so kept out of Spark's settings, UI and event log.
        spark.sparkContext.environment |= aws_variables()
    return spark


def _new_session(settings: SparkSettings, light: bool, s3: bool) -> SparkSession:
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):  # they print errors that are raised anyway
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    conf = _submitted_conf(settings, s3) if is_submitted() else _own_conf(settings, light, s3)
    if light:  # a few large rows do not repay the compiling
        conf.setdefault("spark.sql.codegen.wholeStage", "false")
    extensions = filter(None, [*conf.get("spark.sql.extensions", "").split(","), _DELTA_EXTENSION])
    conf["spark.sql.extensions"] = ",".join(dict.fromkeys(extensions))
    if _is_local(conf["spark.master"]):
        os.environ["PYSPARK_PYTHON"] = sys.executable
    try:
        spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise OrthosparkError(f"Spark did not start: {cause}") from error
    # This server prints a traceback when the JVM dies, which the failed call reports anyway.
    server: Any = spark.sparkContext._accumulatorServer
    server.handle_error = lambda *_: log.debug("Spark's accumulator server lost its connection", exc_info=True)
    return spark


def _own_conf(settings: SparkSettings, light: bool, s3: bool) -> dict[str, str]:
    delta_jars = jars.locate_jars(jars.jars_for(pyspark.__version__).delta, settings)
    s3_jars = jars.locate_jars(jars.jars_for(pyspark.__version__).s3, settings) if s3 else []
    users, grant = _users_conf(settings), read_grant()
    heap = users.pop("spark.driver.memory", settings.driver_memory)
    master, workers = _fit_master(users.pop("spark.master", settings.master), heap, grant)
    conf = _defaults(master, workers) | (s3_conf() if s3 else {})
    conf["spark.driver.memory"] = heap or f"{heap_megabytes(grant.megabytes, workers)}m"
    if _is_local(master):
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    else:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        conf["spark.jars"] = ",".join(path.as_uri() for path in delta_jars + s3_jars)
    conf |= users
    if SparkContext._gateway is None:
        launch_jvm(conf, delta_jars, s3_jars, cpus=grant.cpus, light=light)
    return conf


def _fit_master(master: str, heap: str, grant: Grant) -> tuple[str, int]:
    """A local master with no more workers than fit into the memory, and their number."""
    local = _LOCAL_MASTER.fullmatch(master)
    if local is None:
        return master, grant.cpus
    wanted = grant.cpus if local[1] == "*" else int(local[1])
    workers = workers_that_fit(grant.megabytes, wanted, heap)
    if workers < wanted:
        level = logging.INFO if local[1] == "*" else logging.WARNING
        log.log(level, "Using %d of %d workers, to fit into %.1f GB of memory", workers, wanted, grant.megabytes / 1024)
    return f"local[{workers}{local[2] or ''}]", workers


def _submitted_conf(settings: SparkSettings, s3: bool) -> dict[str, str]:
    """spark-submit's settings, with ours only where it gave none, and the jars that its class path lacks."""
    SparkContext._ensure_initialized()
    jvm: Any = SparkContext._jvm
    given = dict(SparkConf().getAll())
    conf = _defaults(given["spark.master"], read_grant().cpus)
    if _is_local(given["spark.master"]):
        conf["spark.local.dir"] = tempfile.gettempdir()  # Java ignores TMPDIR
    loader = jvm.Thread.currentThread().getContextClassLoader()

    def lacks(class_name: str) -> bool:
        return loader.getResource(class_name.replace(".", "/") + ".class") is None

    missing: tuple[jars.Jar, ...] = jars.jars_for(pyspark.__version__).delta if lacks(_DELTA_EXTENSION) else ()
    if s3 and (lacks(_S3_FILE_SYSTEM) or "AWS_ENDPOINT_URL" in os.environ):  # a cloud's own Spark needs no help
        missing += jars.jars_for(pyspark.__version__).s3 if lacks(_S3_FILE_SYSTEM) else ()
        conf |= s3_conf()
    conf |= _users_conf(settings) | given
    if missing:
        added = [path.as_uri() for path in jars.locate_jars(missing, settings)]
        for uri in added:  # to the loader that --jars would have filled
            loader.addURL(jvm.java.net.URL(uri))
        conf["spark.jars"] = ",".join(filter(None, [conf.get("spark.jars"), *added]))
    return conf


def _is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def _defaults(master: str, workers: int) -> dict[str, str]:
    on_one_machine = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.maxResultSize": "0",  # the heap is the limit
        "spark.hadoop.hadoop.tmp.dir": f"{tempfile.gettempdir()}/hadoop-${{user.name}}",  # buffers uploads to S3
        "spark.python.daemon.module": "orthospark.cli.worker",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(2 * workers),
        "spark.sql.warehouse.dir": tempfile.gettempdir(),  # never written, but Spark would create it
    }
    named = {"spark.master": master, "spark.app.name": "orthospark"}
    return named | _EVERYWHERE | (on_one_machine if _is_local(master) else _ON_A_CLUSTER)


def _users_conf(settings: SparkSettings) -> dict[str, str]:
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.conf.items()}
