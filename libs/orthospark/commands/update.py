"""`update`: the one job for a scheduler. It follows the current release's publishers to their newest files."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

import msgspec

from orthospark.commands.download import download, latest_version
from orthospark.commands.recipes import stamped
from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.core.settings import Settings, load_settings
from orthospark.download.publishers import CONSTRAINT_FILES, ONTOLOGY_FILE, SWISSPROT_FILE
from orthospark.store.manifest import Recipe, Release, Trial
from orthospark.store.store import Store

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Outcome(IntEnum):
    """Also the command's exit code."""

    UPDATED = 0
    NOTHING_NEW = 3
    REJECTED = 4


@dataclass(frozen=True)
class Update:
    outcome: Outcome
    release: str
    message: str


def update(
    spark: "SparkSession | Callable[[], SparkSession]",
    *,
    store: str,
    out: str,
    downloads: str | None = None,
    settings: Settings | None = None,
) -> Update:
    """If OrthoDB or Swiss-Prot has a new release: download, build, train, compare, and re-annotate into `out`/RELEASE.

    An interrupted update goes on where it stopped. `spark` may be a function, which is called only if there is work.
    `downloads` is a local folder, by default within the store.
    """
    settings, target = settings or load_settings(), Store(store)
    target.release()
    with target.maintenance():
        manifest, current = target.manifest(), target.release()
        followed = [source for source in ("orthodb", "swissprot") if getattr(current.recipe, source)]
        if not followed:
            raise InputError(
                f"release {current.name!r} was built from your own files alone: there is nothing to follow"
            )
        latest = {source: latest_version(source, settings) for source in followed}
        built = [release for release in manifest.releases.values() if latest.items() <= release.recipe.versions.items()]
        release = current if current in built else next((r for r in built if r.name in manifest.on_trial), None)
        trial = manifest.on_trial.get(release.name) if release else None
        if release and trial is None:
            return Update(Outcome.NOTHING_NEW, release.name, f"nothing is new: {release.name} is up to date")
        if release and trial and trial.losses(settings.update.max_fmax_drop):
            return _rejection(release, current, trial, settings)

        if release is None:
            recipe = _renewed(current.recipe, followed, downloads or target.path("downloads"), settings)
        session = spark() if callable(spark) else spark
        from orthospark.commands.reannotate import reannotate
        from orthospark.pipeline.publish import build_release, compare
        from orthospark.results.folder import folder_name

        trainer = None
        if release is None:
            name = _unused_name("+".join(_release_name(source, latest[source]) for source in followed), target)
            methods = list(current.champions)
            trainer = build_release(session, target, name, recipe, methods, settings, on_trial=True)
            release = trainer.reference.release
        if trial is None or not trial.is_judged:
            trial = compare(session, target, current, release, settings, trainer)
            with target.committing() as manifest:
                manifest.on_trial[release.name] = trial
        if trial.losses(settings.update.max_fmax_drop):
            return _rejection(release, current, trial, settings)

        folder = files.join(out, folder_name(release.name))
        summaries = reannotate(session, store=store, out=folder, release=release.name, settings=settings)
        with target.committing() as manifest:
            manifest.current = release.name
            del manifest.on_trial[release.name]
    where = f"; {len(summaries)} proteomes are annotated again in {folder}" if summaries else ""
    return Update(Outcome.UPDATED, release.name, f"{release.name} is now the current release{where}")


def _renewed(recipe: Recipe, followed: list[str], folder: str, settings: Settings) -> Recipe:
    """The recipe with the publishers' newest files in place of theirs, and the user's own files as they are now."""
    for path in (*recipe.fasta, *recipe.annotations, *recipe.groups):
        if not files.exists(path):
            raise InputError("the current release was built from this file too, and it is no longer here", path)
    fetched = download([*followed, "go", *["taxonomy"] * bool(recipe.taxonomy)], out=folder, settings=settings)
    go = fetched["go"].folder
    renewed = msgspec.structs.replace(
        recipe,
        ontology=files.join(go, ONTOLOGY_FILE),
        taxon_constraints=tuple(files.join(go, name) for name in CONSTRAINT_FILES if recipe.taxon_constraints),
        orthodb=recipe.orthodb and fetched["orthodb"].folder,
        swissprot=recipe.swissprot and files.join(fetched["swissprot"].folder, SWISSPROT_FILE),
        taxonomy=recipe.taxonomy and fetched["taxonomy"].folder,
    )
    return stamped(renewed)


def _release_name(source: str, version: str) -> str:
    return version if source == "orthodb" else f"{source}-{version}"


def _unused_name(wanted: str, store: Store) -> str:
    taken = store.manifest().releases
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _rejection(release: Release, current: Release, trial: Trial, settings: Settings) -> Update:
    losses = ", ".join(trial.losses(settings.update.max_fmax_drop))
    message = (
        f"{release.name} is built but not accepted, for its validation Fmax falls: {losses}. "
        f"{current.name} stays the current release; a higher update.max_fmax_drop would accept it"
    )
    return Update(Outcome.REJECTED, release.name, message)
