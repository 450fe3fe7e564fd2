"""A release and its models, written and then committed in one step. The caller holds the store's maintenance lock."""

import contextlib
from collections.abc import Sequence

import msgspec
import numpy as np
from pyspark.sql import SparkSession

from orthospark.core import files
from orthospark.core.progress import Stages, log
from orthospark.core.settings import Settings
from orthospark.pipeline.fit import require_trainable
from orthospark.pipeline.reference import Reference
from orthospark.pipeline.release import write_release
from orthospark.pipeline.trainer import Trainer, registered_name
from orthospark.registry.tracking import Registry
from orthospark.store import delta
from orthospark.store.manifest import Recipe, Release, Trial, describe_fmax
from orthospark.store.store import Store

_RECEIPT = "release.json"


def build_release(
    spark: SparkSession,
    store: Store,
    name: str,
    recipe: Recipe,
    methods: Sequence[str],
    settings: Settings,
    *,
    on_trial: bool = False,
) -> Trainer:
    """It becomes the current release, unless it is on trial. If training fails, the next try starts from there."""
    if methods:
        require_trainable(spark, settings)
        registry = Registry(store.root, settings.mlflow.tracking_uri)
    stages = Stages()
    release = _written_before(store, name, recipe) or _written(spark, store, name, recipe, settings, stages)
    trainer = Trainer(Reference(spark, store, release), settings, stages)
    models = [trainer.train(method, registry) for method in methods]
    release.champions.update({model.method: model.attempt for model in models})
    with store.committing() as manifest:
        manifest.releases[name] = release
        manifest.models |= {model.attempt: model for model in models}
        if on_trial:
            manifest.on_trial[name] = Trial()
        else:
            manifest.current = name
    delta.sweep_releases(spark, store)
    for model in models:
        registry.promote(registered_name(model.method), model.version, name)
    log.info("release %s has %s distinct sequences; %s", name, f"{release.sequences:,}", stages)
    return trainer


def _written(
    spark: SparkSession, store: Store, name: str, recipe: Recipe, settings: Settings, stages: Stages
) -> Release:
    delta.sweep_releases(spark, store)
    try:
        release = write_release(spark, store, name, recipe, settings.changed(recipe.settings).build, stages)
    except Exception:
        with contextlib.suppress(Exception):  # the first failure is the one to report; the next build sweeps too
            delta.sweep_releases(spark, store)
        raise
    files.write_bytes(store.path("staging", release.attempt, _RECEIPT), msgspec.json.encode(release))
    return release


def _written_before(store: Store, name: str, recipe: Recipe) -> Release | None:
    """The same release, if an earlier build wrote all of it and then failed."""
    receipts = (store.path("staging", attempt, _RECEIPT) for attempt in store.attempts_in("staging"))
    for path in filter(files.exists, receipts):
        release = msgspec.json.decode(files.read_bytes(path), type=Release)
        if (release.name, release.recipe) == (name, recipe):
            log.info("an earlier build has already written release %s", name)
            return release
    return None


def compare(
    spark: SparkSession, store: Store, old: Release, new: Release, settings: Settings, trainer: Trainer | None
) -> Trial:
    """Each release with its own champion, on the validation proteins that both have. `trainer` is the new one's."""
    method = next((method for method in sorted(old.champions) if method in new.champions), None)
    if method is None:
        return Trial(is_judged=True)
    stages = Stages()
    trainers = [
        Trainer(Reference(spark, store, old), settings, stages),
        trainer or Trainer(Reference(spark, store, new), settings, stages),
    ]
    shared = np.intersect1d(trainers[0].validation_hashes, trainers[1].validation_hashes)
    before, after = (each.fmax(store.model(each.reference.release, method), shared) for each in trainers)
    log.info("Fmax on %d shared proteins: %s before, %s now", len(shared), describe_fmax(before), describe_fmax(after))
    return Trial(is_judged=True, before=before, after=after)
