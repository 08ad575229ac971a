"""Numbers that one or two categories fix: a product has its price, and a route its distance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from iarc_plugin.laws.regression import complete
from iarc_plugin.tables import Table

MOST_KEYS = 2
LEAST_AGREEMENT = 0.9  # the chance that two rows with the same categories have the same number
CHANCE_AGREEMENT = 0.5  # That says little of a column in which any two rows agree more often than this.
LEAST_RECURRING, LEAST_PAIRS = 0.5, 20  # of the rows have the categories of an earlier one; and so many have numbers
STRAY_SHARE = 0.05  # A second number that a key has in more of its rows, and more than once, is no error.


@dataclass(frozen=True, eq=False)
class Lookup:
    """The number that each key has. It is NaN for a key that has several, or that only one row vouches for."""

    causes: list[int]
    high: np.ndarray  # each feature's highest code
    keys: np.ndarray  # in order
    numbers: np.ndarray

    @classmethod
    def fit(cls, effect: int, causes: list[int], table: Table) -> Lookup:
        """Flagged rows take part too, since a rare or dear product is often flagged in all its rows."""
        rows = table.screened(table.sample.values)
        pairs = np.column_stack([keys_of(rows, causes, table.high), rows[:, effect]])
        pairs, counts = np.unique(complete(pairs, [0, 1]), axis=0, return_counts=True)
        key = np.unique(pairs[:, 0], return_inverse=True)[1]
        shares = counts / np.bincount(key, counts)[key]
        is_real = (counts > 1) & (shares > STRAY_SHARE)
        is_listed = is_real & (shares > 0.5) & (np.bincount(key, is_real)[key] == 1)
        return cls(causes, table.high, *np.vstack([pairs[is_listed], [np.inf, np.nan]]).T.copy())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        keys = keys_of(values, self.causes, self.high)
        places = self.keys[:-1].searchsorted(keys)
        return np.where(self.keys[places] == keys, self.numbers[places], np.nan)


def keys_of(values: np.ndarray, causes: list[int], high: np.ndarray) -> np.ndarray:
    """One number for each combination of the causes' codes; NaN where one is a gap or unseen."""
    keys = np.zeros(values.shape[:-1])
    for j in causes:
        keys = keys * (high[j] + 1) + np.where(values[..., j] >= 0, values[..., j], np.nan)
    return keys


def fixed_by(causes: list[int], rows: np.ndarray, table: Table) -> np.ndarray:
    """Which features are numbers that the `causes` fix. The `rows` are in random order."""
    if len(causes) > MOST_KEYS or not table.categorical[causes].all():
        return np.zeros(rows.shape[1], dtype=bool)
    keys = keys_of(rows, causes, table.high)
    order = np.argsort(keys, kind="stable")
    recurs = np.diff(keys[order]) == 0
    fixed = ~table.discrete & (recurs.sum() >= LEAST_RECURRING * len(rows))
    fixed[fixed] = _agreement(rows[order[1:][recurs]][:, fixed], rows[order[:-1][recurs]][:, fixed]) >= LEAST_AGREEMENT
    fixed[fixed] = _agreement(rows[1:, fixed], rows[:-1, fixed]) <= CHANCE_AGREEMENT
    return fixed


def _agreement(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each column, the share of the pairs of numbers that are equal; 0 where they are too few to tell."""
    pairs = (~np.isnan(some) & ~np.isnan(others)).sum(axis=0)
    return np.where(pairs >= LEAST_PAIRS, (some == others).sum(axis=0) / np.maximum(pairs, 1), 0.0)
