"""Laws run backwards: the cause that would account for an effect."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from iarc_plugin.laws.clocks import ClockLaw
from iarc_plugin.laws.laws import Law
from iarc_plugin.tables import Normal

SECANT_STEPS = 6  # A line takes two, and a smooth curve a few more.
# Shares of a feature's range to start from; dense at the low end, where ratios change fastest.
STARTS = np.r_[0, 2.0 ** np.arange(-12, -1), 0.5, 0.75, 1]
FINE_STEP = 1e-5  # The share of that range over which the first slope is taken.


def cause_that_fits(law: Law, cause: int, values: np.ndarray, normal: Normal) -> np.ndarray:
    """The value of one cause under which the law predicts the effect that is there, by the secant method."""
    if isinstance(law, ClockLaw):
        return law.clocks.wound(cause_that_fits(law.in_minutes, cause, law.clocks.unwound(values), normal), cause)
    low, high = normal.table.low[cause], normal.table.high[cause]
    starts, moved = low + STARTS * (high - low), values.copy()
    trial = np.repeat(values[..., None, :], len(starts), axis=-2)
    trial[..., cause] = starts
    start = starts[np.fmin(np.abs(law.expect(trial) - trial[..., law.effect]), np.inf).argmin(axis=-1)]

    def error_at(guess: np.ndarray) -> np.ndarray:
        moved[..., cause] = guess
        return law.expect(moved) - values[..., law.effect]

    error = error_at(start)
    return np.where(np.isnan(error), np.nan, secant(error_at, start, error, FINE_STEP * (high - low)))


def secant(error_at: Callable[[np.ndarray], np.ndarray], x: np.ndarray, error: np.ndarray, step: float) -> np.ndarray:
    """Where the error is nearest to zero, of the points that the secant method visits from `x`."""
    best, least, guess = x, np.abs(error), x + step
    for _ in range(SECANT_STEPS):
        new_error = error_at(guess)
        best, least = np.where(np.abs(new_error) < least, guess, best), np.fmin(np.abs(new_error), least)
        move = new_error * (guess - x) / (new_error - error)
        x, error, guess = guess, new_error, guess - np.where(np.isfinite(move), move, 0.0)
    return best
