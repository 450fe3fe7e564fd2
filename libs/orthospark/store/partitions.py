"""Reading a partition of a Delta table with pyarrow, and refusing one that is not what was written."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from orthospark.core import files
from orthospark.core.errors import DamageError
from orthospark.core.schemas import DONORS
from orthospark.store import checksums
from orthospark.store.manifest import Contents, Shard

SEQUENCES = pa.schema(
    [*DONORS, ("family", pa.int64()), ("role", pa.int8()), ("length", pa.int32()), ("sequence", pa.string())]
)
_BATCH_ROWS = 32_768


class DataFile(NamedTuple):
    """As Delta's log describes it."""

    path: str
    size: int
    rows: int | None  # None where the writer kept no statistics
    footer: str | None = None  # its checksum, if the file is still the one that was written

    @property
    def key(self) -> str:
        return checksums.of_bytes(files.name_of(self.path).encode())


@dataclass(frozen=True)
class Partition:
    """One attempt's rows in a table, or one shard of them. OPTIMIZE may merge, split and reorder its files."""

    folder: str
    files: tuple[DataFile, ...]

    def batches(self, columns: list[str] | None = None, optional: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        """The `optional` columns are added where the files have them."""
        for file in self.files:
            with opened(file) as parquet:
                count, names = 0, columns and [*columns, *(n for n in optional if n in parquet.schema_arrow.names)]
                for batch in parquet.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                    count += len(batch)
                    yield _in_plain_types(batch.select(names) if names else batch)
                if count != parquet.metadata.num_rows:
                    raise DamageError(f"only {count:,} of its rows can be read", file.path)

    def read(self, schema: pa.Schema) -> pa.Table:
        with files.naming_damage(self.folder):
            return pa.Table.from_batches((batch.cast(schema) for batch in self.batches(schema.names)), schema)

    def measure(self) -> Contents:
        return checksums.summed([*map(checksums.of_rows, self.batches()), self.footers()])

    def footers(self) -> Contents:
        """The part of its Contents that the rows alone do not tell."""
        return Contents(rows=0, footers={file.key: _footer_checksum(file) for file in self.files})

    def expecting(self, expected: Contents) -> Partition:
        """The same, with each file's footer checked whenever it is opened."""
        return Partition(
            self.folder, tuple(file._replace(footer=expected.footers.get(file.key)) for file in self.files)
        )

    def is_rewritten(self, expected: Contents) -> bool:
        """Whether another program wrote these files. Their pages' checksums then say nothing of the original rows."""
        return expected.checksum is not None and not all(file.key in expected.footers for file in self.files)

    def require_count(self, expected: Contents) -> None:
        """The quick check, which opens no file."""
        counts = [file.rows for file in self.files if file.rows is not None]
        if not self.files and expected.rows != 0:
            raise DamageError("Delta's log lists none of its files", self.folder)
        if len(counts) == len(self.files):
            self._require_rows(sum(counts), expected)

    def verify(self, expected: Contents, found: Contents | None = None) -> None:
        """The whole check, which reads every row unless the partition has just been measured."""
        self.require_count(expected)
        found = found or self.measure()
        self._require_rows(found.rows or 0, expected)
        if expected.checksum not in (None, found.checksum):
            place = self.files[0].path if len(self.files) == 1 else self.folder
            raise DamageError("its rows are not those that were written", place)

    def _require_rows(self, rows: int, expected: Contents) -> None:
        if expected.rows not in (None, rows):
            raise DamageError(f"it has {rows:,} rows, where {expected.rows:,} were written", self.folder)


class StoredShard(Shard, frozen=True, kw_only=True):
    """A shard with the files that hold it now."""

    partition: Partition

    @classmethod
    def of(cls, shard: Shard, partition: Partition) -> StoredShard:
        return cls(**msgspec.structs.asdict(shard), partition=partition)

    @property
    def entry(self) -> Shard:
        """What the manifest keeps of it."""
        return Shard(**{name: getattr(self, name) for name in Shard.__struct_fields__})

    def read(self, columns: list[str]) -> pa.Table:
        return self.partition.read(sequence_columns(columns))


def sequence_columns(names: Iterable[str]) -> pa.Schema:
    return pa.schema(map(SEQUENCES.field, names))


@contextlib.contextmanager
def opened(file: DataFile) -> Iterator[pq.ParquetFile]:
    """Any failure to read the file within the block becomes an error that names it."""
    size = files.info(file.path).size
    if size is None:
        raise DamageError("the file is missing", file.path)
    if size != file.size:
        raise DamageError(f"it has {size:,} bytes, where {file.size:,} were written", file.path)
    with files.naming_damage(file.path), files.open_parquet(file.path) as parquet:
        if file.footer and file.footer != _footer_checksum(file):
            raise DamageError("its footer's checksum does not match", file.path)
        groups = sum(parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups))
        if groups != parquet.metadata.num_rows or file.rows not in (None, groups):
            raise DamageError("its count of rows is wrong", file.path)
        yield parquet


def _in_plain_types(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Other writers, such as delta-rs, record Arrow types whose buffers the kernels would misread."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind) or pa.types.is_large_list(kind):
            return pa.list_(plain(kind.value_type))
        return pa.string() if kind in (pa.string_view(), pa.large_string()) else kind

    return batch.cast(pa.schema((field.name, plain(field.type)) for field in batch.schema))


def _footer_checksum(file: DataFile) -> str:
    """A Parquet file ends with its footer, the footer's length in four bytes, and four more."""
    length = int.from_bytes(files.read_end(file.path, 8)[:4], "little")
    return checksums.of_bytes(files.read_end(file.path, length + 8))
