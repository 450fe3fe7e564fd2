"""`reannotate`: every stored proteome brought to a release, searching only what is new."""

from collections import defaultdict

import msgspec
from pyspark.sql import SparkSession

from orthospark.core import files, provenance
from orthospark.core.progress import Stages, log
from orthospark.core.settings import Settings, load_settings
from orthospark.pipeline.annotation import Annotator
from orthospark.pipeline.proteome import Request
from orthospark.pipeline.reference import Reference
from orthospark.predictors.predict import needs_model
from orthospark.results.folder import Summary, claim, folder_name
from orthospark.results.report import write_comparison
from orthospark.store import results
from orthospark.store.manifest import Choices, Proteome
from orthospark.store.store import Store


def reannotate(
    spark: SparkSession,
    *,
    store: str,
    out: str,
    release: str | None = None,
    model: str | int | None = None,
    overwrite: bool = False,
    settings: Settings | None = None,
) -> list[Summary]:
    """Repeat each proteome's last run on a release, and list what changed in a folder each within `out`.

    `model` pins a version in place of the release's champion. Earlier results stay in the store.
    """
    settings, stages, source, out = settings or load_settings(), Stages(), Store(store), files.absolute(out)
    reference = Reference(spark, source, source.release(release))
    alike: dict[bytes, list[Proteome]] = defaultdict(list)
    for proteome in source.latest_proteomes():
        choices = proteome.choices
        if model and needs_model(choices.method):
            choices = msgspec.structs.replace(choices, model=str(model))
        alike[msgspec.json.encode(choices)].append(proteome)
    if not alike:
        log.warning("the store has no proteome to annotate again")
        return []

    annotators = {key: Annotator(reference, msgspec.json.decode(key, type=Choices), settings, stages) for key in alike}
    models = sorted({annotator.model_entry.attempt for annotator in annotators.values() if annotator.model_entry})
    run_key = provenance.run_key([], "reannotate", reference.release.attempt, models)
    folders = {p.name: files.join(out, folder_name(p.name)) for proteomes in alike.values() for p in proteomes}
    for folder in (out, *folders.values()):
        claim(folder, run_key, overwrite=overwrite)

    def request_for(latest: Proteome) -> Request:
        with stages.stage("read", latest.name):
            outside, consensus = results.stored_outside(source, latest)
            return Request(
                latest.name,
                folders[latest.name],
                results.stored_proteins(source, latest),
                latest.taxon,
                outside,
                list(latest.predictors),
                consensus,
                previous=_baseline(reference, latest),
            )

    summaries = [summary for key in alike for summary in annotators[key].run(map(request_for, alike[key]))]
    write_comparison(out, sorted(folders.values()))
    return summaries


def _baseline(reference: Reference, latest: Proteome) -> Proteome:
    """The results to compare with. A proteome that an interrupted run had finished gets the same changes again."""
    if latest.release_attempt != reference.release.attempt:
        return latest
    releases = {release.attempt for release in reference.store.manifest().releases.values()}
    earlier = (p for p in reference.store.proteomes(latest.name) if p.release_attempt in releases)
    return next((proteome for proteome in earlier if proteome.attempt == latest.reannotated_from), latest)
