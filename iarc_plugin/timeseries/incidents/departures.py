"""How far a sensor is from its own recent past. Real systems drift, so this says more than the training series do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin.tables import Normal, spans
from iarc_plugin.timeseries.incidents.evidence import LEAST_PAST
from iarc_plugin.timeseries.incidents.stretch import RECENT

LEAST_SPREAD = 0.04  # This share of its range adds to a sensor's spread, or one at rest would be blamed for a twitch.
LEAST_RISE = 0.1  # In severity, from one window to the next.
RISE_HEADROOM = 1.5  # times the usual step of the score
UNREPAIRED_HEADROOM = 4.0  # the same, where nothing but that step speaks against a reading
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
        distances = np.nan_to_num(np.abs(self.readings[span] - level)) / np.hypot(spread, self._least_spread)
        # At the start of a log the training series stand in. They cannot tell an event from a drift, so none is clear.
        return np.where(has_past, distances, CLEAR * distances / (CLEAR + distances))

    def minded(self, span: slice) -> np.ndarray:
        """The same, but 0 for the readings that the detector does not mind.

        It minds those that had to be repaired. Undoing an old fault may also end the alarm of a new one, so during a
        long repair it also minds the readings that clearly stray at a step that lifts its score.
        """
        distances = self.over(span)
        is_lifted = self.lifts_the_score(span, UNREPAIRED_HEADROOM) & self._in_long_repair[span]
        sets_off = is_lifted[:, None] & (distances >= CLEAR)
        return distances * (sets_off | (self.readings[span] != self.expected[span]))

    def errors(self, span: slice, sensor: int) -> np.ndarray:
        """How far the repair moved a sensor's readings."""
        return np.nan_to_num(self.readings[span, sensor] - self.expected[span, sensor])

    def rises(self, span: slice) -> np.ndarray:
        """For each reading, the most by which it can have lifted the severity.

        That of a repaired one is how far the worst window that holds it is above the last window before it. Any other
        gets only the rise at its own step, or it would take the credit for a fault that comes just after it.
        """
        rows = spans.widened(span, 1, self.window, len(self.severities))
        severities = pd.Series(self.severities[rows])
        worst = severities[::-1].rolling(self.window, min_periods=1).max()[::-1]
        in_all = (worst - severities.shift(fill_value=0)).to_numpy()[spans.shifted(span, -rows.start), None]
        return np.where(self.readings[span] != self.expected[span], in_all, self._steps_up[span, None]).clip(min=0)

    def lifts_the_score(self, span: slice, headroom: float = RISE_HEADROOM) -> np.ndarray:
        """For each step, whether the window that ends with it scores clearly above the one before.

        A drift lifts the score at every step, so the rise must also stand out from those that came just before it.
        """
        rows = spans.widened(span, self.window, 0, len(self.severities))
        usual = pd.Series(self._steps_up[rows]).abs().shift().rolling(self.window, min_periods=1).median().fillna(0)
        return self._steps_up[span] > LEAST_RISE + headroom * usual.to_numpy()[span.start - rows.start :]

    @cached_property
    def _in_long_repair(self) -> np.ndarray:
        is_repaired = (np.abs(self.readings - self.expected) > 0).any(axis=1)  # Filling a gap is no repair.
        return is_repaired & (spans.run_lengths(is_repaired[:, None] * 1.0)[:, 0] > RECENT)

    @cached_property
    def _steps_up(self) -> np.ndarray:
        return np.diff(self.severities, prepend=0)

    @cached_property
    def _least_spread(self) -> np.ndarray:
        return least_spread(self.readings, self.normal)


def least_spread(readings: np.ndarray, normal: Normal) -> np.ndarray:
    """The spread that each sensor is granted on top of its own, given these readings of (step, sensor)."""
    high, low = np.fmax(normal.high, np.fmax.reduce(readings)), np.fmin(normal.low, np.fmin.reduce(readings))
    return LEAST_SPREAD * np.where(high > low, high - low, 1)
