"""`python -m orthospark.cli.prepare`: fetch now what Spark will need, so that later runs need no network."""

import argparse
import logging
import sys

from orthospark.cli import jars
from orthospark.cli.java import fetch_java, find_java
from orthospark.core import files
from orthospark.core.errors import OrthosparkError
from orthospark.core.progress import log
from orthospark.core.settings import load_settings


def prepare(config: str | None, s3: bool, jars_out: str | None) -> None:
    try:
        java = find_java()
    except OrthosparkError:
        java = fetch_java()
    log.info("Java is in %s", java)
    for path in jars.locate_jars(jars.DELTA + (jars.S3 if s3 else ()), load_settings(config).spark):
        if jars_out:
            files.copy(str(path), files.join(jars_out, path.name))


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch Java, if no suitable one is found, and Delta Lake's jars.")
    parser.add_argument("--config", metavar="FILE", help="settings, for spark.maven_repository")
    parser.add_argument("--s3", action="store_true", help="also fetch Hadoop's client for S3 (650 MB)")
    parser.add_argument("--jars-out", metavar="DIR", help="also copy the jars into this folder")
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        prepare(**vars(parser.parse_args()))
    except OrthosparkError as error:
        log.error("error: %s", error)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
