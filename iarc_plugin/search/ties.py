"""Features that constraints tie together, so that a change to one takes the others along."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.tables import Grid, Limits, Normal
from iarc_plugin.tables.grid import clipped

HAIR = 1e-4  # in standard deviations: what keeps unrounded numbers strictly apart, even in single precision


class Order(NamedTuple):
    """A rule such as `low <= high`, on two numbers that no law sets."""

    lesser: int
    greater: int
    gaps: np.ndarray  # how far each feature stays from the other; 0 unless the order is strict

    def keep(self, values: np.ndarray, touched: np.ndarray, bounds: Bounds, grid: Grid) -> None:
        """A side that moves past the other pushes it along; if the other cannot give way, it stops there."""

        def push(j: int, other: int, way: int, where: np.ndarray | bool = True) -> None:
            room = way * (values[..., j] - values[..., other])
            moves = where & ((room <= 0) if self.gaps[j] else (room < 0))
            pushed = grid.snap(values[..., other] + way * self.gaps[j], j)
            values[..., j] = np.where(moves, clipped(pushed, bounds.low[..., j], bounds.high[..., j]), values[..., j])

        push(self.greater, self.lesser, 1, where=touched[..., self.lesser] & ~touched[..., self.greater])
        push(self.lesser, self.greater, -1)
        push(self.greater, self.lesser, 1)


class Dummies(NamedTuple):
    """The yes/no columns of one category."""

    features: np.ndarray
    complete: bool  # whether one is always set; if the first level was dropped, all may be clear

    def keep(self, values: np.ndarray, touched: np.ndarray, bounds: Bounds, grid: Grid) -> None:
        """A column that a gene sets takes over from the one that was set."""
        cells = values[..., self.features]
        claims = np.nan_to_num(cells + cells * (bounds.inside[..., self.features] != 1))
        hot = claims.argmax(axis=-1)[..., None] == np.arange(len(self.features))
        hot &= (claims > 0) | self.complete
        hot = clipped(hot, bounds.low[..., self.features], bounds.high[..., self.features])
        values[..., self.features] = np.where(np.isnan(cells), cells, hot)


def dummies(limits: Limits) -> list[Dummies]:
    return [Dummies(group, True) for group in limits.one_hot] + [Dummies(group, False) for group in limits.at_most_one]


def orders(limits: Limits, laws: Laws, normal: Normal) -> Iterator[Order]:
    effects, table = [law.effect for law in laws.mechanisms], normal.table
    for rule in (*limits.rules, *laws.orderings):
        plain = [j for j in rule.features if j not in effects and not table.categorical[j]]
        if rule.expression.order and len(plain) == 2:
            ascending, strict = rule.expression.order
            gaps = np.maximum(table.grid.step, HAIR * normal.scale) * strict
            lesser, greater = plain if ascending else plain[::-1]
            yield Order(lesser, greater, gaps)
