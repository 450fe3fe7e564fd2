"""Small steps between Arrow and NumPy that every kernel needs."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import xxhash


def hashes(texts: Iterable[str] | pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The identity of each sequence or group id. It equals Spark's xxhash64 of the same text."""
    values = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
    return np.fromiter((xxhash.xxh64_intdigest(text.encode(), seed=42) for text in values), np.uint64).view(np.int64)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def unnest(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """A column of lists as offsets from 0, and the values that they index."""
    lists = whole(lists)
    offsets = lists.offsets.to_numpy().astype(np.int64) if len(lists) else np.zeros(1, np.int64)
    return offsets - offsets[0], lists.flatten().to_numpy(zero_copy_only=False)


def nest(owners: np.ndarray, values: np.ndarray | pa.Array, count: int) -> pa.ListArray:
    """One list for each of `count` owners, from values sorted by owner."""
    return pa.ListArray.from_arrays(np.searchsorted(owners, np.arange(count + 1)).astype(np.int32), values)


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """For each value, the number of the list that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def places_in_runs(keys: np.ndarray) -> np.ndarray:
    """Each element's position within its run of equal keys."""
    positions = np.arange(len(keys))
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return positions - np.maximum.accumulate(np.where(starts, positions, 0))


def positions_in(sorted_keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key stands among the sorted keys, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(sorted_keys, wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == wanted, found, -1)
