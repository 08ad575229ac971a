"""What each sensor usually reads at a given moment: its season, and a level that may wander."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import median_abs_deviation

from iarc_plugin.timeseries import stamps
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.kinds import Kinds, resets
from iarc_plugin.timeseries.incidents.seasons import DAY, FOLDS, Effects, Factor, calendar, state_factors
from iarc_plugin.timeseries.incidents.states import settled

RECENT = 100  # The steps that show how a sensor has behaved of late.
TRIFLE = 1e-3  # A change by this share of its size does not matter in a sensor that mostly rests.
OUTLIER = 3.5  # In standard deviations. Such a day is a holiday, and such a reading does not move the level.
WEEKS = 5  # A season follows the median of so many weeks before.
WANDERING = 0.9  # A sensor wanders if its recent level leaves less than this share of its variance.


class Series(NamedTuple):
    """Readings as (step, sensor), their labels, and the codes of the states as (step, column), with -1 for unknown."""

    readings: np.ndarray
    times: pd.Index
    states: np.ndarray


@dataclass(frozen=True, eq=False)
class Context:
    """What is known of each step before any repair. Most arrays are (step, sensor). Indexing takes steps."""

    baseline: Baseline
    ticks: np.ndarray
    readings: np.ndarray  # as logged
    usual: np.ndarray  # the mean, with the season
    level: np.ndarray  # how far the sensor has wandered from that, in standard deviations
    spread: np.ndarray  # its noise at such a time, over its noise at all times
    bearings: np.ndarray  # (step, angle)
    stillness: np.ndarray  # above 1 where the sensor is stuck
    states: np.ndarray  # (step, column), the codes by which the readings are judged

    def __getitem__(self, steps: slice | np.ndarray) -> Context:
        return replace(self, **{field.name: getattr(self, field.name)[steps] for field in fields(self)[1:]})

    @property
    def missing(self) -> np.ndarray:
        return np.isnan(self.readings)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return (self.baseline.kinds.near(values, self.bearings) - self.usual) / self.baseline.scale

    def values(self, standardised: np.ndarray) -> np.ndarray:
        return self.baseline.kinds.on_dial(self.usual + standardised * self.baseline.scale)

    def departures(self, standardised: np.ndarray) -> np.ndarray:
        """How far each sensor, or the rise of a total, is from its season and level."""
        departures, totals = self.baseline.kinds.increments(standardised) - self.level, self.baseline.kinds.totals
        departures[np.ix_(np.diff(self.ticks, prepend=-np.inf) > 1, totals)] = 0
        return departures

    def returns(self, values: np.ndarray) -> np.ndarray:
        """The jumps by which repaired totals take up their own count again, in standard deviations."""
        totals, jumps = self.baseline.kinds.totals, np.zeros_like(values)
        if len(totals):
            is_logged = (values == self.readings)[:, totals]
            resumes = is_logged[1:] & ~is_logged[:-1] & ~self.missing[:-1, totals]
            jumps[1:, totals] = self.departures(self.standardised(values))[1:, totals] * resumes
        return jumps

    def on_grid(self, places: np.ndarray) -> Context:
        """With its rows at these places, and a row without readings at each skipped one."""
        steps = np.arange(places[-1] + 1)
        rows = np.searchsorted(places, steps, side="right") - 1
        grid, since = self[rows], steps - places[rows]
        slopes = np.diff(self.usual, axis=0, append=self.usual[-1:]) / np.diff(places, append=len(steps))[:, None]
        readings = np.where(since[:, None] > 0, np.nan, grid.readings)
        usual = grid.usual + since[:, None] * slopes[rows]
        return replace(grid, ticks=grid.ticks + since, readings=readings, usual=usual)


@dataclass(eq=False)
class Baseline:
    """For a running total, the centre, the scale, the season and the level are those of its rise in one step."""

    kinds: Kinds
    pace: float | None  # seconds a step
    state_counts: list[int]
    max_lag: int
    is_dated: bool  # whether the series to explain will have dates

    def fit(self, series: list[Series], precision: np.ndarray) -> Context:
        """Learn from the series, and return them laid end to end, with held-out seasons and without their holidays."""
        kinds, days = self.kinds, _dates(series).normalize() if self.is_dated else []
        # A season must come round often enough to be checked.
        count = len(np.unique(days)) if self.pace and self.pace < 1.5 * DAY else 0
        self.cycles = ["day", "weekend", "week"][: np.searchsorted([FOLDS, 8, 14], count, side="right")]
        cycle_steps = round((7 if len(self.cycles) > 1 else 1) * DAY / (self.pace or DAY))
        factors, ticks = self._factors(series), clock.end_to_end([one.times for one in series], self.max_lag + 2)
        readings = np.concatenate([one.readings for one in series])
        bearings = kinds.bearings(readings)
        moves = self._moves(readings, ticks, bearings)
        self.centre = np.nan_to_num(pd.DataFrame(moves).mean().to_numpy())
        # What only steps up now and then, as memory does, is judged by its size. A steady total is judged by its rise.
        is_steady = np.isin(np.arange(moves.shape[1]), kinds.totals) & ((moves > 0).mean(axis=0) > 0.25)
        self.tolerance = _tolerance(np.where(is_steady, moves, readings), precision)
        moves -= self.centre
        self.seasons, seasons = Effects.fit(moves, factors, cycle_steps)
        if (has_calendar := self.seasons.bears_on(*self.cycles)).any():
            is_holiday = _holidays(moves - seasons, days, cycle_steps) & has_calendar
            moves[is_holiday] = readings[is_holiday] = np.nan
            self.seasons, seasons = Effects.fit(moves, factors, cycle_steps)
        self.memory = max(cycle_steps, RECENT // 3) if has_calendar.any() else RECENT
        left = pd.DataFrame(moves - seasons)
        around = left - left.ewm(alpha=1 / self.memory).mean().shift()
        self.wanders = (around.var() < WANDERING * left.var()).to_numpy()
        self.scale = np.fmax(np.where(self.wanders, around.std(), left.std()), self.tolerance / 2)
        self.last_level, self.spreads, self.last_weeks = np.zeros(len(self.scale)), Effects({}), None
        context, remainders = self._context(series, readings, ticks, seasons, since=len(ticks))
        self.last_level, self.last_time, self.steps = context.level[-1], stamps.wall(series[-1].times[-1:]), len(ticks)
        self.last_weeks, self.zone = remainders, getattr(series[-1].times, "tz", None)
        return context

    @cached_property
    def season(self) -> np.ndarray:
        """Each sensor's longest season: "week", "day" or "none"."""
        shorter = np.where(self.seasons.bears_on("day"), "day", "none")
        return np.broadcast_to(np.where(self.seasons.bears_on("weekend", "week"), "week", shorter), self.scale.shape)

    def fit_spreads(self, series: list[Series], residuals: np.ndarray) -> np.ndarray:
        """Learn when each sensor is noisier than at other times. Return the held-out `spread` of these series."""
        sizes = np.abs(residuals.clip(-OUTLIER, OUTLIER))
        self.spreads, held_out = Effects.fit(
            sizes - pd.DataFrame(sizes).mean().to_numpy(), self._factors(series), len(sizes)
        )
        return _spread(held_out)

    def context(self, series: Series) -> Context:
        """The context of a log. Its level is the less certain, the further it is from the end of the training."""
        if self.zone and getattr(series.times, "tz", None):  # The seasons are on the clock of the training.
            series = series._replace(times=series.times.tz_convert(self.zone))
        series = series._replace(states=self._settled(series))
        factors, first = self._factors([series]), stamps.wall(series.times[:1])
        since = float(self.steps)
        if self.pace and first is not None and self.last_time is not None:
            since = abs((first[0] - self.last_time[0]).total_seconds()) / self.pace
        context, _ = self._context(
            [series], series.readings, clock.ticks(series.times), self.seasons.at(factors), since
        )
        return replace(context, spread=np.broadcast_to(_spread(self.spreads.at(factors)), series.readings.shape))

    def _context(
        self, series: list[Series], readings: np.ndarray, ticks: np.ndarray, seasons: np.ndarray, since: float
    ) -> tuple[Context, pd.DataFrame | None]:
        """The context, and what the seasons and the levels left unexplained in the last weeks."""
        kinds, waits, bearings = self.kinds, np.diff(ticks, prepend=ticks[0] - since), self.kinds.bearings(readings)
        usual = self.centre + seasons + np.zeros_like(readings)
        moves, level, remainders = self._moves(readings, ticks, bearings), np.zeros_like(readings), None
        # An angle may have gone round any number of times since.
        opening = usual[:1, kinds.angles] + (self.last_level * self.scale)[kinds.angles]
        usual[:, kinds.angles] += kinds.turn * np.rint((bearings[:1] - opening) / kinds.turn)
        if (wanders := self.wanders).any():
            deviations = ((moves - usual) / self.scale)[:, wanders]
            level[:, wanders] = _followed(deviations, waits, self.last_level[wanders], 1 / self.memory)
        if (is_weekly := self.season == "week").any():
            times = _dates(series)
            latest = pd.DataFrame((moves - usual - level * self.scale)[:, is_weekly], times)
            remainders = pd.concat([self.last_weeks, latest]).groupby(level=0).last()
            usual[:, is_weekly] += _weekly_median(remainders, times, pd.Timedelta(seconds=self.pace))
            remainders = remainders[remainders.index[-1] - pd.Timedelta(weeks=WEEKS) :]
        usual[:, kinds.totals] = _usual_totals(readings[:, kinds.totals], usual[:, kinds.totals], ticks)
        spread, stillness = np.broadcast_to(1.0, readings.shape), np.broadcast_to(0.0, readings.shape)
        states = np.concatenate([one.states for one in series])
        return Context(self, ticks, readings, usual, level, spread, bearings, stillness, states), remainders

    def _settled(self, series: Series) -> np.ndarray:
        """The codes of the states, with the unknown ones judged from the readings."""
        moves, states = self.kinds.increments(series.readings) - self.centre, series.states.copy()
        for k in np.flatnonzero((states < 0).any(axis=0)):
            states[:, k] = settled(states[:, k], moves / self.scale, self.seasons.tables[f"state {k}"] / self.scale)
        return states

    def _moves(self, readings: np.ndarray, ticks: np.ndarray, bearings: np.ndarray) -> np.ndarray:
        """The readings, with each angle unwound and each total as its rise in one step."""
        moves, totals = self.kinds.increments(self.kinds.near(readings, bearings)), self.kinds.totals
        is_rise = (moves[:, totals] >= 0) & (np.diff(ticks, prepend=0) == 1)[:, None]
        moves[:, totals] = np.where(is_rise, moves[:, totals], np.nan)
        return moves

    def _factors(self, series: list[Series]) -> dict[str, Factor]:
        factors, codes = {}, pd.DataFrame(np.concatenate([one.states for one in series]))
        states = codes.mask(codes < 0).ffill().fillna(0).to_numpy(dtype=int)
        for k, count in enumerate(self.state_counts):
            factors[f"state {k}"], factors[f"change {k}"] = state_factors(states[:, k], count, self.max_lag)
        if self.cycles and self.pace:
            cycles = calendar(_dates(series), self.pace)
            factors |= {name: cycles[name] for name in self.cycles}
        return factors


def _dates(series: list[Series]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.concatenate([stamps.wall(one.times) for one in series]))


def _usual_totals(totals: np.ndarray, rises: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The usual rises summed up, at the height of the logged totals. At a reset they fall as far as those do."""
    sums = np.cumsum(rises * np.diff(ticks, prepend=ticks[0])[:, None], axis=0)
    sums += np.cumsum(np.where(resets(totals), pd.DataFrame(totals - sums).ffill().diff(), 0), axis=0)
    return sums + np.nan_to_num(pd.DataFrame(totals - sums).median().to_numpy())


def _weekly_median(remainders: pd.DataFrame, times: pd.DatetimeIndex, pace: pd.Timedelta) -> np.ndarray:
    """The median remainder at the same time in the weeks before, smoothed over an hour. An unknown one counts as 0."""
    earlier = [times - pd.Timedelta(weeks=week + 1) for week in range(WEEKS)]
    weeks = [remainders.reindex(then, method="nearest", tolerance=pace / 2).fillna(0) for then in earlier]
    return uniform_filter1d(np.median(weeks, axis=0), 2 * (pd.Timedelta(minutes=29) // pace) + 1, axis=0)


def _tolerance(values: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The largest change that does not matter: a trifle of the sensor's size, or a flicker of its last digit."""
    sizes = pd.DataFrame(np.abs(values))
    is_zero = (sizes.median() == 0) & (sizes.max() < 1e-12)
    # A sensor that keeps moving shows how finely it measures, as a barometer does.
    trifle = np.where((sizes.diff().abs() > 1e-12 * sizes).sum() > sizes.count() / 2, TRIFLE / 10, TRIFLE)
    flicker = 1.5 * np.fmin(precision, sizes.max() / 10)  # The step from 0 to 1 of a switch is no flicker.
    return np.fmax(trifle * sizes.mean().mask(is_zero).fillna(1), flicker).to_numpy()


def _holidays(deviations: np.ndarray, days: pd.DatetimeIndex, cycle_steps: int) -> np.ndarray:
    """The cells of the days on which a sensor was far from its season for hours."""
    frame = pd.DataFrame(deviations)
    sizes = (frame - frame.rolling(4 * cycle_steps, 1, center=True).median()).abs().groupby(days).quantile(0.75)
    limits = sizes.median() + OUTLIER * median_abs_deviation(sizes, scale="normal", nan_policy="omit")
    return (sizes > np.maximum(limits, 2 * sizes.median())).loc[days].to_numpy()


def _spread(effects: np.ndarray) -> np.ndarray:
    """A normal residual of 1 standard deviation has a mean size of 0.8."""
    return np.maximum(1 + effects / 0.8, 0.3)


def _followed(deviations: np.ndarray, waits: np.ndarray, level: np.ndarray, rate: float) -> np.ndarray:
    """Exponential smoothing that skips outliers, so that the level holds during a fault.

    The longer it has had no reading, the more `doubt` it has, and the further and faster it follows the next one.
    """
    levels, doubt = np.empty_like(deviations), np.zeros_like(level)
    for step, (readings, wait) in enumerate(zip(deviations, waits, strict=True)):
        doubt += wait * rate
        errors = readings - level
        gain = doubt / (1 + doubt) * (errors**2 < OUTLIER**2 * (1 + doubt))
        levels[step] = level = np.where(gain > 0, level + gain * errors, level)
        doubt = np.where(gain > 0, np.maximum(gain - rate, 0), doubt)
    return levels
