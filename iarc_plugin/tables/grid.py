"""The values that each column can hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from iarc_plugin.tables.roles import MOST_DECIMALS


@dataclass(frozen=True)
class Grid:
    """For each feature, the decimals that its values have and what its dtype can hold."""

    decimals: np.ndarray  # NaN for a column that is not rounded
    single: np.ndarray  # True for a float32 column
    least: np.ndarray  # what an integer dtype holds
    most: np.ndarray
    occurring: dict[int, np.ndarray] = field(default_factory=dict)  # for some features, their only values, in order

    @cached_property
    def step(self) -> np.ndarray:
        """The gap between neighbouring values; 0 where there is none to speak of."""
        return np.nan_to_num(10.0**-self.decimals)

    def snap(self, values: np.ndarray, feature: int | slice = slice(None)) -> np.ndarray:
        """Round whole rows, or the values of one feature."""
        snapped = self._rounded(values, feature)
        if isinstance(feature, slice):
            for j, occurring in self.occurring.items():
                snapped[..., j] = self._rounded(_nearest(occurring, snapped[..., j]), j)
        elif feature in self.occurring:
            snapped = self._rounded(_nearest(self.occurring[feature], snapped), feature)
        return snapped

    def _rounded(self, values: np.ndarray, feature: int | slice = slice(None)) -> np.ndarray:
        factor = self._factor[feature]
        snapped = np.rint(values * factor)
        snapped /= factor
        snapped += 0.0  # This turns -0.0 into 0.0.
        if self._any_unrounded:
            snapped = np.where(np.isnan(factor), values, snapped)
        if self._any_single:
            snapped = np.where(self.single[feature], snapped.astype(np.float32), snapped)
        return snapped

    def inside(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outermost values of the grid from `low` to `high`."""

        def at_least(bound: np.ndarray) -> np.ndarray:
            snapped = self._rounded(bound)
            step = np.maximum(self.step, np.abs(snapped) * np.finfo(np.float32).eps * self.single)
            return np.where(snapped < bound, self._rounded(snapped + step), snapped)

        return at_least(np.maximum(low, self.least)), 0.0 - at_least(-np.minimum(high, self.most))

    @cached_property
    def _factor(self) -> np.ndarray:
        return 10.0**self.decimals

    @cached_property
    def _any_unrounded(self) -> bool:
        return bool(np.isnan(self.decimals).any())

    @cached_property
    def _any_single(self) -> bool:
        return bool(self.single.any())


def clipped(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """As `np.clip`, at a third of its cost on small arrays."""
    return np.minimum(np.maximum(values, low), high)


def finest(values: np.ndarray, decimals: float, single: bool) -> tuple[int, float]:
    """The position of a value with the most decimals, and their number: at least `decimals`, and NaN if endless.

    >>> finest(np.array([1, 2.5, 0.25, np.nan]), decimals=0, single=False)
    (2, 2.0)
    """
    strays, slack = np.flatnonzero(np.isfinite(values)), 2 * np.finfo(np.float32 if single else float).eps
    while decimals <= MOST_DECIMALS:
        spelt = np.isclose(values[strays].round(int(decimals)), values[strays], slack if decimals else 0, 0)
        if spelt.all():
            return int(strays[0]), float(decimals)
        strays, decimals = strays[~spelt], decimals + 1
    return int(strays[0]), np.nan


def _nearest(occurring: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A value beyond either end stays, since only a declared range leads there."""
    nearest = occurring[((occurring[1:] + occurring[:-1]) / 2).searchsorted(values)]
    return np.where((values > occurring[0]) & (values < occurring[-1]), nearest, values)
