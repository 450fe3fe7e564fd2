"""How much the metrics depend on which proteins happen to be in the benchmark."""

from collections.abc import Iterator

import numpy as np

from orthospark.go.metrics import Curve, Tally

HEADLINE = ("fmax", "smin", "aupr", "weighted_fmax")
METRICS = (*HEADLINE, "coverage", "precision", "recall", "accuracy", "f1")
_INTERVAL = (2.5, 97.5)
_CELLS_AT_ONCE = 1 << 22
_DRAWS_AT_ONCE = 500


def summarise(plain: Curve, weighted: Curve) -> np.ndarray:
    """METRICS, along the last axis. The last four are OrthoML2GO's, at the threshold of Fmax."""
    reached = plain.coverage > 0
    reached[..., 0] = True  # so that predicting nothing has a distance too
    smin = np.where(reached, weighted.s, np.inf).min(axis=-1)
    f = plain.f
    best = f.argmax(axis=-1, keepdims=True)
    fmax, precision, recall, f1 = (
        np.take_along_axis(values, best, axis=-1)[..., 0]
        for values in (f, plain.precision, plain.recall, plain.protein_f)
    )
    headline = [fmax, smin, plain.area, weighted.f.max(axis=-1)]
    return np.stack([*headline, plain.coverage[..., 0], precision, recall, (precision + recall) / 2, f1], axis=-1)


def resample(plain: Tally, weighted: Tally, draws: int) -> np.ndarray:
    """METRICS for each draw of the proteins with replacement, as [draw, metric].

    The draws depend only on the number of proteins, so the results for two methods are paired.
    """
    # A threshold that changes nothing changes no metric, and an unscored predictor needs only one.
    totals = plain.predicted.sum(axis=0)
    telling = np.flatnonzero(np.diff(totals, prepend=-1))
    plain, weighted = plain.at(telling), weighted.at(telling)
    addends = np.stack([plain.per_protein(), weighted.per_protein()], axis=1, dtype=np.float32)
    found = []
    for shares in _shares(len(addends), draws):
        means = np.tensordot(shares, addends, axes=1)
        found.append(summarise(plain.curve_of(means[:, 0]), weighted.curve_of(means[:, 1])))
    return np.concatenate(found)


def _shares(proteins: int, draws: int) -> Iterator[np.ndarray]:
    """Blocks of [draw, protein]: the share of the draw that each protein makes up."""
    generator = np.random.default_rng(0)
    block = np.clip(_CELLS_AT_ONCE // proteins, 1, _DRAWS_AT_ONCE)
    for start in range(0, draws, block):
        picks = generator.integers(proteins, size=(min(block, draws - start), proteins))
        yield np.array([np.bincount(row, minlength=proteins) for row in picks], np.float32) / proteins


def interval(samples: np.ndarray) -> np.ndarray:
    """The low and the high end of the central 95% of the draws."""
    return np.percentile(samples, _INTERVAL, axis=0)


def p_value(differences: np.ndarray) -> np.ndarray:
    """Two-sided, for the hypothesis that paired differences centre on 0. It cannot be below 2 / (draws + 1)."""
    rarer_side = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    return np.minimum(2 * (rarer_side + 1) / (len(differences) + 1), 1)
