"""The part that each feature plays in the model, and the values that it takes."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normal.calendar import Calendar
from iarc_plugin.normal.resolution import SINGLE_PRECISION, Resolution, is_whole
from iarc_plugin.tables import Normal
from iarc_plugin.tables.clocks import HOUR, TIMES, WRITTEN_HOUR
from iarc_plugin.tables.columns import UNSEEN

FEW_VALUES, ROWS_A_VALUE = 20, 10  # A column of numbers with so few values, each so common, takes no others.
REACH = 0.25  # A column could well hold a value this share of its range beyond either end.
LARGEST = 1e100  # Squares of larger numbers might overflow, and those of their inverses vanish.


class Columns:
    """Each feature is a *number*, which the mixture models, a *label*, which the tree does, or an *id*, left out.

    Parameters
    ----------
    normal : gives the table, and its times of day.
    rows : the training rows, with a gap for each cell that is taken for an error.
    ids : the features that name their rows.
    counters : those that count the rows or tell the time. They are left out once past the training rows.
    """

    def __init__(self, normal: Normal, rows: np.ndarray, ids: np.ndarray, counters: np.ndarray) -> None:
        table = self.table = normal.table
        self.clocks, self.calendar, self.step = normal.clocks, Calendar(table, rows), table.grid.step
        distinct = [np.unique(column[~np.isnan(column)]) for column in rows.T]
        self.ids = ids | [not len(values) for values in distinct]
        self.counters = counters
        self.least, self.most = np.array([values[[0, -1]] if len(values) else [np.nan] * 2 for values in distinct]).T

        self.is_amount = ~table.discrete & ~self.ids & ~self.calendar.dates
        amounts, few = np.flatnonzero(self.is_amount).tolist(), min(FEW_VALUES, len(rows) / ROWS_A_VALUE)
        listed = {j: distinct[j] for j in amounts if 1 < len(distinct[j]) <= few}
        listed = {j: values for j, values in listed.items() if np.diff(values).max() > 1.5 * self.step[j]}
        self.occurring = self._occurring(distinct) | listed  # the only values of some features
        # An amount with only one or two values behaves like a category, and so does a price list.
        self.is_number = ~table.discrete & ~self.ids & [len(values) > 2 for values in distinct]
        self.is_number &= self.most - self.least > 1 / LARGEST
        for j, values in listed.items():
            self.is_number[j] &= (rows[:, j, None] == values).sum(axis=0).min() < ROWS_A_VALUE
        self.numbers, self.labels = np.flatnonzero(self.is_number), np.flatnonzero(~self.is_number & ~self.ids)
        # The value that each code of each label stands for.
        self.label_values = [np.arange(table.high[j] + 1) if table.categorical[j] else distinct[j] for j in self.labels]

        counted = {
            j: np.unique(table.sample.values[:, j], return_counts=True) for j in np.flatnonzero(table.categorical)
        }
        self._recurring = {j: codes[counts > 1] for j, (codes, counts) in counted.items()}

        self.resolution = Resolution(rows, self.step)

    def readable(self, rows: np.ndarray) -> np.ndarray:
        """The rows with their ids as gaps, and with no number so large that arithmetic fails."""
        within_reach = rows.clip(np.fmin(self.least, -LARGEST), np.fmax(self.most, LARGEST))
        return np.where(self.ids | self.run_on(rows), np.nan, within_reach)

    def run_on(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are counters that have run past the training rows, as they are bound to."""
        return self.counters & (rows > self.most) & np.isfinite(rows)

    def measured(self, rows: np.ndarray) -> np.ndarray:
        """The rows' numbers, with times of day in minutes, and dates in the span of the training rows."""
        if self.clocks.features:
            rows = np.where(self.clocks.off_the_clock(rows), -np.abs(rows), rows)  # which lies far outside the day
        return self.clocks.unwound(rows + self.calendar.offsets(rows))[:, self.numbers]

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """The rows' labels, each as its place among `label_values`."""
        codes = (rows + self.calendar.offsets(rows))[:, self.labels]
        for column in np.flatnonzero(~self.table.categorical[self.labels]):
            cells, values = codes[:, column], self.label_values[column]
            nearest = ((values[1:] + values[:-1]) / 2).searchsorted(cells)
            is_known = np.abs(values[nearest] - cells) <= SINGLE_PRECISION * np.abs(values[nearest])
            codes[:, column] = np.where(is_known, nearest, np.where(np.isnan(cells), np.nan, UNSEEN))
        return codes

    def recurs(self, rows: np.ndarray) -> np.ndarray:
        """Which cells hold a category that several training rows have, even if it is taken for a typo."""
        recurs = np.zeros(rows.shape, dtype=bool)
        for j, codes in self._recurring.items():
            recurs[:, j] = np.isin(rows[:, j], codes)
        return recurs

    def could_hold(self, values: np.ndarray, features: np.ndarray | int) -> np.ndarray:
        """Whether each value lies in or near the range of its feature, or is a plausible date."""
        least, most = self.least[features], self.most[features]
        beyond = REACH * (most - least)
        floor = np.where(least < 0, least - beyond, np.maximum(least - beyond, least / 2))
        return (values >= floor) & (values <= most + beyond) | self.calendar.is_plausible(values, features)

    def is_on_grid(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Whether each value has no more decimals than its feature."""
        return is_whole(values / self.step[features])

    def _occurring(self, distinct: list[np.ndarray]) -> dict[int, np.ndarray]:
        """The times of a clock, the round amounts of a column, or its categories but for the misspelt ones."""
        occurring, table = {}, self.table
        for j in np.flatnonzero(self.is_amount & (self.step == 1)).tolist():
            whole = distinct[j][distinct[j] % 1 == 0].clip(-1e10, 1e10).astype(np.int64)
            if len(values := _times(whole) if j in self.clocks.features else _round_amounts(whole)):
                occurring[j] = values
        for j in np.flatnonzero(table.categorical & ~self.ids).tolist():
            codes = table.sample.values[:, j]
            if len(strays := np.setdiff1d(codes[~np.isnan(codes)], distinct[j])):
                # The infinities leave no code beyond the ends, where it would stay.
                occurring[j] = np.r_[-np.inf, np.setdiff1d(np.arange(table.high[j] + 1), strays), np.inf]
        return occurring


def _times(whole: np.ndarray) -> np.ndarray:
    """The times of day in a column's own steps, such as quarter hours."""
    step = np.gcd.reduce(np.r_[whole[np.isin(whole, TIMES)] % WRITTEN_HOUR, HOUR])
    return TIMES[TIMES % WRITTEN_HOUR % step == 0]


def _round_amounts(whole: np.ndarray) -> np.ndarray:
    """All the amounts of a column of round ones, such as loans in steps of 25; none if they would be very many."""
    step = np.gcd.reduce(whole)
    is_round = len(whole) > FEW_VALUES and step > 1 and np.ptp(whole) <= 100_000 * step
    return np.arange(whole[0], whole[-1] + 1, step, dtype=float) if is_round else np.zeros(0)
