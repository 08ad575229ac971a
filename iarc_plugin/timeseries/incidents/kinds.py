"""Sensors that are no plain measurements: running totals, and angles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

LEAST_RISES = 30  # A total rises so many times for each time that it falls.
CIRCLES = ((0, 360), (-180, 360), (0, 2 * np.pi), (-np.pi, 2 * np.pi))  # Where each begins, and its length.


@dataclass(frozen=True, eq=False)
class Kinds:
    """`totals` and `angles` are positions of sensors. Each angle has its `origin` and the `turn` of a circle."""

    totals: np.ndarray
    angles: np.ndarray
    origin: np.ndarray
    turn: np.ndarray

    @classmethod
    def of(cls, series: list[np.ndarray], has_lags: bool) -> Kinds:
        moves = [pd.DataFrame(values).ffill().diff().to_numpy() for values in series]
        changes, rows = np.concatenate(moves), np.concatenate(series)
        falls = ((changes < 0) & ~np.concatenate([resets(values) for values in series])).sum(axis=0)
        is_total = (changes > 0).sum(axis=0) >= LEAST_RISES * np.maximum(falls, 1)
        is_total &= ((changes > 0).sum(axis=0) > 10 * (changes < 0).sum(axis=0)) & has_lags
        circles = {j: _circle(rows[:, j], changes[:, j]) for j in range(rows.shape[1])}
        angles = [j for j, circle in circles.items() if circle]
        origin, turn = np.reshape([circles[j] for j in angles], (-1, 2)).T
        return cls(np.setdiff1d(np.flatnonzero(is_total), angles), np.array(angles, dtype=int), origin, turn)

    def increments(self, values: np.ndarray) -> np.ndarray:
        """The values, with each total's rise since the row before in its place."""
        values = values.copy()
        values[:, self.totals] = np.diff(values[:, self.totals], axis=0, prepend=np.nan)
        return values

    def bearings(self, values: np.ndarray) -> np.ndarray:
        """Each angle's course without its jumps at the end of the circle. A median keeps wrong readings out of it."""
        radians = pd.DataFrame(values[:, self.angles] / self.turn * 2 * np.pi).ffill().bfill().fillna(0)
        sines, cosines = (wave(radians).rolling(9, 1, center=True).median().to_numpy() for wave in (np.sin, np.cos))
        return np.unwrap(np.arctan2(sines, cosines), axis=0) / (2 * np.pi) * self.turn

    def near(self, values: np.ndarray, bearings: np.ndarray) -> np.ndarray:
        """The values, with whole turns added to each angle until it is within half a turn of its bearing."""
        values = values.copy()
        values[..., self.angles] -= self.turn * np.rint((values[..., self.angles] - bearings) / self.turn)
        return values

    def on_dial(self, values: np.ndarray) -> np.ndarray:
        """The values, with each angle as its sensor would show it."""
        return self.near(values, self.origin + self.turn / 2)


def resets(values: np.ndarray) -> np.ndarray:
    """The cells at which a total began to count anew. After a wrong reading it jumps back instead."""
    falls = np.zeros(values.shape, dtype=bool)
    for j, column in pd.DataFrame(values).items():
        distinct = column.dropna().loc[lambda readings: readings.diff() != 0]
        before = distinct.shift().rolling(2).min() / 2
        is_reset = (distinct < before) & (distinct.shift(-1) < before) & (distinct.shift(-1) > distinct)
        falls[distinct.index[is_reset], j] = True
    return falls


def _circle(readings: np.ndarray, changes: np.ndarray) -> tuple[float, float] | None:
    """An angle reaches both ends of its circle, and jumps between them more often than it jumps half as far."""
    for origin, turn in CIRCLES:
        places, jumps = (readings[~np.isnan(readings)] - origin) / turn, np.abs(changes) / turn
        fits = -1e-3 <= places.min() < 0.07 and 0.93 < places.max() <= 1.001 and len(np.unique(places)) > 4
        if fits and (jumps > 0.75).sum() > 0.8 * ((jumps > 0.5) & (jumps <= 0.75)).sum() + 1:
            return origin, turn
    return None
