"""The evidence that goes with each reported term."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.arrays import pair_keys
from orthospark.core.schemas import CALLS, REASON
from orthospark.learning.term_model import TermModel
from orthospark.predictors import votes
from orthospark.predictors.evidence import ALL_TERMS, Evidence
from orthospark.predictors.features import Candidates

_DONORS = 3
_REASONS = 4


def describe_calls(
    called: pa.Table, evidence: Evidence, model: TermModel | None, candidates: Sequence[Candidates]
) -> pa.Table:
    """CALLS from rows of SCORES. A term has reasons if it is among the candidates that the model scored."""
    near, ontology = evidence.neighbourhood, evidence.knowledge.ontology
    queries = np.searchsorted(near.queries["record"].to_numpy(), called["record"].to_numpy())
    terms = ontology.index(called["term"])
    pairs = pair_keys(queries, terms)

    hits = votes.supporting_hits(evidence.graph, evidence.ballots, ALL_TERMS, queries, terms, _DONORS)
    donors = arrays.nest(np.nonzero(hits >= 0)[0], near.hits["donor"].to_numpy()[hits[hits >= 0]], len(called))
    group = evidence.shares
    shares = np.r_[group.shares, np.float32(0)][arrays.positions_in(pair_keys(group.queries, group.terms), pairs)]
    group_shares = pa.array(shares, mask=group.labelled[ontology.aspects[terms], queries] == 0)
    reasons = _reasons(pairs, model, candidates) if model else pa.array([[]] * len(called), pa.list_(REASON))
    return pa.table(
        [called["record"], called["term"], called["score"], donors, group_shares, reasons], CALLS.names
    ).cast(CALLS)


def _reasons(pairs: np.ndarray, model: TermModel, candidates: Sequence[Candidates]) -> pa.Array:
    values, effects = np.zeros((2, len(pairs), len(model.features)), np.float32)
    for aspect in {batch.aspect for batch in candidates}:
        rows, features = [], []
        for batch in (batch for batch in candidates if batch.aspect == aspect):
            places = arrays.positions_in(pairs, pair_keys(batch.queries, batch.terms))
            rows.append(places[places >= 0])
            features.append(batch.features[:, places >= 0])
        found, matrix = np.concatenate(rows), np.hstack(features)
        values[found], effects[found] = matrix.T, model.effects(aspect, matrix).T
    effects[np.isnan(values)] = 0  # that a network has no output for the term is no reason that a reader could use
    strongest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :_REASONS]
    owners, places = np.nonzero(np.take_along_axis(effects, strongest, axis=1))
    columns = strongest[owners, places]
    fields = [pa.array(model.features).take(columns), values[owners, columns], effects[owners, columns]]
    return arrays.nest(owners, pa.StructArray.from_arrays(fields, fields=list(REASON)), len(pairs))
