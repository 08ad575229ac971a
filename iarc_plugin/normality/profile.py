"""What each column is, and which values it takes."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality.conversions import IS_UNIT, conversion_costs
from iarc_plugin.tables import Normal, Table
from iarc_plugin.tables.clocks import HOUR, TIMES, WRITTEN_HOUR
from iarc_plugin.tables.columns import UNSEEN
from iarc_plugin.tables.screening import is_placeholder

FEW_VALUES, ROWS_A_VALUE = 20, 10  # A column of numbers with so few values, each so common, takes no others.
MOST_MULTIPLES = 100_000  # of a round step; beyond that it is too fine to matter
NEXT_STEP = 1.5  # steps; a value that is no further from another is its neighbour
SHARED = 0.3  # A value that this share of the rows have, mostly zero, is a state of its own.
SINGLE_PRECISION = 2.0**-23
LARGEST = 1e100  # Squares of larger numbers might overflow.


class Profile:
    """Each feature is a *number*, which the mixture models, a *label*, which the tree does, or a *tag*, left out.

    Parameters
    ----------
    normal : gives the table, its times of day, and its serial numbers, which become tags.
    every, accepted : the training rows, and those that the detector accepts; both without their stray cells.
    counters : the features that count the rows or tell the time. They are left out once past the training rows.
    """

    def __init__(self, normal: Normal, every: np.ndarray, accepted: np.ndarray, counters: np.ndarray) -> None:
        table, self.clocks = normal.table, normal.clocks
        distinct = [np.unique(column[~np.isnan(column)]) for column in every.T]
        self.tags = normal.serial | [not len(values) for values in distinct]
        self.counters = counters & ~self.tags
        self.step = table.grid.step
        self.least, self.most = np.array([values[[0, -1]] if len(values) else [np.nan] * 2 for values in distinct]).T
        self.smallest = np.array([np.abs(values[values != 0]).min(initial=np.inf) for values in distinct])  # but for 0
        self.conversion_costs = np.array([conversion_costs(column.name) for column in table.features])
        self.conversion_costs[np.ix_(np.array(self.clocks.features, int), IS_UNIT)] = np.inf  # Times have no units.

        self.is_amount = ~table.categorical & ~table.binary & ~self.tags
        few = min(FEW_VALUES, len(every) / ROWS_A_VALUE)
        stepped = [j for j in np.flatnonzero(self.is_amount).tolist() if 1 < len(distinct[j]) <= few]
        few_values = {j: distinct[j] for j in stepped if np.diff(distinct[j]).max() > NEXT_STEP * self.step[j]}
        self.occurring = self._occurring(table, distinct) | few_values  # the only values of some features
        # An amount with only one or two values behaves like a category, and so does a price list.
        self.is_number = self.is_amount & [len(np.unique(column[~np.isnan(column)])) > 2 for column in accepted.T]
        for j, values in few_values.items():
            self.is_number[j] &= (every[:, j, None] == values).sum(axis=0).min() < ROWS_A_VALUE
        self.numbers, self.labels = np.flatnonzero(self.is_number), np.flatnonzero(~self.is_number & ~self.tags)
        # The value that each code of each label stands for.
        self.label_values = [np.arange(table.high[j] + 1) if table.categorical[j] else distinct[j] for j in self.labels]
        self._is_coded = ~table.categorical[self.labels]

        self.has_shared = np.zeros(len(self.step), dtype=bool)
        self.has_shared[self.numbers] = [_largest_share(column) > SHARED for column in accepted.T[self.numbers]]

    def readable(self, rows: np.ndarray) -> np.ndarray:
        """The rows with their tags as gaps, and with no number so large that arithmetic fails."""
        within_reach = rows.clip(np.fmin(self.least, -LARGEST), np.fmax(self.most, LARGEST))
        return np.where(self.tags | self.run_on(rows), np.nan, within_reach)

    def measured(self, rows: np.ndarray) -> np.ndarray:
        """The rows' numbers, with times of day in minutes."""
        if self.clocks.features:
            rows = np.where(self.clocks.off_the_clock(rows), -np.abs(rows), rows)  # which lies far outside the day
        return self.clocks.unwound(rows)[:, self.numbers]

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """The rows' labels, each as its place among `label_values`."""
        codes = rows[:, self.labels]
        for column in np.flatnonzero(self._is_coded):
            cells, values = codes[:, column], self.label_values[column]
            nearest = ((values[1:] + values[:-1]) / 2).searchsorted(cells)
            is_known = np.abs(values[nearest] - cells) <= SINGLE_PRECISION * np.abs(values[nearest])
            codes[:, column] = np.where(is_known, nearest, np.where(np.isnan(cells), np.nan, UNSEEN))
        return codes

    def run_on(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are counters that have run past the training rows, as they are bound to."""
        return self.counters & (rows > self.most) & np.isfinite(rows)

    def is_sentinel(self, rows: np.ndarray) -> np.ndarray:
        """Which cells hold a placeholder that no sound training row comes near."""
        beyond = np.fmax(self.least - rows, rows - self.most) > NEXT_STEP * self.step * (rows == 0)
        return beyond & self.is_amount & is_placeholder(rows) if beyond.any() else beyond

    def _occurring(self, table: Table, distinct: list[np.ndarray]) -> dict[int, np.ndarray]:
        """The times of a clock, the round amounts of a column, or its categories but for those screened out."""
        occurring = {}
        for j in np.flatnonzero(self.is_amount & (self.step == 1)).tolist():
            whole = distinct[j][distinct[j] % 1 == 0].clip(-(MOST_MULTIPLES**2), MOST_MULTIPLES**2).astype(np.int64)
            if len(values := _times(whole) if j in self.clocks.features else _round_amounts(whole)):
                occurring[j] = values
        for j in np.flatnonzero(table.categorical & ~self.tags).tolist():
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
    """All the amounts of a column of round ones, such as loans in steps of 25; none for any other column."""
    step = np.gcd.reduce(whole)
    is_round = len(whole) > FEW_VALUES and step > 1 and np.ptp(whole) <= MOST_MULTIPLES * step
    return np.arange(whole[0], whole[-1] + 1, step, dtype=float) if is_round else np.zeros(0)


def _largest_share(column: np.ndarray) -> float:
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return counts.max() / counts.sum()
