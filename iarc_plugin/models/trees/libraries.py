"""The trees of scikit-learn, PyOD, XGBoost and LightGBM, as they split on the final model's own inputs.

They come from public attributes and dumps, but for scikit-learn's histogram boosters, which have none.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from iarc_plugin.models.estimators import library_and_name

Link = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Tree:
    """Arrays by node, with the root first."""

    input: np.ndarray
    cut: np.ndarray  # Inputs up to it go left, when compared in double precision.
    left: np.ndarray  # negative at a leaf
    right: np.ndarray
    gap_goes_left: np.ndarray
    leaves: np.ndarray  # (node, output)
    sets: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by node, in place of a cut: the codes that go left
    blank: np.ndarray | float = np.nan  # an input that counts as a gap


@dataclass(frozen=True)
class Dump:
    """A model's trees, and what it makes of their sum."""

    trees: list[Tree]
    links: list[Link]  # A booster's objective has one of several, and its predictions tell which.
    margins: Callable[[Any], np.ndarray] | None = None  # the sum with its base, from a model that has a base
    steps: tuple[Any, ...] = ()  # transformers inside the model
    absent_is_gap: bool = False  # whether that is how it reads the zeros of a sparse matrix


def has_trees(model: object) -> bool:
    """Whether `dump` knows this very class. A subclass may score differently, so it does not count."""
    return library_and_name(model) in READERS


def dump(model: Any) -> Dump | None:
    """The trees of a known model, or None if its settings make it more than a sum of leaves."""
    return READERS[library_and_name(model)](model)


def as_value(sums: np.ndarray) -> np.ndarray:
    return sums[:, 0]


def from_logarithm(sums: np.ndarray) -> np.ndarray:
    return np.exp(sums[:, 0])


def from_shares(sums: np.ndarray) -> np.ndarray:
    return (np.hstack([1 - sums, sums]) if sums.shape[1] == 1 else sums).clip(0, 1)


def from_logits(sums: np.ndarray) -> np.ndarray:
    return expit(sums * [-1, 1]) if sums.shape[1] == 1 else softmax(sums, axis=1)


def from_half_logits(sums: np.ndarray) -> np.ndarray:
    return from_logits(2 * sums)


def from_path_length(offset: float, sums: np.ndarray) -> np.ndarray:
    return 2.0 ** -sums[:, 0] + offset


def _isolation_forest(forest: Any) -> Dump:
    trees, usual = [], len(forest.estimators_) * _mean_path(np.array(forest.max_samples_))
    for estimator, columns in zip(forest.estimators_, forest.estimators_features_, strict=True):
        nodes = estimator.tree_
        tree = _tree(nodes, ((nodes.compute_node_depths() - 1 + _mean_path(nodes.n_node_samples)) / usual)[:, None])
        trees.append(tree if len(columns) == forest.n_features_in_ else replace(tree, input=columns[tree.input]))
    return Dump(trees, [partial(from_path_length, forest.offset_)])


def _mean_path(rows: np.ndarray) -> np.ndarray:
    """How many more splits it would take to isolate one of so many rows (Liu et al., 2008, eq. 1)."""
    many = np.maximum(rows, 3)
    return np.where(rows > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, rows - 1)


def _forest(model: Any) -> Dump:
    members = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    outputs = slice(1, 2) if members[0].value.shape[2] == 2 else slice(None)
    trees = [_tree(nodes, nodes.value[:, 0, outputs] / len(members)) for nodes in members]
    return Dump(trees, [from_shares if is_classifier(model) else as_value])


def _gradient_boosting(model: Any) -> Dump | None:
    if model.init not in (None, "zero"):
        return None
    rates = model.learning_rate * np.eye(model.estimators_.shape[1])
    trees = [_tree(one.tree_, one.tree_.value[:, 0] * rates[k]) for (_, k), one in np.ndenumerate(model.estimators_)]
    return Dump(trees, _links(model), getattr(model, "decision_function", model.predict))


def _tree(nodes: Any, leaves: np.ndarray) -> Tree:
    cut, gap_goes_left = _in_single_precision(nodes.threshold), nodes.missing_go_to_left != 0
    return Tree(nodes.feature.clip(min=0), cut, nodes.children_left, nodes.children_right, gap_goes_left, leaves)


def _histogram_boosting(model: Any) -> Dump:
    trees = []
    for stage in model._predictors:
        for output, predictor in zip(np.eye(len(stage)), stage, strict=True):
            nodes = predictor.nodes
            bits = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
            on_sets = np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist()
            sets = {node: tuple(np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist()) for node in on_sets}
            left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(int)) for side in ("left", "right"))
            split = nodes["feature_idx"], nodes["num_threshold"], left, right, nodes["missing_go_to_left"] != 0
            trees.append(Tree(*split, np.outer(nodes["value"], output), sets))
    steps = () if model._preprocessor is None else (model._preprocessor,)
    return Dump(trees, _links(model), model._raw_predict, steps)


def _xgboost(model: Any) -> Dump | None:
    booster = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    if booster["name"] != "gbtree":
        return None
    stored, trees = booster["model"], []
    count = stored["iteration_indptr"][getattr(model, "best_iteration", -2) + 1]  # It may have stopped early.
    outputs = np.eye(max(stored["tree_info"]) + 1)[stored["tree_info"]]
    for nodes, output in zip(stored["trees"][:count], outputs, strict=False):
        numbers = np.array(nodes["split_conditions"], dtype=np.float32)
        left, right = np.array(nodes["left_children"]), np.array(nodes["right_children"])
        gap_goes_left, sets = np.array(nodes["default_left"], dtype=bool), {}
        segments = (nodes[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
        for node, start, size in zip(*segments, strict=True):  # Its sets go right.
            sets[node] = tuple(nodes["categories"][start : start + size])
            left[node], right[node], gap_goes_left[node] = right[node], left[node], not gap_goes_left[node]
        cut = _in_single_precision(np.nextafter(numbers, np.float32(-np.inf)))  # It tests "less than".
        split = np.array(nodes["split_indices"]), cut, left, right, gap_goes_left
        trees.append(Tree(*split, np.outer(numbers, output), sets, model.missing))
    return Dump(trees, _links(model), partial(model.predict, output_margin=True), absent_is_gap=True)


def _lightgbm(model: Any) -> Dump | None:
    stored = model.booster_.dump_model()
    if model.get_params().get("linear_tree") or stored["average_output"]:
        return None
    outputs = np.eye(stored["num_tree_per_iteration"])
    trees = [_lightgbm_tree(t["tree_structure"], outputs[t["tree_index"] % len(outputs)]) for t in stored["tree_info"]]
    return Dump(trees, _links(model), partial(model.predict, raw_score=True))


def _lightgbm_tree(root: dict[str, Any], output: np.ndarray) -> Tree:
    nodes, lines, sets = [root], [], {}
    for number, node in enumerate(nodes):  # The list grows as the children are met.
        if "leaf_value" in node:
            lines.append((0, 0.0, -1, -1, False, node["leaf_value"], np.nan))
            continue
        cut, missing = node["threshold"], node["missing_type"]
        if node["decision_type"] == "==":
            sets[number], cut, gap_goes_left = tuple(map(int, str(cut).split("||"))), 0.0, False
        else:  # A split that never saw a gap reads one as zero.
            gap_goes_left = cut >= 0 if missing == "None" else node["default_left"]
        blank = 0.0 if missing == "Zero" and number not in sets else np.nan
        lines.append((node["split_feature"], cut, len(nodes), len(nodes) + 1, gap_goes_left, 0.0, blank))
        nodes += [node["left_child"], node["right_child"]]
    inputs, cuts, left, right, gaps_go_left, values, blanks = map(np.array, zip(*lines, strict=True))
    return Tree(inputs, cuts, left, right, gaps_go_left, np.outer(values, output), sets, blanks)


def _links(booster: Any) -> list[Link]:
    return [from_logits, from_half_logits] if is_classifier(booster) else [as_value, from_logarithm]


def _in_single_precision(cuts: np.ndarray) -> np.ndarray:
    """The greatest doubles that are still no more than the cuts once they are rounded to single precision."""
    with np.errstate(over="ignore"):
        below = cuts.astype(np.float32)
        below = np.where(below > cuts, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


_FAMILIES: list[tuple[str, tuple[str, ...], Callable[[Any], Dump | None]]] = [
    ("sklearn", ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _forest),
    ("sklearn", ("GradientBoosting",), _gradient_boosting),
    ("sklearn", ("HistGradientBoosting",), _histogram_boosting),
    ("xgboost", ("XGB", "XGBRF"), _xgboost),
    ("lightgbm", ("LGBM",), _lightgbm),
]
READERS: dict[tuple[str, str], Callable[[Any], Dump | None]] = {
    ("sklearn", "IsolationForest"): _isolation_forest,
    ("pyod", "IForest"): lambda model: _isolation_forest(model.detector_),
    **{
        (library, family + task): reader
        for library, families, reader in _FAMILIES
        for family in families
        for task in ("Classifier", "Regressor")
    },
}
