"""Solving for a gene that keeps a law or a rule: an exact value that no random mutation would hit."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws.inverse import secant
from iarc_plugin.search.genetic import one_of
from iarc_plugin.search.space import Decoded, Space

STRIDE = 0.02  # The secant's first step, in standard deviations; rounding would swallow a finer one.
SECOND_CHOICE = 0.4  # The odds of a gene that is changed already, as solving for it tends to undo the change.


def needs_solving(space: Space) -> bool:
    """Whether the user ties causes together, through a limit on their effect or through a rule."""
    limits = space.query.limits
    limited = limits.immutable | limits.bounded
    return bool(limits.rules) or any(limited[law.effect] for law in space.laws.mechanisms)


def compensated(space: Space, genes: np.ndarray, law_price: float, rng: np.random.Generator) -> np.ndarray:
    """Where a candidate breaks a law or a rule, one of the genes behind it makes up for that.

    This is what lets `a` fall while `b` rises, when `a + b` is fixed.
    """
    decoded, active, grid = space.decode(genes), genes != 0, space.grid
    breaches = _solvable(space, decoded, law_price)
    breach = sum((amount for _, amount in breaches), np.zeros(genes.shape[:-1]))
    amiss = (breach > 0)[..., None] & active.any(axis=-1, keepdims=True)
    if not amiss.any():
        return genes
    behind, ancestry = np.zeros(genes.shape, dtype=bool), np.eye(genes.shape[-1], dtype=bool)
    for law in space.laws.mechanisms:
        ancestry[law.effect] |= ancestry[law.causes].any(axis=0)
    for features, amount in breaches:
        behind[amount > 0] |= ancestry[features].any(axis=0)
    sliding = amiss & space.free & ~space.switches
    crowded = active.sum(axis=-1, keepdims=True) >= space.query.limits.max_changes  # No further gene would count.
    chosen = one_of((sliding & behind) * np.where(active == crowded, 1.0, SECOND_CHOICE), rng)

    # The secant starts from the values as they were rounded and clipped.
    roots = ancestry.sum(axis=1) == 1
    genes = np.where(active & roots & sliding, decoded.values - space.start, genes)
    stride = grid.snap(np.maximum(STRIDE * space.normal.scale, grid.step))
    way = chosen * np.where(decoded.values >= space.bounds.high, -stride, stride)

    def breach_at(strides: np.ndarray) -> np.ndarray:
        moved = space.decode(genes + strides[..., None] * way)
        return np.sum([amount for _, amount in _solvable(space, moved, law_price)], axis=0)

    return genes + secant(breach_at, np.zeros(breach.shape), breach, 1.0)[..., None] * way


def _solvable(space: Space, decoded: Decoded, law_price: float) -> list[tuple[list[int], np.ndarray]]:
    """The features of each law and rule that must be kept, and by how much each candidate breaks it."""
    laws = zip(space.laws.mechanisms, decoded.breaches, strict=True)
    breaches = [([law.effect], amount) for law, amount in laws if law_price == np.inf or not law.learned]
    return breaches + [(rule.features, rule.breach(decoded.values)) for rule in space.query.limits.rules]
