"""What identifies a run: for run.json, and for recognising its output folder."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib import metadata

from orthospark.core import files


def versions(*libraries: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in ("orthospark", "numpy", "pyarrow", *libraries)}


def date() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def run_key(paths: Iterable[str | None], *choices: object) -> str:
    """Equal for two runs with the same choices, whose input files have not changed in between."""
    stamps = [(files.absolute(path), (found := files.info(path)).size, found.mtime_ns) for path in filter(None, paths)]
    return json.dumps([versions(), stamps, choices])
