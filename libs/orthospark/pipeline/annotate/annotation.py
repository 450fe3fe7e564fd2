"""Annotating proteomes into folders and the store. The driver plans each batch, and commits it."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from orthospark.core.progress import Stages, log, time_left
from orthospark.core.proteins import valid
from orthospark.core.run import Run
from orthospark.pipeline import blocks, tasks
from orthospark.pipeline.annotate import writing
from orthospark.pipeline.annotate.flow import Flow
from orthospark.pipeline.annotate.organism import GivenTaxon
from orthospark.pipeline.annotate.planning import Accepted, Planner
from orthospark.pipeline.annotate.proteome import Failures, Request
from orthospark.pipeline.annotate.reading import Group, ReadProteome, read_groups
from orthospark.pipeline.annotate.writing import Output, Plan
from orthospark.pipeline.embeddings import with_embeddings
from orthospark.pipeline.lookup import with_rows
from orthospark.pipeline.parts import Parts
from orthospark.results.files.folder import Summary, require_unfinished, write_run
from orthospark.results.report.proteomes import write_comparison
from orthospark.store import delta, results, sequence_index

_ROWS_PER_FILE = 10_000  # of the `results` table; a part that is re-annotated reads whole files


class Annotator:
    def __init__(self, flow: Flow, stages: Stages, *, replace: bool = False) -> None:
        self.flow, self.stages, self._replace = flow, stages, replace
        self._reference, self._store = flow.reference, flow.reference.store
        self.planner = Planner(flow, replace=replace)
        self._warned: set[str] = set()

    def run(self, makers: Mapping[str, Callable[[], Request]], failures: Failures) -> list[Summary]:
        """Each batch of about a wave is committed as soon as it is written, so a later failure does not lose it.

        `makers` give each proteome's request, once its turn comes.
        """
        summaries, requests, started = list[Summary](), failures.requests(makers), time.monotonic()
        spark, wave_size = self._reference.spark, self.flow.settings.search.wave_size
        for read in read_groups(spark, requests, self.flow.broadcast, wave_size):
            with self.stages.stage("read"):
                group = read()
                for name, error in group.errors.items():
                    failures.add(name, error)
                accepted = [
                    each for proteome in group.proteomes if (each := self.planner.accept(group, proteome, failures))
                ]
            for batch in tasks.in_batches(accepted, wave_size, lambda each: each.read.size):
                if summaries:
                    left = time_left(len(summaries) / len(makers), time.monotonic() - started)
                    log.info("%s", f"{len(summaries):,} of {len(makers):,} proteomes done, {left}")
                    tasks.free_shuffles(spark)
                summaries += self._annotate(group, batch)
        return summaries

    def _annotate(self, group: Group, batch: list[Accepted]) -> list[Summary]:
        spark, reads = self._reference.spark, [each.read for each in batch]
        writers = tasks.deal(range(len(batch)), tasks.slots(spark), weight=lambda number: reads[number].size + 1_000)
        writer_of = {number: writer for writer, numbers in enumerate(writers) for number in numbers}
        plans = [self.planner.plan(each, number, writer_of[number]) for number, each in enumerate(batch)]
        self._cache_embeddings(group, reads)
        with tasks.shared(spark, {plan.run.proteome: plan for plan in plans}) as sent:
            output = Output(self._store, self.flow.broadcast, sent)
            named = [f"{read.request.name} ({read.size:,} proteins)" for read in reads[:3]]
            with self.stages.stage("search", ", ".join(named) + ", ..." * (len(batch) > 3)):
                parts = self._gathered(group.parts(reads, self.flow.settings.search.wave_size), batch, output)
            with self.stages.stage("score"):
                scored = self._scored(parts, plans, output, len(writers))
            with self.stages.stage("write"):
                for each in batch:
                    require_unfinished(each.read.request.out, each.found_run)
                receipts = self._write(scored, plans, output)
        if hashes := {
            read.request.name: read.hashes for read, plan in zip(reads, plans, strict=True) if plan.is_stored
        }:
            sequence_index.update(self._store, hashes)
        superseded: list[str] = []
        try:
            return [self._finish(*each, superseded) for each in zip(batch, plans, receipts, strict=True)]
        finally:
            results.free(spark, self._store, superseded)

    def _gathered(self, parts: Parts, batch: list[Accepted], output: Output) -> Parts:
        flow, requests = self.flow, [each.read.request for each in batch]
        if batch[0].hits is not None:  # only ever given for a run of one proteome
            parts = flow.with_outside_hits(parts, batch[0].hits)
        else:
            parts = flow.searched(parts, {each.name: each.previous.entry for each in requests if each.previous})
            parts = parts.map(output.save_searches, searched=writing.SEARCHED)
        taxa = {text: GivenTaxon.of(self._reference.metadata, text) for text in {each.taxon for each in requests}}
        return flow.gathered(parts, {each.name: taxa[each.taxon] for each in requests}, len(batch))

    def _scored(self, parts: Parts, plans: list[Plan], output: Output, writers: int) -> DataFrame:
        """Blocks of SCORED, in a partition for each writer."""
        baselines = {plan.baseline.release_attempt: plan.baseline for plan in plans if plan.baseline}
        if baselines:
            parts = parts.map(output.old_hits, old_hits=writing.OLD_HITS)
        for baseline in baselines.values():
            files = self._reference.of_release(self._store.release(baseline.release)).sequence_files
            parts = with_rows(
                parts, baseline.donors_table, files, writing.OLD_DONORS, partial(writing.old_donors, baseline.release)
            )
        asked = {"outside": "outside" in parts.schemas, "old_donors": bool(baselines)}
        schemas = writing.SCORED | {name: schema for name, schema in writing.SCORED_IF_ASKED.items() if asked[name]}
        return blocks.computed_once(blocks.shuffled(parts.to_blocks(output.scored, schemas), writers))

    def _write(self, scored: DataFrame, plans: list[Plan], output: Output) -> list[dict[str, Any]]:
        """The folders and Delta are written side by side. Returns each proteome's receipt."""
        written = blocks.map_blocks(scored.sortWithinPartitions("sender"), output.write, writing.WRITTEN)
        jobs: list[Callable[[], Any]] = [partial(writing.receipts_of, written, plans)]
        if stored := [plan.attempt for plan in plans if plan.is_stored]:
            rows = blocks.rows_of(blocks.having(scored, ["results"]).sortWithinPartitions("sender"), "results")
            rows = rows.where(rows["attempt"].isin(stored))
            jobs.append(partial(delta.append, self._store, results.TABLE, rows, rows_per_file=_ROWS_PER_FILE))
        with blocks.task_errors():
            return tasks.side_by_side(lambda job: job(), jobs)[0]

    def _cache_embeddings(self, group: Group, reads: list[ReadProteome]) -> None:
        """Rounds of them are committed as they are computed, so that an interruption loses little."""
        for read in reads if self._reference.release.recipe.embeddings and not self._reference.read_only else ():
            for proteins in group.proteins(read).parts(self.flow.settings.search.wave_size):
                with_embeddings(self._reference, valid(proteins), read.request.name)

    def _finish(self, accepted: Accepted, plan: Plan, receipt: dict[str, Any], superseded: list[str]) -> Summary:
        """Tell what the executors found, and commit. The attempts that this replaces are added to `superseded`."""
        request = accepted.read.request
        for warning in sorted(set(receipt["warnings"]) - self._warned):
            self._warned.add(warning)
            log.warning("%s", warning)
        if receipt["note"]:
            tell = log.warning if request.taxon else log.info  # the user's own taxon is not the one in use
            tell("%s: %s", request.name, receipt["note"])
        require_unfinished(request.out, accepted.found_run)
        run = msgspec.json.decode(receipt["run"], type=Run)
        summary = write_run(request.out, msgspec.structs.replace(run, seconds=self.stages.seconds))
        if plan.is_stored:
            superseded += results.commit(
                self._store, self.planner.entry(accepted, plan, receipt, summary), replace=self._replace
            )
        log.info("%s", summary)
        return summary


def compare(spark: SparkSession, out: str, summaries: list[Summary]) -> None:
    """Write the page that compares the proteomes, in a task if that can reach their folders."""
    folders, nothing = [summary.folder for summary in summaries], pa.schema({"done": pa.bool_()})

    def write(_: None) -> pa.Table:
        write_comparison(out, folders)
        return nothing.empty_table()

    if tasks.executors_reach(spark, out):
        tasks.collect(spark, [None], write, nothing)
    else:
        write(None)
