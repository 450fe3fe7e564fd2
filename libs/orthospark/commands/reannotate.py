"""`reannotate`: every stored proteome brought to a release, searching only what is new."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import msgspec
from pyspark.sql import SparkSession

from orthospark.core import files, provenance
from orthospark.core.errors import DamageError, InputError
from orthospark.core.progress import Stages, log
from orthospark.core.settings import Settings, load_settings
from orthospark.pipeline.annotate.annotation import Annotator, compare
from orthospark.pipeline.annotate.flow import Flow, result_settings
from orthospark.pipeline.annotate.proteome import Failures, Request, StoredProteins
from orthospark.pipeline.reference import Reference
from orthospark.pipeline.train.missing_default import with_default_model
from orthospark.registry.local import follow_move
from orthospark.results.files import layout
from orthospark.results.files.claim import claim, folder_name, unclaim
from orthospark.results.files.folder import Summary
from orthospark.store import results
from orthospark.store.manifest import Proteome
from orthospark.store.models import method_of_version, pinned_choices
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
    A proteome whose stored results are damaged raises InputError once the others are done.
    """
    settings, stages, source, out = settings or load_settings(), Stages(), Store(store), files.absolute(out)
    reference = Reference(spark, source, source.release(release))
    alike: dict[bytes, list[Proteome]] = defaultdict(list)
    source.require_writable()
    follow_move(source.root)
    stored, damaged = source.entries()
    failures = Failures(is_batch=len({proteome.name for proteome in stored}) > 1)
    failures.errors |= {f"entry {number}": error for number, error in enumerate(damaged, 1)}
    for _, proteome in sorted({proteome.name: proteome for proteome in stored}.items()):
        proteome = msgspec.structs.replace(proteome, choices=pinned_choices(source, proteome))
        alike[msgspec.json.encode(proteome.choices)].append(proteome)
    if not alike:
        failures.report(0)
        log.warning("the store has no proteome to annotate again")
        return []
    if result_settings(settings) != result_settings(load_settings()):
        log.warning(
            "each proteome keeps the search, paper and cutoff settings of its last run; `annotate` changes them"
        )

    claim(out, provenance.run_key([], "reannotate", reference.release.attempt), overwrite=overwrite)
    pinned = str(model) if model else None
    plans = []
    for proteomes in alike.values():
        choices = proteomes[0].choices
        try:
            if pinned:
                choices = msgspec.structs.replace(choices, method=method_of_version(source, choices.method, pinned))
            elif choices.method == "default" and not choices.model:
                reference = with_default_model(reference, settings)
            plans.append(_Plan(Annotator(Flow(reference, choices, settings, pinned), stages), proteomes, out))
        except InputError as error:  # a model is missing or damaged, and other proteomes may not need it
            if len(alike) == 1:
                raise
            failures.errors |= {proteome.name: error for proteome in proteomes}
    for plan in plans:
        plan.claim_folders(overwrite=overwrite)
    summaries = sorted(
        (summary for plan in plans for summary in plan.run(failures)), key=lambda summary: summary.proteome
    )
    if summaries:
        compare(spark, out, summaries)
    failures.report(len(summaries))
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
            key = provenance.run_key(
                [], start, self.annotator.flow.reference.release.attempt, self.annotator.flow.model_attempt
            )
            if overwrite:
                files.remove(files.join(self._folder(latest), layout.RUN))
            claim(self._folder(latest), key, overwrite=overwrite)

    def run(self, failures: Failures) -> list[Summary]:
        """A folder that an interrupted run had finished stays, for what it was compared with may be gone."""
        finished, pending = [], []
        for latest in self.proteomes:
            if self._is_done(latest) and files.exists(files.join(self._folder(latest), layout.RUN)):
                finished.append(Summary(latest.name, self._folder(latest), latest.counts))
            else:
                pending.append(latest)
        finished += self.annotator.run({each.name: partial(self._request, each) for each in pending}, failures)
        for latest in pending:
            if latest.name in failures.errors:
                unclaim(self._folder(latest))
        return finished

    def _folder(self, proteome: Proteome) -> str:
        return files.join(self.out, folder_name(proteome.name))

    def _is_done(self, latest: Proteome) -> bool:
        target = self.annotator.flow.reference.release.attempt, self.annotator.flow.model_attempt
        return latest.reannotated_from is not None and (latest.release_attempt, latest.model_attempt) == target

    def _request(self, latest: Proteome) -> Request:
        """The executors verify its rows as they read them."""
        store = self.annotator.flow.reference.store
        stored = StoredProteins(
            store, latest, self.annotator.planner.results_table.counted(latest.contents, latest.attempt)
        )
        previous, consensus = self._earlier_baseline(latest) or stored, results.stored_consensus(store, latest)
        return Request(latest.name, self._folder(latest), stored, latest.taxon, consensus, previous=previous)

    def _earlier_baseline(self, latest: Proteome) -> StoredProteins | None:
        """A proteome that is done is compared with the same results again, while they can be read."""
        if not self._is_done(latest):
            return None
        store = self.annotator.flow.reference.store
        releases = {release.attempt for release in store.manifest().releases.values()}
        for earlier in store.proteomes(latest.name):
            if earlier.attempt == latest.reannotated_from and earlier.release_attempt in releases:
                with contextlib.suppress(DamageError):
                    return StoredProteins(
                        store, earlier, results.verified_rows(self.annotator.planner.results_table, earlier)
                    )
        return None
