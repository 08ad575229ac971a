"""How finely each column's numbers are written, which turns the density of a number into its probability.

The model is a mixture of ways to round: to each decimal place, and to each count of significant digits. So stray
decimals and trailing zeros speak for a slip only as far as the column's sound numbers lack them.
"""

from __future__ import annotations

import numpy as np

SINGLE_PRECISION = 2.0**-23
PLACES, DIGITS = np.arange(12), np.arange(8)  # counted from a column's first place, and from a number's own
MOST_ROWS = 1_000


class Resolution:
    """The weight of each way to round in each column of the training `rows`, by expectation and maximisation.

    `grain` is the width that one value of each column stands for: its `step`, or a small part of its spread.
    """

    def __init__(self, rows: np.ndarray, step: np.ndarray) -> None:
        self.grain = np.maximum(step, np.array([_least_spread(column) for column in rows.T]) / 100)
        self._first_place = _first_place(np.nan_to_num(np.abs(rows)).max(axis=0))
        rows = rows[:MOST_ROWS]
        masses = np.nan_to_num(self._masses(rows, np.arange(rows.shape[1]))).transpose(1, 0, 2)
        # Where the numbers leave it open, they were rounded to a place.
        prior = np.r_[np.full(len(PLACES), 0.5), np.full(len(DIGITS), 0.01)]
        self._weights = np.tile(prior, (rows.shape[1], 1))
        for _ in range(15):
            totals = np.maximum(masses @ self._weights[..., None], np.finfo(float).tiny)
            counts = self._weights * (masses.transpose(0, 2, 1) @ (1 / totals))[..., 0] + prior
            self._weights = counts / counts.sum(axis=1, keepdims=True)

    def log_mass(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The log of each number's probability over its density."""
        masses = (self._masses(values, features) * self._weights[features]).sum(axis=-1)
        return np.log(np.where(values == 0, self.grain[features], masses))

    def _masses(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """For each value and each way to round, the width that is rounded to that value, if any is; NaN for zero."""
        own = _first_place(values)[..., None]
        places = np.broadcast_to(self._first_place[features][..., None] / 10.0**PLACES, (*values.shape, len(PLACES)))
        widths = np.maximum(np.concatenate([places, own / 10.0**DIGITS], axis=-1), own / 10.0 ** DIGITS[-1])
        return np.where(own > 0, widths * is_whole(values[..., None] / widths), np.nan)


def is_whole(values: np.ndarray) -> np.ndarray:
    """Within single precision."""
    return np.abs(values - values.round()) <= SINGLE_PRECISION * np.abs(values)


def _least_spread(column: np.ndarray) -> float:
    """The narrowest stretch that holds a fifth of the distinct values. A column may mix rates with populations."""
    values = np.unique(column[~np.isnan(column)])
    return np.diff(np.quantile(values, np.linspace(0, 1, 6))).min() if len(values) > 1 else 1.0


def _first_place(values: np.ndarray) -> np.ndarray:
    return 10 ** np.floor(np.log10(np.abs(values)))
