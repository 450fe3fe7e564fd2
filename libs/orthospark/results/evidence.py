"""evidence/: the tables behind a result, which let `explain` and `export` work without the store.

Each table is one Arrow file, and its n-th batch belongs to the n-th part of the proteome.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import pyarrow as pa

from orthospark.core import files, schemas
from orthospark.core.errors import InputError
from orthospark.core.run import Run
from orthospark.go.ontology import Ontology
from orthospark.results import layout
from orthospark.results.drafts import draft


@dataclass(frozen=True)
class Evidence:
    """All that is known of a range of records. Each table has the schema of its name."""

    proteins: pa.Table  # invalid records included
    scores: pa.Table = field(default_factory=schemas.SCORES.empty_table)
    calls: pa.Table = field(default_factory=schemas.CALLS.empty_table)
    hits: pa.Table = field(default_factory=schemas.HITS.empty_table)
    donors: pa.Table = field(default_factory=schemas.DONORS.empty_table)  # those that the hits name
    orthogroups: pa.Table = field(default_factory=schemas.ORTHOGROUPS.empty_table)
    groups: pa.Table = field(default_factory=schemas.GROUPS.empty_table)  # those that are assigned
    support: pa.Table = field(default_factory=schemas.SUPPORT.empty_table)

    def of_record(self, record: int) -> "Evidence":
        narrowed = {
            name: table.filter(table["record"].to_numpy() == record)
            for name, table in vars(self).items()
            if "record" in table.column_names
        }
        return replace(self, **narrowed)


def _without(schema: pa.Schema, *names: str) -> pa.Schema:
    return pa.schema(column for column in schema if column.name not in names)


_KEPT = {
    "proteins": _without(schemas.PROTEINS, "sequence", "hash"),
    "scores": schemas.SCORES,
    "calls": schemas.CALLS,
    "hits": _without(schemas.HITS, "identities", "donor_length"),
    "donors": _without(schemas.DONORS, "groups"),
    "orthogroups": schemas.ORTHOGROUPS,
    "groups": schemas.GROUPS,
    "support": schemas.SUPPORT,
}
_OPTIONS = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)


def _table_path(folder: str, name: str) -> str:
    return files.join(folder, layout.EVIDENCE, f"{name}.arrow")


def remove_evidence(folder: str) -> None:
    """Delete the files that EvidenceWriter and the report keep, and nothing that a user has put beside them."""
    for name in _KEPT:
        files.remove(_table_path(folder, name))
    for name in (layout.ONTOLOGY, layout.PROFILE):
        files.remove(files.join(folder, name))
    evidence = files.join(folder, layout.EVIDENCE)
    if files.is_folder(evidence) and not files.list_folder(evidence):
        files.remove(evidence)


class EvidenceWriter:
    """Its files take their names when `drafts` closes."""

    def __init__(self, drafts: ExitStack, folder: str) -> None:
        self._drafts, self._folder = drafts, folder
        self._writers = {name: self._start(_table_path(folder, name), schema) for name, schema in _KEPT.items()}

    def add(self, evidence: Evidence) -> None:
        for name, schema in _KEPT.items():
            table = getattr(evidence, name).select(schema.names).cast(schema)
            columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
            self._writers[name].write_batch(pa.record_batch(columns, schema))

    def add_ontology(self, ontology: Ontology) -> None:
        self._start(files.join(self._folder, layout.ONTOLOGY), ontology.table.schema).write_table(ontology.table)

    def _start(self, path: str, schema: pa.Schema) -> pa.ipc.RecordBatchFileWriter:
        stream = self._drafts.enter_context(draft(path))
        return self._drafts.enter_context(pa.ipc.new_file(stream, schema, options=_OPTIONS))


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
        with _reading(files.join(self.path, layout.ONTOLOGY)) as reader:
            return Ontology(reader.read_all())

    @cached_property
    def proteins(self) -> pa.Table:
        with _reading(_table_path(self.path, "proteins")) as reader:
            return reader.read_all()

    def parts(self, *names: str) -> Iterator[Evidence]:
        """Each part, with its proteins and the named tables."""
        return (self._part(part, ("proteins", *names)) for part in range(self.proteins["record"].num_chunks))

    def evidence_of(self, record: int) -> Evidence:
        part = next(n for n, records in enumerate(self.proteins["record"].chunks) if record in records.to_numpy())
        return self._part(part, _KEPT).of_record(record)

    def _part(self, part: int, names: Iterable[str]) -> Evidence:
        tables = {}
        for name in names:
            with _reading(_table_path(self.path, name)) as reader:
                tables[name] = pa.Table.from_batches([reader.get_batch(part)])
        return Evidence(**tables)


@contextmanager
def _reading(path: str) -> Iterator[pa.ipc.RecordBatchFileReader]:
    with files.open_bytes(path) as stream:
        try:
            yield pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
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
    found = [ResultFolder(path) for path in members if files.exists(files.join(path, layout.RUN))]
    if not found:
        raise InputError(f"holds no finished results: there is no {layout.RUN} in it or in its subfolders", folder)
    return found
