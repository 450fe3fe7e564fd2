"""A stored Forest as an XGBoost booster, which does all predicting, whatever library fitted the trees."""

import json
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from xgboost import Booster

if TYPE_CHECKING:
    from orthospark.model.classifiers import Forest

_NO_PARENT = 2**31 - 1


def as_booster(forest: Forest, width: int) -> Booster:
    """For so many features. Its margins lack the forest's bias."""
    spans = pairwise([*forest.roots, len(forest.lefts)])
    trees = [_tree(forest, *span, width) | {"id": number} for number, span in enumerate(spans)]
    sizes = {"num_parallel_tree": "1", "num_trees": str(len(trees))}
    model = {"gbtree_model_param": sizes, "tree_info": [0] * len(trees), "trees": trees}
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": str(width)},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    return Booster(
        {"nthread": 1}, model_file=bytearray(json.dumps({"learner": learner, "version": [3, 0, 0]}).encode())
    )


def _tree(forest: Forest, start: int, stop: int, width: int) -> dict[str, Any]:
    size, values = stop - start, forest.values[start:stop]
    lefts = [max(left - start, -1) for left in forest.lefts[start:stop]]
    parents, shares = [_NO_PARENT] * size, [1.0] * size
    for node, left in enumerate(lefts):
        if left >= 0:  # XGBoost works out an inner node's mean from the shares of rows that go either way
            gap = values[left] - values[left + 1]
            share = min(max((values[node] - values[left + 1]) / gap, 1e-6), 1 - 1e-6) if gap else 0.5
            parents[left] = parents[left + 1] = node
            shares[left], shares[left + 1] = shares[node] * share, shares[node] * (1 - share)
    return {key: [] for key in ("categories", "categories_nodes", "categories_segments", "categories_sizes")} | {
        "tree_param": {"num_feature": str(width), "num_nodes": str(size), "size_leaf_vector": "1"},
        "left_children": lefts,
        "right_children": [left + (left >= 0) for left in lefts],
        "parents": parents,
        "split_indices": forest.features[start:stop],
        "split_conditions": np.where(np.array(lefts) < 0, values, forest.thresholds[start:stop]).tolist(),
        "split_type": [0] * size,
        "default_left": [1] * size,
        "base_weights": values,
        "loss_changes": [0.0] * size,
        "sum_hessian": shares,
    }
