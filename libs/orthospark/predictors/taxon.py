"""A proteome's clade, read from its hits."""

import numpy as np

from orthospark.core import arrays
from orthospark.go.taxonomy import Taxonomy
from orthospark.predictors.clades import KINGDOM, clades_of
from orthospark.predictors.neighbourhood import Neighbourhood

_LEAST_PROTEINS = 20
_AGREEMENT = 0.7  # of the best hits, for a domain
_CONTESTS_WON = 0.55  # against each rival, for a kingdom
_FOREIGN = 0.05  # more near-identical hits than this in other clades mean a mixture of organisms
_CLOSE, _NEAR_IDENTICAL = 80, 95  # percent identity
_CLASS = 3  # the column down to which close hits are trusted; below it and for a species, only identical ones are


def infer_taxon(neighbourhood: Neighbourhood, taxonomy: Taxonomy) -> int:
    """The narrowest clade that the hits agree on, or 0."""
    clades = clades_of(taxonomy, neighbourhood.donors["taxon"].to_numpy())[neighbourhood.donor_rows]
    placed = clades[:, 0] > 0
    clades, queries = clades[placed], neighbourhood.query_rows[placed]
    best = arrays.places_in_runs(queries) == 0
    proteins = np.count_nonzero(best)
    if proteins < _LEAST_PROTEINS:
        return 0
    identity = neighbourhood.hits["identity"].to_numpy()[placed][best]
    taxon = 0
    for depth in range(clades.shape[1]):
        if depth == 0:
            clade = _held_by(clades[best, 0], _AGREEMENT * proteins)
        elif depth == KINGDOM:
            within = (clades[:, 0] == taxon) & (clades[:, KINGDOM] > 0)
            clade = _winner_of_contests(queries[within], clades[within, KINGDOM])
        else:
            narrow = (depth > _CLASS) | ~clades[best, depth + 1 :].any(axis=1)
            close = (identity >= np.where(narrow, 100, _CLOSE)) & (clades[best, depth - 1] == taxon)
            clade = _held_by(clades[best, depth][close], proteins / 2)
        foreign = np.count_nonzero((identity >= _NEAR_IDENTICAL) & (clades[best, depth] != clade))
        if not clade or (depth <= KINGDOM and foreign > _FOREIGN * proteins):
            break
        taxon = clade
    return taxon


def _held_by(clades: np.ndarray, least: float) -> int:
    distinct, counts = np.unique(clades, return_counts=True)
    return int(distinct[counts.argmax()]) if counts.max(initial=0) > least else 0


def _winner_of_contests(queries: np.ndarray, clades: np.ndarray) -> int:
    """The clade that ranks above each rival in the proteins that have hits in both.

    Counting best hits would favour the clades that the reference covers best: an alga's are mostly land plants'.
    """
    distinct, columns = np.unique(clades, return_inverse=True)
    ranks = np.full((len(distinct), queries.max(initial=0) + 1), np.inf)
    np.minimum.at(ranks, (columns, queries), np.arange(len(queries)))
    present = np.isfinite(ranks)
    firsts = np.count_nonzero(present & (ranks == ranks.min(axis=0, initial=np.inf)), axis=1)
    contenders = np.flatnonzero(firsts >= max(_LEAST_PROTEINS / 2, firsts.sum() / 50))
    for clade in contenders[np.argsort(-firsts[contenders], kind="stable")]:
        rivals = contenders[contenders != clade]
        met = present[rivals] & present[clade]
        won = np.count_nonzero(met & (ranks[clade] < ranks[rivals]), axis=1)
        if (won > _CONTESTS_WON * np.count_nonzero(met, axis=1)).all():
            return int(distinct[clade])
    return 0
