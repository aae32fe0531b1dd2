"""Keep scikit-learn's boosted trees as plain arrays, since its own way of saving them is a pickle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import in_parallel, kernel


def export_trees(model: Any) -> dict[str, NDArray[Any]]:
    """Lay the nodes of a `HistGradientBoostingRegressor` end to end. A leaf is its own child."""
    trees = [tree.nodes for (tree,) in model._predictors]
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    leaves = np.flatnonzero(nodes["is_leaf"])
    children[leaves] = leaves[:, None]
    return {
        "roots": roots.astype(np.int32),
        "children": children.astype(np.int32),
        "feature": nodes["feature_idx"].astype(np.int16),
        "threshold": nodes["num_threshold"].copy(),
        "value": nodes["value"].astype(np.float32),
        "start": np.ravel(model._baseline_prediction),
    }


def predict_trees(trees: Mapping[str, NDArray[Any]], features: NDArray[np.floating]) -> NDArray[np.float64]:
    arrays = (trees[name] for name in ("roots", "children", "feature", "threshold", "value"))
    roots, children, feature, threshold, value = arrays
    here = np.arange(len(value))[:, None]
    forwards = (children > here).all(axis=1) | (children == here).all(axis=1)
    if not (
        forwards.all()
        and len(feature) == len(threshold) == len(value) > max(roots.max(), children.max())
        and 0 <= min(roots.min(), feature.min()) <= feature.max() < features.shape[1]
    ):
        raise InputError("The model's trees are damaged. Train it again.")  # the kernel checks no bounds

    def work(start: int, stop: int) -> NDArray[np.float64]:
        return _descend(features[start:stop], roots, children, feature, threshold, value)

    return np.asarray(trees["start"] + np.concatenate(in_parallel(work, len(features))))


@kernel
def _descend(
    rows: NDArray[np.floating],
    roots: NDArray[np.int32],
    children: NDArray[np.int32],
    feature: NDArray[np.int16],
    threshold: NDArray[np.float64],
    value: NDArray[np.float32],
) -> NDArray[np.float64]:
    total = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while children[node, 0] != node:
                node = children[node, int(rows[row, feature[node]] > threshold[node])]
            total[row] += value[node]
    return total
