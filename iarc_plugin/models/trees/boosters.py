"""The trees of XGBoost and LightGBM, from the dump of a native booster or of the one in a scikit-learn wrapper."""

from __future__ import annotations

import json
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from iarc_plugin.models.native import xgboost_margins
from iarc_plugin.models.trees.dumps import Dump, Step, Tree, UnreadSetting, in_single_precision
from iarc_plugin.models.trees.links import Link

# By objective. Every other one predicts the sum itself.
_XGBOOST_LINKS = {
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"], "exponential"),
    **dict.fromkeys(["multi:softmax", "multi:softprob"], "softmax"),
    "binary:hinge": "step",
}
_LIGHTGBM_LINKS = {
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "logistic"),
    **dict.fromkeys(["gamma", "poisson", "tweedie"], "exponential"),
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
}


def xgboost(model: Any) -> Dump:
    """Of an `xgboost.Booster`, which predicts with all its rounds, or of a wrapper, which stops at the best."""
    is_wrapper = isinstance(model, BaseEstimator)
    learner = json.loads((model.get_booster() if is_wrapper else model).save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] != "gbtree" or booster["model"].get("weight_drop"):
        raise UnreadSetting(f"booster={'gblinear' if booster['name'] == 'gblinear' else 'dart'!r}")
    stored = booster["model"]
    if any(int(nodes["tree_param"]["size_leaf_vector"]) > 1 for nodes in stored["trees"]):
        raise UnreadSetting("multi_strategy='multi_output_tree'")
    count = stored["iteration_indptr"][getattr(model, "best_iteration", -2) + 1 if is_wrapper else -1]
    outputs = np.eye(max(stored["tree_info"]) + 1)[stored["tree_info"]]
    missing = model.missing if is_wrapper else np.nan
    trees = [_xgboost_tree(*tree, missing) for tree in zip(stored["trees"][:count], outputs, strict=False)]
    if objective == "binary:logitraw" and not (is_wrapper and _gives_margins(model)):
        objective = "binary:logistic"
    link = Link(_XGBOOST_LINKS.get(objective, "identity"), classifies=is_wrapper and is_classifier(model))
    margins = partial(model.predict, output_margin=True) if is_wrapper else partial(xgboost_margins, model)
    columns = stored.get("cats", {}).get("enc", [])  # Before release 3.1 there are none, and it goes by the codes.
    categories = [_xgboost_categories(column) for column in columns if column.get("offsets") or column.get("values")]
    return Dump(trees, link, margins, _recoding(categories), absent_is_gap=True, adds_in_single=True)


def _gives_margins(model: Any) -> bool:
    """Whether a wrapper passes its raw sums on. Later releases of the classifier turn them into probabilities."""
    gaps = np.full((1, model.n_features_in_), np.nan)
    return not is_classifier(model) or model.predict_proba(gaps)[0, 1] == model.predict(gaps, output_margin=True)[0]


def _xgboost_tree(nodes: dict[str, Any], output: np.ndarray, missing: float) -> Tree:
    numbers = np.array(nodes["split_conditions"], dtype=np.float32)
    left, right = np.array(nodes["left_children"]), np.array(nodes["right_children"])
    gap_goes_left, sets = np.array(nodes["default_left"], dtype=bool), {}
    segments = (nodes[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*segments, strict=True):  # Its sets go right.
        sets[node] = tuple(nodes["categories"][start : start + size])
        left[node], right[node], gap_goes_left[node] = right[node], left[node], not gap_goes_left[node]
    cut = in_single_precision(np.nextafter(numbers, np.float32(-np.inf)))  # It tests "less than".
    split = np.array(nodes["split_indices"]), cut, left, right, gap_goes_left
    return Tree(*split, np.outer(numbers, output), sets, missing)


def _xgboost_categories(column: dict[str, Any]) -> list[Any] | None:
    """Numbers are stored as they are, and words as one run of bytes. None if those are not whole words."""
    if "offsets" not in column:
        return list(column["values"])
    text = bytes(byte % 256 for byte in column.get("utf8_bytes") or column.get("values", []))
    if "utf8_bytes" not in column and not text.isascii():  # That older form counts letters, but cuts bytes.
        return None
    return [text[start:end].decode() for start, end in pairwise(column["offsets"])]


def lightgbm(model: Any) -> Dump:
    """Of a `lightgbm.Booster`, or of a wrapper."""
    stored = getattr(model, "booster_", model).dump_model()
    if stored["average_output"]:
        raise UnreadSetting("boosting_type='rf'")
    outputs = np.eye(stored["num_tree_per_iteration"])
    trees = [_lightgbm_tree(t["tree_structure"], outputs[t["tree_index"] % len(outputs)]) for t in stored["tree_info"]]
    objective, *words = stored.get("objective", "custom").split()  # such as "binary sigmoid:2" or "regression sqrt"
    settings = dict(word.partition(":")[::2] for word in words)
    function = _LIGHTGBM_LINKS.get(objective, "square" if "sqrt" in settings else "identity")
    classifies = isinstance(model, BaseEstimator) and is_classifier(model)
    link = Link(function, float(settings.get("sigmoid", 1)), classifies=classifies)
    return Dump(trees, link, partial(model.predict, raw_score=True), _recoding(stored["pandas_categorical"]))


def _lightgbm_tree(root: dict[str, Any], output: np.ndarray) -> Tree:
    nodes, lines, sets = [root], [], {}
    for number, node in enumerate(nodes):  # The list grows as the children are met.
        if "leaf_coeff" in node:
            raise UnreadSetting("linear_tree=True")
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


def _recoding(categories: list[Any] | None) -> tuple[Step, ...]:
    """A booster matches pandas' categories by name, so its codes are those of its own training table."""
    return (Step(partial(_recoded, categories)),) if categories else ()


def _recoded(categories: list[Any], inputs: Any) -> Any:
    if not isinstance(inputs, pd.DataFrame):
        return inputs
    recoded = inputs.copy(deep=False)
    for (name, cells), known in zip(inputs.select_dtypes("category").items(), categories, strict=False):
        recoded[name] = cells if known is None else cells.cat.set_categories(known)
    return recoded
