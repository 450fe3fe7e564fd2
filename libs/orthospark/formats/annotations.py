"""Known annotations: a GAF, a UniProt table, or rows of protein, term and optional evidence code."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core.errors import InputError
from orthospark.formats import text
from orthospark.formats.columns import EVIDENCE_CODES, NEGATION, NO_DATA, Layout, Pairs, find_layout, pairs_of
from orthospark.formats.tables import Rows, TableFile

ANNOTATIONS = pa.schema(
    [
        ("protein", pa.string()),
        ("term", pa.int32()),
        ("evidence", pa.string()),  # "" if none is given
        ("negated", pa.bool_()),
        ("date", pa.int32()),  # YYYYMMDD, or 0
        ("taxon", pa.int32()),  # or 0
    ]
)

_ASPECT_LETTERS = pa.array(["F", "P", "C"])  # in the order of ASPECTS
_NO_TERMS = "no GO terms here; expected a GAF, a UniProt table, or rows of protein and term such as GO:0005515"


def stream_annotations(path: str) -> Iterator[pa.RecordBatch]:
    """Rows that say nothing of the protein's own function are dropped: ND, contributes_to and colocalizes_with."""
    table = TableFile(path)
    layout = find_layout(table)
    count = 0
    if layout:
        for pairs in pairs_of(table, layout):
            count += len(pairs.terms)
            yield _annotations(pairs, layout)
    if not count:
        raise InputError(_NO_TERMS, path)


def _annotations(pairs: Pairs, layout: Layout) -> pa.RecordBatch:
    rows = pairs.rows.where(pairs.owners)
    evidence = evidence_codes(rows, layout)
    columns = {
        "protein": pairs.proteins,
        "term": pairs.terms,
        "evidence": evidence,
        "negated": are_negated(rows, layout),
        "date": _converted(rows, layout.date, _dates),
        "taxon": _converted(rows, layout.taxon, lambda taxa: _first_number(taxa, r"(?i)^\D*(?P<n>\d{1,9})\b")),
    }
    indirect = _converted(rows, layout.qualifier, lambda names: _has(names, "contributes.to|colocalizes.with"))
    return pa.record_batch(columns, ANNOTATIONS).filter(pc.invert(pc.or_(indirect, pc.equal(evidence, NO_DATA))))


def evidence_codes(rows: Rows, layout: Layout) -> pa.Array:
    """The column after the term may hold anything, such as the term's name, so only GO's own codes count."""

    def codes(cells: pa.Array) -> pa.Array:
        upper = pc.list_element(pc.split_pattern(pc.ascii_upper(cells), ":"), 0)  # UniProt writes IDA:UniProtKB
        return pc.if_else(pc.is_in(upper, pa.array(EVIDENCE_CODES)), upper, "")

    return _converted(rows, layout.evidence, codes)


def are_negated(rows: Rows, layout: Layout) -> pa.Array:
    return _converted(rows, layout.qualifier, lambda qualifiers: _has(qualifiers, NEGATION))


def _dates(cells: pa.Array) -> pa.Array:
    """A date that does not start with its year is ambiguous, and counts as missing."""
    digits = pc.replace_substring_regex(cells, r"^(\d{4})[-/.](\d\d)[-/.](\d\d)", r"\1\2\3")
    return _first_number(digits, r"^(?P<n>(?:19|20)\d\d[01]\d[0-3]\d)(?:$|[ T.])")


def _converted(rows: Rows, column: int | None, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """A column of few distinct values, each converted once."""
    if column is None or not (rows.widths > column).any():
        return pa.repeat(convert(pa.array([""]))[0], len(rows))
    encoded = rows.column(column).dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def _has(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, pattern, ignore_case=True)


def _first_number(cells: pa.Array, pattern: str) -> pa.Array:
    return text.captured(cells, pattern).cast(pa.int32()).fill_null(0)
