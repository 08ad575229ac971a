"""Features that constraints tie together, so that a change to one takes the others along."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from iarc_plugin.search.space import Space


def ordered_pairs(space: Space) -> Iterator[tuple[int, int, bool]]:
    """The lesser, the greater and the strictness of each rule such as `low <= high` on numbers that no law sets."""
    effects = [law.effect for law in space.laws.mechanisms]
    for rule in (*space.limits.rules, *space.laws.orderings):
        plain = [j for j in rule.features if j not in effects and not space.normal.table.categorical[j]]
        if rule.expression.order and len(plain) == 2:
            ascending, strict = rule.expression.order
            yield plain[not ascending], plain[ascending], strict


def keep_order(space: Space, values: np.ndarray, touched: np.ndarray, lesser: int, greater: int, strict: bool) -> None:
    """A side that moves past the other pushes it along; if the other cannot give way, it stops there."""

    def push(j: int, other: int, way: int, where: np.ndarray | bool = True) -> None:
        gap = max(space.grid.step[j], 1e-4 * space.normal.scale[j]) * strict
        room = way * (values[..., j] - values[..., other])
        moves = where & ((room <= 0) if strict else (room < 0)) & space.free[..., j]
        values[..., j] = np.where(moves, space.fitted(values[..., other] + way * gap, j), values[..., j])

    push(greater, lesser, 1, where=touched[..., lesser] & ~touched[..., greater])
    push(lesser, greater, -1)
    push(greater, lesser, 1)


def keep_one_hot(space: Space, values: np.ndarray, genes: np.ndarray, group: np.ndarray) -> None:
    """A column that a gene sets takes over from the one that was set."""
    cells = values[..., group]
    hot = np.nan_to_num(cells + genes[..., group] * cells).argmax(axis=-1)[..., None] == np.arange(len(group))
    values[..., group] = np.where(np.isnan(cells), cells, np.clip(hot, space.low[..., group], space.high[..., group]))
