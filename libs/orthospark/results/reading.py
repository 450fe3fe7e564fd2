"""Finished result folders, read back for `explain`, `export` and `evaluate`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import msgspec
import pyarrow as pa

from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.core.run import Run
from orthospark.go.ontology import Ontology
from orthospark.results import layout
from orthospark.results.evidence import KEPT, ResultPart, table_path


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
        with _reading(table_path(self.path, "proteins")) as reader:
            return reader.read_all()

    def parts(self, *names: str) -> Iterator[ResultPart]:
        """Each part, with its proteins and the named tables."""
        return (self._part(part, ("proteins", *names)) for part in range(self.proteins["record"].num_chunks))

    def evidence_of(self, record: int) -> ResultPart:
        part = next(n for n, records in enumerate(self.proteins["record"].chunks) if record in records.to_numpy())
        return self._part(part, KEPT).of_record(record)

    def _part(self, part: int, names: Iterable[str]) -> ResultPart:
        tables = {}
        for name in names:
            with _reading(table_path(self.path, name)) as reader:
                tables[name] = pa.Table.from_batches([reader.get_batch(part)])
        return ResultPart(**tables)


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
