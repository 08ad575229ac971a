"""Where each cell of each row may go."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from iarc_plugin.query import Query
from iarc_plugin.tables import Normal


@dataclass(frozen=True)
class Bounds:
    """A changed cell lies from `low` to `high`; where these are the cell's own value, it cannot change."""

    low: np.ndarray
    high: np.ndarray
    forced: np.ndarray  # cells that may not stay where they are
    refuge: np.ndarray  # where those go, unless a gene takes them further

    @classmethod
    def of(cls, query: Query, normal: Normal, held: np.ndarray, believable: np.ndarray) -> Bounds:
        """`held` features are treated as immutable; `believable` ones are brought into the training range."""
        limits, table, values = query.limits, normal.table, query.rows.values
        seen_low, seen_high = np.maximum(table.low, normal.least_possible), np.minimum(table.high, normal.most_possible)
        # A declared end replaces the training range's.
        low = np.where(np.isfinite(limits.low), limits.low, np.minimum(seen_low, limits.high))
        high = np.where(np.isfinite(limits.high), limits.high, np.maximum(seen_high, limits.low))
        outside = (values < limits.low) | (values > limits.high)
        impossible = normal.impossible(values)
        strays = ((values < low) | (values > high)) & (believable | impossible)
        low = np.where(limits.rising & ~impossible, np.fmax(low, values), low)
        high = np.where(limits.falling & ~impossible, np.fmin(high, values), high)
        low, high = query.rows.grid.inside(low, high)
        fixed = limits.immutable | (held & ~outside) | (low > high)
        low, high = np.where(fixed, values, low), np.where(fixed, values, high)
        forced, refuge = outside | strays, np.minimum(np.maximum(values, low), high)
        refuge = np.where(table.categorical & (values < 0), normal.centre, refuge)
        for j, codes in limits.categories.items():
            # The most common of the allowed categories that the row can reach.
            counts = (normal.values[:, j, None] == codes).sum(axis=0) + 1.0
            reachable = (low[:, j, None] <= codes) & (codes <= high[:, j, None])
            for feature, old, new in limits.forbidden:
                reachable &= (feature != j) | (values[:, j, None] != old) | (codes != new)
            forced[:, j] = ~np.isin(values[:, j], codes) & ~np.isnan(values[:, j]) & reachable.any(axis=1)
            refuge[:, j] = codes[(counts * reachable).argmax(axis=1)]
        return cls(low, high, forced & ~fixed, refuge)

    def brought_in(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.forced, self.refuge, values)

    def settled(self, cells: np.ndarray) -> Bounds:
        """Once stage 1 has put `cells` inside."""
        return replace(self, forced=self.forced & ~cells)
