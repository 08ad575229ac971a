"""How a whole log departs from what was expected of it, and each sensor from its own recent past."""

from __future__ import annotations

import numpy as np
import pandas as pd

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.baseline import RECENT, Context
from iarc_plugin.timeseries.incidents.detector import Watch
from iarc_plugin.timeseries.incidents.plant import Plant

LEAST_SPREAD = 0.04  # This share of its range adds to a sensor's spread, or one at rest would be blamed for a twitch.
CLEAR = 5.0  # A departure of so many standard deviations is an event in itself.


class Departures:
    """All is (step, sensor), in standard deviations, but for the `severities` of the windows that end at each step."""

    def __init__(self, plant: Plant, watch: Watch, context: Context, expected: np.ndarray, scores: np.ndarray) -> None:
        self.plant, self.context, self.window = plant, context, watch.window
        self.logged = context.standardised(np.where(context.missing, expected, context.readings))
        self.errors = self.logged - context.standardised(expected)
        self.severities = np.pad(watch.severity(scores), (watch.window - 1, 0), mode="edge")
        self.deviations = context.departures(self.logged)
        self._moves = self.deviations + context.level
        history = clock.history(context.ticks, plant.dynamics.order)
        self._residuals = plant.dynamics.residuals(self.logged, context, history) / context.spread
        self._least_spread = least_spread(self._moves, plant)

    def recent(self, span: slice, with_hindsight: bool = True) -> np.ndarray:
        """Each reading's distance from the sensor's mean, in its standard deviations, as they were a window earlier.

        Without hindsight, no later step has a say in the sensor's range, so the answer stays as the log grows.
        """
        level, spread = self._past(self._moves, span, self.window)
        level = np.where(np.isnan(level), self.context.level[span], level)
        least = self._least_spread if with_hindsight else least_spread(self._moves[: span.stop], self.plant)
        return np.abs(self._moves[span] - level) / np.hypot(np.nan_to_num(spread, nan=1), least)

    def jumps(self, span: slice, lag: int) -> np.ndarray:
        """What the sensor's own past and its causes leave unexplained, over what they left `lag` steps earlier."""
        level, spread = self._past(self._residuals, span, lag)
        return np.abs(self._residuals[span] - np.nan_to_num(level)) / np.fmax(spread, 1)

    def contributions(self, span: slice) -> np.ndarray:
        """Reconstruction-based contributions: the part of each sensor's move that the others' moves do not foretell."""
        before = pd.DataFrame(self.deviations[max(span.start - RECENT, 0) : span.start]).mean().fillna(0).to_numpy()
        precision = self.plant.precision
        return np.abs((self.deviations[span] - before) @ precision) / np.sqrt(precision.diagonal())

    def _past(self, values: np.ndarray, span: slice, lag: int) -> tuple[np.ndarray, np.ndarray]:
        rows = spans.widened(span, RECENT + lag, 0, len(values))
        past = pd.DataFrame(values[rows]).shift(lag).rolling(RECENT, min_periods=RECENT // 5)
        return past.mean().to_numpy()[span.start - rows.start :], past.std().to_numpy()[span.start - rows.start :]


def least_spread(standardised: np.ndarray, plant: Plant) -> np.ndarray:
    """The spread that each sensor is granted on top of its own, given these values of (step, sensor)."""
    width = np.ptp(np.vstack([standardised, plant.extremes]), axis=0)
    return np.maximum(LEAST_SPREAD * width, plant.baseline.tolerance / plant.baseline.scale)
