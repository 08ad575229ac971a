"""Who pays more: the share answered and the cost of an answer, in each group of rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report.findings import Findings
from iarc_plugin.tables import Rows
from iarc_plugin.tables.frames import find

MOST_VALUES = 10  # Numbers with more distinct values are grouped by their quartiles.
RESAMPLES, TAILS = 1_000, (0.025, 0.975)
MOST_DRAWS = 2_000_000  # at once
COLUMNS = ["rows", "answered", "answered_low", "answered_high", "cost", "cost_low", "cost_high"]


def by_group(findings: Findings, column: Any) -> pd.DataFrame:
    """The `COLUMNS` of each group, over the rows that need an answer. A row's cost is that of its cheapest answer."""
    costs = np.full(len(findings.rows), np.nan)
    np.fmin.at(costs, findings.answers.owner, findings.costs)
    in_need = ~findings.already_normal & ~np.isnan(findings.row_scores)
    groups, costs = _groups(findings.rows, column)[in_need], costs[in_need]
    if groups.dtype.kind in "iuf" and groups.nunique() > MOST_VALUES:
        groups = _quartiles(groups)
    codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
    lines = [
        (len(own), *_mean_and_interval(own.notna().to_numpy()), *_mean_and_interval(own.dropna().to_numpy()))
        for _, own in pd.Series(costs).groupby(codes)
    ]
    return pd.DataFrame(lines, pd.Index(labels, name=groups.name), COLUMNS)


def _groups(rows: Rows, column: Any) -> pd.Series:
    """One label a row, by position."""
    if isinstance(column, Hashable):
        levels = [name for name in rows.index.names if name is not None and name not in rows.cells]
        label = find(column, [*rows.cells, *levels])
        return pd.Series(rows.index.get_level_values(label) if label in levels else rows.as_given(label), name=label)  # type: ignore[call-overload]
    if isinstance(column, pd.Series) and not column.index.equals(rows.index):
        if not (column.index.is_unique and rows.index.isin(column.index).all()):
            raise ValueError("The groups' index does not tell the explained rows. Pass an array, one label a row.")
        column = column.loc[rows.index]
    if np.shape(column) != (len(rows),):
        raise ValueError(f"Name a column, or give one group for each of the {len(rows):,} explained rows")
    return pd.Series(column).reset_index(drop=True)


def _quartiles(numbers: pd.Series) -> pd.Series:
    """Each number's quarter, as an interval between values that occur."""
    cuts = np.unique(np.quantile(numbers.dropna().astype(float), [0.25, 0.5, 0.75], method="lower"))
    ranges = numbers.groupby(cuts.searchsorted(numbers.to_numpy(float, na_value=np.nan)))
    ends = (ranges.transform(end).where(numbers.notna()).to_numpy(float, na_value=np.nan) for end in ("min", "max"))
    return pd.Series(pd.arrays.IntervalArray.from_arrays(*ends, closed="both"), name=numbers.name)


def _mean_and_interval(values: np.ndarray) -> tuple[float, float, float]:
    """By the percentile bootstrap, which needs two values."""
    if len(values) < 2:
        return float(values[0]) if len(values) else np.nan, np.nan, np.nan
    values, rng = np.sort(values), np.random.default_rng(0)
    batches = np.array_split(np.arange(RESAMPLES), min(1 + RESAMPLES * len(values) // MOST_DRAWS, RESAMPLES))
    means = np.concatenate([rng.choice(values, (len(batch), len(values))).mean(axis=1) for batch in batches])
    low, high = np.quantile(means, TAILS)
    return values.mean(), low, high
