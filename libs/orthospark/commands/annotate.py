"""`annotate`: GO terms for one proteome or thousands."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed
from functools import partial
from tempfile import TemporaryDirectory, mkdtemp

import msgspec
from pyspark.sql import DataFrame, SparkSession

from orthospark.core import files, provenance
from orthospark.core.errors import InputError
from orthospark.core.progress import Stages
from orthospark.core.settings import Settings, load_settings
from orthospark.formats.queries.fasta import find_proteomes, is_flat_file, proteome_name
from orthospark.formats.queries.sheet import Sample, read_samples
from orthospark.model.term_model import TermModel
from orthospark.pipeline.annotate.annotation import Annotator, compare
from orthospark.pipeline.annotate.flow import Flow
from orthospark.pipeline.annotate.protein_tables import is_table, proteomes_in
from orthospark.pipeline.annotate.proteome import Failures, Request, UsersFiles
from orthospark.pipeline.genes.finding import check_choices
from orthospark.pipeline.genes.of_files import GeneFiles
from orthospark.pipeline.reference import Reference
from orthospark.registry.local import follow_move
from orthospark.results.files import layout
from orthospark.results.files.claim import claim, folder_name, unclaim
from orthospark.results.files.folder import Summary
from orthospark.store import checksums
from orthospark.store.consensus import model_folder
from orthospark.store.store import Store


def annotate(
    spark: SparkSession,
    fasta: str | Sequence[str] = (),
    *,
    store: str,
    out: str,
    samples: str | None = None,
    name: str | None = None,
    release: str | None = None,
    taxon: str | int | None = None,
    kind: str | None = None,
    gff3: str | None = None,
    code: int | None = None,
    method: str = "default",
    model: str | int | None = None,
    exclude_identical: bool = False,
    hits: str | None = None,
    predictors: Mapping[str, str] | None = None,
    consensus_model: str | None = None,
    existing: str | None = None,
    read_only: bool = False,
    replace: bool = False,
    overwrite: bool = False,
    settings: Settings | None = None,
) -> list[Summary]:
    """Annotate FASTA files, folders or globs of them, Parquet or Delta tables, or the rows of a `samples` sheet.

    One proteome's files go to `out`; those of several, or of a sheet, to a folder each within it. `model` pins a
    version. `predictors` maps outside predictors' names to their files, which `consensus_model` merges if it is
    given. `replace` lets other sequences, or another method, take the place of a stored proteome's results.
    `overwrite` lets `out` be reused. A proteome that cannot be read raises InputError once the others are done.

    Nucleotides need their `kind`, or gene models in `gff3`, unless they are GenBank or EMBL files. `code` is NCBI's
    number of their genetic code.
    """
    if isinstance(fasta, DataFrame):
        raise InputError("this takes paths; `orthospark.frames.annotate` takes a DataFrame")
    settings, stages, source, out = settings or load_settings(), Stages(), Store(store), files.absolute(out)
    common = Sample(name or "", "", str(taxon) if taxon else None, dict(predictors or {}), kind=kind, code=code)
    wanted = _samples(spark, files.absolute_all(fasta), samples, changed(common, gff3=gff3 and files.absolute(gff3)))
    for sample in wanted:
        _check_nucleotides(sample)
    if len(wanted) > 1 and (hits or existing):
        raise InputError("--hits and --existing describe one proteome; annotate each by itself")
    if consensus_model and not any(sample.predictors for sample in wanted):
        raise InputError("--consensus-model merges outside predictors: name them with --with")
    reference = Reference(spark, source, source.release(release), read_only)
    if not read_only:
        source.require_writable("; pass --read-only to annotate without storing the results")
        follow_move(source.root)
    flow = Flow.of(reference, method, model, exclude_identical, settings)
    consensus = TermModel.load(model_folder(consensus_model, store)) if consensus_model else None
    for sample in wanted:
        if sample.taxon:
            reference.metadata.taxon(sample.taxon)  # a slip in the last row must not wait for the rows before it

    asked = checksums.of_bytes(
        msgspec.msgpack.encode((reference.release.attempt, flow.choices, flow.model_entry, consensus))
    )
    nested = len(wanted) > 1 or samples is not None
    folders = {sample.name: files.join(out, folder_name(sample.name)) if nested else out for sample in wanted}
    if nested:  # each folder has a key of its own, so that a batch can be repeated once a bad file is mended
        claim(out, provenance.run_key([], asked, sorted(folders)), overwrite=overwrite)
    for sample in wanted:
        read = [sample.fasta, sample.gff3, *sample.predictors.values(), hits, existing]
        for written in layout.OF_NUCLEOTIDES if sample.is_nucleotides else ():
            files.require_new(files.join(folders[sample.name], written), overwrite=True, inputs=read)
        key = provenance.run_key(read, asked, msgspec.to_builtins(sample))
        claim(folders[sample.name], key, overwrite=overwrite)

    failures, finders = Failures(is_batch=len(wanted) > 1), dict[str, GeneFiles]()

    def request(scratch: str, sample: Sample) -> Request:
        if sample.is_nucleotides:
            finder = finders[sample.name] = GeneFiles(sample, mkdtemp(dir=scratch), reference, settings)
            with stages.stage("genes", sample.name):
                sample = changed(sample, fasta=finder.write_proteins())
        return Request(sample.name, folders[sample.name], _files_of(sample), sample.taxon, consensus, hits, existing)

    with TemporaryDirectory() as scratch:
        makers = {sample.name: partial(request, scratch, sample) for sample in wanted}
        summaries = Annotator(flow, stages, replace=replace).run(makers, failures)
        for summary in (summary for summary in summaries if summary.proteome in finders):
            finders[summary.proteome].deliver(summary.folder)
    for failed in failures.errors if nested else ():
        unclaim(folders[failed])
    if nested and summaries:
        compare(spark, out, summaries)
    failures.report(len(summaries))
    return summaries


def _samples(spark: SparkSession, fasta: Sequence[str], sheet: str | None, common: Sample) -> list[Sample]:
    """`common` has what the options say of every sample. A sheet's own cells come first."""
    if bool(fasta) == bool(sheet):
        raise InputError("give FASTA files or --samples, one of the two")
    found = [_with_size(spark, each) for each in read_samples(sheet)] if sheet else _found_at(spark, fasta, common)
    if len(found) > 1 and (common.name or common.predictors or common.gff3):
        option = "--gff3 describes" if common.gff3 else "--name and --with describe"
        raise InputError(f"{option} one proteome; for several, use a sheet with --samples")
    found = [
        changed(
            sample,
            name=common.name or sample.name,
            predictors=sample.predictors | common.predictors,
            **{key: getattr(sample, key) or getattr(common, key) for key in ("taxon", "kind", "gff3", "code")},
        )
        for sample in found
    ]
    # Folders that differ only in case are one folder on macOS and Windows.
    repeated, count = Counter(sample.name.casefold() for sample in found).most_common(1)[0]
    if count > 1:
        paths = " and ".join([sample.fasta for sample in found if sample.name.casefold() == repeated][:2])
        raise InputError(f"{paths} would both be named {repeated!r}; name them in a sheet, with --samples")
    return found


def _found_at(spark: SparkSession, paths: Sequence[str], common: Sample) -> list[Sample]:
    found, kind = [], {"of_nucleotides": common.is_nucleotides}
    expanded = [each for path in paths for each in ([path] if is_table(path) else find_proteomes([path], **kind))]
    for path in dict.fromkeys(expanded):
        sizes: Mapping[str | None, int | None] = proteomes_in(spark, path) if is_table(path) else {None: None}
        found += [Sample(name or proteome_name(path, **kind), path, None, {}, name, n) for name, n in sizes.items()]
    return found


def _check_nucleotides(sample: Sample) -> None:
    check_choices(sample.kind, sample.code)
    if sample.code and not sample.is_nucleotides:
        raise InputError("--code is for nucleotides; also give --kind or --gff3", sample.fasta)
    if sum(map(bool, (sample.kind, sample.gff3, is_flat_file(sample.fasta)))) > 1:
        raise InputError("give --kind, or --gff3, or a GenBank or EMBL file: only one of them", sample.fasta)
    if sample.is_nucleotides and sample.residues is not None:
        raise InputError("nucleotides in a table go through `frames.find_proteins`", sample.fasta)


def _with_size(spark: SparkSession, sample: Sample) -> Sample:
    """A table that a sheet names is one proteome."""
    return (
        changed(sample, residues=sum(proteomes_in(spark, sample.fasta).values())) if is_table(sample.fasta) else sample
    )


def _files_of(sample: Sample) -> UsersFiles:
    predictors = {name: files.absolute(path) for name, path in sample.predictors.items()}
    size = sample.residues or files.info(sample.fasta).size or 0
    return UsersFiles(sample.fasta, predictors, size, sample.residues is not None, sample.in_table)
