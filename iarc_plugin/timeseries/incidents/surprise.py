"""The detector for those who have none: four control charts for each sensor, with limits from held-out steps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.dynamics import Dynamics

SPAN = 16  # The steps that a chart sums up.
LEAST_STILL = 6  # A reading counts as stuck after this many steps at the least.


@dataclass(frozen=True, eq=False)
class Surprise:
    """The charts are the residual, its moving mean, its moving size, and the moving departure from the level."""

    dynamics: Dynamics
    limits: np.ndarray  # (chart, sensor)
    typical: float  # the median score of a held-out step

    @classmethod
    def fit(
        cls, dynamics: Dynamics, residuals: np.ndarray, departures: np.ndarray, rate: float, tolerance: np.ndarray
    ) -> Surprise:
        """From held-out residuals, for false alarms at this `rate` a step. No limit lies below the `tolerance`."""
        charts = _charts(residuals, departures)
        rate /= charts[:, 0].size
        peaks = np.maximum.reduceat(charts, np.arange(0, len(residuals), SPAN), axis=1)
        limits = np.apply_along_axis(return_level, 1, peaks, rate * len(residuals))
        # A short training series may show a thinner tail than even normal noise has.
        spreads = np.sqrt(np.mean(charts**2, axis=1))
        spreads[:3] = np.maximum(spreads[:3], 1)
        trifles = np.tile(tolerance / dynamics.scale / dynamics.noise[-1], (4, 1))
        trifles[1:3] *= np.sqrt(SPAN)
        # Rare events, such as timeouts, cluster by chance. So a level must be half as far out as one reading has been.
        trifles[3] = np.fmax(tolerance / dynamics.scale, np.fmax.reduce(np.abs(departures)) / 2)
        limits = np.max([limits, norm.isf(rate / 2) * spreads, trifles], axis=0)
        return cls(dynamics, limits, float(np.median((charts / limits[:, None]).max(axis=(0, 2)))))

    @property
    def memory(self) -> int:
        """The steps before its own on which a score depends."""
        return self.dynamics.order + SPAN

    def errors(self, values: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, in units of the noise at that time, and the departures. Both are (step, sensor)."""
        returns = context.returns(values)
        standardised, counts = context.standardised(values) - returns.cumsum(axis=0), ~context.missing & (returns == 0)
        residuals = self.dynamics.residuals(standardised, context, clock.history(context.ticks, self.dynamics.order))
        return residuals / context.spread * counts, context.departures(standardised) * counts

    def cells(self, values: np.ndarray, context: Context) -> np.ndarray:
        """How far each cell takes each chart towards its limit, which is at 1: (chart, step, sensor)."""
        cells, is_logged = _charts(*self.errors(values, context)) / self.limits[:, None], values == context.readings
        if (context.stillness > 1).any():  # A repair may be a flat line too, but not the one that was logged.
            is_stuck = (context.stillness > 1) & is_logged & (spans.run_lengths(is_logged * 1.0) >= LEAST_STILL)
            cells[0] = np.maximum(cells[0], context.stillness * is_stuck)
        return cells


def return_level(peaks: np.ndarray, expected: float) -> float:
    """The level that so many of as many further peaks are `expected` to pass, if the highest have an exponential tail.

    It is the predictive quantile, which allows for the doubt about the tail's scale.
    """
    count = min(len(peaks) - 1, max(int(np.sqrt(len(peaks))), 8))
    if count < 3:
        return float(peaks.max(initial=0))
    least, *highest = np.sort(peaks)[-count - 1 :]
    return float(least + np.sum(highest - least) * ((count / expected) ** (1 / count) - 1))


def _charts(residuals: np.ndarray, departures: np.ndarray) -> np.ndarray:
    """For normal residuals the first three are sizes of about 1 standard deviation. A gap counts as 0."""

    def moving_mean(values: np.ndarray) -> np.ndarray:
        sums = np.cumsum(np.pad(np.nan_to_num(values), ((SPAN, 0), (0, 0))), axis=0)
        return (sums[SPAN:] - sums[:-SPAN]) / SPAN

    # Running sums would lose all precision after an absurd reading.
    residuals, departures = np.nan_to_num(residuals).clip(-1e5, 1e5), departures.clip(-1e5, 1e5)
    size = np.sqrt(2 * SPAN) * np.maximum(np.sqrt(np.abs(moving_mean(residuals**2))) - 1, 0)
    return np.abs([residuals, np.sqrt(SPAN) * moving_mean(residuals), size, moving_mean(departures)])
