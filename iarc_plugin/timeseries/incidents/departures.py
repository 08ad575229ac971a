"""How far a sensor is from its own recent past. Real systems drift, so this says more than the training series do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin import spans
from iarc_plugin.tables import Normal
from iarc_plugin.timeseries.incidents.evidence import LEAST_PAST
from iarc_plugin.timeseries.incidents.stretch import RECENT

LEAST_SPREAD = 0.05  # As a share of the sensor's range, so that a sensor at rest is not blamed for the least twitch.
CLEAR = 5.0  # A departure of so many standard deviations is an event in itself.


@dataclass(frozen=True, eq=False)
class Departures:
    """The `readings` of a log beside the `expected` ones. Both are (step, sensor).

    `severities` are those of the window that ends at each step.
    """

    readings: np.ndarray
    expected: np.ndarray
    severities: np.ndarray
    normal: Normal
    window: int

    def over(self, span: slice) -> np.ndarray:
        """Each reading's distance from the sensor's mean, in standard deviations, as they were a window earlier."""
        rows = spans.widened(span, RECENT + self.window, 0, len(self.readings))
        past = pd.DataFrame(self.readings[rows]).shift(self.window).rolling(RECENT, min_periods=LEAST_PAST)
        level, spread = (part.to_numpy()[span.start - rows.start :] for part in (past.mean(), past.std()))
        has_past = ~np.isnan(level)
        level, spread = np.where(has_past, [level, spread], [[self.normal.centre], [self.normal.scale]])
        distances = np.nan_to_num(np.abs(self.readings[span] - level)) / np.maximum(spread, self._least_spread)
        # At the start of a log the training series stand in. They cannot tell an event from a drift, so none is clear.
        return np.where(has_past, distances, CLEAR * distances / (CLEAR + distances))

    def minded(self, span: slice) -> np.ndarray:
        """The same, but 0 for the readings that the detector does not mind.

        It minds those that had to be repaired. Undoing an old fault may also end the alarm of a new one, so where an
        alarm begins and every repair is over a window old, it minds the readings that clearly stray.
        """
        distances = self.over(span)
        sets_off = self._unexplained_onsets[span, None] & (distances >= CLEAR)
        return distances * (sets_off | (self.readings[span] != self.expected[span]))

    def errors(self, span: slice, sensor: int) -> np.ndarray:
        """How far the repair moved a sensor's readings."""
        return np.nan_to_num(self.readings[span, sensor] - self.expected[span, sensor])

    def rises(self, span: slice) -> np.ndarray:
        """For each step, how far the worst window that holds it is above the last window before it."""
        rows = spans.widened(span, 1, self.window, len(self.severities))
        severities = pd.Series(self.severities[rows])
        worst = severities[::-1].rolling(self.window, min_periods=1).max()[::-1]
        return (worst - severities.shift(fill_value=0)).clip(lower=0).to_numpy()[spans.shifted(span, -rows.start)]

    @cached_property
    def _unexplained_onsets(self) -> np.ndarray:
        is_repaired = self.readings != self.expected
        was_repaired = np.pad(is_repaired, ((self.window, 0), (0, 0)))[: -self.window]
        alarm_begins = np.diff((self.severities > 1).astype(int), prepend=0) > 0
        return alarm_begins & ~(is_repaired & ~was_repaired).any(axis=1)

    @cached_property
    def _least_spread(self) -> np.ndarray:
        high = np.fmax(self.normal.high, np.fmax.reduce(self.readings))
        low = np.fmin(self.normal.low, np.fmin.reduce(self.readings))
        return LEAST_SPREAD * np.where(high > low, high - low, 1)
