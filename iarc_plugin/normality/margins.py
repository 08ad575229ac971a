"""Each column of numbers on its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

BINS = 40
SPARSE = 0.9  # A column is, if this share of its cells have one value.
TAIL = 3  # the power by which its exceptions thin out
TAILS, TAIL_DEVIATIONS = (0.005, 0.995), 2.58  # two quantiles, and how far out they lie on a bell curve


@dataclass(frozen=True, eq=False)
class Margins:
    """A histogram for each column, with bins that hold ever fewer rows towards the ends."""

    shares: np.ndarray  # of the rows below each edge
    edges: np.ndarray  # (column, edge)
    middle: np.ndarray
    spreads: np.ndarray  # (side, column): below and above the middle, which differ in a skewed column
    is_sparse: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, grain: np.ndarray) -> Margins:
        """A value that many rows share is spread over the column's `grain`."""
        reach = np.log(len(values) / 1.5)  # The outermost row is left out, so that it cannot vouch for itself.
        shares = expit(np.linspace(-reach, reach, BINS + 1))
        spread_out = values + grain * np.random.default_rng(0).uniform(-0.5, 0.5, values.shape)
        middle, *quantiles = np.nanquantile(spread_out, [0.5, *TAILS, *shares], axis=0)
        spreads = np.abs(quantiles[: len(TAILS)] - middle) / TAIL_DEVIATIONS
        edges, spreads = np.transpose(quantiles[len(TAILS) :]), np.maximum(spreads, np.nanstd(values, 0) / 2)
        is_sparse = (values == np.nanmedian(values, axis=0)).sum(axis=0) > SPARSE * (~np.isnan(values)).sum(axis=0)
        return cls(shares, edges, middle, spreads, is_sparse)

    def density(self, values: np.ndarray) -> np.ndarray:
        """0 beyond the outermost bins, unless the column is sparse."""
        bins = (values[..., None] >= self.edges).sum(axis=-1) - 1
        inner, columns = bins.clip(0, BINS - 1), np.arange(len(self.edges))
        widths = self.edges[columns, inner + 1] - self.edges[columns, inner]
        return np.where(bins == inner, (self.shares[inner + 1] - self.shares[inner]) / widths, self._tails(values))

    def _tails(self, values: np.ndarray) -> np.ndarray | float:
        """The few exceptions in a sparse column, such as fees, do not show how large the next one may be."""
        if not self.is_sparse.any():
            return 0.0
        length = np.abs(np.where(values < self.middle, self.edges[:, 0], self.edges[:, -1]) - self.middle)
        lengths = np.maximum(np.abs(values - self.middle) / length, 1.0)
        return np.where(self.is_sparse & ~np.isnan(values), self.shares[0] * TAIL / length / lengths ** (TAIL + 1), 0.0)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        below, above = self.spreads
        return np.fmax(np.fmax((values - self.middle) / above, (self.middle - values) / below), 0.0)
