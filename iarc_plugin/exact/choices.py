"""Where each cell of one row may go, and what that costs at the least."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.models.trees.bins import Bins, Ends
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal
from iarc_plugin.tables.rows import differs


class Choices(NamedTuple):
    """Stretches of one feature's values, in order. Each lies within one bin, and the cell's own value is one."""

    low: np.ndarray
    high: np.ndarray
    cost: np.ndarray  # of the value that is nearest to the cell's own

    def take(self, which: np.ndarray) -> Choices:
        return Choices(*(part[which] for part in self))


def distance(query: Query, normal: Normal, values: np.ndarray) -> np.ndarray:
    """What the method minimises: the L1 change in standard deviations, weighted by the costs. A category counts one."""
    (row,) = query.rows.values
    sizes = np.where(normal.table.categorical, 1, np.abs(values - row) / normal.scale)
    return np.where(differs(row, values), query.limits.costs * sizes, 0.0).sum(axis=-1)


def choices_of(query: Query, normal: Normal, bounds: Bounds, bins: Bins, ends: Ends) -> list[Choices]:
    """For each feature of a query's one row. A feature with none leaves the row without an answer."""
    (row,), limits, grid = query.rows.values, query.limits, query.rows.grid
    low, high = bounds.low[0, 0], bounds.high[0, 0]
    just_above, just_below = grid.inside(np.nextafter(row, np.inf), np.nextafter(row, -np.inf))
    found = []
    for j, own in enumerate(row):
        may_stay = limits.immutable[j] or not (own < limits.low[j] or own > limits.high[j])
        if np.isnan(own) or limits.immutable[j]:
            least = most = np.empty(0)
        elif normal.table.categorical[j]:
            codes = limits.categories.get(j, np.arange(high[j] + 1))
            barred = [new for feature, old, new in limits.forbidden if feature == j and old == own]
            least = most = np.setdiff1d(codes[(low[j] <= codes) & (codes <= high[j])], [own, *barred])
            may_stay = j not in limits.categories or own in codes
        else:
            least, most = (end[bins.starts[j] : bins.starts[j + 1]] for end in ends)
            least, most = np.maximum(least, low[j]), np.minimum(most, high[j])
            least, most = np.r_[least, least.clip(min=just_above[j])], np.r_[most.clip(max=just_below[j]), most]
        least, most = (np.r_[end[least <= most], [own] * bool(may_stay)] for end in (least, most))
        size = least != own if normal.table.categorical[j] else np.abs(own.clip(least, most) - own) / normal.scale[j]
        cost = limits.costs[j] * np.where(differs(least, own), size, 0.0)
        found.append(Choices(least, most, cost).take(least.argsort()))
    return found
