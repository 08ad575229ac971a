"""The test that a repaired stretch must pass: the detector's own verdict on every window that it changes."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.detector import Watch
from iarc_plugin.timeseries.incidents.stretch import Stretch


class Trial:
    """The highest score allowed for each window of a stretch.

    The alarm's windows must come inside the threshold by `margin`, and the quiet ones must stay quiet. Other alarms
    have their own turn, and so has the seam at the end, if a fault `goes_on` beyond the stretch.
    """

    def __init__(self, watch: Watch, stretch: Stretch, margin: float, goes_on: bool) -> None:
        self.watch, self.stretch = watch, stretch
        self._values, self._scores = stretch.values, stretch.scores
        flagged = stretch.scores > watch.threshold
        self.limits = np.where(flagged, np.inf, np.maximum(stretch.scores, watch.aim(0)))
        if goes_on:
            self.limits[stretch.movable.stop - watch.window + 1 :] = np.inf
        self.limits[flagged & spans.mask(stretch.alarm, len(flagged))] = watch.aim(margin)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Each window's score. Only those that differ from the last ones tried go to the detector."""
        changed = np.flatnonzero(self.watch.touching((values != self._values).any(axis=1)))
        self._values, self._scores = values, self._scores.copy()
        self._scores[changed] = self.watch.slide(values, self.stretch.context, changed)
        return self._scores

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far each window is above its limit."""
        return np.maximum(self.scores(values) - self.limits, 0)
