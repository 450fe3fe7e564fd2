"""UniProt's flat file as a source, through Biopython."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from orthospark.core import files, schemas
from orthospark.core.arrays import unpacked
from orthospark.core.errors import InputError
from orthospark.formats import sequences, text
from orthospark.formats.annotations import NO_DATA
from orthospark.formats.fasta import Records
from orthospark.formats.sources import Gate, Source, sequence_batch

_ENTRY_START = "ID   "
# Four fifths of the file are references, comments and features, on which Biopython would spend most of its time.
_NEEDED_LINES = (_ENTRY_START, "AC", "DE   Rec", "DE   Sub", "OS", "OX", "DR   GO;", "DR   Ort", "SQ", "     ", "//")
_FULL_NAME = re.compile(r"Full=([^;{]*)")


def swissprot_source(path: str) -> Source:
    """Genes are named by their first accession. Groups are the entries' OrthoDB cross-references."""
    files.require_file(path)
    notes: list[str] = []
    return Source(f"Swiss-Prot {files.name_of(path)}", [_batches(path, notes)], notes=notes)


def _batches(path: str, notes: list[str]) -> Iterator[pa.RecordBatch]:
    gate, first_line = Gate(path), 1
    for block in text.read_blocks(path, _ENTRY_START):
        data = np.frombuffer(block + bytes(8), np.uint8)
        offsets = text.line_offsets(data)
        lines = np.flatnonzero(_start_with(data, offsets, (_ENTRY_START,))) + first_line
        if not len(lines):
            raise InputError("not UniProt's flat file, whose entries start with an ID line", path)
        needed = text.slices(data, offsets).filter(_start_with(data, offsets, _NEEDED_LINES))
        entries = _parse(unpacked(needed)[0].tobytes().decode(), lines, path)
        ids = pa.array([entry.accessions[0] for entry in entries])
        names = pa.array([_full_name(entry.description) for entry in entries], pa.string())
        records = Records(ids, names, lines, sequences.clean(pa.array([entry.sequence for entry in entries])))
        kept = gate.admit(records)
        yield sequence_batch(records, kept)
        yield _genes(entries, records).filter(kept)
        yield from _cross_references([entries[place] for place in np.flatnonzero(kept)])
        first_line += len(offsets) - 1
    if first_line == 1:
        raise InputError("the file is empty", path)
    notes += gate.close()


def _start_with(data: np.ndarray, offsets: np.ndarray, prefixes: tuple[str, ...]) -> np.ndarray:
    """Compares each line's first eight bytes as one number."""
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))[offsets[:-1]]
    found = np.zeros(len(words), bool)
    for prefix in prefixes:
        found |= words & np.uint64((1 << 8 * len(prefix)) - 1) == int.from_bytes(prefix.encode(), "little")
    return found


def _parse(content: str, lines: np.ndarray, path: str) -> list[Any]:
    from Bio import SwissProt

    entries: list[Any] = []
    try:
        for entry in SwissProt.parse(io.StringIO(content)):
            if not entry.accessions or len(entry.sequence) != entry.sequence_length:
                raise ValueError("no accession, or a sequence of another length than its ID line states")
            entries.append(entry)
        if len(entries) < len(lines):
            raise ValueError("an entry has no end")
    except (ValueError, AssertionError, IndexError) as error:  # Biopython checks with all three
        line = int(lines[min(len(entries), len(lines) - 1)])
        raise InputError(f"this entry is truncated or damaged: {error}", path, line) from error
    return entries


def _full_name(description: str) -> str | None:
    found = _FULL_NAME.search(description)
    return found[1].strip() if found else None


def _genes(entries: list[Any], records: Records) -> pa.RecordBatch:
    taxa = [int(entry.taxonomy_id[0]) if "".join(entry.taxonomy_id[:1]).isdecimal() else 0 for entry in entries]
    organisms = [entry.organism.removesuffix(".") for entry in entries]
    return pa.record_batch([records.ids, records.ids, records.descriptions, taxa, organisms], schemas.SOURCE_GENES)


def _cross_references(entries: list[Any]) -> Iterator[pa.RecordBatch]:
    labels, members = [], []
    for entry in entries:
        gene = entry.accessions[0]
        for database, *fields in entry.cross_references:
            if database == "OrthoDB" and fields:
                members.append((gene, fields[0], 0))
            elif database == "GO" and len(fields) > 1 and fields[0][3:].isdecimal():
                evidence = fields[-1].partition(":")[0]
                if evidence != NO_DATA:
                    labels.append((gene, int(fields[0][3:]), evidence, False))
    for rows, schema in ((labels, schemas.SOURCE_LABELS), (members, schemas.SOURCE_MEMBERS)):
        if rows:
            yield pa.record_batch([list(column) for column in zip(*rows, strict=True)], schema)
