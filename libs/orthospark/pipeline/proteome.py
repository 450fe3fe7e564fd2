"""One proteome on its way through a run: what was asked for it, and what has been written of it so far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from orthospark.core import schemas
from orthospark.core.errors import InputError
from orthospark.core.proteins import Proteins
from orthospark.learning.term_model import TermModel
from orthospark.pipeline.organism import Placement
from orthospark.predictors.consensus import Merger
from orthospark.results.folder import ResultWriter
from orthospark.store.manifest import Proteome


@dataclass(frozen=True)
class Request:
    name: str
    out: str
    proteins: Proteins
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
    superseded: list[str] = field(default_factory=list)  # the attempts that its commit replaced
    reused: int = 0  # proteins whose candidate lists came from the store
    search_work: int = 0


@dataclass(frozen=True)
class Piece:
    """A proteome's records within one wave."""

    of: Ongoing
    proteins: pa.Table  # PROTEINS

    @property
    def records(self) -> np.ndarray:
        return self.proteins["record"].to_numpy()

    @property
    def is_last(self) -> bool:
        return self.records[-1] == len(self.of.request.proteins) - 1

    def __str__(self) -> str:
        first, total = self.records[0], len(self.of.request.proteins)
        part = "" if len(self.proteins) == total else f"{first + 1:,} to {first + len(self.proteins):,} of "
        return f"{self.of.request.name} ({part}{total:,} proteins)"


def waves(proteomes: Iterable[Ongoing], size: int) -> Iterator[list[Piece]]:
    """Small proteomes share a pass over the reference. Only one that is larger than a wave is cut.

    The proteomes before an unreadable one are still finished.
    """
    wave: list[Piece] = []
    try:
        for proteome in proteomes:
            for proteins in proteome.request.proteins.parts(size):
                piece = Piece(proteome, proteins)
                if sum(len(other.proteins) for other in (*wave, piece)) > size:
                    yield wave
                    wave = []
                wave.append(piece)
    except InputError:
        yield from filter(None, [wave])
        raise
    yield from filter(None, [wave])
