"""BLAST's 12-column table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays

_COUNTS = ("columns", "mismatches", "gap_opens", "query_start", "query_end", "target_start", "target_end")


def blast_lines(queries: pa.ChunkedArray, targets: pa.ChunkedArray, hits: pa.Table) -> pa.Buffer:
    identity = 100 * hits["identities"].to_numpy() / hits["columns"].to_numpy()
    cells = [
        queries,
        targets,
        _one_decimal(identity),
        *(hits[name].cast(pa.string()) for name in _COUNTS),
        _scientific(hits["e_value"].to_numpy()),
        pc.binary_join_element_wise(_one_decimal(hits["bit_score"].to_numpy()), "\n", ""),
    ]
    lines = arrays.whole(pc.binary_join_element_wise(*cells, "\t"))
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _one_decimal(values: np.ndarray) -> pa.Array:
    """Few values are distinct, so Python formats each only once."""
    tenths = pa.array(np.rint(values * 10).astype(np.int64)).dictionary_encode()
    return pa.array([f"{value / 10:.1f}" for value in tenths.dictionary.to_pylist()], pa.string()).take(tenths.indices)


def _scientific(values: np.ndarray) -> pa.Array:
    visible = np.maximum(values, 1e-300)
    exponents = np.floor(np.log10(visible * 1.005)).astype(np.int32)  # so that 9.99 becomes 1.0 of the next power
    text = pc.binary_join_element_wise(
        _one_decimal(visible / 10.0**exponents), pa.array(exponents).cast(pa.string()), "e"
    )
    return pc.if_else(values < 1e-300, "0.0", text)
