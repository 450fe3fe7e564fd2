"""Fitted classifiers as plain numbers.

Whatever library fitted one, it is stored as JSON, so a model outlasts the library's versions. Features are float32 with
one row per feature; NaN is the lowest value.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

if TYPE_CHECKING:
    from xgboost import Booster


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    """A weighted sum, in which a feature that is absent counts as 0."""

    bias: float
    weights: list[float]
    means: list[float]  # of the features in training

    def margins(self, features: np.ndarray) -> np.ndarray:
        return sum(self.effects(features), np.full(features.shape[1], self.bias, np.float32))

    def effects(self, features: np.ndarray) -> np.ndarray:
        """How far each feature moves each row's margin from that of an average row."""
        weights, means = np.array([self.weights, self.means], np.float32)[:, :, None]
        return (np.nan_to_num(features) - means) * weights


class Forest(msgspec.Struct, frozen=True, tag="forest", dict=True):
    """A sum of trees. The lists after `roots` hold every tree's nodes, tree by tree and level by level."""

    bias: float
    roots: list[int]
    features: list[int]
    thresholds: list[float]  # a value that is at least this goes right
    lefts: list[int]  # the right child follows the left one; a leaf has -1
    values: list[float]  # for an inner node, the mean of the training rows below it

    def margins(self, features: np.ndarray) -> np.ndarray:
        margins = self._booster(len(features)).inplace_predict(features.T, predict_type="margin")
        return margins.ravel() + np.float32(self.bias)

    def effects(self, features: np.ndarray) -> np.ndarray:
        """How far each feature moves each row's margin, summed over the splits on the row's paths (Saabas' method)."""
        from xgboost import DMatrix

        if not features.size:
            return np.zeros(features.shape, np.float32)
        rows = DMatrix(features.T, nthread=1)
        return self._booster(len(features)).predict(rows, pred_contribs=True, approx_contribs=True).T[:-1]

    @cached_property
    def _booster(self) -> Callable[[int], Booster]:
        """By the number of features."""
        from orthospark.model.boosters import as_booster

        return cache(partial(as_booster, self))


class Average(msgspec.Struct, frozen=True, tag="average"):
    """The mean of a classifier's probability and of some of its features, which are probabilities too or absent."""

    classifier: Linear | Forest
    features: list[int]

    def margins(self, features: np.ndarray) -> np.ndarray:
        return self._averaged(self.classifier.margins(features), features[self.features])

    def effects(self, features: np.ndarray) -> np.ndarray:
        """The classifier's own, and for each averaged feature the step that taking it into the mean makes."""
        effects, own = self.classifier.effects(features), self.classifier.margins(features)
        steps = [self._averaged(own, features[self.features[:count]]) for count in range(len(self.features) + 1)]
        effects[self.features] += np.diff(steps, axis=0)
        return effects

    @staticmethod
    def _averaged(margins: np.ndarray, others: np.ndarray) -> np.ndarray:
        total = sum(np.nan_to_num(others), sigmoid(margins))
        mean = (total / (1 + np.isfinite(others).sum(axis=0, dtype=np.float32))).clip(1e-6, 1 - 1e-6)
        return np.log(mean / (1 - mean))


Classifier = Linear | Forest | Average


def sigmoid(margins: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * margins)
