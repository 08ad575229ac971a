"""A feature's values, spelled and placed against those of the normal rows."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.dates import FIRST_YEAR, LAST_YEAR, DateColumn
from iarc_plugin.tables.frames import spelling

OVERHANG = 0.35  # How far beyond the normal range, in widths of it, the most distant value is drawn.


class Gauge:
    """One feature of some rows, in words and on a scale."""

    def __init__(self, rows: Rows, normal: Normal, feature: int, name: str) -> None:
        self.rows, self.normal, self.feature = rows, normal, feature
        self.column = rows.table.features[feature]
        self.name = name
        self.low, self.high, self.scale = (float(part[feature]) for part in (normal.low, normal.high, normal.scale))
        self.categorical = self.column.categories is not None
        self.is_date = isinstance(self.column, DateColumn)
        self.yes_no = bool(rows.table.binary[feature]) or self.column.dtype.kind == "b"
        self.measures = not (self.categorical or self.yes_no)
        is_year = self.column.decimals == 0 and self.usual[0] >= FIRST_YEAR and self.usual[1] <= LAST_YEAR
        self.is_amount = not (is_year or normal.ids[feature] or feature in normal.clocks.features)
        self._single = bool(rows.grid.single[feature])
        # The column's own precision, unless that is finer than cents, and far finer than its spread.
        decimals = self.column.decimals
        if decimals is None or (decimals > 2 and self.scale * 10**decimals > 1e6):
            decimals = max(0, words.decimals_for(self.scale / 20)) if 0 < self.scale < math.inf else 0
        self._decimals = decimals

    def text(self, value: float) -> str:
        """A value as a reader would write it."""
        if self.categorical and value >= 0:
            return words.label(self._labels[int(value)])
        if isinstance(self.column, DateColumn) and math.isfinite(value):
            return self.column.text(value)
        return self.grouped(words.number(self._as_typed(value), self._decimals))

    def grouped(self, number: str) -> str:
        """A spelt number, with its commas only if it is an amount, and no year, time or id."""
        return number if self.is_amount else number.replace(",", "")

    def cell(self, position: int) -> str:
        """The input's own value, which may be a category that has no code."""
        value = float(self.rows.values[position, self.feature])
        if (texts := self.rows.unreadable.get(self.rows.labels[self.column.name])) is not None and math.isnan(value):
            return words.label(texts[position])
        unseen = self.categorical and value < 0
        return words.label(self.rows.column(self.column.name)[position]) if unseen else self.text(value)

    def change(self, position: int, after: float) -> tuple[str, str]:
        """The input's value and a new one, written so that they differ."""
        before = float(self.rows.values[position, self.feature])
        if self.spelled_alike(before, after):  # Quotes show a stray space.
            return repr(self._labels[int(before)]), repr(self._labels[int(after)])
        if self.categorical or self.is_date or math.isnan(before):
            return self.cell(position), self.text(after)
        return self._pair(before, after)

    @cached_property
    def ends(self) -> tuple[str, str]:
        """The ends of the normal range, as text."""
        if self.is_date:
            return self.text(self.low), self.text(self.high)
        return self._pair(self.low, self.high)

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The range of the middle 90% of the normal rows."""
        low, high = self.normal.usual[:, self.feature].tolist()
        return low, high

    def share(self, code: float) -> float:
        """The share of the normal rows that have a category."""
        return self.normal.shares[self.feature].get(code, 0.0)

    def spelled_alike(self, code: float, other: float) -> bool:
        """Whether two categories differ only in letter case or stray spaces, as "south" and "South" do."""
        known = self.categorical and code >= 0 and other >= 0
        return known and spelling(self._labels[int(code)]) == spelling(self._labels[int(other)])

    def usual_spelling(self, position: int, after: float) -> Any:
        """The other spelling of a row's category that it changes to, or else a commoner one; None if there is none."""
        before = float(self.rows.values[position, self.feature])
        if self.spelled_alike(before, after):
            return self._labels[int(after)]
        if not (self.categorical and before >= 0):
            return None
        commonest = max(self._codes_by_spelling[spelling(self._labels[int(before)])], key=self.share)
        return self._labels[commonest] if self.share(commonest) > self.share(before) else None

    def place(self, value: float) -> float | None:
        """From 0 to 1 along the normal range, and ever more squeezed beyond it. A gap or a category has no place."""
        if self.categorical or math.isnan(value):
            return None
        width = self.high - self.low
        along = (value - self.low) / width if width else 0.5 + (value - self.low) / self.scale
        inside = min(max(along, 0.0), 1.0)
        return inside + math.copysign(OVERHANG - OVERHANG**2 / (abs(along - inside) + OVERHANG), along - inside)

    def _pair(self, first: float, second: float) -> tuple[str, str]:
        one, other = words.pair(self._as_typed(first), self._as_typed(second), self._decimals)
        return self.grouped(one), self.grouped(other)

    def _as_typed(self, value: float) -> float:
        """In float32, 0.1 is 0.10000000149."""
        return float(str(np.float32(value))) if self._single and abs(value) < 1e38 else value

    @cached_property
    def _labels(self) -> list[Any]:
        assert self.column.categories is not None
        return self.column.categories.tolist()

    @cached_property
    def _codes_by_spelling(self) -> dict[str, list[int]]:
        codes = defaultdict(list)
        for code, label in enumerate(self._labels):
            codes[spelling(label)].append(code)
        return codes
