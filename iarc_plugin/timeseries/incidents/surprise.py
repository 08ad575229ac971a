"""The detector for those who have none: how badly the model of normal series explains a window."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.detector import CELLS_AT_ONCE, sample_windows
from iarc_plugin.timeseries.incidents.plant import Plant

THRESHOLD = 1.0
LEAST_LIMIT = 5.5  # In standard deviations. Normal noise passes it once in 25 million readings.
USUAL_SHARE, HEADROOM = 0.999, 1.5  # A sensor with heavy tails gets a limit of its own, above nearly all its windows.


class Surprise:
    """Scores a window by its worst sensor: one wild residual, residuals that lean one way, or a stuck reading.

    Only the values at which the given `series` stick count as stuck, since a repair may well be a flat line too.
    Lags count steps, so the history starts afresh wherever the log skips one.
    """

    def __init__(self, plant: Plant, window: int, series: list[np.ndarray]) -> None:
        self.plant = plant
        readings = np.concatenate(series)
        is_stuck = spans.run_lengths(readings) > plant.longest_still
        self.stuck_at = {j: np.unique(readings[is_stuck[:, j], j]) for j in np.flatnonzero(is_stuck.any(axis=0))}
        self.whitener = plant.dynamics.whitener(np.minimum(np.arange(window), plant.dynamics.order)).tocsr()
        _, examples, ticks = sample_windows(plant, window)
        count = min(len(examples), 1 + examples.size // CELLS_AT_ONCE)
        deviations = map(self._deviations, np.array_split(examples, count), np.array_split(ticks, count))
        usual = np.quantile(np.concatenate(list(deviations)), USUAL_SHARE, axis=0)
        self.limits = np.maximum(HEADROOM * usual, LEAST_LIMIT)

    def __call__(self, windows: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        scores = (self._deviations(windows, ticks) / self.limits).max(axis=(1, 2))
        for sensor, values in self.stuck_at.items():
            readings = windows[..., [sensor]]
            stillness = (spans.run_lengths(readings) * np.isin(readings, values)).max(axis=(1, 2))
            stillness = stillness / self.plant.longest_still[sensor]
            scores = np.maximum(scores, stillness * (stillness > 1))
        return scores

    def _deviations(self, windows: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The largest residual and the mean one, each in its own standard deviations: (window, 2, sensor)."""
        dynamics, history = self.plant.dynamics, clock.unbroken(ticks)
        residuals = dynamics.residuals(windows, self.whitener)
        if (skips := (history[:, 1:] == 0).any(axis=1)).any():
            whitener = dynamics.whitener(np.minimum(history[skips], dynamics.order).ravel())
            residuals[skips] = dynamics.residuals(windows[skips], whitener)
        lean = np.abs(residuals.sum(axis=1)) / np.sqrt(windows.shape[1])
        return np.stack([np.abs(residuals).max(axis=1), lean], axis=1)
