"""Flags that several commands share, and the settings that they yield."""

import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import click

from orthospark.core.errors import InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def value(name: str, help: str, metavar: str = "FILE", **options: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=help, **options)


def switch(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


store = value("--store", "The folder or URI that keeps releases, models and results.", "DIR", required=True)
release = value("--release", "The release to use; by default the store's current one.", "NAME")
out = value("--out", "The folder for the results.", "DIR", required=True)
ontology = value("--ontology", "The Gene Ontology, in OBO format.", required=True)
overwrite = switch("--overwrite", "Replace another run's results.")
exclude_identical = switch("--exclude-identical", "Hide reference proteins that have the query's own sequence.")


def named_files(pairs: Sequence[str]) -> dict[str, str]:
    named = {}
    for pair in pairs:
        name, _, file = pair.partition("=")
        if not (name and file):
            raise InputError(f"{pair!r} should be NAME=FILE, such as interproscan=proteins.tsv")
        if name in named:
            raise InputError(f"two predictors are named {name!r}")
        named[name] = file
    return named


def overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """Values are TOML, except that plain text needs no quotes."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} should be section.key=value, such as search.max_hits=50")
        try:
            values[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key.strip()] = text
    return values
