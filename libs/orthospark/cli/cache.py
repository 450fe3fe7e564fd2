"""The user's cache, for what is fetched or compiled once: jars, Java, class archives, kernels."""

import atexit
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

_STAND_IN = "orthospark-cache-"


def cache_folder() -> Path:
    """A folder that can be written, also for a user without a home.

    Numba turns to the same cache when the installed package is read-only, so call this before importing a kernel.
    """
    folder = platformdirs.user_cache_path("orthospark")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    stand_in = os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix=_STAND_IN)
    atexit.register(shutil.rmtree, stand_in, ignore_errors=True)
    return Path(stand_in)


def cache_lasts() -> bool:
    """Whether the next run will find what this one puts into the cache."""
    return _STAND_IN not in str(cache_folder())
