"""What the normal rows look like."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.clocks import Clocks
from iarc_plugin.tables.columns import UNSEEN
from iarc_plugin.tables.ids import id_features
from iarc_plugin.tables.schema import Schema
from iarc_plugin.tables.table import Table

IMPOSSIBLE_WIDTHS = 3  # A value so many widths beyond the normal range is an error, not an extreme.
SINGLE_PRECISION_SPREADS = 1e5  # So many spreads from zero, the steps of float32 reach a hundredth of the spread.


class Normal:
    """The normal training rows, with each feature's centre, spread and range.

    `scale` is the standard deviation; one change of category counts as one. `serial` marks distinct whole numbers to
    which the model does not respond, such as ids.
    """

    def __init__(self, table: Table, values: np.ndarray, serial: np.ndarray | None = None) -> None:
        self.table = table
        self.serial = np.zeros(values.shape[1], dtype=bool) if serial is None else serial
        self.values = table.screened(values)
        summaries = [self._summary(j) for j in range(values.shape[1])]
        self.low, self.high, self.centre, self.scale = np.array(summaries).T.copy()
        # A feature that hardly ever moves has no width of its own to judge by.
        width = np.where(self.high > self.low, self.high - self.low, table.high - table.low)
        self.least_possible = np.where(table.categorical, UNSEEN, self.low - IMPOSSIBLE_WIDTHS * width)
        self.most_possible = np.where(table.categorical, table.high, self.high + IMPOSSIBLE_WIDTHS * width)
        # The features whose values float32 cannot tell apart, such as epoch seconds with a spread of minutes.
        self.needs_double = np.abs(self.centre) > SINGLE_PRECISION_SPREADS * self.scale

    @cached_property
    def ids(self) -> np.ndarray:
        """Which features the table alone shows to be ids, whether or not a model reads them."""
        return id_features(self.table)

    @cached_property
    def clocks(self) -> Clocks:
        """The features that are times of day."""
        table = self.table
        return Clocks.of(table.screened(table.sample.values), (table.grid.step == 1) & ~table.discrete & ~self.serial)

    @cached_property
    def usual(self) -> np.ndarray:
        """(2, feature): the ends of the middle 90%, so wide that a value beyond one is beyond 95% of the rows."""
        return self._middle(0.05, spare=1)

    @cached_property
    def common(self) -> np.ndarray:
        """(2, feature): the ends of the middle 98%."""
        return self._middle(0.01)

    def _middle(self, share: float, spare: int = 0) -> np.ndarray:
        ends = np.array([self.low, self.high])
        for j in np.flatnonzero(~np.isnan(self.values).all(axis=0)):
            tail = max(share - spare / np.count_nonzero(~np.isnan(self.values[:, j])), 0)
            ends[:, j] = np.nanquantile(self.values[:, j], [tail, 1 - tail], method="midpoint")  # not one row's value
        return ends

    @cached_property
    def shares(self) -> dict[int, dict[float, float]]:
        """For each categorical or binary feature, the share of the rows that have each code."""
        discrete = np.flatnonzero(self.table.discrete).tolist()
        return {j: pd.Series(self.values[:, j]).value_counts(normalize=True).to_dict() for j in discrete}

    def summary(self, schema: Schema, hidden: np.ndarray) -> Normal:
        """A copy for reports alone. It has no rows, and its `hidden` features are serial numbers with no range."""
        summary: Any = copy(self)
        summary.table, summary.values, summary.serial = schema, self.values[:0].copy(), self.serial | hidden
        summary.shares, summary.clocks, summary.ids = self.shares, self.clocks, self.ids
        for name in ("low", "high", "centre", "usual", "common", "least_possible", "most_possible"):
            setattr(summary, name, np.where(hidden, np.nan, getattr(self, name)))
        return summary

    def impossible(self, values: np.ndarray) -> np.ndarray:
        """Eq. 2 and 3: which cells lie so far beyond the normal range that they must be errors."""
        return (values < self.least_possible) | (values > self.most_possible)

    def filled(self, values: np.ndarray) -> np.ndarray:
        """The values with each gap or infinity set to its feature's centre."""
        return np.where(np.isfinite(values), values, self.centre)

    def _summary(self, j: int) -> tuple[float, float, float, float]:
        low, high = self.table.low[j], self.table.high[j]
        values = self.values[:, j][~np.isnan(self.values[:, j])]
        if not len(values):
            values = np.array([low, high])
        if self.table.categorical[j]:
            return values.min(), values.max(), float(np.bincount(values.astype(int)).argmax()), 1.0
        spread = values.std() if values.max() > values.min() else (high - low) or 1.0
        return values.min(), values.max(), np.quantile(values, 0.5, method="lower"), spread
