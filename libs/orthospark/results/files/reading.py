"""Finished result folders, read back for the commands that need no store."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache

import msgspec
import pyarrow as pa

from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.core.run import Run
from orthospark.go.ontology import Ontology
from orthospark.results.files import layout
from orthospark.results.files.evidence import KEPT, ResultPart, table_path

_CALL_FIELDS = [KEPT["calls"].get_field_index(name) for name in ("record", "term", "score")]


class ResultFolder:
    """One proteome's results, read back."""

    def __init__(self, path: str) -> None:
        self.path = path

    @cached_property
    def run(self) -> Run:
        path = files.join(self.path, layout.RUN)
        try:
            return msgspec.json.decode(files.read_bytes(path), type=Run)
        except msgspec.DecodeError as error:
            raise InputError(f"not a record of an orthospark run ({error})", path) from error

    @cached_property
    def ontology(self) -> Ontology:
        path = files.join(self.path, layout.ONTOLOGY)
        content = files.read_bytes(path)
        with _naming_damage(path):
            return _ontology_of(content)

    @cached_property
    def proteins(self) -> pa.Table:
        with _reading(table_path(self.path, "proteins")) as reader:
            return reader.read_all()

    @cached_property
    def names(self) -> pa.Table:
        """NAMES. There are none in a consensus that was made without a store, nor in a folder of format 1."""
        if not self._has("names"):
            return KEPT["names"].empty_table()
        with _reading(table_path(self.path, "names")) as reader:
            return reader.read_all()

    def _has(self, table: str) -> bool:
        """A folder of format 1 lacks these two tables, and its run.json shows it."""
        if table == "names":
            return "named" in self.run.counts
        return table != "near_misses" or bool(self.run.features)

    def calls(self) -> pa.Table:
        """The record, term and score of each row of annotations.tsv. Their bulky evidence is not read."""
        with _reading(table_path(self.path, "calls"), _CALL_FIELDS) as reader:
            return reader.read_all()

    def parts(self, *names: str) -> Iterator[ResultPart]:
        """Each part, with its proteins and the named tables."""
        return (self._part(part, ("proteins", *names)) for part in range(self.proteins["record"].num_chunks))

    def evidence_of(self, record: int) -> ResultPart:
        part = next(n for n, records in enumerate(self.proteins["record"].chunks) if record in records.to_numpy())
        return self._part(part, KEPT).of_record(record)

    def _part(self, part: int, names: Iterable[str]) -> ResultPart:
        tables = {}
        for name in filter(self._has, names):
            with _reading(table_path(self.path, name)) as reader:
                tables[name] = pa.Table.from_batches([reader.get_batch(part)])
        return ResultPart(**tables)


class ResultRange(ResultFolder):
    """The records from `start` and before `stop`, so that a large proteome need not be held whole."""

    def __init__(self, whole: ResultFolder, start: int, stop: int) -> None:
        super().__init__(whole.path)
        self._chunks, self._records = whole.proteins["record"].chunks, range(start, stop)
        self.proteins, self.names = self._within(whole.proteins), self._within(whole.names)

    def parts(self, *names: str) -> Iterator[ResultPart]:
        for part, records in enumerate(self._chunks):
            if records[0].as_py() < self._records.stop and self._records.start <= records[-1].as_py():
                tables = vars(self._part(part, ("proteins", *names)))
                yield ResultPart(**{name: self._within(table) for name, table in tables.items()})

    def _within(self, table: pa.Table) -> pa.Table:
        if "record" not in table.column_names:
            return table
        records = table["record"].to_numpy()
        return table.filter((records >= self._records.start) & (records < self._records.stop))


@lru_cache(maxsize=2)
def _ontology_of(content: bytes) -> Ontology:
    """The proteomes of one run have the same file, so it is unpacked once."""
    ontology = Ontology(pa.ipc.open_file(content).read_all())
    # Format 1 did not keep which terms it held too vague to report, and they were fewer.
    return ontology if "vague" in ontology.table.column_names else ontology.with_vague(ontology.not_for_annotation)


@contextmanager
def _reading(path: str, fields: list[int] | None = None) -> Iterator[pa.ipc.RecordBatchFileReader]:
    with files.open_bytes(path) as stream, _naming_damage(path):
        yield pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields))


@contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"the file is damaged ({error}); annotate the proteome again", path) from error


def open_results(folder: str) -> list[ResultFolder]:
    """The results in a folder: one proteome's, or those in its subfolders."""
    if not files.is_folder(folder):
        raise InputError("no such folder", folder)
    if files.exists(files.join(folder, layout.RUN)):
        return [ResultFolder(folder)]
    listing = files.join(folder, layout.MEMBERS)
    names = files.read_json(listing) if files.exists(listing) else map(files.name_of, files.list_folder(folder))
    members = (files.join(folder, name) for name in names)
    found = [ResultFolder(path) for path in members if _holds_annotations(path)]
    if not found:
        raise InputError(f"holds no finished results: there is no {layout.RUN} in it or in its subfolders", folder)
    return found


def _holds_annotations(folder: str) -> bool:
    """The folders of `enrich` and `evaluate` have a run.json too."""
    finished, *kept = (files.join(folder, name) for name in (layout.RUN, layout.EVIDENCE, layout.SCORES))
    return files.exists(finished) and any(map(files.exists, kept))
