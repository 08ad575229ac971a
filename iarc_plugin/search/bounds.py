"""Where each cell of each row may go."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal
from iarc_plugin.tables.grid import clipped


class Bounds(NamedTuple):
    """A changed cell lies from `low` to `high`; where these are the cell's own value, it cannot change.

    Arrays are (row, 1, feature), to broadcast over candidates.
    """

    low: np.ndarray
    high: np.ndarray
    inside: np.ndarray  # the rows, with each cell that may not stay where it is moved to the nearest place that will do
    stranded: np.ndarray  # cells that have no such place, which leaves their row without an answer

    @classmethod
    def of(cls, query: Query, origin: np.ndarray, normal: Normal, held: np.ndarray, tidied: np.ndarray) -> Bounds:
        """The bounds of the rows `origin`. `held` cells stay; `tidied` ones are brought into the training range."""
        limits, table, before = query.limits, normal.table, query.rows.values
        seen_low, seen_high = np.maximum(table.low, normal.least_possible), np.minimum(table.high, normal.most_possible)
        # A declared end replaces the training range's.
        low = np.where(np.isfinite(limits.low), limits.low, np.minimum(seen_low, limits.high))
        high = np.where(np.isfinite(limits.high), limits.high, np.maximum(seen_high, limits.low))
        outside = (origin < limits.low) | (origin > limits.high)
        forced = outside | (((origin < low) | (origin > high)) & tidied)
        possible = ~normal.impossible(before)
        low = np.where(limits.rising & possible, np.fmax(low, before), low)
        high = np.where(limits.falling & possible, np.fmin(high, before), high)
        low, high = query.rows.grid.inside(low, high)
        fixed = limits.immutable | (held & ~outside) | (low > high)
        low, high = np.where(fixed, origin, low), np.where(fixed, origin, high)
        nearest = np.where(table.categorical & (origin < 0), normal.centre, clipped(origin, low, high))
        for j, codes in limits.categories.items():
            # The most common of the allowed categories that the row can reach.
            counts = (normal.values[:, j, None] == codes).sum(axis=0) + 1.0
            reachable = (low[:, j, None] <= codes) & (codes <= high[:, j, None])
            for feature, old, new in limits.forbidden:
                reachable &= (feature != j) | (before[:, j, None] != old) | (codes != new)
            forced[:, j] = ~np.isin(origin[:, j], codes) & ~np.isnan(origin[:, j]) & reachable.any(axis=1)
            nearest[:, j] = codes[(counts * reachable).argmax(axis=1)]
        inside, stranded = np.where(forced & ~fixed, nearest, origin), outside & fixed & ~limits.immutable
        return cls(low[:, None], high[:, None], inside[:, None], stranded[:, None])

    @property
    def free(self) -> np.ndarray:
        """The cells that have somewhere else to go, if only back to the one value of a constant column."""
        return (self.low < self.high) | ((self.low == self.high) & (self.inside != self.low))
