"""One proteome on its way through a run: what was asked for it, and what has been written of it so far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import schemas
from orthospark.core.errors import InputError
from orthospark.learning.term_model import TermModel
from orthospark.pipeline.organism import Placement
from orthospark.predictors.consensus import Merger
from orthospark.results.folder import ResultWriter
from orthospark.store.manifest import Proteome


@dataclass(frozen=True)
class Request:
    name: str
    out: str
    proteins: pa.Table  # PROTEINS
    taxon: str | None = None
    outside: pa.Table = field(default_factory=schemas.SUPPORT.empty_table)  # other predictors' terms
    predictors: list[str] = field(default_factory=list)  # their names
    consensus: TermModel | None = None
    hits: pa.Table | None = None  # another aligner's, from `outside_hits`
    existing: pa.Table | None = None  # PREDICTIONS: the proteome's own annotations, for the report
    previous: Proteome | None = None  # the results that changes are listed against
    notes: list[str] = field(default_factory=list)


@dataclass
class Ongoing:
    request: Request
    attempt: str
    run_digest: str
    is_stored: bool  # False for a read-only run, and where the store has these very results
    writer: ResultWriter
    merger: Merger | None
    placement: Placement | None = None
    result_files: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    reused: int = 0  # proteins whose candidate lists came from the store
    search_work: int = 0


@dataclass(frozen=True)
class Piece:
    """A proteome's records within one wave."""

    of: Ongoing
    proteins: pa.Table
    is_last: bool

    @property
    def records(self) -> np.ndarray:
        return self.proteins["record"].to_numpy()


def valid(proteins: pa.Table) -> pa.Table:
    return proteins.filter(pc.is_null(proteins["problem"]))


def waves(proteomes: Iterable[Ongoing], size: int) -> Iterator[list[Piece]]:
    """Small proteomes share a pass over the reference. Only one that is larger than a wave is cut.

    The proteomes before an unreadable one are still finished.
    """
    wave: list[Piece] = []
    try:
        for proteome in proteomes:
            proteins = proteome.request.proteins
            for start in range(0, len(proteins), size):
                piece = Piece(proteome, proteins.slice(start, size), start + size >= len(proteins))
                if sum(len(other.proteins) for other in (*wave, piece)) > size:
                    yield wave
                    wave = []
                wave.append(piece)
    except InputError:
        yield from filter(None, [wave])
        raise
    yield from filter(None, [wave])
