"""`download`: the publishers' current files, each source in a folder of its own."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orthospark.core import files
from orthospark.core.choices import SOURCES
from orthospark.core.errors import InputError, OrthosparkError
from orthospark.core.progress import log
from orthospark.core.settings import Settings, load_settings
from orthospark.download.mirror import INCOMING, mirror
from orthospark.download.publishers import current_publication
from orthospark.store.lock import locked


class Download(NamedTuple):
    folder: str
    version: str
    changed: bool  # False if the folder already held this version


def download(sources: Sequence[str], *, out: str, settings: Settings | None = None) -> dict[str, Download]:
    """Bring `out`/SOURCE to the current release of orthodb, swissprot, go or taxonomy.

    An interrupted download resumes, and the former release stays in place until the new one is complete.
    """
    addresses = (settings or load_settings()).download
    _require_known(sources)
    if files.is_remote(out):
        raise InputError("downloads need a local folder, where they can be resumed", out)
    downloads = {}
    for source in dict.fromkeys(sources):
        folder = Path(files.absolute(out), source)
        with locked(str(folder.parent / INCOMING), source, wait_seconds=0):
            try:
                version, changed = mirror(folder, partial(current_publication, source, addresses))
            except OSError as error:
                raise OrthosparkError(f"{folder}: cannot be written: {error.strerror}") from error
        log.info("%s %s is %s %s", source, version, "now in" if changed else "already in", folder)
        downloads[source] = Download(str(folder), version, changed)
    return downloads


def latest_version(source: str, settings: Settings | None = None) -> str:
    """The version that `download` would fetch now. It costs one small request."""
    _require_known([source])
    return current_publication(source, (settings or load_settings()).download).version


def _require_known(sources: Sequence[str]) -> None:
    if unknown := [source for source in sources if source not in SOURCES]:
        raise InputError(f"unknown source {unknown[0]!r}; the sources are {', '.join(SOURCES)}")
