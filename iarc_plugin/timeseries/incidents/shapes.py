"""The start, end and shape of the error that best explains the residuals, for one sensor and route.

Taking the errors e out of a stretch raises its log-likelihood by `pull @ e - e @ precision @ e / 2`. With one end held,
running sums give the best such gain for every other end at once.
"""

from __future__ import annotations

from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from iarc_plugin.timeseries.incidents.evidence import Route

LEVEL, LINE, FREE = range(3)  # The error is constant, changes at a steady rate, or is anything at each step.
FAULT_COST = 20.0  # In nats. Among the millions of places and shapes in a stretch, noise alone gains about 15.
NUMBER_COST = 3.0  # The nats that each fitted number must gain. Noise alone gains 0.5.
CLIMBS = 3


class Fit(NamedTuple):
    """An error's place and shape, and the nats that it gains beyond the cost of its numbers."""

    route: Route
    span: slice
    shape: int
    gain: float


def best_fit(route: Route, pull: np.ndarray, step: int) -> Fit:
    """From a step that may be the error's first, its last or in between, move each end in turn to its best."""

    @cache
    def best_from(held: int, forwards: bool) -> Fit:
        if forwards:
            gains = _gains(pull[held:], route.precision_behind[:, held:])
        else:
            gains = _gains(pull[held::-1], route.precision[:, held::-1])
        shape, more = divmod(int(gains.argmax()), gains.shape[1])
        span = slice(held, held + more + 1) if forwards else slice(held - more, held + 1)
        return Fit(route, span, shape, float(gains[shape, more]))

    def climbed(forwards: bool) -> Fit:
        fit = best_from(step, forwards)
        for _ in range(CLIMBS):
            forwards = not forwards
            fit = max(
                fit, best_from(fit.span.start if forwards else fit.span.stop - 1, forwards), key=attrgetter("gain")
            )
        return fit

    return max(climbed(True), climbed(False), key=attrgetter("gain"))


def _gains(pull: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """The gain of each shape over the first 1, 2, 3, ... steps: (shape, step). `behind` links each to earlier ones."""
    links, lags = behind.copy(order="F"), np.arange(len(behind), dtype=float)
    steps = np.arange(len(pull), dtype=float)
    links[:, : len(lags)] *= lags[:, None] <= steps[: len(lags)]  # Links to the steps before the first do not count.
    # The precision between a constant (1) and a ramp (t), and how each is pulled.
    growth, lagged = np.where(lags, 2.0, 1.0) @ links, lags @ links
    p11, p1t, ptt = (
        growth.cumsum(),
        (steps * growth - lagged).cumsum(),
        (steps * (steps * growth - 2 * lagged)).cumsum(),
    )
    pull_1, pull_t = pull.cumsum(), (steps * pull).cumsum()
    gains = np.empty((3, len(pull)))
    gains[LEVEL] = pull_1**2 / p11 / 2 - NUMBER_COST
    slope = (pull_t - pull_1 * p1t / p11) ** 2 / np.maximum(ptt - p1t**2 / p11, 1e-9 * (1 + ptt))
    gains[LINE] = gains[LEVEL] + slope / 2 - NUMBER_COST
    # The Cholesky factor of the first steps is the first part of the whole factor.
    whitened = dtbtrs(dpbtrf(links[::-1])[0], pull[:, None], trans="T")[0][:, 0]
    gains[FREE] = (whitened**2 / 2 - NUMBER_COST).cumsum()
    # Free errors end at a lull that costs more than a new fault would, or they would swallow each later burst.
    has_lulled = np.maximum.accumulate(gains[FREE]) - gains[FREE] > FAULT_COST
    gains[FREE, np.logical_or.accumulate(has_lulled)] = -np.inf
    return gains
