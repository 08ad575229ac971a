"""The judge's figures as plain functions, for answers made elsewhere. `answers` is as in `Judge.score`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from iarc_plugin.causal import CausalModel
from iarc_plugin.evaluation.judge import Judge, figures, judge_without_model


def evaluate(
    detector: Any, train: Any, rows: Any, answers: Any, causal_model: CausalModel | None = None, **options: Any
) -> pd.Series:
    """`valid`, `usable`, `distance`, `changed` and `contradiction`, as in `compare`. The options are `Judge`'s."""
    return figures(Judge(detector, train, causal_model, **options).score(rows, answers))


def distance(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.Series:
    """For each row, the L1 change in standard deviations of `normal`, over the distance to the nearest of them."""
    return _scores(normal, rows, answers, **options)["distance"]


def changed(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.Series:
    """For each row, how many features its answer changes."""
    return _scores(normal, rows, answers, **options)["changed"]


def contradiction(normal: Any, rows: Any, answers: Any, causal_model: CausalModel, **options: Any) -> pd.Series:
    """For each row, the paper's eq. 13-15 in standard deviations of `normal`. Doing nothing scores best.

    >>> normal, law = pd.DataFrame({"x": [0, 2], "y": [0, 2]}), CausalModel([("x", "y", 1)])
    >>> contradiction(normal, {"x": 5, "y": 0}, {"x": 2, "y": 1}, law).item()
    2.0
    """
    return _scores(normal, rows, answers, causal_model=causal_model, **options)["contradiction"]


def _scores(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.DataFrame:
    return judge_without_model(normal, **options).score(rows, answers)
