"""Dates and years. Time moves on, so a row from a little before or after the training rows is as normal as theirs."""

from __future__ import annotations

from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd

from iarc_plugin.tables import Table
from iarc_plugin.tables.dates import DAYS_A_YEAR, FIRST_YEAR, LAST_YEAR

PLAUSIBLE_YEARS = 40  # before the first training rows, and after the last
TIED = 0.9  # the correlation of dates that move together, as those of an order and its delivery do


class Calendar:
    """Which features are dates or years, and how the dates of a row stand to each other."""

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        self.dates = table.dates
        wholes = np.array([column.role == "integer" for column in table.features])
        may_be_year = (rows >= FIRST_YEAR) & (rows <= LAST_YEAR)
        self.years = wholes & (may_be_year.sum(axis=0) > 0.98 * np.isfinite(rows).sum(axis=0))
        times = pd.DataFrame(rows).loc[:, self.dates | self.years]
        ends = times.quantile([0.01, 0.1, 0.9, 0.99], interpolation="nearest").reindex(columns=range(len(wholes)))
        early, self._early, self._late, late = ends.to_numpy(float)
        reach = PLAUSIBLE_YEARS * np.where(self.dates, DAYS_A_YEAR, 1)
        self._earliest, self._latest = early - reach, late + reach
        plausible = pd.DataFrame(np.where(self.is_plausible(rows), rows, np.nan))
        self._first, self._last = plausible.min().to_numpy(), plausible.max().to_numpy()
        ties = (times.corr() > TIED) & np.equal.outer(self.dates[times.columns], self.dates[times.columns])
        self._groups = [sorted(group) for group in nx.connected_components(nx.from_pandas_adjacency(ties))]
        pairs = permutations(np.flatnonzero(self.dates).tolist(), 2)
        self._orders = [(a, b, cost) for a, b in pairs if (cost := _cost_of_disorder(rows[:, b] - rows[:, a]))]

    def is_plausible(self, values: np.ndarray, features: np.ndarray | int | slice = slice(None)) -> np.ndarray:
        """Which cells of some rows, or which values of some features, are dates or years that could well occur."""
        return (values >= self._earliest[features]) & (values <= self._latest[features])

    def offsets(self, rows: np.ndarray) -> np.ndarray:
        """For each cell, how far its time must move to lie among those of the training rows. Tied dates move alike."""
        offsets, each = np.zeros(rows.shape), np.arange(len(rows))
        is_plausible = self.is_plausible(rows)
        for group in self._groups if (is_plausible & ((rows < self._first) | (rows > self._last))).any() else ():
            times = rows[:, group]
            is_outside = ((times < self._first[group]) | (times > self._last[group])).any(axis=1)
            moves = times.clip(self._early[group], self._late[group]) - times
            moves = np.where(is_plausible[:, group], moves, np.inf)
            least = moves[each, np.abs(moves).argmin(axis=1)]
            offsets[:, group] = np.where(is_outside & np.isfinite(least), least, 0.0)[:, None]
        return offsets

    def remoteness(self, rows: np.ndarray) -> np.ndarray:
        """A few nats against tied dates for lying years from the training rows'; it tells which of two is wrong."""
        if not (tied := [j for group in self._groups if len(group) > 1 for j in group if self.dates[j]]):
            return np.zeros(len(rows))
        return np.minimum(np.abs(self.offsets(rows)[:, tied]).max(axis=1) / DAYS_A_YEAR, 3)

    def disorder(self, rows: np.ndarray) -> np.ndarray:
        """The nats against each cell for coming before a date that it always follows, or after one that follows it."""
        nats = np.zeros(rows.shape)
        for earlier, later, cost in self._orders:
            nats[:, [earlier, later]] += cost * (rows[:, [later]] < rows[:, [earlier]])
        return nats


def _cost_of_disorder(lags: np.ndarray) -> float:
    """The log of how much rarer a lag just under zero is than one just over it; 0 unless lags end sharply there."""
    if not (lags >= 0).any() or (lags < 0).sum() > 0.05 * (lags >= 0).sum():
        return 0.0
    near = max(np.quantile(lags[lags >= 0], 0.2), 1)
    under, over = ((lags < 0) & (lags >= -near)).sum(), ((lags >= 0) & (lags <= near)).sum()
    return (
        2 * float(np.log(over / (under + 1)))
        if over > 10 * (under + 1) and lags[lags >= 0].min() < near / 2 + 1
        else 0.0
    )
