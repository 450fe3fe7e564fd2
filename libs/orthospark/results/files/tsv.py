"""Tab-separated text, made a column at a time."""

import io
from collections.abc import Iterable, Mapping
from functools import cache
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays, files
from orthospark.core.schemas import SCORE_SCALE

type Column = pa.Array | pa.ChunkedArray

# A spreadsheet runs a cell that starts with one of these, also after spaces or inside quotes.
_STARTS_FORMULA = np.isin(np.arange(256), list(b'=+-@" '))


def content(texts: pa.Array) -> memoryview:
    """The bytes of all the texts, end to end."""
    return arrays.unpacked(texts)[0].data


def one_line(texts: pa.Array) -> pa.Array:
    """The texts with spaces for tabs, line ends and other control characters."""
    clean = arrays.unpacked(texts)[0].min(initial=32) >= 32
    return texts if clean else pc.replace_substring_regex(texts, r"[\x00-\x1f]", " ")


def inert(texts: pa.Array) -> pa.Array:
    """Cells that a spreadsheet shows as text: an apostrophe goes before what it would take for a formula."""
    texts = one_line(texts.fill_null(""))
    letters, offsets = arrays.unpacked(texts)
    if not len(letters):
        return texts
    risky = _STARTS_FORMULA[letters.take(offsets[:-1], mode="clip")] & (np.diff(offsets) > 0)
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts) if risky.any() else texts


def lines(columns: Iterable[Column | str]) -> memoryview:
    """Rows with every cell exactly as given, for programs. A null is an empty cell."""
    *cells, last = (cell if isinstance(cell, str) else pc.cast(cell, pa.string()) for cell in columns)
    last = pc.binary_join_element_wise(last, "\n", "", null_handling="replace")
    return content(arrays.whole(pc.binary_join_element_wise(*cells, last, "\t", null_handling="replace")))


class Sheet:
    """A table with a header that people open in a spreadsheet, written part by part."""

    def __init__(self, stream: io.RawIOBase | IO[bytes] | pa.NativeFile, header: Iterable[str]) -> None:
        self._stream = stream
        self._header = tuple(header)
        stream.write("\t".join(self._header).encode() + b"\n")

    def write(self, columns: Mapping[str, Column]) -> None:
        cells = (arrays.whole(columns[name]) for name in self._header)
        self._stream.write(lines(inert(cell) if pa.types.is_string(cell.type) else cell for cell in cells))


def write_statistics(path: str, table: pa.Table) -> None:
    """A table whose fractions are never negative, and may be as small as p-values. They get six digits."""
    columns = {
        name: pa.array([f"{value:.6g}" for value in column.to_pylist()], pa.string())
        if pa.types.is_floating(column.type)
        else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    with files.create(path) as stream:
        Sheet(stream, table.column_names).write(columns)


@cache
def _decimals(scale: int, digits: int) -> pa.Array:
    return pa.array([f"{number / scale:.{digits}f}" for number in range(1001)])


def scores(thousandths: np.ndarray | Column) -> pa.Array:
    return _decimals(SCORE_SCALE, 3).take(thousandths)


def percents(values: Column) -> pa.Array:
    tenths = pc.min_element_wise(pc.round(pc.multiply(values, 10)), 1000, skip_nulls=False)
    return _decimals(10, 1).take(pc.cast(tenths, pa.int16()))
