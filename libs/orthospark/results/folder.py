"""Claiming an output folder, and filling it with one proteome's results."""

import hashlib
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.core.run import Run
from orthospark.go.ontology import Ontology
from orthospark.results import layout, tables
from orthospark.results.changes import CHANGE_COLUMNS, Previous, change_columns, find_changes
from orthospark.results.drafts import draft
from orthospark.results.evidence import Evidence, EvidenceWriter, ResultFolder
from orthospark.results.links import Links
from orthospark.results.listing import Listing
from orthospark.results.profile import Tally
from orthospark.results.report import write_report
from orthospark.results.tsv import Sheet

_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.partial")  # what a kill leaves of files.create
_UNSAFE_IN_NAME = re.compile(r"[/\\\x00-\x1f\x7f]|^[.\s]|\s$")
_LONGEST_NAME = 200  # bytes; most file systems stop at 255


def claim(out: str, run_key: str, *, overwrite: bool) -> None:
    """Reserve a folder for the run that `run_key` identifies, or refuse before any work is done.

    The same run may always come back, since it would write the same results, unless someone has edited them.
    """
    if files.exists(out) and not files.is_folder(out):
        raise InputError("this is a file, where a folder for the results is needed", out)
    marker, held = files.join(out, layout.MARKER), _held(out)
    signature = hashlib.sha256(run_key.encode(errors="replace")).hexdigest().encode() + b"\n"
    if held and not overwrite:
        owner = files.read_bytes(marker) if files.exists(marker) else None
        if owner != signature:
            what = "another run's results" if owner else f"other files, such as {files.name_of(held[0])}"
            raise InputError(f"the folder holds {what}; choose another, or pass --overwrite", out)
        _refuse_edits(out, held)
    evidence = files.join(out, layout.EVIDENCE)
    for path in files.list_folder(out) + (files.list_folder(evidence) if files.is_folder(evidence) else []):
        if _DRAFT.fullmatch(files.name_of(path)):
            files.remove(path)
    files.write_bytes(marker, signature)


def _held(folder: str) -> list[str]:
    """The folder's entries, less what a run leaves that has written no results."""

    def is_leftover(path: str) -> bool:
        name = files.name_of(path)
        if not files.is_folder(path):
            return name == layout.MARKER or bool(_DRAFT.fullmatch(name))
        return (name == layout.EVIDENCE or files.exists(files.join(path, layout.MARKER))) and not _held(path)

    return [path for path in files.list_folder(folder) if not is_leftover(path)]


def _refuse_edits(out: str, held: list[str]) -> None:
    finished = files.info(files.join(out, layout.RUN)).mtime_ns
    for path in held:
        if finished and files.name_of(path) in layout.TABLES and files.info(path).mtime_ns > finished:
            raise InputError("it was changed after the run; choose another folder, or pass --overwrite", path)


def folder_name(proteome: str) -> str:
    """The proteome's name if a folder can have it; otherwise its safe letters and a digest that keeps it distinct."""
    encoded = proteome.encode(errors="backslashreplace")
    reserved = proteome.lower() in layout.OWN_NAMES
    if 0 < len(encoded) <= _LONGEST_NAME and not reserved and not _UNSAFE_IN_NAME.search(proteome):
        return proteome
    return f"{re.sub(r'[^A-Za-z0-9]', '_', proteome)[:60]}-{hashlib.sha256(encoded).hexdigest()[:10]}"


@dataclass(frozen=True)
class Summary:
    """What a finished folder holds. `counts` is that of run.json: proteins, each status, annotations and more."""

    proteome: str
    folder: str
    counts: dict[str, int]

    def __str__(self) -> str:
        annotated, proteins, annotations = (self.counts[name] for name in ("annotated", "proteins", "annotations"))
        return f"{self.proteome}: {annotated:,} of {proteins:,} proteins annotated with {annotations:,} terms"


class ResultWriter:
    """Writes a proteome's files part by part. Until `finish` they are drafts, and earlier results stay as they are."""

    def __init__(self, out: str, proteome: str, ontology: Ontology) -> None:
        self._out, self._proteome, self._ontology = out, proteome, ontology
        self._drafts = ExitStack()
        self._found_run = files.info(self._path(layout.RUN)).mtime_ns
        self._evidence = EvidenceWriter(self._drafts, out)
        self._scores = tables.ScoreFile(self._drafts, self._path(layout.SCORES), ontology)
        self._annotations = self._sheet(layout.ANNOTATIONS, tables.ANNOTATION_COLUMNS)
        self._proteins = self._sheet(layout.PROTEINS, tables.PROTEIN_COLUMNS)
        self._changes: Sheet | None = None
        self._tally = Tally(ontology)
        self._listing = Listing()

    def add(self, evidence: Evidence, previous: Previous | None = None) -> None:
        """Write the next range of records and, given what an earlier release said of them, their changes."""
        links = Links(evidence, self._ontology)
        with self._discarding_on_failure(), ThreadPoolExecutor(2) as pool:
            compressing = [pool.submit(self._scores.add, links), pool.submit(self._evidence.add, evidence)]
            self._annotations.write(tables.annotation_columns(self._proteome, links))
            self._proteins.write(tables.protein_columns(self._proteome, links))
            self._tally.add(links)
            changes = find_changes(links, previous) if previous else None
            if changes:
                self._changes = self._changes or self._sheet(layout.CHANGES, CHANGE_COLUMNS)
                self._changes.write(change_columns(self._proteome, links, changes))
                self._tally.add_changes(changes)
            self._listing.add(links, changes)
            for task in compressing:
                task.result()

    def finish(
        self,
        run: Run,
        *,
        information: np.ndarray | None = None,
        existing: pa.Table | None = None,
        seconds: Callable[[], dict[str, float]] | None = None,
    ) -> Summary:
        """Put the files in place, and run.json last.

        `information` is each term's content in bits, and `existing` the annotations that the proteome already had;
        both are for the report. `seconds` is asked when all else is written.
        """
        with self._drafts:
            if files.info(self._path(layout.RUN)).mtime_ns not in (None, self._found_run):
                raise InputError(
                    "another run has put its results here in the meantime; choose another folder", self._out
                )
            self._scores.flush()
            self._evidence.add_ontology(self._ontology)
            for stale in (layout.RUN, layout.CHANGES, layout.MEMBERS):
                files.remove(self._path(stale))
        written = ResultFolder(self._out)
        with files.create(self._path(layout.REMOVED)) as stream:
            sheet = Sheet(stream, tables.REMOVED_COLUMNS)
            # Only now are the cut-offs and the terms' information known, so the evidence is read back.
            for part in written.parts("scores", "calls"):
                removed = tables.removals(part.scores, self._ontology, run)
                sheet.write(tables.removed_columns(self._proteome, part, removed, self._ontology))
                self._tally.add_terms(part.calls, removed, information)
        if existing is not None:
            self._tally.add_existing(existing, written.proteins["protein"], information)
        profile = self._tally.profile()
        run.counts = {**run.counts, **profile.counts}
        files.write_bytes(self._path(layout.PROFILE), msgspec.json.encode(profile))
        write_report(self._path(layout.REPORT), run, profile, self._listing)
        run.seconds = seconds() if seconds else run.seconds
        files.write_json(self._path(layout.RUN), msgspec.to_builtins(run))
        return Summary(self._proteome, self._out, run.counts)

    @contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        """The drafts see the failure, so they delete themselves and put a full disk into words."""
        with ExitStack() as guard:
            guard.push(self._drafts)
            yield
            guard.pop_all()

    def _path(self, name: str) -> str:
        return files.join(self._out, name)

    def _sheet(self, name: str, header: tuple[str, ...]) -> Sheet:
        return Sheet(self._drafts.enter_context(draft(self._path(name))), header)
