"""The reader of each tree model, and those of scikit-learn and PyOD.

They use public attributes, but for categorical splits and histogram boosters, which have none.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from iarc_plugin.models.estimators import library_and_name
from iarc_plugin.models.trees import boosters
from iarc_plugin.models.trees.dumps import Dump, Step, Tree, UnreadSetting, in_single_precision
from iarc_plugin.models.trees.links import Link

_BY_BITSET = 1  # scikit-learn's `split_kind` for a listed set of categories. The next is for a hashed one.


def has_trees(model: object) -> bool:
    """Whether `dump` knows this very class. A subclass may score differently, so it does not count."""
    return library_and_name(model) in READERS


def dump(model: Any) -> Dump:
    """The trees of a known model. It raises `UnreadSetting` if they are not all that the model is."""
    return READERS[library_and_name(model)](model)


def _isolation_forest(forest: Any) -> Dump:
    trees, usual = [], len(forest.estimators_) * _mean_path(np.array(forest.max_samples_))
    for estimator, columns in zip(forest.estimators_, forest.estimators_features_, strict=True):
        nodes = estimator.tree_
        tree = _tree(nodes, ((nodes.compute_node_depths() - 1 + _mean_path(nodes.n_node_samples)) / usual)[:, None])
        trees.append(tree if len(columns) == forest.n_features_in_ else replace(tree, input=columns[tree.input]))
    return Dump(trees, Link("power of two", -1.0, forest.offset_))


def _mean_path(rows: np.ndarray) -> np.ndarray:
    """How many more splits it would take to isolate one of so many rows (Liu et al., 2008, eq. 1)."""
    many = np.maximum(rows, 3)
    return np.where(rows > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, rows - 1)


def _forest(model: Any) -> Dump:
    members = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    outputs = slice(1, 2) if members[0].value.shape[2] == 2 else slice(None)
    trees = [_tree(nodes, nodes.value[:, 0, outputs] / len(members)) for nodes in members]
    link = Link("share", classifies=True) if is_classifier(model) else Link("identity")
    has_categories = getattr(model, "is_categorical_", None) is not None
    return Dump(trees, link, steps=(Step(partial(_with_codes, model)),) if has_categories else ())


def _with_codes(model: Any, inputs: Any) -> np.ndarray:
    """The inputs with the model's own codes. Numbers keep their precision, since the cuts allow for the rounding."""
    coded, numbers = model._preprocess_X(inputs, reset=False).astype(float), ~model.is_categorical_
    coded[:, numbers] = _safe_indexing(inputs, numbers, axis=1)
    return coded


def _gradient_boosting(model: Any) -> Dump:
    if model.init not in (None, "zero"):
        raise UnreadSetting(f"init={model.init!r:.60}")
    rates = model.learning_rate * np.eye(model.estimators_.shape[1])
    trees = [_tree(one.tree_, one.tree_.value[:, 0] * rates[k]) for (_, k), one in np.ndenumerate(model.estimators_)]
    return Dump(trees, _link(model), getattr(model, "decision_function", model.predict))


def _tree(nodes: Any, leaves: np.ndarray) -> Tree:
    on_sets = np.flatnonzero(getattr(nodes, "split_kind", np.zeros(1)) >= _BY_BITSET).tolist()
    cut, gap_goes_left = in_single_precision(nodes.threshold), nodes.missing_go_to_left != 0
    cut[on_sets] = 0.0
    split = nodes.feature.clip(min=0), cut, nodes.children_left, nodes.children_right, gap_goes_left
    return Tree(*split, leaves, {node: _left_codes(nodes, node) for node in on_sets})


def _left_codes(nodes: Any, node: int) -> tuple[int, ...]:
    from sklearn.tree._utils import _py_mix_uint32  # It came with categorical splits, in scikit-learn 1.10.

    words = nodes._left_cat_bitset[node]
    if nodes.split_kind[node] == _BY_BITSET:
        return _set_bits(words)
    codes = range(nodes._n_categories[nodes.feature[node]])
    return tuple(code for code in codes if _py_mix_uint32(int(words[0]) ^ code) & 1)


def _set_bits(words: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist())


def _histogram_boosting(model: Any) -> Dump:
    trees = []
    for stage in model._predictors:
        for output, predictor in zip(np.eye(len(stage)), stage, strict=True):
            nodes = predictor.nodes
            on_sets = np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist()
            sets = {node: _set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]) for node in on_sets}
            left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(int)) for side in ("left", "right"))
            split = nodes["feature_idx"], nodes["num_threshold"], left, right, nodes["missing_go_to_left"] != 0
            trees.append(Tree(*split, np.outer(nodes["value"], output), sets))
    steps = () if model._preprocessor is None else (model._preprocessor,)
    return Dump(trees, _link(model), model._raw_predict, steps)


def _link(booster: Any) -> Link:
    if not is_classifier(booster):
        return Link("exponential" if booster.loss in ("gamma", "poisson") else "identity")
    if len(booster.classes_) > 2:
        return Link("softmax")
    return Link("logistic", 2.0 if booster.loss == "exponential" else 1.0, classifies=True)


_FAMILIES: list[tuple[str, tuple[str, ...], Callable[[Any], Dump]]] = [
    ("sklearn", ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _forest),
    ("sklearn", ("GradientBoosting",), _gradient_boosting),
    ("sklearn", ("HistGradientBoosting",), _histogram_boosting),
    ("xgboost", ("XGB", "XGBRF"), boosters.xgboost),
    ("lightgbm", ("LGBM",), boosters.lightgbm),
]
READERS: dict[tuple[str, str], Callable[[Any], Dump]] = {
    ("sklearn", "IsolationForest"): _isolation_forest,
    ("pyod", "IForest"): lambda model: _isolation_forest(model.detector_),
    ("xgboost", "Booster"): boosters.xgboost,
    ("lightgbm", "Booster"): boosters.lightgbm,
    **{
        (library, family + task): reader
        for library, families, reader in _FAMILIES
        for family in families
        for task in ("Classifier", "Regressor")
    },
}
