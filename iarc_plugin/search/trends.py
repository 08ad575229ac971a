"""Which way each feature must move for the model to think better of a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.tables.ranks import Ranks


@dataclass(frozen=True)
class Trends:
    """The shape of each feature's partial dependence. Arrays of cells have any leading shape, and the features last."""

    turn: np.ndarray  # a number's best value, or its worst; infinite where the trend runs one way
    way: np.ndarray  # 1 where moves towards the `turn` help, and -1 where moves away from it do
    heights: dict[int, np.ndarray]  # for a category, how good each code is; NaN for one that was not tried
    dummies: list[tuple[np.ndarray, np.ndarray]]  # each group's features, and how much better than none each is
    clear: np.ndarray  # the features on whose trend the training rows agree
    typical: np.ndarray  # those whose trend runs one way, and shows in the training rows as they are

    def gain(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Positive for each cell that moves with its trend, negative for one that moves against it, or NaN."""
        gain = self.way * np.sign(after - before) * np.sign(self.turn - before)
        for j, heights in self.heights.items():
            gain[..., j] = _at(heights, after[..., j]) - _at(heights, before[..., j])
        for group, lifts in self.dummies:
            now = np.nan_to_num(before[..., group] * lifts).sum(axis=-1, keepdims=True)
            gain[..., group] = np.abs(gain[..., group]) * (after[..., group] * lifts - now)
        return gain

    def ladder(self, before: np.ndarray, low: np.ndarray, high: np.ndarray, ranks: Ranks, count: int) -> np.ndarray:
        """(row, rung, feature): numbers ever further along their trends, and the best categories.

        The arguments are (row, 1, feature). The last rung is as far as the trend and the bounds go.
        """
        ends = np.where(self.way > 0, self.turn, np.copysign(np.inf, before - self.turn)).clip(low, high)
        start, shares = ranks.of(before), np.linspace(0, 1, count + 1)[1:, None] ** 1.5
        rungs = ranks.values_at(start + shares * (ranks.of(ends) - start))
        rungs[:, -1:] = ends
        for j, heights in self.heights.items():
            best = np.argsort(-heights, kind="stable")[:count]
            rungs[..., j] = np.r_[best, np.full(count - len(best), np.nan)]
        for group, _ in self.dummies:
            rungs[:, -1:, group] = 1 - before[..., group]
        return np.where(np.isnan(rungs), before, rungs)


class Guide(NamedTuple):
    """What sets the search for advice apart."""

    ranks: Ranks  # A change costs at least its distance in these.
    costs: np.ndarray  # by feature, on top of the user's
    trends: Trends | None  # No action goes against these.


def _at(heights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    is_known = (codes >= 0) & (codes < len(heights))
    return np.where(is_known, heights[np.where(is_known, codes, 0).round().astype(int)], np.nan)
