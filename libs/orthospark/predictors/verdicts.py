"""The last step of every method: propagate the scores, apply the taxon's rules, and cut."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.arrays import pair_keys
from orthospark.core.run import Cutoff
from orthospark.core.schemas import SCORE_SCALE, SCORES, Verdict
from orthospark.go.ontology import ASPECTS, Ontology
from orthospark.go.propagation import propagate
from orthospark.go.term_sets import most_specific


@dataclass(frozen=True)
class Scored:
    """Scored terms before the last step: in any order, with or without their ancestors."""

    records: np.ndarray
    terms: np.ndarray  # indexes in the ontology
    scores: np.ndarray  # from 0 to 1
    supported: np.ndarray  # False where only the term's frequency speaks for it

    @classmethod
    def certain(cls, records: np.ndarray, terms: np.ndarray) -> "Scored":
        return cls(records, terms, np.ones(len(terms), np.float32), np.ones(len(terms), bool))

    @classmethod
    def joined(cls, parts: Iterable["Scored"]) -> "Scored":
        nothing = cls.certain(np.zeros(0, np.int32), np.zeros(0, np.int32))
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in (nothing, *parts)), strict=True)))

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(self.records[rows], self.terms[rows], self.scores[rows], self.supported[rows])


@dataclass(frozen=True)
class TaxonRules:
    """The terms that cannot be confident in one taxon. Each mask includes its terms' descendants."""

    forbidden: np.ndarray
    outside_clade: np.ndarray


def decide(
    scored: Scored,
    ontology: Ontology,
    cutoffs: Mapping[str, Cutoff],
    rules: TaxonRules | None = None,
) -> tuple[pa.Table, np.ndarray]:
    """The SCORES table, and the numbers of its rows that hold the most specific confident terms.

    A vague term may be confident, but is never the most specific.
    """
    points = np.rint(scored.scores * SCORE_SCALE)
    needed = np.array([round(cutoffs[aspect].score * SCORE_SCALE) for aspect in ASPECTS])[ontology.aspects]
    # The lowest bit travels up with each score, and tells whether evidence or mere frequency earned it.
    marked = (2 * points + scored.supported) * (points > 0)
    records, terms, marked = propagate(ontology, scored.records, scored.terms, marked)
    below_root = ~ontology.is_root[terms]
    records, terms, marked = records[below_root], terms[below_root], marked[below_root].astype(np.int16)
    pairs, best = pair_keys(records, terms), marked >> 1

    verdicts = np.where(marked & 1, np.int8(Verdict.BELOW_CUTOFF), np.int8(Verdict.PRIOR_ONLY))
    passed = scored.take(np.flatnonzero(scored.supported & (points > 0) & (points >= needed[scored.terms])))
    verdicts[_rows_at_or_above(ontology, pairs, passed.records, passed.terms)] = Verdict.CONFIDENT
    if rules is not None:
        verdicts[rules.outside_clade[terms] & (verdicts != Verdict.PRIOR_ONLY)] = Verdict.OUTSIDE_CLADE
        verdicts[rules.forbidden[terms]] = Verdict.FORBIDDEN

    table = pa.table([records, ontology.numbers[terms], best, verdicts], SCORES)
    confident = np.flatnonzero(verdicts == Verdict.CONFIDENT)
    return table, confident[most_specific(ontology, records[confident], terms[confident])]


def _rows_at_or_above(ontology: Ontology, pairs: np.ndarray, records: np.ndarray, terms: np.ndarray) -> np.ndarray:
    records, terms, _ = propagate(ontology, records, terms, np.ones(len(terms), np.float32))
    rows = arrays.positions_in(pairs, pair_keys(records, terms))
    return rows[rows >= 0]
