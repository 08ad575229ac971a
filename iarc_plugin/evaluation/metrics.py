"""The judge's figures as plain functions, for answers made elsewhere. `answers` is as in `Judge.score`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from iarc_plugin.evaluation.judge import Judge, figures, judge_without_model
from iarc_plugin.laws import CausalModel


def evaluate(
    detector: Any, train: Any, rows: Any, answers: Any, causal_model: CausalModel | None = None, **options: Any
) -> pd.Series:
    """Score answers that were made elsewhere, as `compare` would.

    Parameters
    ----------
    detector, train, causal_model, options : the arguments of `Judge`.
    rows, answers : the explained rows and their answers, as in `Judge.score`.

    Returns
    -------
    A Series with `valid`, `usable`, `distance`, `changed` and `contradiction`.
    """
    return figures(Judge(detector, train, causal_model, **options).score(rows, answers))


def distance(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.Series:
    """For each row, the L1 change in standard deviations of `normal`, over the distance to the nearest of them.

    `normal` is a table of normal rows. `rows` and `answers` are as in `Judge.score`, and `options` go to `Judge`.
    The result is a Series indexed like `rows`, with NaN for a row that has no answer.

    >>> distance(pd.DataFrame({"x": [0, 2]}), {"x": 6}, {"x": 5}).item()
    0.25
    """
    return _scores(normal, rows, answers, **options)["distance"]


def changed(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.Series:
    """For each row, how many features its answer changes. The arguments are those of `distance`."""
    return _scores(normal, rows, answers, **options)["changed"]


def contradiction(normal: Any, rows: Any, answers: Any, causal_model: CausalModel, **options: Any) -> pd.Series:
    """For each row, the paper's eq. 13-15 in standard deviations of `normal`. Doing nothing scores best.

    `causal_model` gives the signed edges. The other arguments are those of `distance`.

    >>> normal, law = pd.DataFrame({"x": [0, 2], "y": [0, 2]}), CausalModel([("x", "y", 1)])
    >>> contradiction(normal, {"x": 5, "y": 0}, {"x": 2, "y": 1}, law).item()
    2.0
    """
    return _scores(normal, rows, answers, causal_model=causal_model, **options)["contradiction"]


def _scores(normal: Any, rows: Any, answers: Any, **options: Any) -> pd.DataFrame:
    return judge_without_model(normal, **options).score(rows, answers)
