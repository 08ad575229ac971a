"""Laws run backwards: exact values that no random mutation would hit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from iarc_plugin.causal import Law
from iarc_plugin.tables import Normal

if TYPE_CHECKING:
    from iarc_plugin.search.space import Space

SECANT_STEPS = 6
# Shares of a feature's range to start from; dense at the low end, where ratios change fastest.
STARTS = np.r_[0, 2.0 ** np.arange(-12, -1), 0.5, 0.75, 1]


def cause_that_fits(law: Law, cause: int, values: np.ndarray, normal: Normal) -> np.ndarray:
    """The value of one cause under which the law predicts the effect that is there, by the secant method."""
    low, high = normal.table.low[cause], normal.table.high[cause]
    starts = low + STARTS * (high - low)
    trial = np.repeat(values[..., None, :], len(starts), axis=-2)
    trial[..., cause] = starts
    errors = law.expect(trial) - trial[..., law.effect]
    nearest = np.fmin(np.abs(errors), np.inf).argmin(axis=-1)
    error, moved = np.take_along_axis(errors, nearest[..., None], axis=-1)[..., 0], values.copy()

    def error_at(guess: np.ndarray) -> np.ndarray:
        moved[..., cause] = guess
        return law.expect(moved) - values[..., law.effect]

    return np.where(np.isnan(error), np.nan, _secant(error_at, starts[nearest], error, 1e-5 * (high - low)))


def culprits(space: Space) -> list[np.ndarray]:
    """Candidates that mend, or fill in, one cause: a smaller change than dragging its effects along."""
    seeds = []
    for law in space.laws.mechanisms:
        for cause in law.causes if not law.categorical else []:
            suspect = space.broken[..., law.effect] | space.gaps[..., cause]
            if suspect.any() and not space.normal.table.categorical[cause]:
                gene = cause_that_fits(law, cause, space.origin, space.normal) - space.start[..., cause]
                known = suspect & np.isfinite(gene)
                seeds.append(np.zeros(space.origin.shape))
                seeds[-1][..., cause] = np.where(known, gene, 0.0)
    return seeds


def settled(space: Space, genes: np.ndarray) -> np.ndarray:
    """Where a candidate breaks a law or a rule, one of the genes behind it makes up for that.

    This is what lets `a` fall while `b` rises, when `a + b` is fixed.
    """
    values, cost, breach = space.decode(genes)
    active = genes != 0
    amiss = (breach > 0)[..., None] & active.any(axis=-1, keepdims=True)
    if not amiss.any():
        return genes
    # The draws come from the candidate's own cost, as its place in the array depends on the other rows.
    draws = (np.round(cost, 6) + 1)[..., None] * 1e5 * np.sqrt(np.arange(genes.shape[-1]) + np.pi) % 1
    crowded = active.sum(axis=-1, keepdims=True) >= space.limits.max_changes
    sliding = amiss & space.free & ~space.switches
    odds = draws * (sliding & _behind_breaches(space, values)) * np.where(active == crowded, 1.0, 0.4)
    chosen = (odds == odds.max(axis=-1, keepdims=True)) & (odds > 0)

    # From the values as they were rounded and clipped, in steps that rounding does not swallow.
    roots = ~np.isin(np.arange(genes.shape[-1]), [law.effect for law in space.laws.mechanisms])
    genes = np.where(active & roots & sliding, values - space.start, genes)
    stride = space.grid.snap(np.maximum(0.02 * space.normal.scale, space.grid.step))
    way = chosen * np.where(values >= space.high, -stride, stride)
    strides = _secant(lambda strides: space.decode(genes + strides[..., None] * way).breach, 0 * breach, breach, 1.0)
    return genes + strides[..., None] * way


def _behind_breaches(space: Space, values: np.ndarray) -> np.ndarray:
    """The features of each broken law and rule, and their ancestors."""
    behind, ancestry = np.zeros(values.shape, dtype=bool), np.eye(values.shape[-1], dtype=bool)
    for law in space.laws.mechanisms:
        ancestry[law.effect] |= ancestry[law.causes].any(axis=0)
        behind |= (law.breach(values[..., law.effect], law.expect(values)) > 0)[..., None] & ancestry[law.effect]
    for rule in space.limits.rules:
        behind |= (rule.breach(values) > 0)[..., None] & ancestry[rule.features].any(axis=0)
    return behind


def _secant(error_at: Callable[[np.ndarray], np.ndarray], x: np.ndarray, error: np.ndarray, step: float) -> np.ndarray:
    """Where the error is nearest to zero, of the points that the secant method visits from `x`."""
    best, least, guess = x, np.abs(error), x + step
    for _ in range(SECANT_STEPS):
        new_error = error_at(guess)
        best, least = np.where(np.abs(new_error) < least, guess, best), np.fmin(np.abs(new_error), least)
        move = new_error * (guess - x) / (new_error - error)
        x, error, guess = guess, new_error, guess - np.where(np.isfinite(move), move, 0.0)
    return best
