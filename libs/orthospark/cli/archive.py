"""A class-data archive, which lets the JVM map Spark's and Delta's classes instead of loading them one by one.

A run without an archive lists the classes that it loads. If it did representative work, it ends by archiving them.
"""

import atexit
import contextlib
import hashlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from orthospark.cli.cache import cache_folder, cache_lasts
from orthospark.core.progress import log

# A run that has neither written to Delta nor run Python tasks would archive too little.
_REPRESENTATIVE = ("sql/delta/hooks/ChecksumHook", "sql/execution/python/ArrowPythonRunner")
_ARCHIVES_KEPT = 3  # each is some 200 MB, and each installation has its own
_DUMP_SECONDS = 120


class ClassArchive:
    """The archive for one Java and one set of jars. The JVM checks it, and starts without it if it does not fit."""

    def __init__(self, java_home: Path, jars: Sequence[Path], scratch: Path) -> None:
        self._java = java_home / "bin" / "java"
        stamps = [(str(path), path.stat().st_mtime_ns) for path in (self._java, *jars)]
        self._path = cache_folder() / "classes" / f"{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}.jsa"
        self._class_list = scratch / "classes.txt"

    def java_option(self) -> str:
        if self._path.exists():
            return f"-XX:SharedArchiveFile={self._path}"
        return f"-XX:DumpLoadedClassList={self._class_list}"

    def make_at_exit(self, class_path: str) -> None:
        if self._class_list.exists() and cache_lasts():
            atexit.register(self._make, class_path)

    def _make(self, class_path: str) -> None:
        # The archive only saves time, so no failure here may fail the run.
        with contextlib.suppress(OSError, subprocess.SubprocessError, Timeout, KeyboardInterrupt):
            classes = self._class_list.read_text().rpartition("\n")[0]  # the JVM may be midway through a line
            if not all(name in classes for name in _REPRESENTATIVE):
                return
            with FileLock(self._path.with_name("lock"), timeout=0):
                if not self._path.exists():
                    log.info("Archiving Spark's classes, once, so that later runs start sooner")
                    self._dump(classes, class_path)

    def _dump(self, classes: str, class_path: str) -> None:
        draft, listed = self._path.with_name("draft"), self._class_list.with_suffix(".whole")
        listed.write_text(classes + "\n")
        options = ["-Xshare:dump", f"-XX:SharedClassListFile={listed}", f"-XX:SharedArchiveFile={draft}"]
        command = [str(self._java), *options, "-Xmx512m", "-cp", class_path]
        subprocess.run(command, capture_output=True, check=True, timeout=_DUMP_SECONDS, cwd=listed.parent)
        with draft.open("rb") as written:
            os.fsync(written.fileno())  # a JVM crashes on an archive that a power cut left short
        draft.replace(self._path)
        for old in sorted(self._path.parent.glob("*.jsa"), key=os.path.getatime)[:-_ARCHIVES_KEPT]:
            old.unlink()
