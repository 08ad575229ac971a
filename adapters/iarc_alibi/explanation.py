"""A `Result` with the keys of Alibi's counterfactual explainers."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from alibi.api.interfaces import Explanation

from iarc_hosts.classes import predicted_classes
from iarc_hosts.models import predictions
from iarc_plugin import Explainer, Result
from iarc_plugin.report.status import ALREADY_NORMAL
from iarc_plugin.results.result import findings_of
from iarc_plugin.tables.plain import plain


class RichExplanation(Explanation):
    """Alibi's `Explanation`, whose JSON can also hold DataFrames, dates and gaps."""

    def to_json(self) -> str:
        """The metadata and the data as strict JSON, in which a gap is null."""
        return json.dumps(plain({"meta": self.meta, "data": self.data}))


def explanation_of(result: Any, meta: dict[str, Any], data: dict[str, Any], only_numbers: bool) -> Explanation:
    """Alibi's own class where the data are `only_numbers`, which its JSON can hold."""
    explanation = (Explanation if only_numbers else RichExplanation)(deepcopy(meta), data)
    explanation.result = result
    return explanation


def explanation_data(explainer: Explainer, result: Result, answers: Any) -> dict[str, Any]:
    """`answers` holds the result's answers as the predictor takes them: an array or a DataFrame.

    For one row the values have the shapes of `Counterfactual`'s; for several, each has one entry a row.
    """
    scorer, owner, count = explainer.scorer_, result.positions, len(result.status)
    rows, scores = findings_of(result).rows, result.scores.to_numpy()
    before, after = predictions(scorer, result)
    moves = np.abs(findings_of(result).answers.values - rows.values[owner])
    distances = np.nansum(np.where(rows.table.categorical, moves > 0, moves), axis=1)
    if explainer.kind_ == "regressor":
        own_classes, own_chances, classes = before, before, after
    else:
        own_classes, classes = predicted_classes(scorer, result)
        own_chances = before[np.arange(count), own_classes]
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
                "loss": float(scores[i]),
            }
        )
    success = np.bincount(owner, minlength=count) > 0
    each_row = {
        "orig_class": own_classes,
        "orig_proba": own_chances,
        "success": success,
        "status": np.where(findings_of(result).already_normal, ALREADY_NORMAL, result.status["status"].to_numpy()),
        "reason": result.status["reason"].to_numpy(),
        **{name: result.status[name].to_numpy() for name in ("verdict", "error_probability", "severity", "why")},
        "blame": findings_of(result).blame,
    }
    if not findings_of(result).question.about_anomalies:  # Alibi's own JSON has no way to write NaN.
        each_row["error_probability"] = np.full(count, None)
    if count == 1:
        return {"cf": next(iter(found[0]), None), "all": found, **{k: v.tolist()[0] for k, v in each_row.items()}}
    best = np.where(success, np.searchsorted(owner, np.arange(count)), -1)
    columns = {"X": answers, "distance": distances, "class": classes, "proba": after, "loss": scores}
    cf: dict[str, Any] = {"lambda": None, "index": 0, **{k: _lined_up(column, best) for k, column in columns.items()}}
    if isinstance(answers, pd.DataFrame):
        cf["X"].index = rows.index
    return {"cf": cf if success.any() else None, "all": found, **each_row}


def _lined_up(lines: Any, best: np.ndarray) -> Any:
    """Each row's best line; a row with no answer gets gaps, so that it cannot pass for one."""
    if isinstance(lines, pd.DataFrame):
        return lines.reset_index(drop=True).reindex(best)
    return pd.api.extensions.take(lines, best, axis=0, allow_fill=True)
