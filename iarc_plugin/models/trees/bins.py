"""The stretches between a feature's thresholds. A tree model cannot tell two values of one bin apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.tables import Grid, Normal

_HAIR = 1e-6  # in standard deviations: clear of the last bits of a scaler's arithmetic
_SINGLE_ERROR = 2.5e-7  # of a value: more than a trip through single precision costs
_ENDLESS = 1e37  # LightGBM writes 1e300 for infinity, which rounding to a grid would overflow.


class Ends(NamedTuple):
    """By bin, the least and the most that a changed cell can hold. In a bin with no such value they cross."""

    least: np.ndarray
    most: np.ndarray


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of all features under one numbering, each feature's in order."""

    thresholds: list[np.ndarray]  # by feature
    starts: np.ndarray  # each feature's first bin, and at the end the number of bins
    last_left: np.ndarray  # by node, the last bin that goes left

    @classmethod
    def of(cls, thresholds: list[np.ndarray], feature: np.ndarray, cut: np.ndarray) -> Bins:
        """The bins between `thresholds`, for nodes with these features and cuts."""
        starts = np.cumsum([0, *(len(cuts) + 1 for cuts in thresholds)])
        last_left = np.zeros(len(cut), dtype=np.int32)
        for j, cuts in enumerate(thresholds):
            last_left[feature == j] = starts[j] + cuts.searchsorted(cut[feature == j])
        return cls(thresholds, starts, last_left - (cut == -np.inf))

    def holding(self, values: np.ndarray) -> np.ndarray:
        """The bin of each cell; -1 for a gap."""
        bins = np.stack([cuts.searchsorted(values[..., j]) for j, cuts in enumerate(self.thresholds)], axis=-1)
        return np.where(np.isnan(values), -1, bins + self.starts[:-1])

    def ends(self, grid: Grid) -> Ends:
        """The outermost values of the grid in each bin."""
        with np.errstate(all="ignore"):
            below, above, grid_of_bins = self._edges(grid)
            return self._occurring(grid, *grid_of_bins.inside(just_above(below), above))

    def safe_ends(self, grid: Grid, normal: Normal) -> Ends:
        """The outermost values that stay in their bin when verification takes them through single precision."""
        counts = np.diff(self.starts)
        rounded, hair = (grid.step > 0).repeat(counts), _HAIR * normal.scale.repeat(counts)
        copied = ~((grid.step == 1) | normal.needs_double).repeat(counts)
        with np.errstate(all="ignore"):
            below, above, grid_of_bins = self._edges(grid)
            ends = grid_of_bins.inside(just_above(below), above)
            room = [np.nan_to_num(hair + _SINGLE_ERROR * np.abs(edge) * copied, posinf=0) for edge in (below, above)]
            inset = grid_of_bins.inside(below + room[0], above - room[1])
            least, most = (np.where(copied, end.astype(np.float32), end) for end in ends)
        stays = rounded & np.array([least > below, most <= above])
        return self._occurring(grid, *np.where(stays, ends, inset))

    def _edges(self, grid: Grid) -> tuple[np.ndarray, np.ndarray, Grid]:
        below = np.concatenate([np.r_[-np.inf, cuts] for cuts in self.thresholds])
        above = np.concatenate([np.r_[cuts, np.inf] for cuts in self.thresholds])
        below, above = (np.where(np.abs(edge) < _ENDLESS, edge, edge * np.inf) for edge in (below, above))
        decimals, single = (part.repeat(np.diff(self.starts)) for part in (grid.decimals, grid.single))
        return below, above, Grid(decimals, single, np.full(len(below), -np.inf), np.full(len(below), np.inf))

    def _occurring(self, grid: Grid, least: np.ndarray, most: np.ndarray) -> Ends:
        for j, values in grid.occurring.items():
            own = slice(self.starts[j], self.starts[j + 1])
            for end, side, back in ((least[own], "left", 0), (most[own], "right", 1)):
                among = (end > values[0]) & (end < values[-1])
                end[among] = values[values.searchsorted(end[among], side) - back]  # type: ignore[call-overload]
        return Ends(least, most)


def just_above(values: np.ndarray) -> np.ndarray:
    """The next doubles up. Minus infinity stays, as the lowest finite double cannot be rounded."""
    return np.where(np.isfinite(values), np.nextafter(values, np.inf), values)
