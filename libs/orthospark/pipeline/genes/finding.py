"""From records of nucleotides to their genes, on the executors."""

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.choices import CDS, CONTIGS, KINDS
from orthospark.core.errors import InputError
from orthospark.core.settings import Settings
from orthospark.genes import contigs, tables
from orthospark.genes.codes import genetic_code
from orthospark.genes.reading_frames import Hit
from orthospark.go.taxonomy import EUKARYOTES
from orthospark.pipeline.blocks import Tables
from orthospark.pipeline.parts import Parts
from orthospark.pipeline.reference import Reference
from orthospark.pipeline.search.homologues import with_hits
from orthospark.pipeline.search.tiers import Search
from orthospark.search.lists import Policy
from orthospark.store.metadata import ReleaseMetadata

BASES_PER_QUERY = 250  # a wave of transcripts has this many bases for each protein that a wave may have
_FRAMES = pa.schema({"hash": pa.int64(), "sequence": pa.string()})
_HITS_PER_FRAME = 3  # the best by ranking is not always one that aligns


def check_choices(kind: str | None, code: int | None) -> None:
    if kind not in (None, *KINDS):
        raise InputError(f"the kind {kind!r} is none of {', '.join(KINDS)}")
    if code is not None:
        genetic_code(code)
    if kind == CONTIGS:
        contigs.require_extra()


def is_eukaryote(metadata: ReleaseMetadata, taxon: int) -> bool:
    return EUKARYOTES in metadata.covering([taxon]).taxonomy.lineage(taxon)


def code_of_taxon(metadata: ReleaseMetadata, text: str | None, kind: str | None) -> int | None:
    """The taxonomy's genetic code, if it has one. This also refuses contigs of a eukaryote."""
    taxon = metadata.taxon(text) if text else 0
    if kind == CONTIGS and is_eukaryote(metadata, taxon):
        raise InputError(contigs.FOR_EUKARYOTES)
    return metadata.covering([taxon]).taxonomy.genetic_code(taxon)


def with_genes(parts: Parts, kind: str, reference: Reference, settings: Settings) -> Parts:
    """From `records` to `genes`."""
    if kind in (CDS, CONTIGS):
        find = tables.translated_genes if kind == CDS else tables.predicted_genes
        return parts.map(lambda part: {"genes": find(part["records"])}, genes=tables.GENES)
    policy = Policy(_HITS_PER_FRAME, False, False, False)
    search = Search(reference, policy, settings.search)
    parts = with_hits(search.run(parts.map(_frames, proteins=_FRAMES)), search)
    return parts.map(_chosen, genes=tables.GENES)


def _frames(part: Tables) -> Tables:
    sequences = tables.frame_sequences(part["records"])
    return {"proteins": pa.table([arrays.hashes(sequences), sequences], _FRAMES)}


def _chosen(part: Tables) -> Tables:
    hits = part["hits"]
    best = hits.take(np.unique(hits["record"].to_numpy(), return_index=True)[1])
    columns = (best[name].to_pylist() for name in ("record", "bit_score", "query_start", "query_end", "donor_start"))
    found = {frame: Hit(*fields) for frame, *fields in zip(*columns, strict=True)}
    return {"genes": tables.chosen_genes(part["records"], map(found.get, range(len(part["proteins"]))))}
