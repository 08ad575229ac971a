"""Pricing: the distance term of eq. 12."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search.labels import broken_effects
from iarc_plugin.search.settings import COST_OF_STEERING, FEE_IF_FORMULA_BROKEN, GAP_RATE
from iarc_plugin.search.space import Decoded, Space
from iarc_plugin.tables import Normal
from iarc_plugin.tables.ranks import Ranks
from iarc_plugin.tables.rows import differs


def causal_distance(effect: np.ndarray, predicted: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Eq. 8: how far an effect is from where its causes put it, in standard deviations."""
    return np.abs(effect - predicted) / scale


def change_fees(space: Space, fee: float) -> np.ndarray:
    """What it costs to change each cell at all. Another category, or a filling, counts as one deviation more."""
    return space.costs * (fee + (space.gaps | space.normal.table.categorical))


def length_rates(space: Space) -> np.ndarray:
    """What it costs to move each feature by one of its own units."""
    return np.where(space.normal.table.categorical, 0, space.costs / space.normal.scale)


def effort(before: np.ndarray, after: np.ndarray, normal: Normal) -> np.ndarray:
    """What each cell's change costs in advice, without its fee and the user's `costs`."""
    distance = np.maximum(np.abs(after - before) / normal.scale, Ranks(normal).distance(before, after))
    return np.where(normal.table.categorical | ~np.isfinite(distance), differs(before, after), distance)


class Cost:
    """Eq. 11 for the candidates of a space: the distance from the row, and the causal distance of its effects."""

    def __init__(self, space: Space, fee: float) -> None:
        self.space, laws = space, space.laws.mechanisms
        suspect = broken_effects(space)[..., [law.effect for law in laws if law.exact]].any(axis=-1, keepdims=True)
        self._fees = change_fees(space, fee) + FEE_IF_FORMULA_BROKEN * suspect
        # Advice must not fill a gap with an extreme, so there a filling pays its whole distance from the centre.
        self._rates = length_rates(space) * np.where(space.gaps & (not space.guide), GAP_RATE, 1.0)
        self._anchor = np.where(space.gaps, space.start, space.origin)
        self._steerable = [law.effect for law in laws if not (law.exact or law.categorical)]

    def __call__(self, decoded: Decoded) -> np.ndarray:
        space, values = self.space, decoded.values
        cost = np.subtract(values, self._anchor, out=np.empty_like(values))
        np.abs(cost, out=cost)
        cost *= self._rates
        if space.guide:
            np.maximum(cost, space.guide.ranks.distance(self._anchor, values) * space.costs, out=cost)
        cost += self._fees
        cost[~differs(space.origin, values) if space.gaps.any() else space.origin == values] = 0.0
        if self._steerable:
            cost[..., self._steerable] += self._steering(decoded)
        return cost.sum(axis=-1)

    def _steering(self, decoded: Decoded) -> np.ndarray:
        """What a gene costs on an effect that its causes already move."""
        space, j = self.space, self._steerable
        effect, shift = decoded.values[..., j], decoded.shifts[..., j]
        predicted = space.origin[..., j] + shift
        distance = causal_distance(effect, predicted, space.normal.scale[j]) * space.costs[..., j]
        # Holding an effect back shortens the distance from the row. It must pay that back, and then pay for itself.
        held_back = np.where((effect - predicted) * shift < 0, 2 * distance, 0.0)
        return np.where(decoded.touched[..., j] & (shift != 0), COST_OF_STEERING + held_back, 0.0)
