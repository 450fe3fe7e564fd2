"""Pack a Python with orthospark and its locked dependencies, for spark-submit's --archives.

The interpreter is conda-forge's, which runs from any folder, so the cluster needs no Python of its own.
Run this on the cluster's operating system and processor type.
"""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from xopen import xopen

from orthospark.download.conda import install_packages

_LEFT_OUT = ("pyspark", "py4j", "py-rattler")  # a cluster has its own Spark, and needs no Java fetched


def pack(uv: str, wheel: str, archive: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prefix, requirements = Path(scratch, "environment"), f"{scratch}/requirements.txt"
        install_packages(["python={}.{}".format(*sys.version_info)], prefix)
        left_out = [f"--no-emit-package={name}" for name in _LEFT_OUT]
        export = [uv, "export", "--quiet", "--frozen", "--no-dev", "--no-emit-project", *left_out]
        subprocess.run([*export, "--output-file", requirements], check=True)
        install = [uv, "pip", "install", "--quiet", "--no-deps", "--link-mode=copy", f"--python={prefix}/bin/python"]
        subprocess.run([*install, "--requirements", requirements, wheel], check=True)
        with xopen(archive, "wb") as stream, tarfile.open(fileobj=stream, mode="w|") as tar:
            tar.add(prefix, arcname=".")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uv", default="uv")
    parser.add_argument("wheel")
    parser.add_argument("archive")
    pack(**vars(parser.parse_args()))
