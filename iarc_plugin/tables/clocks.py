"""Times of day that are written as one whole number, such as 2359."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

HOUR, DAY = 60, 1440  # in minutes
WRITTEN_HOUR, MIDNIGHT = 100, 2400  # as such a column counts
TIMES = np.array([time for time in range(MIDNIGHT) if time % WRITTEN_HOUR < HOUR], dtype=float)
# With so many different times, hours and minutes, a column of amounts or of years would have a number that is no time.
LEAST_TIMES, LEAST_HOURS, LEAST_MINUTES = 40, 6, 10
MOST_STRAYS = 0.03  # of the cells
QUIET_SHARE = 0.01  # The day starts in the middle of the longest stretch that holds this share of the times.


@dataclass(frozen=True, eq=False)
class Clocks:
    """Turns such times into minutes since the quietest time of day, so that neither an hour nor midnight is a jump.

    Both methods take whole rows, or values that lie in the columns `cells`. Other columns pass unchanged.

    >>> clocks = Clocks(np.array([True, False]), dawn=240)
    >>> clocks.unwound(np.array([[2359, 7], [1, 7]])).tolist()
    [[1199, 7], [1201, 7]]
    """

    is_clock: np.ndarray  # by feature
    dawn: float  # in minutes after midnight

    @classmethod
    def of(cls, values: np.ndarray, candidates: np.ndarray) -> Clocks:
        """The clocks among the `candidates`, which are a mask of the features."""
        is_clock = np.zeros(len(candidates), dtype=bool)
        is_clock[candidates] = [_tells_the_time(column[~np.isnan(column)]) for column in values.T[candidates]]
        times = values[:, is_clock]
        minutes = np.sort(_minutes(times[_is_time(times)]))
        lengths = (np.roll(minutes, -1 - int(QUIET_SHARE * len(minutes))) - minutes) % DAY
        return cls(is_clock, float((minutes + lengths // 2)[lengths.argmax()] % DAY) if is_clock.any() else 0.0)

    @cached_property
    def features(self) -> list[int]:
        return np.flatnonzero(self.is_clock).tolist()

    def unwound(self, values: np.ndarray, cells: np.ndarray | int | slice = slice(None)) -> np.ndarray:
        """Minutes since dawn. A number that lies outside the day stays far outside it."""
        if not self.features:
            return values
        with np.errstate(invalid="ignore"):
            minutes = (_minutes(values) - self.dawn) % DAY
        minutes = np.select([values < 0, values > MIDNIGHT], [values - DAY, values], minutes)
        return np.where(self.is_clock[cells], minutes, values)

    def wound(self, values: np.ndarray, cells: np.ndarray | int | slice = slice(None)) -> np.ndarray:
        """The times as they are written."""
        if not self.features:
            return values
        with np.errstate(invalid="ignore"):
            hours, minutes = np.divmod((values + self.dawn) % DAY, HOUR)
        return np.where(self.is_clock[cells], WRITTEN_HOUR * hours + minutes, values)


def _minutes(times: np.ndarray) -> np.ndarray:
    return HOUR * (times // WRITTEN_HOUR) + times % WRITTEN_HOUR


def _is_time(values: np.ndarray) -> np.ndarray:
    return np.isin(values, TIMES) | (values == MIDNIGHT)


def _tells_the_time(column: np.ndarray) -> bool:
    distinct, counts = np.unique(column, return_counts=True)
    is_time = _is_time(distinct)
    hours, minutes = np.divmod(distinct[is_time], WRITTEN_HOUR)
    is_varied = len(hours) >= LEAST_TIMES and len(set(hours)) >= LEAST_HOURS and len(set(minutes)) >= LEAST_MINUTES
    # Most cells of a skewed count lie under 60, so strays are counted among the cells from 1:00 on.
    return is_varied and counts[~is_time].sum() <= MOST_STRAYS * counts[distinct >= WRITTEN_HOUR].sum()
