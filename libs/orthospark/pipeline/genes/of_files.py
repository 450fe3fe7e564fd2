"""The genes of a file of nucleotides: their proteins for the annotation, and their files for its folder."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, pairwise

import msgspec
import pyarrow as pa

from orthospark.core import files
from orthospark.core.choices import CDS, CONTIGS
from orthospark.core.errors import InputError
from orthospark.core.progress import log
from orthospark.core.settings import Settings
from orthospark.formats.queries.fasta import is_flat_file
from orthospark.formats.queries.sheet import Sample
from orthospark.genes import tables, writing
from orthospark.genes.contigs import FOR_EUKARYOTES
from orthospark.genes.flat_files import genes_of_flat_file
from orthospark.genes.gene import CodingSequence, RecordSummary
from orthospark.genes.models import genes_of_models
from orthospark.genes.reading_frames import LEAST_WITHOUT_HIT
from orthospark.genes.records import Record, read_records
from orthospark.pipeline import blocks, tasks
from orthospark.pipeline.genes.finding import BASES_PER_QUERY, code_of_taxon, is_eukaryote, with_genes
from orthospark.pipeline.parts import Parts
from orthospark.pipeline.reference import Reference
from orthospark.results.exports import named
from orthospark.results.exports.layouts import Text
from orthospark.results.exports.selection import Choice, owner_names, select
from orthospark.results.files import layout, tsv
from orthospark.results.files.folder import write_run
from orthospark.results.files.reading import ResultFolder, ResultRange

type Found = Iterator[tuple[list[CodingSequence], list[RecordSummary]]]

_RECORD_COLUMNS = ("record", "length", "proteins", "notes")
_COPIED = (layout.FOUND_PROTEINS, layout.RECORDS)
_GENES_PER_PIECE = 10_000  # whose models are held at once, unless they come as one wave or one genome
_NO_FRAME = f"no reading frame has a hit, or {LEAST_WITHOUT_HIT} residues"
_CONTIG_BASES_PER_CORE = 10_000_000  # in a wave


@dataclass
class GeneFiles:
    """Keeps one sample's files in a local `scratch` folder until its proteins are annotated."""

    sample: Sample
    scratch: str
    reference: Reference
    settings: Settings
    _note: str = ""
    _starts: list[int] = field(default_factory=lambda: [0])  # the first protein of each piece of GFF3, and their number

    def write_proteins(self) -> str:
        """Find the genes, and return the FASTA file of their proteins."""
        taken, codes, records = set[str](), Counter[int | None](), 0
        with ExitStack() as opened:
            fasta, table = (opened.enter_context(files.create(self._path(name))) for name in _COPIED)
            sheet = tsv.Sheet(table, _RECORD_COLUMNS)
            for piece in tasks.in_batches(self._found(), _GENES_PER_PIECE, lambda found: len(found[0])):
                genes = [writing.with_distinct_id(gene, taken) for found, _ in piece for gene in found]
                summaries = [summary for _, own in piece for summary in own]
                fasta.write("".join(map(writing.fasta_entry, genes)).encode())
                files.write_bytes(self._path(f"{len(self._starts)}.gff3"), "".join(writing.gff3_rows(genes)).encode())
                self._starts.append(self._starts[-1] + len(genes))
                sheet.write(_summary_columns(summaries))
                codes.update(gene.code for gene in genes if gene.residues)
                records += len(summaries)
        if not codes:
            raise InputError(f"no coding sequence was found in its {records:,} records", self.sample.fasta)
        used = " and ".join(str(code) for code, _ in codes.most_common())
        self._note = f"{codes.total():,} proteins from {records:,} nucleotide records, by genetic code {used}"
        log.info("%s: %s", self.sample.name, self._note)
        return self._path(layout.FOUND_PROTEINS)

    def deliver(self, out: str) -> None:
        """Add the files to the finished folder, the gene models with their names and terms."""
        result = ResultFolder(out)
        run, notes = result.run, [self._note]
        if self.sample.kind == CONTIGS and run.organism and is_eukaryote(self.reference.metadata, run.organism.taxon):
            notes.append(f"the hits point to {run.organism.name}; {FOR_EUKARYOTES}")
            log.warning("%s: %s", self.sample.name, notes[-1])
        with files.create(files.join(out, layout.GENES)) as stream:
            stream.write(writing.GFF3_HEADER.encode())
            for text in self._named_models(result):
                stream.write(text)
        for name in _COPIED:
            with files.open_bytes(self._path(name)) as source, files.create(files.join(out, name)) as stream:
                shutil.copyfileobj(source, stream)
        write_run(out, msgspec.structs.replace(run, notes=[*notes, *run.notes]))

    def _named_models(self, result: ResultFolder) -> Text:
        for number, (start, stop) in enumerate(pairwise(self._starts), 1):
            if files.info(path := self._path(f"{number}.gff3")).size:
                own = ResultRange(result, start, stop)
                rows = select(own, owner_names(own, None), Choice(None, False, False, None, None))
                yield from named.gff3([rows], path, ["protein_id"])

    def _path(self, name: str) -> str:
        return files.join(self.scratch, name)

    def _found(self) -> Found:
        sample = self.sample
        if is_flat_file(sample.fasta):
            return ((genes, [summary]) for genes, summary in genes_of_flat_file(sample.fasta, sample.code))
        stated = code_of_taxon(self.reference.metadata, sample.taxon, sample.kind)
        if sample.gff3:
            return iter([genes_of_models(read_records(sample.fasta), sample.gff3, sample.code, stated)])
        return self._in_waves(str(sample.kind), sample.code or stated)

    def _in_waves(self, kind: str, code: int | None) -> Found:
        size = self.settings.search.wave_size * BASES_PER_QUERY
        size = _CONTIG_BASES_PER_CORE * tasks.slots(self.reference.spark) if kind == CONTIGS else size
        waves = tasks.in_batches(read_records(self.sample.fasta), size, lambda record: len(record.bases))
        first = next(waves)
        code = code or tables.code_of([record.bases for record in first], kind)
        for wave in chain([first], waves):
            genes = list(tables.coding_sequences(self._genes_of(wave, kind, code)))
            counts = Counter(gene.record for gene in genes if gene.residues)
            lack = "no gene was found" if kind == CONTIGS else "it has no whole codon" if kind == CDS else _NO_FRAME
            notes = ([] if counts[record.id] else [record.problem or lack] for record in wave)
            yield genes, [RecordSummary(r.id, len(r.bases), counts[r.id], n) for r, n in zip(wave, notes, strict=True)]

    def _genes_of(self, wave: list[Record], kind: str, code: int | None) -> pa.Table:
        shared = {"code": code, "is_code_given": self.sample.code is not None}
        rows = [{"record": r.id, "description": r.description, "sequence": r.bases} | shared for r in wave]
        records = pa.Table.from_pylist(rows, tables.RECORDS)
        parts = Parts.of_table(
            self.reference.spark, "records", records, sum(len(r.bases) for r in wave) // BASES_PER_QUERY
        )
        with blocks.task_errors():
            return with_genes(parts, kind, self.reference, self.settings).collect("genes")["genes"]


def _summary_columns(summaries: list[RecordSummary]) -> dict[str, pa.Array]:
    cells = ((each.record, each.length, each.proteins, "; ".join(each.notes)) for each in summaries)
    return dict(zip(_RECORD_COLUMNS, map(pa.array, zip(*cells, strict=True)), strict=True))
