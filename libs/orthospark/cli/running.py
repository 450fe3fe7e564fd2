"""What surrounds every command: settings, logging, Spark, and failures told in one line."""

import contextlib
import errno
import functools
import gc
import importlib
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from orthospark.cli import flags
from orthospark.core.errors import OrthosparkError
from orthospark.core.progress import log
from orthospark.core.redaction import without_credentials

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from orthospark.core.settings import Settings

_EXCEPTION_LINE = re.compile(r"^(?:Caused by: |: )?[\w.]*(?:Error|Exception): (.+)", re.MULTILINE)


@dataclass
class Invocation:
    settings: "Settings"
    uses_s3: bool

    def spark(self, *, light: bool = True) -> "SparkSession":
        from orthospark.cli.spark import start_spark
        from orthospark.cli.watch import watch_tasks

        spark = start_spark(self.settings.spark, light=light, s3=self.uses_s3)
        watch_tasks(spark)
        return spark

    def call(self, function: str, *arguments: Any, light: bool = True, **options: Any) -> Any:
        """Run a function of orthospark.commands, such as `consensus.consensus_train`, on a new session."""
        module, name = function.split(".")
        importlib.import_module("pyspark.sql")  # first, for two threads that import one package can deadlock
        with ThreadPoolExecutor(1) as meanwhile:  # the JVM takes seconds to start, and so do the imports
            importing = meanwhile.submit(importlib.import_module, f"orthospark.commands.{module}")
            spark = self.spark(light=light)
        return getattr(importing.result(), name)(spark, *arguments, settings=self.settings, **options)


def invoked(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that every command has, and pass it an Invocation."""

    @flags.value("--config", "A TOML file of settings; see conf/defaults.toml.")
    @click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="One setting; may repeat.")
    @flags.switch("--quiet", "Print only warnings, errors and the result.")
    @flags.switch("--debug", "Show a failure's traceback, and the JVM's own output.")
    @functools.wraps(command)
    def run(config: str | None, assignments: tuple[str, ...], quiet: bool, debug: bool, **options: Any) -> None:
        from orthospark.cli.cache import cache_folder
        from orthospark.core.settings import load_settings

        gc.set_threshold(100_000)  # imports and parsers make many objects that last, and few cycles
        _start_logging(logging.DEBUG if debug else logging.WARNING if quiet else logging.INFO)
        with contextlib.nullcontext() if debug else _told_briefly():
            cache_folder()  # before Numba is imported
            settings = load_settings(config, flags.overrides(assignments))
            command(Invocation(settings, bool(re.search(r"\bs3a?://", repr(options)))), **options)

    return run


class _Elapsed(logging.Formatter):
    started = time.time()

    def format(self, record: logging.LogRecord) -> str:
        minutes, seconds = divmod(int(record.created - self.started), 60)
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        return without_credentials(f"[{minutes:02d}:{seconds:02d}] {kind}{record.getMessage()}")


def _start_logging(level: int) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Elapsed())
    log.handlers, log.propagate = [handler], False
    log.setLevel(level)


@contextlib.contextmanager
def _told_briefly() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.ClickException):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            raise  # click ends quietly when the reader of a pipe has gone
        click.echo(f"error: {without_credentials(_cause(error))}", err=True)
        sys.exit(error.exit_code if isinstance(error, OrthosparkError) else 1)


def _cause(error: Exception) -> str:
    """Spark wraps an executor's failure in pages of stack traces, of which the innermost message says most."""
    if isinstance(error, OrthosparkError | OSError):
        return str(error)
    messages = _EXCEPTION_LINE.findall(str(error)) or [f"{type(error).__name__}: {error}".splitlines()[0]]
    return f"{messages[-1][:500]} (--debug shows where)"
