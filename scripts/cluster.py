"""A test cluster on loopback: a Spark master, two workers, SeaweedFS as S3, and an MLflow server.

`start FOLDER` starts the services that are not running, and `stop FOLDER` stops them all. The folder holds their
data, logs and process ids, and in cluster.json their addresses and keys. It needs `make dist ARGS=--s3`.
"""

import argparse
import contextlib
import json
import os
import secrets
import socket
import subprocess
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import pyspark
from pyarrow import fs

from orthospark.cli.java import find_java
from orthospark.download.conda import install_packages

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
SPARK_HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"
BUCKET = "orthospark"
_STORAGE_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_SPARK_SERVICES = ("master", "worker-1", "worker-2")


def start(folder: Path) -> None:
    _install_tools()
    cluster = _describe(folder)
    for name, command in _commands(folder, cluster).items():
        if _process(folder / f"{name}.pid") is None:
            environment = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
            with (folder / f"{name}.log").open("ab") as log:
                options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": folder}
                process = psutil.Popen(
                    command, env=environment | cluster["services"], start_new_session=True, **options
                )
            (folder / f"{name}.pid").write_text(str(process.pid))
    for name in ("s3.port", "mlflow", "master", "worker-1.ui", "worker-2.ui"):
        _wait_for(cluster["ports"][name], f"{name} did not open; see the logs in {folder}")
    keys = cluster["writer"]
    fs.S3FileSystem(
        access_key=keys["AWS_ACCESS_KEY_ID"],
        secret_key=keys["AWS_SECRET_ACCESS_KEY"],
        region=keys["AWS_REGION"],
        endpoint_override=keys["AWS_ENDPOINT_URL"],
        allow_bucket_creation=True,
    ).create_dir(BUCKET)


def stop(folder: Path) -> None:
    for pid_file in folder.glob("*.pid"):
        if process := _process(pid_file):
            for member in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        pid_file.unlink()


def _install_tools() -> None:
    if not (TOOLS / "seaweedfs/bin/weed").exists():
        install_packages(["seaweedfs=4.18"], TOOLS / "seaweedfs")
    if not (TOOLS / "mlflow/bin/mlflow").exists():  # the server needs more than mlflow-skinny brings
        uv = TOOLS / "uv/bin/uv"
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", ROOT / ".venv", TOOLS / "mlflow"], check=True)
        package = f"mlflow=={version('mlflow-skinny')}"
        subprocess.run([uv, "pip", "install", "--quiet", "--python", TOOLS / "mlflow", package], check=True)


def _describe(folder: Path) -> dict[str, Any]:
    """The cluster's ports and its clients' environments, chosen at the first start."""
    path = folder / "cluster.json"
    if not path.exists():
        ports = _free_ports([*_STORAGE_PORTS, "mlflow", "master", *(f"{name}.ui" for name in _SPARK_SERVICES)])
        services = {
            "JAVA_HOME": str(find_java()),
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_DIST_CLASSPATH": f"{ROOT}/dist/jars/*",
            "SPARK_LOCAL_IP": HOST,
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        client = services | {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
            "AWS_REGION": "us-east-1",
            "MLFLOW_TRACKING_URI": f"http://{HOST}:{ports['mlflow']}",
        }
        cluster = {"master": f"spark://{HOST}:{ports['master']}", "ports": ports, "services": services}
        identities = []
        for name, actions in {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}.items():
            key, secret = secrets.token_hex(8), secrets.token_hex(16)
            cluster[name] = client | {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
            identities += [{"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}]
        (folder / "storage").mkdir(parents=True, exist_ok=True)
        (folder / "identities.json").write_text(json.dumps({"identities": identities}))
        path.write_text(json.dumps(cluster, indent=2))
    return json.loads(path.read_text())


def _commands(folder: Path, cluster: dict[str, Any]) -> dict[str, list[str]]:
    ports = cluster["ports"]

    def spark(name: str, main_class: str) -> list[str]:
        program = [f"{SPARK_HOME}/bin/spark-class", f"org.apache.spark.deploy.{main_class}"]
        return [*program, "--host", HOST, "--webui-port", str(ports[f"{name}.ui"])]

    storage = [f"{TOOLS}/seaweedfs/bin/weed", "server", f"-ip={HOST}", f"-ip.bind={HOST}", "-dir=storage"]
    storage += ["-s3", "-s3.config=identities.json", "-s3.port.iceberg=0", "-master.electionTimeout=1s"]
    storage += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]
    storage += [f"-{name}={ports[name]}" for name in _STORAGE_PORTS]
    mlflow = [f"{TOOLS}/mlflow/bin/mlflow", "server", "--host", HOST, "--port", str(ports["mlflow"]), "--workers", "1"]
    commands = {"storage": storage, "mlflow": mlflow}
    commands["master"] = [*spark("master", "master.Master"), "--port", str(ports["master"])]
    for name in _SPARK_SERVICES[1:]:
        resources = ["--cores", "1", "--memory", "2g", "--work-dir", str(folder / name)]
        commands[name] = [*spark(name, "worker.Worker"), *resources, cluster["master"]]
    return commands


def _process(pid_file: Path) -> psutil.Process | None:
    """The service, if it runs. Its working folder tells it from a stranger that has inherited the id."""
    with contextlib.suppress(FileNotFoundError, psutil.Error):
        process = psutil.Process(int(pid_file.read_text()))
        if Path(process.cwd()) == pid_file.parent:
            return process
    return None


def _free_ports(names: list[str]) -> dict[str, int]:
    with contextlib.ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for name in names}


def _wait_for(port: int, failure: str) -> None:
    for _ in range(600):
        with contextlib.suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.5)
    raise SystemExit(failure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    {"start": start, "stop": stop}[arguments.action](arguments.folder.resolve())
