"""Dates: those that arrive as text for a model that was trained on real ones, and those that are checked."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.columns import Column, are_gaps
from iarc_plugin.tables.frames import spelling

DAYS_A_YEAR, SECONDS_A_DAY = 365.25, 86_400
FIRST_YEAR, LAST_YEAR = 1800, 2100  # Whole numbers in between may be years.
MOSTLY_READ = 0.95  # of a training column's cells, that one format must fit


@dataclass(frozen=True, eq=False)
class DateColumn(Column):
    """A date is its number of days since 1970, on the clock of its time zone. Cells keep their type and format."""

    format: str = "ISO8601"  # of dates that are text, or numbers such as 20240210

    @classmethod
    def of(cls, column: Column, cells: Any) -> DateColumn | None:
        """The column for training cells that are dates, if they can be read in one way only."""
        present = pd.Series(cells).dropna()
        if types.infer_dtype(present).startswith("date"):
            formats = ["ISO8601"]
        else:
            formats = sorted(
                {each for cell in present.iloc[:: 1 + len(present) // 10] for each in _formats(_text(cell))}
            )
        options = [cls(column.name, "date", column.dtype, format=each) for each in formats]
        days = [option._days(present.array) for option in options]
        counts = [np.isfinite(each).sum() for each in days]
        if not options or max(counts) < MOSTLY_READ * len(present):
            return None
        best = int(np.argmax(counts))
        if any(
            count == counts[best] and not np.array_equal(each, days[best], True)
            for count, each in zip(counts, days, strict=True)
        ):
            return None
        return replace(options[best], decimals=None if np.nanmax(days[best] % 1) else 0)

    def read(self, cells: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """A date in another format is read if it has one reading, and is a gap if it has two."""
        days, unreadable = self._days(cells), np.zeros(len(cells), dtype=bool)
        if len(others := np.flatnonzero(np.isnan(days) & pd.notna(cells))):
            texts = np.array([_text(cell) for cell in cells[others]], dtype=object)
            days[others] = self._days(read_dates(texts, np.dtype("M8[s]")))
            unreadable[others] = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True).isna() & ~are_gaps(
                texts
            )
            unreadable &= np.isnan(days)
        cells = np.asarray(cells, dtype=object) if isinstance(cells, pd.Categorical) else cells
        return cells, days, unreadable if unreadable.any() else None

    def encode(self, cells: Any) -> np.ndarray:
        return self.read(cells)[1]

    def write(self, cells: Any, where: np.ndarray, values: np.ndarray) -> None:
        dates, content = _moments(values), types.infer_dtype(cells)
        if zone := getattr(cells.dtype, "tz", None):
            own = getattr(self.dtype, "tz", None) or zone
            dates = dates.tz_localize(own, ambiguous=True, nonexistent="shift_forward").tz_convert(zone)
        if cells.dtype.kind in "iuf":
            new = dates.strftime(self.format).astype(int)
        elif content == "date" or content.startswith("datetime"):
            new = dates.date if content == "date" else dates
        else:
            new = [self.text(value) for value in values] if self.format == "ISO8601" else dates.strftime(self.format)
        cells[where] = np.array(new, cells.dtype) if isinstance(cells, np.ndarray) else pd.array(new, cells.dtype)

    def complaint(self, cell: Any) -> str:
        return f"{self.name!r} holds {cell!r:.60}, which is no date"

    def text(self, days: float) -> str:
        return str(np.datetime64(round(days * SECONDS_A_DAY), "s")).replace("T", " ").removesuffix(" 00:00:00")

    def _days(self, cells: Any) -> np.ndarray:
        dates = pd.Series(cells)
        if not types.infer_dtype(dates).startswith("date"):
            codes, texts = pd.factorize(dates)
            read = pd.to_datetime([_text(text) for text in texts], format=self.format, errors="coerce", utc=True)
            dates = pd.Series(read.tz_localize(None).array.take(codes, allow_fill=True))
        elif not isinstance(dates.dtype, pd.DatetimeTZDtype):
            dates = pd.to_datetime(dates, errors="coerce", utc=True).dt.tz_localize(None)
        else:
            dates = dates.dt.tz_convert(getattr(self.dtype, "tz", None) or dates.dt.tz).dt.tz_localize(None)
        return (dates.to_numpy("M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def parts_of(days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The year, the month and the day, which keeps the time of day as its fraction. NaN stays NaN."""
    is_date = np.abs(days) < 1e7
    months = np.where(is_date, np.floor(days), 0).astype("M8[D]").astype("M8[M]")
    count, day = np.where(is_date, months.astype(int), np.nan), days - months.astype("M8[D]").astype(int) + 1
    return 1970 + count // 12, count % 12 + 1, np.where(is_date, day, np.nan)


def days_of(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The inverse of `parts_of`; NaN where there is no such date."""
    count = (year - 1970) * 12 + np.floor(month) - 1
    first, next_first = (
        (np.nan_to_num(count) + k).astype(int).astype("M8[M]").astype("M8[D]").astype(int) for k in (0, 1)
    )
    return np.where(np.isfinite(count) & (month <= 12) & (first + day - 1 < next_first), first + day - 1, np.nan)


def read_dates(cells: Any, dtype: Any) -> Any:
    """The cells as dates of `dtype`, each read on its own. One that has no reading, or two like 10/02/2024, is NaT."""
    codes, texts = pd.factorize(np.asarray(cells, dtype=object))
    # pandas would take 20240210, or a spreadsheet's day number, for nanoseconds since 1970.
    texts = np.array([spelling(text) if types.is_number(text) else text for text in texts], dtype=object)
    return _dates(texts, dtype).array.take(codes, allow_fill=True)


def _formats(text: str) -> list[str]:
    """The formats that a text of this shape may have: with the year first, or last and after the day or the month."""
    shape = re.fullmatch(r"(\d{8}|\d{4}-\d\d|\w+\W+\w+\W+\d+)(?:([T ])\d\d?:\d\d(:\d\d)?(Z?))?", text)
    if shape is None:
        return ["ISO8601"] if re.match(r"\d{4}-\d\d-\d\d", text) else []
    time = f"{shape[2]}%H:%M{':%S' * bool(shape[3])}{shape[4]}" if shape[2] else ""
    first, *rest = re.split(r"(\W+)", shape[1])
    if len(rest) < 4:
        return [("%Y-%m" if rest else "%Y%m%d") + time]
    year = "%Y" if len(rest[3]) == 4 else "%y"
    orders = [(*pair, year) for month in ("%m", "%b", "%B") for pair in (("%d", month), (month, "%d"))]
    orders = [("%Y", "%m", "%d")] if re.fullmatch(r"\d{4}", first) else orders
    return [f"{a}{rest[0]}{b}{rest[2]}{c}{time}" for a, b, c in orders]


def _moments(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.rint(days * SECONDS_A_DAY).astype(np.int64).astype("M8[s]"))


def _text(cell: Any) -> str:
    return spelling(cell) if types.is_number(cell) else str(cell).strip()


def _dates(texts: np.ndarray, dtype: Any) -> pd.DatetimeIndex:
    read = partial(pd.to_datetime, texts, errors="coerce", utc=getattr(dtype, "tz", None) is not None)
    try:
        dates = read(format="mixed")
        clear = read(format="ISO8601").notna() | (dates == read(format="mixed", dayfirst=True))
        return dates.where(clear).astype(dtype)
    except (ValueError, TypeError):  # Some text has a time zone, and the training dates have none.
        if len(texts) <= 1:
            return pd.DatetimeIndex([pd.NaT] * len(texts), dtype=dtype)
        first, second = np.array_split(texts, 2)
        return _dates(first, dtype).append(_dates(second, dtype))
