"""Solving for a gene that keeps a law or a rule: an exact value that no random mutation would hit."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal.inverse import secant
from iarc_plugin.search.breaches import total_breach
from iarc_plugin.search.genetic import one_of
from iarc_plugin.search.space import Space

STRIDE = 0.02  # The secant's first step, in standard deviations; rounding would swallow a finer one.
SECOND_CHOICE = 0.4  # The odds of a gene that is changed already, as solving for it tends to undo the change.


def needs_solving(space: Space) -> bool:
    """Whether the user ties causes together, through a limit on their effect or through a rule."""
    limits = space.query.limits
    limited = limits.immutable | limits.rising | limits.falling | np.isfinite(limits.low) | np.isfinite(limits.high)
    return bool(limits.rules) or any(limited[law.effect] for law in space.laws.mechanisms)


def compensated(space: Space, genes: np.ndarray, law_price: float, rng: np.random.Generator) -> np.ndarray:
    """Where a candidate breaks a law or a rule, one of the genes behind it makes up for that.

    This is what lets `a` fall while `b` rises, when `a + b` is fixed.
    """
    decoded, active, grid = space.decode(genes), genes != 0, space.query.rows.grid
    breach, _ = total_breach(space, decoded, law_price)
    amiss = (breach > 0)[..., None] & active.any(axis=-1, keepdims=True)
    if not amiss.any():
        return genes
    behind, ancestry = np.zeros(genes.shape, dtype=bool), np.eye(genes.shape[-1], dtype=bool)
    for law, amount in zip(space.laws.mechanisms, decoded.breaches, strict=True):
        ancestry[law.effect] |= ancestry[law.causes].any(axis=0)
        behind |= (amount > 0)[..., None] & ancestry[law.effect]
    for rule in space.query.limits.rules:
        behind |= (rule.breach(decoded.values) > 0)[..., None] & ancestry[rule.features].any(axis=0)
    sliding = amiss & space.free & ~space.switches
    crowded = active.sum(axis=-1, keepdims=True) >= space.query.limits.max_changes  # No further gene would count.
    chosen = one_of((sliding & behind) * np.where(active == crowded, 1.0, SECOND_CHOICE), rng)

    # The secant starts from the values as they were rounded and clipped.
    roots = ancestry.sum(axis=1) == 1
    genes = np.where(active & roots & sliding, decoded.values - space.start, genes)
    stride = grid.snap(np.maximum(STRIDE * space.normal.scale, grid.step))
    way = chosen * np.where(decoded.values >= space.bounds.high, -stride, stride)

    def breach_at(strides: np.ndarray) -> np.ndarray:
        return total_breach(space, space.decode(genes + strides[..., None] * way), law_price)[0]

    return genes + secant(breach_at, np.zeros(breach.shape), breach, 1.0)[..., None] * way
