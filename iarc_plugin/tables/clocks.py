"""Times of day that are written as one whole number, such as 2359."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

HOUR, DAY = 60, 1440  # in minutes
WRITTEN_HOUR, MIDNIGHT = 100, 2400  # as such a column counts
TIMES = np.array([time for time in range(MIDNIGHT) if time % WRITTEN_HOUR < HOUR], dtype=float)
# With so many different times, hours and minutes, a column of amounts or of years would have a number that is no time.
LEAST_TIMES, LEAST_HOURS, LEAST_MINUTES = 40, 6, 10
MOST_STRAYS = 0.03  # of the cells
NEAR = 20  # minutes


@dataclass(frozen=True, eq=False)
class Clocks:
    """Turns such times into minutes since the quietest time of day, so that neither an hour nor midnight is a jump.

    >>> clocks = Clocks([0, 1], dawn=240)
    >>> clocks.unwound(np.array([[2359.0, 1.0, 7.0], [350.0, 410.0, 7.0]])).tolist()
    [[1199.0, 1201.0, 7.0], [1430.0, 1450.0, 7.0]]
    """

    features: list[int]
    dawn: float  # in minutes after midnight

    @classmethod
    def of(cls, values: np.ndarray, candidates: np.ndarray) -> Clocks:
        """The clocks among the `candidates`, which are a mask of the features."""
        features = [j for j in np.flatnonzero(candidates).tolist() if _tells_the_time(values[:, j])]
        return cls(features, _quietest(values[:, features]) if features else 0.0)

    def among(self, features: list[int]) -> Clocks:
        """Those of the clocks that are among some features, in their order."""
        return Clocks([j for j in features if j in self.features], self.dawn)

    def minutes(self, times: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Minutes since dawn, on the day that puts each nearest to `near`, if that is no gap.

        A number that lies outside the day stays far outside it.
        """
        with np.errstate(invalid="ignore"):
            minutes = (_minutes(times) - self.dawn) % DAY
            minutes += DAY * np.nan_to_num(np.rint((near - minutes) / DAY))
        return np.where(times < 0, times - DAY, np.where(times > MIDNIGHT, times + DAY, minutes))

    def unwound(self, rows: np.ndarray) -> np.ndarray:
        """The rows with their times in minutes, each within half a day of the row's first."""
        if not self.features:
            return rows
        rows, first = rows.copy(order="K"), np.full(rows.shape[:-1], np.nan)
        for j in self.features:
            is_first = np.isnan(first) & (rows[..., j] >= 0) & (rows[..., j] <= MIDNIGHT)
            rows[..., j] = self.minutes(rows[..., j], first)
            first = np.where(is_first, rows[..., j], first)
        return rows

    def wound(self, values: np.ndarray, cells: np.ndarray | int) -> np.ndarray:
        """Values of the features `cells`, with those that are minutes written as times again."""
        if not self.features:
            return values
        with np.errstate(invalid="ignore"):
            hours, minutes = np.divmod(np.rint(values + self.dawn) % DAY, HOUR)
        return np.where(np.equal.outer(cells, self.features).any(axis=-1), WRITTEN_HOUR * hours + minutes, values)

    def off_the_clock(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are no time of day, such as 1275."""
        off, times = np.zeros(rows.shape, dtype=bool), rows[..., self.features]
        with np.errstate(invalid="ignore"):
            off[..., self.features] = (times < 0) | (times > MIDNIGHT) | (times % WRITTEN_HOUR >= HOUR)
        return off


def _minutes(times: np.ndarray) -> np.ndarray:
    return HOUR * (times // WRITTEN_HOUR) + times % WRITTEN_HOUR


def _is_time(values: np.ndarray) -> np.ndarray:
    return np.isin(values, TIMES) | (values == MIDNIGHT)


def _tells_the_time(column: np.ndarray) -> bool:
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_time = _is_time(distinct)
    hours, minutes = (set(part.tolist()) for part in np.divmod(distinct[is_time], WRITTEN_HOUR))
    is_varied = len(minutes) >= LEAST_MINUTES and is_time.sum() >= LEAST_TIMES
    is_timetable = {0, HOUR // 2} <= minutes and len(minutes) < LEAST_MINUTES  # Round amounts have 50 and not 30.
    # Most cells of a skewed count lie under 60, so strays are counted among the cells from 1:00 on.
    has_few_strays = counts[~is_time].sum() <= MOST_STRAYS * counts[distinct >= WRITTEN_HOUR].sum()
    return len(hours) >= LEAST_HOURS and (is_varied or is_timetable) and has_few_strays


def _quietest(times: np.ndarray) -> float:
    """The minute that the fewest rows run across, or come near."""
    minutes = np.where(_is_time(times), _minutes(times), np.nan)[_is_time(times).any(axis=1)]
    anchor = np.nanmax(minutes, axis=1, keepdims=True)
    minutes = anchor + (minutes - anchor + DAY / 2) % DAY - DAY / 2  # A row's times lie within half a day.
    first, last = (end(minutes, axis=1).astype(int) + DAY for end in (np.nanmin, np.nanmax))
    running = np.cumsum(np.bincount(first, minlength=3 * DAY) - np.bincount(last + 1, minlength=3 * DAY))
    running = running.reshape(-1, DAY).sum(axis=0).astype(float)
    return float(gaussian_filter1d(running, NEAR, mode="wrap", radius=DAY // 2).argmin())
