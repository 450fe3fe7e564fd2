"""Launching the JVM of a Spark that the command line starts itself."""

import atexit
import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import psutil
import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from orthospark.cli.archive import ClassArchive
from orthospark.cli.java import find_java
from orthospark.core.errors import OrthosparkError
from orthospark.core.progress import log

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MEGABYTE = 1 << 20


def heap_megabytes(memory_bytes: int, cores: int) -> int:
    """The JVM's share of a machine. It mostly moves data; the Python workers beside it need the rest."""
    return max(768, min(2048 + 256 * cores, memory_bytes // _MEGABYTE // 3))


def usable_memory() -> int:
    """The bytes of the machine or, if that is less, of the container."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such cgroup, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)


def launch_jvm(conf: dict[str, str], jars: Sequence[Path], s3_jars: Sequence[Path], *, light: bool) -> None:
    """Start the JVM that the next SparkContext will use. It ends with this process, however that ends."""
    java_home, spark_home = find_java(), Path(pyspark.__file__).parent
    scratch = Path(tempfile.mkdtemp(prefix="orthospark-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    archive = ClassArchive(java_home, [*jars, *spark_home.glob("jars/spark-core*")], scratch)
    options = [archive.java_option(), "-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:MetaspaceSize=256m"]
    options += [f"-XX:ErrorFile={tempfile.gettempdir()}/orthospark-jvm-%p.log"]
    options += ["-XX:TieredStopAtLevel=1"] if light else []
    _prepend(conf, "spark.driver.extraJavaOptions", [f'"{option}"' for option in options], " ")
    _prepend(conf, "spark.driver.extraClassPath", [str(jar) for jar in jars], os.pathsep)
    # Another Spark on the machine need not match the installed pyspark or Delta.
    os.environ |= {"JAVA_HOME": str(java_home), "SPARK_HOME": str(spark_home)}
    # These come last, because an archive serves any class path that begins with its own.
    os.environ["SPARK_DIST_CLASSPATH"] = tail = os.pathsep.join(map(str, s3_jars))
    os.environ["SPARK_LAUNCHER_OPTS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"

    jvm_log = scratch / "jvm.log"
    with jvm_log.open("wb") as output:
        hidden = {} if log.isEnabledFor(logging.DEBUG) else {"stdout": output, "stderr": output}
        try:
            gateway = launch_gateway(SparkConf(loadDefaults=False).setAll(list(conf.items())), hidden)
        except PySparkRuntimeError as error:
            said = [line for line in jvm_log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
            raise OrthosparkError(f"Spark's Java process did not start: {' '.join(said[-4:])}") from error
    SparkContext._ensure_initialized(gateway=gateway)
    archive.make_at_exit(gateway.jvm.System.getProperty("java.class.path").removesuffix(os.pathsep + tail))


def _prepend(conf: dict[str, str], key: str, values: list[str], separator: str) -> None:
    conf[key] = separator.join(filter(None, [*values, conf.get(key)]))
