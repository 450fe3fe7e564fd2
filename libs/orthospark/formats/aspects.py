"""The aspects that a GAF states for its terms, for work that has no ontology."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.formats.columns import find_layout, pairs_of
from orthospark.formats.tables import TableFile

_LETTERS = pa.array(["F", "P", "C"])  # in the order of ASPECTS
_AFTER_TERM = 4  # a GAF has the term in column 5 and its aspect in column 9


def read_aspects(path: str) -> tuple[np.ndarray, np.ndarray]:
    """The file's GO numbers, sorted, and each one's position in ASPECTS."""
    table = TableFile(path)
    found: dict[int, int] = {}
    if layout := find_layout(table):
        column = layout.header.position("aspect") or layout.terms[0] + _AFTER_TERM
        for pairs in pairs_of(table, layout):
            rows = pairs.rows.where(pairs.owners)
            letters = rows.column(column)
            aspects = pc.index_in(pc.ascii_upper(letters), _LETTERS)
            rows.refuse(aspects.is_null(), "expected a GAF's aspect, F, P or C, found {}", letters)
            terms, first = np.unique(pairs.terms, return_index=True)
            found |= dict(zip(terms.tolist(), aspects.take(first).to_pylist(), strict=True))
    return np.array(sorted(found)), np.array([found[term] for term in sorted(found)])
