"""`build`: sources in, a release that is ready to use out."""

from collections.abc import Sequence

from pyspark.sql import SparkSession

from orthospark.commands import train as training
from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.core.progress import log
from orthospark.core.settings import Settings, load_settings
from orthospark.pipeline.publish import build_release
from orthospark.pipeline.recipes import stamped
from orthospark.predictors.embeddings import require_extra
from orthospark.store.manifest import Recipe, Release
from orthospark.store.store import Store


def build(
    spark: SparkSession,
    *,
    store: str,
    release: str,
    ontology: str,
    orthodb: str | None = None,
    clade: int | None = None,
    swissprot: str | None = None,
    fasta: str | Sequence[str] = (),
    annotations: str | Sequence[str] = (),
    groups: str | Sequence[str] = (),
    taxonomy: str | None = None,
    taxon_constraints: str | Sequence[str] = (),
    embeddings: str | None = None,
    train: bool = True,
    settings: Settings | None = None,
) -> Release:
    """Build a release from any mix of sources, train its default model, and make it the store's current one.

    `annotations` and `groups` are given once per FASTA file, or once for all of them.
    """
    settings = settings or load_settings()
    recipe = Recipe(
        ontology=files.absolute(ontology),
        orthodb=orthodb and files.absolute(orthodb),
        clade=clade,
        swissprot=swissprot and files.absolute(swissprot),
        fasta=files.absolute_all(fasta),
        annotations=files.absolute_all(annotations),
        groups=files.absolute_all(groups),
        taxonomy=taxonomy and files.absolute(taxonomy),
        taxon_constraints=files.absolute_all(taxon_constraints),
        embeddings=files.absolute(embeddings) if embeddings and files.is_folder(embeddings) else embeddings,
        settings=settings.recorded("build"),
    )
    _require_sound(release, recipe)
    target = Store(store)
    recipe = stamped(recipe)
    with target.maintenance():
        built = target.manifest(missing_ok=True).releases.get(release)
        if built is None:
            methods = ["default"] if train else []
            return build_release(spark, target, release, recipe, methods, settings).reference.release
    if built.recipe != recipe:
        advice = "choose another name, or free this one with `orthospark remove`"
        raise InputError(f"release {release!r} exists, and was built from other files or settings; {advice}", store)
    log.info("release %s is already built from these files", release)
    if train and "default" not in built.champions:
        training.train(spark, store=store, release=release, settings=settings)
    return target.release(release)


def _require_sound(name: str, recipe: Recipe) -> None:
    if not name.strip():
        raise InputError("a release needs a name")
    if not (recipe.orthodb or recipe.swissprot or recipe.fasta):
        raise InputError("give at least one source: --orthodb, --swissprot, or --fasta with --annotations")
    if recipe.clade and not recipe.orthodb:
        raise InputError("--clade keeps one branch of OrthoDB, and so needs --orthodb")
    if bool(recipe.fasta) != bool(recipe.annotations) or len(recipe.annotations) not in (1, len(recipe.fasta)):
        raise InputError("give --annotations once for each --fasta, or once for all of them")
    if recipe.groups and (not recipe.fasta or len(recipe.groups) not in (1, len(recipe.fasta))):
        raise InputError("give --groups once for each --fasta, once for all of them, or not at all")
    if recipe.taxon_constraints and not recipe.taxonomy:
        raise InputError("--taxon-constraints needs --taxonomy, which places an organism among the taxa that they name")
    if recipe.embeddings:
        require_extra()
