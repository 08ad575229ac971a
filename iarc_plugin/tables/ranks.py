"""How far a change moves a row among the training rows."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables.normal import Normal

MOST_KNOTS = 101
SPAN = (2 * np.pi) ** 0.5  # standard deviations for each unit of rank, at the middle of a normal distribution


class Ranks:
    """Each number's mid-rank among the normal rows, from 0 to 1. Categories and yes/no columns have none."""

    def __init__(self, normal: Normal) -> None:
        self._knots = {}
        for j in np.flatnonzero(~normal.table.discrete).tolist():
            if len(cells := np.sort(normal.values[:, j][np.isfinite(normal.values[:, j])])):
                values = np.unique(cells[np.linspace(0, len(cells) - 1, MOST_KNOTS).round().astype(int)])
                ranks = (cells.searchsorted(values) + cells.searchsorted(values, "right")) / (2 * len(cells))
                self._knots[j] = values, ranks

    def of(self, values: np.ndarray) -> np.ndarray:
        """The rank of each cell, with the features last; 0 for a feature that has none."""
        ranks = np.zeros_like(values)
        for j, knots in self._knots.items():
            ranks[..., j] = np.interp(values[..., j], *knots)
        return ranks

    def values_at(self, ranks: np.ndarray) -> np.ndarray:
        """The inverse of `of`; NaN for a feature that has no ranks."""
        values = np.full(ranks.shape, np.nan)
        for j, knots in self._knots.items():
            values[..., j] = np.interp(ranks[..., j], *knots[::-1])
        return values

    def distance(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The share of rows that each cell passes, scaled to at most its standard deviations in a normal column."""
        return np.nan_to_num(SPAN * np.abs(self.of(after) - self.of(before)))
