"""Creating the SparkSession: a tuned local one, or the one that spark-submit has prepared."""

import logging
import os
import sys
import tempfile
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from orthospark.cli import jars
from orthospark.cli.jvm import heap_megabytes, launch_jvm, usable_memory
from orthospark.core.errors import OrthosparkError
from orthospark.core.settings import SparkSettings

_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_S3_FILE_SYSTEM = "org.apache.hadoop.fs.s3a.S3AFileSystem"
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
    if SparkContext._active_spark_context is not None:
        return SparkSession.builder.getOrCreate()
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):  # they print errors that are raised anyway
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    conf = _submitted_conf(settings, s3) if submitted else _own_conf(settings, light, s3)
    extensions = filter(None, [*conf.get("spark.sql.extensions", "").split(","), _DELTA_EXTENSION])
    conf["spark.sql.extensions"] = ",".join(dict.fromkeys(extensions))
    if _is_local(conf["spark.master"]):
        os.environ["PYSPARK_PYTHON"] = sys.executable
    try:
        spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise OrthosparkError(f"Spark did not start: {cause}") from error
    if s3:
        # Sent with each task, as Hadoop's copy is, and so kept out of Spark's settings, UI and event log.
        spark.sparkContext.environment |= _aws_variables()
    return spark


def _own_conf(settings: SparkSettings, light: bool, s3: bool) -> dict[str, str]:
    delta_jars = jars.locate_jars(jars.DELTA, settings)
    s3_jars = jars.locate_jars(jars.S3, settings) if s3 else []
    conf = _defaults(settings.master) | (_s3_conf() if s3 else {})
    conf["spark.driver.memory"] = settings.driver_memory or f"{heap_megabytes(usable_memory(), _cores())}m"
    if _is_local(settings.master):
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    else:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        conf["spark.jars"] = ",".join(path.as_uri() for path in delta_jars + s3_jars)
    conf |= _users_conf(settings)
    if SparkContext._gateway is None:
        launch_jvm(conf, delta_jars, s3_jars, light=light)
    return conf


def _submitted_conf(settings: SparkSettings, s3: bool) -> dict[str, str]:
    """spark-submit's settings, with ours only where it gave none, and the jars that its class path lacks."""
    SparkContext._ensure_initialized()
    jvm: Any = SparkContext._jvm
    given = dict(SparkConf().getAll())
    conf = _defaults(given["spark.master"])
    loader = jvm.Thread.currentThread().getContextClassLoader()

    def lacks(class_name: str) -> bool:
        return loader.getResource(class_name.replace(".", "/") + ".class") is None

    missing: tuple[jars.Jar, ...] = jars.DELTA if lacks(_DELTA_EXTENSION) else ()
    if s3 and (lacks(_S3_FILE_SYSTEM) or "AWS_ENDPOINT_URL" in os.environ):  # a cloud's own Spark needs no help
        missing += jars.S3 if lacks(_S3_FILE_SYSTEM) else ()
        conf |= _s3_conf()
    conf |= _users_conf(settings) | given
    if missing:
        added = [path.as_uri() for path in jars.locate_jars(missing, settings)]
        for uri in added:  # to the loader that --jars would have filled
            loader.addURL(jvm.java.net.URL(uri))
        conf["spark.jars"] = ",".join(filter(None, [conf.get("spark.jars"), *added]))
    return conf


def _is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _defaults(master: str) -> dict[str, str]:
    on_one_machine = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.maxResultSize": "0",  # the heap is the limit
        "spark.python.daemon.module": "orthospark.cli.worker",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(2 * _cores()),
        "spark.sql.warehouse.dir": tempfile.gettempdir(),  # never written, but Spark would create it
    }
    named = {"spark.master": master, "spark.app.name": "orthospark"}
    return named | _EVERYWHERE | (on_one_machine if _is_local(master) else _ON_A_CLUSTER)


def _users_conf(settings: SparkSettings) -> dict[str, str]:
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.conf.items()}


def _aws_variables() -> dict[str, str]:
    names = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION", "DEFAULT_REGION", "ENDPOINT_URL")
    return {f"AWS_{name}": os.environ[f"AWS_{name}"] for name in names if f"AWS_{name}" in os.environ}


def _s3_conf() -> dict[str, str]:
    """Hadoop's client set up from the variables that pyarrow reads. Spark itself hands it the keys."""
    aws = _aws_variables()
    conf = {}
    if "AWS_ACCESS_KEY_ID" not in aws:  # Hadoop's own chain knows no profiles
        conf["aws.credentials.provider"] = "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
    if endpoint := aws.get("AWS_ENDPOINT_URL"):
        conf |= {"endpoint": endpoint, "endpoint.region": "us-east-1", "path.style.access": "true"}
    if region := aws.get("AWS_REGION") or aws.get("AWS_DEFAULT_REGION"):
        conf["endpoint.region"] = region
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in conf.items()}
