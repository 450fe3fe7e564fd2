"""Fetching one file over HTTP: resumed where it was cut, checked, and given its name only when it is whole."""

import contextlib
import glob
import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import requests
import urllib3
from tqdm import tqdm

from orthospark.core.errors import InputError, OrthosparkError
from orthospark.core.progress import log
from orthospark.core.redaction import without_credentials

Checksum = tuple[str, str]  # hashlib's name of the algorithm, and the hexadecimal digest

_TIMEOUT_SECONDS = (15, 120)  # to connect, and between two pieces
_PIECE_BYTES = 1 << 20
_ATTEMPTS = 3


class Remote(NamedTuple):
    """What a server says of a file without sending it."""

    size: int | None
    validator: str  # changes when the file does; empty if the server gives none


class _CutShortError(OrthosparkError):
    """The transfer began and did not end."""


@contextlib.contextmanager
def request(url: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
    """A successful response, its body not yet read. Every failure becomes one message."""
    shown = without_credentials(url)
    headers = {"Accept-Encoding": "identity", **(headers or {})}  # sizes and ranges then count the file's own bytes
    try:
        response = requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    except requests.RequestException as error:
        raise OrthosparkError(f"{shown}: the server cannot be reached ({type(error).__name__})") from error
    with response:
        if not response.ok:
            raise OrthosparkError(f"{shown}: the server answered {response.status_code} {response.reason}")
        try:
            yield response
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _CutShortError(f"{shown}: the download was cut short; the same command resumes it") from error


def read_text(url: str) -> str:
    with request(url) as response:
        return response.content.decode(errors="replace")


def describe(url: str) -> Remote:
    with request(url) as response:  # not HEAD, which some servers refuse; the body is left unread
        size, tag = response.headers.get("Content-Length"), response.headers.get("ETag", "")
        strong_tag = "" if tag.startswith("W/") else tag  # If-Range accepts no weak one
        return Remote(int(size) if size else None, strong_tag or response.headers.get("Last-Modified", ""))


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OrthosparkError(
            f"{folder}: not enough free space: {needed / 1e9:,.2f} GB are needed and {free / 1e9:,.2f} GB are free"
        )


def fetch(url: str, target: Path, *, checksum: Checksum | None, inspect: Callable[[Path], None] | None = None) -> None:
    """Download to `target`, going on from an earlier attempt's part if that came from the same file.

    `inspect` may reject the finished download with an InputError.
    """
    remote = describe(url)
    identity = hashlib.sha256(repr((remote, checksum)).encode()).hexdigest()[:16]
    part = target.with_name(f"{target.name}.{identity}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for earlier in target.parent.glob(f"{glob.escape(target.name)}.*.part"):
            if earlier != part or not (remote.validator or checksum):
                earlier.unlink()
        part.touch()
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                _append(url, part, remote, target.name)
                break
            except _CutShortError:
                if attempt == _ATTEMPTS:
                    raise
        _verify(part, remote, checksum)
        if inspect:
            inspect(part)
        part.replace(target)
    except InputError as error:
        part.unlink()
        problem = str(error).removeprefix(f"{part}: ")
        raise OrthosparkError(f"{without_credentials(url)}: {problem}; the download was discarded") from error
    except OSError as error:
        raise OrthosparkError(f"{target}: cannot be written: {error.strerror}") from error


def _append(url: str, part: Path, remote: Remote, label: str) -> None:
    offset = part.stat().st_size
    if remote.size is not None:
        if offset >= remote.size:
            return
        require_space(part.parent, remote.size - offset)
    # With If-Range, a server whose file has changed meanwhile sends all of the new one.
    resume = {"Range": f"bytes={offset}-", "If-Range": remote.validator} if offset and remote.validator else {}
    with request(url, headers=resume) as response:
        offset = offset if response.status_code == requests.codes.partial_content else 0
        quiet = None if log.isEnabledFor(logging.INFO) else True  # None: shown on a terminal only
        progress = tqdm(desc=label, total=remote.size, initial=offset, unit="B", unit_scale=True, disable=quiet)
        with progress, part.open("ab" if offset else "wb") as stream:
            for piece in response.raw.stream(_PIECE_BYTES, decode_content=False):
                progress.update(stream.write(piece))


def _verify(part: Path, remote: Remote, checksum: Checksum | None) -> None:
    if remote.size not in (None, part.stat().st_size):
        raise InputError(f"{part.stat().st_size:,} bytes came where {remote.size:,} were announced")
    if checksum:
        with part.open("rb") as stream:
            digest = hashlib.file_digest(stream, lambda: hashlib.new(checksum[0], usedforsecurity=False)).hexdigest()
        if digest != checksum[1]:
            raise InputError(f"its {checksum[0]} checksum is {digest}, not the published {checksum[1]}")
