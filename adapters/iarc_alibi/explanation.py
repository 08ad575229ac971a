"""A `Result` with the keys of Alibi's counterfactual explainers."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from alibi.api.interfaces import Explanation
from alibi.saving import NumpyEncoder

from iarc_hosts.models import predictions
from iarc_plugin import Explainer, Result


class RichExplanation(Explanation):
    """Alibi's `Explanation`, whose JSON can also hold DataFrames, dates and gaps."""

    def to_json(self) -> str:
        text = json.dumps({"meta": self.meta, "data": self.data}, default=_plain)
        return json.dumps(json.loads(text, parse_constant=lambda _: None))  # JSON has no NaN.


def explanation_of(result: Any, meta: dict[str, Any], data: dict[str, Any], plain: bool) -> Explanation:
    """Alibi's own class where the data are `plain` numbers, which its JSON can hold."""
    explanation = (Explanation if plain else RichExplanation)(deepcopy(meta), data)
    explanation.result = result
    return explanation


def explanation_data(explainer: Explainer, result: Result, answers: Any) -> dict[str, Any]:
    """`answers` holds the result's answers as the predictor takes them: an array or a DataFrame.

    For one row the values have the shapes of `Counterfactual`'s; for several, each has one entry a row.
    """
    scorer, owner, count = explainer.scorer_, result.positions, len(result.rows)
    before, after = predictions(scorer, result)
    moves = np.abs(result.answers.values - result.rows.values[owner])
    distances = np.nansum(np.where(result.rows.table.categorical, moves > 0, moves), axis=1)
    classifies = scorer.kind != "regressor"
    classes = after.argmax(axis=1) if classifies else after
    lines = answers.iloc if isinstance(answers, pd.DataFrame) else answers

    found: dict[int, list[dict[str, Any]]] = {position: [] for position in range(count)}
    for i, position in enumerate(owner.tolist()):
        found[position].append(
            {
                "X": lines[i : i + 1],
                "distance": float(distances[i]),
                "lambda": None,
                "index": len(found[position]),
                "class": classes[i].item(),
                "proba": after[i : i + 1],
                "loss": float(result.answers.scores[i]),
            }
        )
    success = np.bincount(owner, minlength=count) > 0
    each_row = {
        "orig_class": before.argmax(axis=1) if classifies else before,
        "orig_proba": before.max(axis=1) if classifies else before,
        "success": success,
        "status": result.status["status"].to_numpy(),
        "reason": result.status["reason"].to_numpy(),
    }
    if count == 1:
        return {"cf": next(iter(found[0]), None), "all": found, **{k: v.tolist()[0] for k, v in each_row.items()}}
    best = np.where(success, np.searchsorted(owner, np.arange(count)), -1)
    columns = {"X": answers, "distance": distances, "class": classes, "proba": after, "loss": result.answers.scores}
    cf: dict[str, Any] = {"lambda": None, "index": 0, **{k: _lined_up(column, best) for k, column in columns.items()}}
    if isinstance(answers, pd.DataFrame):
        cf["X"].index = result.rows.index
    return {"cf": cf if success.any() else None, "all": found, **each_row}


def _lined_up(lines: Any, best: np.ndarray) -> Any:
    """Each row's best line; a row with no answer gets gaps, so that it cannot pass for one."""
    if isinstance(lines, pd.DataFrame):
        return lines.reset_index(drop=True).reindex(best)
    return pd.api.extensions.take(lines, best, axis=0, allow_fill=True)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.astype(object).to_numpy()
    try:
        return NumpyEncoder().default(value)
    except TypeError:
        return value.item() if isinstance(value, np.bool_) else None if pd.isna(value) else str(value)
