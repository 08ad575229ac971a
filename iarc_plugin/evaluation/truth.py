"""Whether answers are true: they are set against the clean rows from which the faulty ones were made."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.evaluation.judge import Judge, judge_without_model
from iarc_plugin.tables import Rows
from iarc_plugin.tables.rows import differs

TRUTH_FIGURES = ["exact", "left", "restored"]
MOST_LEFT = 2.0  # Without a cap, one wild answer would decide the mean.
RESTORED_WITHIN = 0.1  # as a share of the true value


def against_truth(normal: Any, rows: Any, answers: Any, clean: Any, **options: Any) -> pd.DataFrame:
    """Measure how well each row's best answer undoes its fault.

    Parameters
    ----------
    normal : a table of normal rows. Their standard deviations are the unit of error.
    rows : the faulty rows. A cell that differs from the clean row's is *spoilt*.
    answers : a `Result`, or a table of answers, as in `Judge.score`. A row without an answer stays as it is.
    clean : each row as it was before its fault: one line a row, in order or under the same labels.
    options : `categorical` and `ignore`, as in an explainer's `fit`.

    Returns
    -------
    A DataFrame indexed like `rows`, whose means are the figures. A row with no spoilt cell has NaN, so it does not
    count. The columns are:

    - `exact`: 1 if the changed cells are exactly the spoilt ones, and otherwise 0;
    - `left`: the L1 error from the clean row after the answer, over that before it, and at most 2;
    - `restored`: 1 if each spoilt cell comes within a tenth of its true value and no other cell changes.

    >>> normal = pd.DataFrame({"price": [90, 110], "rooms": [2, 4]})
    >>> typed, clean = {"price": 1000, "rooms": 3}, {"price": 100, "rooms": 3}
    >>> against_truth(normal, typed, {"price": 190, "rooms": 3}, clean)
       exact  left  restored
    0    1.0   0.1       0.0
    """
    judge = judge_without_model(normal, **options)
    read = judge.table.read(rows)
    return truth_scores(judge, read, *judge.best_answers(read, answers), read_clean(judge, read, clean))


def exact(normal: Any, rows: Any, answers: Any, clean: Any, **options: Any) -> pd.Series:
    """For each row, 1 if its answer changes exactly the spoilt cells. The arguments are those of `against_truth`."""
    return against_truth(normal, rows, answers, clean, **options)["exact"]


def left(normal: Any, rows: Any, answers: Any, clean: Any, **options: Any) -> pd.Series:
    """For each row, the share of its error that its answer leaves. The arguments are those of `against_truth`."""
    return against_truth(normal, rows, answers, clean, **options)["left"]


def restored(normal: Any, rows: Any, answers: Any, clean: Any, **options: Any) -> pd.Series:
    """For each row, 1 if its answer gives the clean row back. The arguments are those of `against_truth`."""
    return against_truth(normal, rows, answers, clean, **options)["restored"]


def read_clean(judge: Judge, rows: Rows, clean: Any) -> np.ndarray:
    """The values of each row's clean row."""
    try:
        read, owner = judge.best_answers(rows, clean)
    except ValueError as error:
        raise ValueError(f"`clean` is matched to the rows as answers are, and does not fit them. {error}") from error
    if len(owner) < len(rows):
        raise ValueError(f"`clean` has a line for only {len(owner):,} of the {len(rows):,} rows")
    return read.values


def truth_scores(judge: Judge, rows: Rows, answers: Rows, owner: np.ndarray, clean: np.ndarray) -> pd.DataFrame:
    """As `against_truth`, for the answers of the rows at `owner`."""
    before, after = rows.values, rows.values.copy()
    after[owner] = judge.without_rounding(before[owner], answers.values)
    clean = judge.without_rounding(before, clean)
    spoilt, changed = differs(before, clean), differs(before, after)
    with np.errstate(invalid="ignore", divide="ignore"):
        is_near = (np.abs(after - clean) <= RESTORED_WITHIN * np.abs(clean)) & ~judge.table.categorical
        is_back = np.where(spoilt, is_near | ~differs(after, clean), ~changed)
        error_left = judge.paired_distances(after, clean) / judge.paired_distances(before, clean)
    figures = np.column_stack([(changed == spoilt).all(axis=1), np.minimum(error_left, MOST_LEFT), is_back.all(axis=1)])
    return pd.DataFrame(np.where(spoilt.any(axis=1, keepdims=True), figures, np.nan), rows.index, TRUTH_FIGURES)
