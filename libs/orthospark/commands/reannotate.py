"""`reannotate`: every stored proteome brought to a release, searching only what is new."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec
from pyspark.sql import SparkSession

from orthospark.core import files, provenance
from orthospark.core.progress import Stages, log
from orthospark.core.settings import Settings, load_settings
from orthospark.pipeline.annotation import Annotator, result_settings
from orthospark.pipeline.proteome import Request
from orthospark.pipeline.reference import Reference
from orthospark.results import layout
from orthospark.results.claim import claim, folder_name
from orthospark.results.folder import Summary
from orthospark.results.report import write_comparison
from orthospark.store import results
from orthospark.store.manifest import Proteome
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

    `model` pins a version for this run, in place of the release's champion. Earlier results stay in the store.
    """
    settings, stages, source, out = settings or load_settings(), Stages(), Store(store), files.absolute(out)
    reference = Reference(spark, source, source.release(release))
    alike: dict[bytes, list[Proteome]] = defaultdict(list)
    for proteome in source.latest_proteomes():
        alike[msgspec.json.encode(proteome.choices)].append(proteome)
    if not alike:
        log.warning("the store has no proteome to annotate again")
        return []
    if result_settings(settings) != result_settings(load_settings()):
        log.warning(
            "each proteome keeps the search, paper and cutoff settings of its last run; `annotate` changes them"
        )

    claim(out, provenance.run_key([], "reannotate", reference.release.attempt), overwrite=overwrite)
    pinned = str(model) if model else None
    plans = [
        _Plan(Annotator(reference, proteomes[0].choices, settings, stages, model=pinned), proteomes, out)
        for proteomes in alike.values()
    ]
    for plan in plans:
        plan.claim_folders(overwrite=overwrite)
    summaries = sorted((summary for plan in plans for summary in plan.run()), key=lambda summary: summary.proteome)
    write_comparison(out, [summary.folder for summary in summaries])
    return summaries


@dataclass(frozen=True)
class _Plan:
    """Proteomes whose last runs had the same choices."""

    annotator: Annotator
    proteomes: list[Proteome]
    out: str

    def claim_folders(self, *, overwrite: bool) -> None:
        for latest in self.proteomes:
            start = latest.reannotated_from if self._is_done(latest) else latest.attempt
            key = provenance.run_key([], start, self.annotator.reference.release.attempt, self.annotator.model_attempt)
            if overwrite:
                files.remove(files.join(self._folder(latest), layout.RUN))
            claim(self._folder(latest), key, overwrite=overwrite)

    def run(self) -> list[Summary]:
        """A folder that an interrupted run had finished stays, for what it was compared with may be gone."""
        finished, pending = [], []
        for latest in self.proteomes:
            if self._is_done(latest) and files.exists(files.join(self._folder(latest), layout.RUN)):
                finished.append(Summary(latest.name, self._folder(latest), latest.counts))
            else:
                pending.append(latest)
        return finished + self.annotator.run(map(self._request, pending))

    def _folder(self, proteome: Proteome) -> str:
        return files.join(self.out, folder_name(proteome.name))

    def _is_done(self, latest: Proteome) -> bool:
        target = self.annotator.reference.release.attempt, self.annotator.model_attempt
        return latest.reannotated_from is not None and (latest.release_attempt, latest.model_attempt) == target

    def _request(self, latest: Proteome) -> Request:
        store = self.annotator.reference.store
        with self.annotator.stages.stage("read", latest.name):
            proteins, (outside, consensus) = (
                results.stored_proteins(store, latest),
                results.stored_outside(store, latest),
            )
        folder, predictors, previous = self._folder(latest), list(latest.predictors), self._baseline(latest)
        return Request(latest.name, folder, proteins, latest.taxon, outside, predictors, consensus, previous=previous)

    def _baseline(self, latest: Proteome) -> Proteome:
        """The results to compare with. A proteome that is done gets the same changes again, while they can be told."""
        store = self.annotator.reference.store
        releases = {release.attempt for release in store.manifest().releases.values()}
        earlier = (p for p in store.proteomes(latest.name) if p.release_attempt in releases and self._is_done(latest))
        return next((proteome for proteome in earlier if proteome.attempt == latest.reannotated_from), latest)
