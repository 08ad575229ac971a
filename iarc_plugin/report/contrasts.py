"""For a cell that is ordinary by itself, the other cells of its row beside which it is unusual."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from iarc_plugin.report.peers import LEAST_PEERS
from iarc_plugin.report.words import rounded
from iarc_plugin.tables import Normal

MOST_CONDITIONS = 2
CONDITION_COST = 1.5  # Each condition must make the cell so many times rarer.
QUANTILES = [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]  # which cut a number into bands


class Band(NamedTuple):
    """The values of a feature from `low` to `high`, both included. A label is a band of one code."""

    feature: int
    low: float
    high: float


class Contrast(NamedTuple):
    """Of the normal rows in some `bands`, the `share` that have a cell's label, or are as far out on its `side`."""

    bands: tuple[Band, ...]
    side: str  # "high" or "low"; empty for a label
    share: float


class Contrasts:
    """Compares cells with the `normal` rows that are like theirs."""

    def __init__(self, normal: Normal) -> None:
        self._normal = normal
        self._edges: dict[int, np.ndarray] = {}
        self._members: dict[Band, np.ndarray] = {}

    def of(self, row: np.ndarray, feature: int, others: Sequence[int]) -> Contrast | None:
        """The comparison, by a few of the `others` or by none, in which a cell is rarest."""
        bands = [self._band(k, row[k]) for k in others if np.isfinite(row[k])]
        column, value, found = self._normal.values[:, feature], row[feature], []
        for chosen in (some for count in range(MOST_CONDITIONS + 1) for some in combinations(bands, count)):
            cells = column[self._inside(chosen)] if chosen else column
            if (count := np.count_nonzero(~np.isnan(cells))) < LEAST_PEERS:
                continue
            alike, side = np.count_nonzero(cells == value), ""
            if not self._normal.table.discrete[feature]:
                alike, side = min((np.count_nonzero(cells >= value), "high"), (np.count_nonzero(cells <= value), "low"))
            # The one is added so that a small group does not win by chance.
            found.append(((alike + 1) / count * CONDITION_COST ** len(chosen), Contrast(chosen, side, alike / count)))
        return min(found)[1] if found else None

    def _inside(self, bands: tuple[Band, ...]) -> np.ndarray:
        """The positions of the normal rows that are in all the `bands`."""
        values, first = self._normal.values, bands[0]
        if first not in self._members:
            cells = values[:, first.feature]
            self._members[first] = np.flatnonzero((cells >= first.low) & (cells <= first.high))
        members = self._members[first]
        for feature, low, high in bands[1:]:
            cells = values[members, feature]
            members = members[(cells >= low) & (cells <= high)]
        return members

    def _band(self, feature: int, value: float) -> Band:
        normal = self._normal
        if normal.table.discrete[feature]:
            return Band(feature, float(value), float(value))
        if feature not in self._edges:
            cells, grid = normal.values[:, feature], normal.table.grid
            cuts = np.quantile(cells[np.isfinite(cells)], QUANTILES) if np.isfinite(cells).any() else cells[:0]
            cuts = np.array([rounded(cut, normal.scale[feature], down=True) for cut in cuts])
            self._edges[feature] = np.r_[-np.inf, grid.snap(cuts, feature), np.inf]
        edges = self._edges[feature]
        return Band(feature, float(edges[edges <= value].max()), float(edges[edges >= value].min()))
