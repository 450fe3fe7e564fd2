"""Failures that a user can act on. The command line prints their message and no traceback."""


class OrthosparkError(Exception):
    """A failure whose message says what is wrong and, where it can, what to do."""

    exit_code = 1


class InputError(OrthosparkError):
    """A file, a flag or a setting that cannot be used."""

    exit_code = 2

    def __init__(self, problem: str, path: str | None = None, line: int | None = None) -> None:
        place = f"{path}, line {line}" if line else path
        super().__init__(f"{place}: {problem}" if place else problem)


class BusyError(OrthosparkError):
    """Another run holds what this one needs."""

    exit_code = 5
