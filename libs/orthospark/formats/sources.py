"""What every source of reference proteins yields, and the source made of plain files."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays, files, schemas
from orthospark.core.errors import InputError
from orthospark.formats.annotations import stream_annotations
from orthospark.formats.fasta import Records, header_taxa, stream_records
from orthospark.formats.groups import read_groups
from orthospark.formats.ids import KnownIds, short_ids
from orthospark.go.taxonomy import Taxonomy

_MEMBERS_PER_BATCH = 1_000_000


@dataclass
class Source:
    """The streams are lazy and independent of each other. Each batch has one of the SOURCE_* schemas."""

    description: str
    streams: list[Iterable[pa.RecordBatch]]
    taxonomy: Taxonomy = field(default_factory=Taxonomy.empty)
    notes: list[str] = field(default_factory=list)  # filled as the streams are drained


class Gate:
    """Lets each gene of a file through once, if it has a valid sequence, and keeps count of the others."""

    def __init__(self, path: str, *, remembers: bool = True) -> None:
        """Without memory, repeats are found only within a block. That suits a dump too large to keep ids of."""
        self._path, self._remembers = path, remembers
        self._genes, self._sequences = np.zeros(0, np.int64), np.zeros(0, np.int64)  # hashes, sorted by gene
        self._counts = Counter[str]()
        self._first_problem = ""

    def admit(self, records: Records) -> np.ndarray:
        problems = dict.fromkeys(np.flatnonzero(pc.equal(records.ids, "")).tolist(), "the header has no id")
        problems |= records.cleaned.problems
        if problems and not self._first_problem:
            self._first_problem = f"line {records.lines[min(problems)]}: {problems[min(problems)]}"
        kept = np.ones(len(records.ids), bool)
        kept[list(problems)] = False
        if self._remembers or pc.count_distinct(records.ids).as_py() < len(kept):
            kept[self._repeats(records, np.flatnonzero(kept))] = False
        admitted = int(kept.sum())
        self._counts.update(admitted=admitted, invalid=len(problems), repeated=len(kept) - admitted - len(problems))
        return kept

    def _repeats(self, records: Records, places: np.ndarray) -> np.ndarray:
        genes = arrays.hashes(records.ids.take(places))
        sequences = arrays.hashes(records.cleaned.sequences.take(places))
        distinct, first = np.unique(genes, return_index=True)
        new = first[arrays.positions_in(self._genes, distinct) < 0]
        slots = np.searchsorted(self._genes, genes[new])
        seen, their_sequences = (
            np.insert(self._genes, slots, genes[new]),
            np.insert(self._sequences, slots, sequences[new]),
        )
        for place in places[their_sequences[np.searchsorted(seen, genes)] != sequences][:1]:
            problem = f"the id {records.ids[place].as_py()!r} was used before, for another sequence"
            raise InputError(problem, self._path, int(records.lines[place]))
        if self._remembers:
            self._genes, self._sequences = seen, their_sequences
        return np.delete(places, new)

    def close(self) -> list[str]:
        """Notes on what was kept out."""
        if not self._counts["admitted"]:
            raise InputError(f"no record has a valid protein sequence ({self._first_problem})", self._path)
        name, notes = files.name_of(self._path), []
        if self._counts["invalid"]:
            notes.append(f"{name}: invalid records skipped: {self._counts['invalid']:,} ({self._first_problem})")
        if self._counts["repeated"]:
            notes.append(f"{name}: exact repeats of a record skipped: {self._counts['repeated']:,}")
        return notes


def sequence_batch(records: Records, kept: np.ndarray) -> pa.RecordBatch:
    batch = pa.record_batch([records.ids, records.cleaned.sequences], schemas.SOURCE_SEQUENCES)
    return batch if kept.all() else batch.filter(kept)


def plain_source(fasta: str, annotations: str, groups: str | None = None) -> Source:
    """Genes are named as in the FASTA file. The tables may name them by UniProt accession instead."""
    for path in filter(None, (fasta, annotations, groups)):
        files.require_file(path)
    notes: list[str] = []
    stream = _plain_batches(fasta, annotations, groups, notes)
    return Source(f"{files.name_of(fasta)} with {files.name_of(annotations)}", [stream], notes=notes)


def _plain_batches(fasta: str, annotations: str, groups: str | None, notes: list[str]) -> Iterator[pa.RecordBatch]:
    gate, ids = Gate(fasta), []
    for records in stream_records(fasta):
        kept = gate.admit(records)
        ids.append(records.ids.filter(kept))
        yield sequence_batch(records, kept)
        yield _genes(records).filter(kept)
    notes += gate.close()

    known = KnownIds(pa.concat_arrays(ids))
    labels = (
        pa.record_batch(batch.columns[: len(schemas.SOURCE_LABELS)], schemas.SOURCE_LABELS)
        for batch in stream_annotations(annotations)
    )
    yield from _of_known(labels, known, annotations, fasta, notes, required=True)
    if groups:
        # One file of groups may serve several FASTA files, and need not cover each.
        members = read_groups(groups).to_batches(_MEMBERS_PER_BATCH)
        yield from _of_known(members, known, groups, fasta, notes, required=False)


def _genes(records: Records) -> pa.RecordBatch:
    def part(pattern: str) -> pa.Array:
        return pc.struct_field(pc.extract_regex(records.descriptions, pattern), "part")

    padded = pc.binary_join_element_wise(" ", records.descriptions, "")
    names = pc.list_element(pc.split_pattern_regex(padded, " O[SX]=", max_splits=1), 0)
    columns = {
        "gene": records.ids,
        "accession": short_ids(records.ids),
        "description": pc.utf8_trim_whitespace(names),
        "taxon": header_taxa(records.descriptions),
        "organism": part(r"\bOS=(?P<part>.*?)(?: [A-Z]{2}=|$)"),
    }
    return pa.record_batch(columns, schemas.SOURCE_GENES)


def _of_known(
    batches: Iterable[pa.RecordBatch], known: KnownIds, path: str, fasta: str, notes: list[str], *, required: bool
) -> Iterator[pa.RecordBatch]:
    """The rows about genes that have a sequence, under those genes' ids."""
    matched, unmatched, example = 0, 0, ""
    for batch in batches:
        positions = known.positions(batch["gene"])
        found = positions >= 0
        if not example and not found.all():
            example = batch["gene"][found.argmin()].as_py()
        matched, unmatched = matched + int(found.sum()), unmatched + int((~found).sum())
        yield batch.filter(found).set_column(0, "gene", known.ids.take(positions[found]))
    if required and not matched:
        ids = f"this file has ids such as {example!r}, and that one such as {known.ids[0].as_py()!r}"
        raise InputError(f"no protein id in common with {fasta}: {ids}", path)
    if unmatched:
        share = f"{unmatched:,} of {matched + unmatched:,} rows"
        notes.append(f"{files.name_of(path)}: {share} name no protein of {files.name_of(fasta)}, such as {example!r}")
