"""A feature's values, spelled and placed against those of the normal rows."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.tables import Normal, Rows

OVERHANG = 0.35  # How far beyond the normal range, in widths of it, the most distant value is drawn.


class Gauge:
    def __init__(self, rows: Rows, normal: Normal, feature: int) -> None:
        self.rows, self.normal, self.feature = rows, normal, feature
        self.column = rows.table.features[feature]
        self.name = words.label(rows.labels[self.column.name])
        self.low, self.high, self.scale = (float(part[feature]) for part in (normal.low, normal.high, normal.scale))
        self.categorical = self.column.categories is not None
        self.yes_no = bool(normal.table.binary[feature]) or self.column.dtype.kind == "b"
        self.measures = not (self.categorical or self.yes_no)
        self._single = bool(rows.grid.single[feature])
        # The column's own precision, unless that is far finer than its spread.
        decimals = self.column.decimals
        if decimals is None or self.scale * 10**decimals > 1e6:
            decimals = max(0, words.decimals_for(self.scale / 20)) if 0 < self.scale < math.inf else 0
        self._decimals = decimals

    def text(self, value: float) -> str:
        if self.categorical and value >= 0:
            return self._categories[int(value)]
        return words.number(self._as_typed(value), self._decimals)

    def cell(self, position: int) -> str:
        """The input's own value, which may be a category that has no code."""
        value = float(self.rows.values[position, self.feature])
        unseen = self.categorical and value < 0
        return words.label(self.rows.column(self.column.name)[position]) if unseen else self.text(value)

    def change(self, position: int, after: float) -> tuple[str, str]:
        if self.categorical:
            return self.cell(position), self.text(after)
        before = float(self.rows.values[position, self.feature])
        return words.pair(self._as_typed(before), self._as_typed(after), self._decimals)

    @cached_property
    def ends(self) -> tuple[str, str]:
        return words.pair(self._as_typed(self.low), self._as_typed(self.high), self._decimals)

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The range of the middle 90% of the normal rows."""
        values = self._normal_values
        low, high = np.quantile(values, [0.05, 0.95], method="nearest") if len(values) else (self.low, self.high)
        return float(low), float(high)

    def share(self, code: float) -> float:
        """The share of the normal rows that have a category."""
        return self._shares.get(code, 0.0)

    def place(self, value: float) -> float | None:
        """From 0 to 1 along the normal range, and ever more squeezed beyond it. A gap or a category has no place."""
        if self.categorical or math.isnan(value):
            return None
        width = self.high - self.low
        along = (value - self.low) / width if width else 0.5 + (value - self.low) / self.scale
        inside = min(max(along, 0.0), 1.0)
        return inside + math.copysign(OVERHANG - OVERHANG**2 / (abs(along - inside) + OVERHANG), along - inside)

    def _as_typed(self, value: float) -> float:
        """In float32, 0.1 is 0.10000000149."""
        return float(str(np.float32(value))) if self._single and abs(value) < 1e38 else value

    @cached_property
    def _categories(self) -> list[str]:
        assert self.column.categories is not None
        return [words.label(category) for category in self.column.categories]

    @cached_property
    def _normal_values(self) -> np.ndarray:
        values = self.normal.values[:, self.feature]
        return values[~np.isnan(values)]

    @cached_property
    def _shares(self) -> dict[float, float]:
        codes, counts = np.unique(self._normal_values, return_counts=True)
        return dict(zip(codes.tolist(), (counts / counts.sum()).tolist(), strict=True))
