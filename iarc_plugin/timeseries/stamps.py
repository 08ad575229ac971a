"""Timestamps as people log them: as text, in either order, and on a local clock that is put forward and back."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

HOUR = 3600
# Where there is daylight saving time, the clocks change in these months, at these hours.
CHANGE_MONTHS, CHANGE_HOURS = (2, 3, 4, 9, 10, 11), (23, 0, 1, 2, 3, 4)


def moments(labels: pd.Index) -> pd.Index | None:
    """The labels as times or durations; None if they are neither. Of day first and month first, the calmer is meant."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if labels.dtype.kind in "mM":
        return labels
    if labels.dtype.kind != "O" or labels.nlevels > 1 or not len(labels):
        return None
    texts = pd.Index(labels.to_numpy().astype(str))
    # pandas warns if it is told the wrong order, and only a day can be above 12.
    form = guess_datetime_format(texts[0], dayfirst=bool(re.match(r"(1[3-9]|[23]\d)\D", texts[0])))
    if form is None:
        return None
    swapped = form.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    forms = ["ISO8601", form] if form.startswith("%Y") else [form, swapped]
    readings = (pd.to_datetime(texts, format=each, errors="coerce", utc="%z" in form.lower()) for each in forms)
    whole = [times for times in readings if not times.hasnans]
    return min(whole, key=lambda times: np.abs(np.diff(_seconds(times))).sum(), default=None)


def wall(labels: pd.Index) -> pd.DatetimeIndex | None:
    """The dates and times as the local clock showed them; None if the labels are no dates."""
    if labels.dtype.kind == "O" and labels.nlevels == 1:
        labels = pd.Index(labels.to_numpy().astype(str)).str.replace(
            r"(?<=:\d\d)(\.\d+)? ?[+-]\d\d:?\d\d$", r"\1", regex=True
        )
    times = moments(labels)
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else None


def elapsed(labels: pd.Index) -> np.ndarray | None:
    """For each row, the seconds since the earliest one, as they really passed; None without timestamps."""
    times = moments(labels)
    if times is None:
        return None
    if times.hasnans:
        raise ValueError(f"Row {int(times.isna().argmax())} has no timestamp; drop the rows that have none")
    if isinstance(times, pd.DatetimeIndex) and times.tz is None:
        way = -1 if _is_newest_first(_seconds(times)) else 1
        return _seconds(times) + _clock_changes(times[::way])[::way]
    return _seconds(times)


def chronological(labels: pd.Index) -> np.ndarray:
    """The positions of the rows, from the earliest to the latest. Rows without timestamps stay as they are."""
    seconds, rows = elapsed(labels), np.arange(len(labels))
    if seconds is None:
        return rows
    return np.lexsort([-rows if _is_newest_first(seconds) else rows, seconds])


def _seconds(times: pd.Index) -> np.ndarray:
    return np.asarray((times - times.min()) / pd.Timedelta(seconds=1), dtype=float)


def _is_newest_first(seconds: np.ndarray) -> bool:
    return bool(np.sign(np.diff(seconds)).sum() < 0)


def _clock_changes(times: pd.DatetimeIndex) -> np.ndarray:
    """The seconds to add to each local time, for the hours that were repeated or left out before it."""
    seconds, hours = _seconds(times), times.floor("h")
    waits, offsets = np.diff(seconds, prepend=np.nan), np.zeros(len(times))
    may_change = times.month.isin(CHANGE_MONTHS) & times.hour.isin(CHANGE_HOURS)
    if not (waits > 0).any() or (pace := np.median(waits[waits > 0])) > HOUR:
        return offsets
    is_repeat = times.duplicated()
    for hour in hours[may_change & (waits <= 0)].unique():
        rows = np.flatnonzero(hours == hour)
        back = rows[1:][waits[rows[1:]] < 0]
        if len(back) == 1 and waits[back[0]] <= -HOUR / 2 and np.ptp(rows) < len(rows):
            second_pass = rows[rows >= back[0]]
        elif is_repeat[rows].sum() >= max(len(rows) / 3, is_repeat.sum() / 10):  # The log was sorted, or is hourly.
            second_pass = rows[is_repeat[rows]]
        else:
            continue
        offsets[second_pass] += HOUR
        offsets[hours > hour] += HOUR
    is_skip = may_change & (times.day_of_week == 6) & (np.abs(waits - pace - HOUR) < pace / 2)
    return offsets - HOUR * np.cumsum(is_skip & (hours.to_series().diff() == pd.Timedelta(hours=2)).to_numpy())
