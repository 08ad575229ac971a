"""What a smooth mixture misses in each column: its hard ends, its empty stretches and its favourite values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

BINS = 20  # of a column, apart from those of its favourites; they hold ever fewer rows towards the ends
FAVOURED, LEAST_FAVOURED = 0.02, 5  # A value that this share of the rows have, and so many, gets a bin of its own.
MOST_FAVOURITES = 4  # of a column, that are tried as the value of a faulty cell


@dataclass(frozen=True, eq=False)
class Outlines:
    """For each bin of each column, how many times more rows it holds than the mixture expects.

    So a working week of 40 hours is likelier than one of 39, and a month of 13 is far less likely than one of 12.
    """

    edges: np.ndarray  # the upper end of each bin, as a `_key`
    log_lifts: np.ndarray
    favourites: np.ndarray  # (column, rank): its commonest values, or NaN

    @classmethod
    def fit(
        cls, values: np.ndarray, grain: np.ndarray, share_below: Callable[[np.ndarray, int], np.ndarray]
    ) -> Outlines:
        """`share_below` gives the share of the mixture that lies below some values of one column."""
        keys, log_lifts, favourites = [], [], np.full((values.shape[1], MOST_FAVOURITES), np.nan)
        for j, column in enumerate(values.T):
            column = column[~np.isnan(column)]
            distinct, counts = np.unique(column, return_counts=True)
            order = np.argsort(-counts, kind="stable")
            common = distinct[order[counts[order] >= max(FAVOURED * len(column), LEAST_FAVOURED)]]
            favourites[j, : len(common)] = common[:MOST_FAVOURITES]

            edges = _edges(column, common, grain[j])
            seen = np.bincount(edges.searchsorted(column), minlength=len(edges) + 1)
            expected = np.diff(np.r_[0, share_below(edges, j), 1]) * len(column)
            # The row in question counts too, so about one new row in `len(column)` may lie beyond each end.
            log_lifts.append(np.log((seen + 1) / (expected + 1)))
            keys.append(_key(j, np.r_[edges, np.finfo(float).max]))
        return cls(np.concatenate(keys), np.concatenate(log_lifts), favourites)

    def log_lift(self, values: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Of each cell of some rows, or of values from the given `columns`. It is 0 for a gap."""
        gaps = np.isnan(values)
        keys = _key(np.arange(values.shape[-1]) if columns is None else columns, np.where(gaps, 0.0, values))
        return np.where(gaps, 0.0, self.log_lifts[self.edges.searchsorted(keys)])


def _edges(column: np.ndarray, common: np.ndarray, grain: float) -> np.ndarray:
    """They lie between the values of the grid, with one beyond each end and one on each side of a favourite."""
    reach = np.log(len(column))
    cuts = np.quantile(column, expit(np.linspace(-reach, reach, BINS)), method="nearest")
    below, above = np.r_[column.min(), common] - grain / 2, np.r_[cuts, common, column.max()] + grain / 2
    edges = np.unique(np.r_[below, above])
    return edges[np.r_[True, np.diff(edges) > grain / 4]]


def _key(column: np.ndarray | int, values: np.ndarray) -> np.ndarray:
    """Complex numbers sort by their real part first, so one search finds the bins of all columns."""
    return column + 1j * values
