"""The scale on which each column of numbers is modelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

FURTHEST = 1e4  # deviations; a value beyond counts as lying there, which keeps the arithmetic exact
WIDEST_TRIED = 200  # columns; for more, trying scales takes seconds, and only the skewed columns are bent
SKEWED = 1.5  # A column is, if its upper tail is so many times as long as its lower one.


@dataclass(frozen=True, eq=False)
class Scales:
    """Standardises each column, amounts after `asinh(x / knee)`: a logarithm that also takes zero and less."""

    knee: np.ndarray  # infinite for a column that stays straight
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, bent: np.ndarray) -> Scales:
        knee = np.full(values.shape[1], np.inf)
        for j in np.flatnonzero(bent):
            sizes = np.abs(values[:, j])
            knee[j] = sizes[sizes > 0].min() / 2 if (values[:, j] > 0).all() else np.quantile(sizes[sizes > 0], 0.1)
        points = _bent(values, knee)
        return cls(knee, np.nanmedian(points, axis=0), np.nanstd(points, axis=0))

    @classmethod
    def options(cls, values: np.ndarray, straight: np.ndarray) -> list[Scales]:
        """Straight scales keep sums straight and logarithms keep products so; which suits a table is tried."""
        low, middle, high = np.nanquantile(values, (0.01, 0.5, 0.99), axis=0)
        skewed = (high - middle > SKEWED * (middle - low)) & ~straight
        choices = np.unique([np.zeros(len(low), bool), skewed, skewed | (low > 0) & ~straight], axis=0)
        choices = choices if len(low) <= WIDEST_TRIED else skewed[None]
        return [cls.fit(values, bent) for bent in choices]

    def forward(self, values: np.ndarray, cells: np.ndarray | int | slice = slice(None)) -> np.ndarray:
        """The points of whole rows, or of values that lie in the columns `cells`."""
        return ((_bent(values, self.knee[cells]) - self.centre[cells]) / self.spread[cells]).clip(-FURTHEST, FURTHEST)

    def backward(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The values at `points`, which lie in the columns `cells`."""
        values, knee = points * self.spread[cells] + self.centre[cells], self.knee[cells]
        return np.where(knee < np.inf, np.sinh(values) * knee, values)

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        """What turns a log density of points into one of values."""
        slope = np.where(self.knee < np.inf, -np.log(np.hypot(values, self.knee)), 0.0) - np.log(self.spread)
        return np.where(np.isnan(values), 0.0, slope)


def _bent(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return np.where(knee < np.inf, np.arcsinh(values / knee), values)
