"""The start, end and shape of the error that best explains the residuals, for one sensor and route.

Taking the errors e out of a stretch raises its log-likelihood by `pull @ e - e @ precision @ e / 2`. With one end held,
running sums give the best such gain for every other end at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

LEVEL, LINE, FREE = range(3)  # The error is constant, changes at a steady rate, or is anything at each step.
NUMBER_COST = 3.0  # The nats that each fitted number must gain. Noise alone gains 0.5.
MOST_CLIMBS = 4


class Fit(NamedTuple):
    """An error's place and shape, and the nats that it gains beyond the cost of its numbers."""

    gain: float
    start: int
    stop: int
    shape: int


class Scanner:
    """Fits errors to the `pull` and banded `precision` of one route."""

    def __init__(self, pull: np.ndarray, precision: np.ndarray) -> None:
        self.pull, self.ahead = pull, precision
        self.behind = np.array([np.roll(band, k) for k, band in enumerate(precision)])  # (k, t) links t - k and t.
        self._best: dict[tuple[int, bool], Fit] = {}

    def best_near(self, step: int) -> Fit:
        """From a step that may be the error's first, its last or in between, move each end in turn to its best."""
        fits = []
        for forwards in (True, False):
            fit = self._best_from(step, forwards)
            for _ in range(MOST_CLIMBS):
                forwards = not forwards
                fit = max(fit, self._best_from(fit.start if forwards else fit.stop - 1, forwards))
            fits.append(fit)
        return max(fits)

    def _best_from(self, step: int, forwards: bool) -> Fit:
        if (step, forwards) not in self._best:
            if forwards:
                gains = _gains(self.pull[step:], self.behind[:, step:])
            else:
                gains = _gains(self.pull[step::-1], self.ahead[:, step::-1])
            shape, more = divmod(int(gains.argmax()), gains.shape[1])
            first, last = (step, step + more) if forwards else (step - more, step)
            self._best[step, forwards] = Fit(float(gains[shape, more]), first, last + 1, shape)
        return self._best[step, forwards]


def _gains(pull: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """The gain of each shape over the first 1, 2, 3, ... steps: (shape, step)."""
    steps, lags = np.arange(len(pull), dtype=float), np.arange(len(behind), dtype=float)
    links = np.triu(behind)  # Links to the steps before the first do not count.
    own, linked, lagged = links[0], links[1:].sum(axis=0), lags @ links
    # The precision between a constant (1) and a ramp (t), and how each is pulled.
    growth = own + 2 * linked
    p11, p1t, ptt = np.cumsum([growth, steps * growth - lagged, steps * (steps * growth - 2 * lagged)], axis=1)
    pull_1, pull_t = np.cumsum([pull, steps * pull], axis=1)
    level = pull_1**2 / p11
    slope = (pull_t - pull_1 * p1t / p11) ** 2 / np.maximum(ptt - p1t**2 / p11, 1e-9 * (1 + ptt))
    factor, _ = dpbtrf(links[::-1])
    free = np.cumsum(dtbtrs(factor, pull[:, None], trans="T")[0][:, 0] ** 2)
    return np.array(
        [level / 2 - NUMBER_COST, (level + slope) / 2 - 2 * NUMBER_COST, free / 2 - (steps + 1) * NUMBER_COST]
    )
