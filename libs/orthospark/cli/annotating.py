"""The commands that give proteins hits and terms."""

from typing import Any

import click

from orthospark.cli import flags
from orthospark.cli.running import Invocation, invoked
from orthospark.core.choices import KINDS, METHODS

_pinned_model = flags.value("--model", "A model's version, in place of the release's champion.", "VERSION")


@click.command()
@click.argument("fasta")
@flags.store
@flags.value("--out", "The table to write, in BLAST's 12 columns.", required=True)
@flags.release
@click.option("--max-hits", type=click.IntRange(1), metavar="N", help="Hits per protein; by default 25.")
@flags.switch("--sensitive", "Search every tier as closely as the experimental one, and add the deep pass.")
@flags.exclude_identical
@flags.overwrite
@invoked
def search(run: Invocation, fasta: str, **options: Any) -> None:
    """Find each protein's homologues in a release.

    \b
    Example:
      orthospark search proteins.faa --store store --out hits.tsv
    """
    run.call("search.search", fasta, **options)


@click.command()
@click.argument("fasta", nargs=-1)
@flags.value("--samples", "A sheet with a row per proteome, in place of FASTA files.", "SHEET")
@flags.store
@flags.out
@flags.release
@flags.value("--name", "The proteome's name; by default its file's.", "NAME")
@flags.value("--taxon", "The organism: an NCBI id, a name or a lineage; by default from OX= or the hits.", "TAXON")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="What the nucleotides in FASTA are.")
@flags.value("--gff3", "Gene models, as GFF3 or GTF, on the genome in FASTA.")
@click.option("--code", type=int, metavar="N", help="NCBI's genetic code; by default from the file, taxon or genes.")
@click.option("--method", type=click.Choice(METHODS), default="default", show_default=True)
@_pinned_model
@flags.exclude_identical
@flags.value("--hits", "USEARCH's, DIAMOND's or MMseqs2's table, in place of the built-in search.")
@click.option("--with", "pairs", multiple=True, metavar="NAME=FILE", help="Merge another predictor; may repeat.")
@flags.value("--consensus-model", "A model from `consensus train` for that merge: its folder or version.", "MODEL")
@flags.value("--existing", "The proteome's present annotations, to compare in the report.")
@flags.switch("--read-only", "Leave the store untouched.")
@flags.switch("--replace", "Store these results even if the stored ones have other sequences or another method.")
@flags.overwrite
@invoked
def annotate(run: Invocation, fasta: tuple[str, ...], pairs: tuple[str, ...], **options: Any) -> None:
    """Give GO terms to the proteins of FASTA files, folders or globs, or of Parquet or Delta tables.

    Nucleotides need --kind or --gff3, unless they are GenBank or EMBL files.

    \b
    Example:
      orthospark annotate proteins.faa --store store --out results --taxon "Oryza sativa"
    """
    run.call("annotate.annotate", fasta, predictors=flags.named_files(pairs), **options)
    _point_to(options["out"])


@click.command()
@flags.store
@flags.out
@flags.release
@_pinned_model
@flags.overwrite
@invoked
def reannotate(run: Invocation, **options: Any) -> None:
    """Bring every stored proteome to a release, and list what changed.

    \b
    Example:
      orthospark reannotate --store store --out results-2027
    """
    if run.call("reannotate.reannotate", **options):
        _point_to(options["out"])


@click.group()
def consensus() -> None:
    """Merge several predictors' files, as CrowdGO does.

    \b
    Example:
      orthospark consensus predict interproscan=ips.tsv pannzer=GO.out --ontology go-basic.obo --out merged
    """


_pairs = click.argument("pairs", nargs=-1, required=True, metavar="NAME=FILE...")
_content = flags.value("--annotations", "Annotations from which to take the terms' information content.")
_optional_store = flags.value("--store", "A store: for information content, and to keep models by version.", "DIR")


@consensus.command("train")
@_pairs
@flags.value("--truth", "The proteins' true terms, newer than the predictors' databases.", required=True)
@flags.ontology
@flags.value("--model", "The folder for the model.", "DIR", required=True)
@_content
@_optional_store
@flags.release
@flags.overwrite
@invoked
def consensus_train(run: Invocation, pairs: tuple[str, ...], **options: Any) -> None:
    """Learn how far to trust each predictor.

    \b
    Example:
      orthospark consensus train interproscan=ips.tsv pannzer=GO.out \\
        --truth truth.tsv --ontology go-basic.obo --model model
    """
    run.call("consensus.consensus_train", flags.named_files(pairs), **options)
    click.echo(f"The model is in {options['model']}")


@consensus.command("predict")
@_pairs
@flags.ontology
@flags.out
@flags.value("--model", "A model's folder or version; without one the merge is untrained.", "MODEL")
@flags.value("--name", "The proteome's name in the results.", "NAME", default="consensus")
@_content
@_optional_store
@flags.release
@flags.overwrite
@invoked
def consensus_predict(run: Invocation, pairs: tuple[str, ...], **options: Any) -> None:
    """Merge the predictors into one scored set of terms.

    \b
    Example:
      orthospark consensus predict interproscan=ips.tsv pannzer=GO.out \\
        --ontology go-basic.obo --model model --out merged
    """
    click.echo(run.call("consensus.consensus_predict", flags.named_files(pairs), **options))
    _point_to(options["out"])


def _point_to(folder: str) -> None:
    click.echo(f"The results are in {folder}; open {folder.rstrip('/')}/report.html")


COMMANDS = (search, annotate, reannotate, consensus)
