"""Each column of numbers on its own: a histogram, with a generalised Pareto tail at either end."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

BINS = 20  # of a column, apart from those of its modes; they hold ever fewer rows towards the ends
MODE_SHARE, MODE_COUNT = 0.01, 5  # A value that this share of the rows have, and so many, gets a bin of its own.
TAIL_SHARE = 0.05  # of the rows, on either side
LIGHTEST = 0.05  # The shape of any tail is at least this, so that none has an end.
EXTREMES = 3  # A tail starts at the third value from the end, so that no extreme vouches for itself.


class Marginals:
    """The distribution of each column, whatever the rest of the row is. Arrays over sides have the lower one first.

    Attributes
    ----------
    edges, counts : for each column, the ends of its bins, and how many values lie before, between and after them.
    modes : (column, rank): its commonest values, or NaN.
    median, spreads : the latter by side, as they differ in a skewed column.
    """

    def __init__(self, values: np.ndarray, grain: np.ndarray) -> None:
        columns = [column[~np.isnan(column)] for column in values.T]
        modes = [_modes(column) for column in columns]
        self.modes = np.array([np.r_[own, [np.nan] * 4][:4] for own in modes])
        self.edges = [_edges(*each) for each in zip(columns, modes, grain, strict=True)]
        self.counts = [
            np.bincount(e.searchsorted(c), minlength=len(e) + 1) for e, c in zip(self.edges, columns, strict=True)
        ]
        # Complex numbers sort by their real part first, so one search finds the bins of all columns.
        self._keys = np.concatenate([j + 1j * np.r_[edges, np.finfo(float).max] for j, edges in enumerate(self.edges)])
        widths = [np.diff(np.r_[-np.inf, edges, np.inf]) for edges in self.edges]
        self._heights = np.concatenate(
            [np.maximum(n, 0.5) / n.sum() / w for n, w in zip(self.counts, widths, strict=True)]
        )

        spans = np.array([np.ptp(np.log(np.quantile(np.abs(c[c != 0]), (0.05, 0.95)))) for c in columns])
        self._per_magnitude = np.where(spans > np.log(1e12), 1 / spans, 0)

        low, self.median, high = np.transpose([np.quantile(column, (0.005, 0.5, 0.995)) for column in columns])
        self.spreads = np.maximum(np.abs([low, high] - self.median) / 2.58, np.nanstd(values, axis=0) / 2)
        sides = [
            [_tail(way * (c - m), g) for c, m, g in zip(columns, self.median, grain, strict=True)] for way in (-1, 1)
        ]
        self._outer, self._start, self._share, self._scale, self._shape = np.array(sides).transpose(2, 0, 1)

    def bins(self, values: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """For each cell of some rows, or for values from the given `columns`, its place among all the `counts`."""
        columns = np.arange(values.shape[-1]) if columns is None else columns
        return self._keys.searchsorted(columns + 1j * np.where(np.isnan(values), 0.0, values))

    def log_density(self, values: np.ndarray) -> np.ndarray:
        distance, start, share, scale, shape = self._by_side(values, self._start, self._share, self._scale, self._shape)
        in_tail = np.log(share / scale) - (1 + 1 / shape) * np.log1p(shape * (distance - start) / scale)
        # Bins cannot follow a column over dozens of orders of magnitude, so there the density is log-uniform.
        in_bin = np.fmax(
            self._heights[self.bins(values)], self._per_magnitude / np.abs(np.where(values, values, np.nan))
        )
        return np.where(distance < start, np.log(in_bin), in_tail)

    def zones(self, values: np.ndarray) -> np.ndarray:
        """0 for a cell in the body of its column, 1 in its lower tail, and 2 in its upper one."""
        distance, outer = self._by_side(values, self._outer)
        return (distance > outer) * (1 + (values > self.median))

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """How far each cell is from its column's median, in the spread on that side; 0 for a gap."""
        return np.fmax(np.divide(*self._by_side(values, self.spreads)), 0.0)

    def _by_side(self, values: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        """Each cell's distance from the median, and the entry of each array for the side that it lies on."""
        is_above = values > self.median
        return [np.abs(values - self.median), *(np.where(is_above, each[1], each[0]) for each in arrays)]


def _modes(column: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(column, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return distinct[order[counts[order] >= max(MODE_SHARE * len(column), MODE_COUNT)]]


def _edges(column: np.ndarray, modes: np.ndarray, grain: float) -> np.ndarray:
    """They lie between the values of the grid, with one beyond each end and one on each side of a mode."""
    reach = np.log(len(column))
    cuts = np.quantile(column, expit(np.linspace(-reach, reach, BINS)), method="nearest")
    below, above = np.r_[column.min(), modes] - grain / 2, np.r_[cuts, modes, column.max()] + grain / 2
    edges = np.unique(np.r_[below, above])
    return edges[np.r_[True, np.diff(edges) > grain / 4]]


def _tail(distances: np.ndarray, grain: float) -> tuple[float, ...]:
    """One side of a column: where its outer rows start; and its tail's start, share, scale and shape.

    The scale rests on Hill's estimator, and the shape on the moment estimator of Dekkers, Einmahl and de Haan.
    """
    count, far = len(distances), np.sort(distances[distances > 0])[::-1]
    far = np.r_[far, [0] * (len(far) == 0)] + grain / 2
    start, logs = far[min(EXTREMES, len(far)) - 1], np.log(far[1:] if len(far) > 1 else far)
    sizes = np.minimum([3 * EXTREMES, max(int(TAIL_SHARE * count), 3 * EXTREMES)], len(logs) - 1)
    few, many = (logs[:size] - logs[size] for size in sizes)
    hill = np.mean([(excess.sum() + 1) / (len(excess) + 1) for excess in (few, many)])
    moment = many.mean() + 1 - 0.5 * np.mean(many**2) / many.var() if len(many) and many.var() else -np.inf
    # Few values cannot show that a tail is light.
    shape = np.clip(
        moment + 1 / np.sqrt(len(many) + 1) if len(many) > 3 * EXTREMES else hill, LIGHTEST, max(hill, LIGHTEST)
    )
    outer = far[int(TAIL_SHARE / 4 * count)] if TAIL_SHARE / 4 * count < len(far) else grain / 2
    return outer, start, (np.count_nonzero(far > start) + 1) / count, hill * start, shape
