"""One condition on a column: as a test, as text for `DataFrame.query`, and in words."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report import words


@dataclass(frozen=True)
class Condition:
    """`column` is the input's label."""

    column: Hashable

    def holds(self, cells: pd.DataFrame) -> np.ndarray:
        """Which rows meet the condition."""
        return self.holds_for(array_of(cells[self.column]))

    def holds_for(self, cells: Any) -> np.ndarray:
        """The same, given the `array_of` its column."""
        raise NotImplementedError

    def query(self) -> str:
        """The same test as text."""
        raise NotImplementedError

    def words(self, name: str) -> str:
        """The same test for a reader, who calls the column `name`."""
        raise NotImplementedError

    @property
    def _quoted(self) -> str:
        name = str(self.column)
        is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if is_plain else f"`{name.replace('`', '``')}`"


@dataclass(frozen=True)
class Beyond(Condition):
    """A number is at least the `limit`, or at most."""

    limit: float
    above: bool
    single: bool = False  # whether the cells are float32, which pandas compares in that precision

    def holds_for(self, cells: Any) -> np.ndarray:
        numbers, limit = cells, float(np.float32(self.limit)) if self.single else self.limit
        return numbers >= limit if self.above else numbers <= limit

    def query(self) -> str:
        return f"{self._quoted} {'>=' if self.above else '<='} {self.limit:.15g}"

    def words(self, name: str, grouped: Callable[[str], str] = str) -> str:
        return f"{name} of {grouped(spelled(self.limit))} or {'more' if self.above else 'less'}"


@dataclass(frozen=True)
class Missing(Condition):
    """The cell is a gap."""

    def holds_for(self, cells: Any) -> np.ndarray:
        return np.asarray(pd.isna(cells))

    def query(self) -> str:
        return f"{self._quoted}.isna()"

    def words(self, name: str) -> str:
        return f"{name} missing"


@dataclass(frozen=True)
class Equal(Condition):
    """The cell has a label, or any other."""

    label: Any
    negated: bool = False

    def holds_for(self, cells: Any) -> np.ndarray:
        return np.asarray(pd.Series(cells).isin([self.label])) != self.negated

    def query(self) -> str:
        label = self.label.item() if isinstance(self.label, np.generic) else self.label
        column = self._quoted if isinstance(label, str | int | float) else f"{self._quoted}.astype('str')"
        # pandas looks for backticks before it looks for strings.
        literal = repr(label if isinstance(label, int | float) else str(label)).replace("`", r"\x60")
        return f"{column} {'!=' if self.negated else '=='} {literal}"

    def words(self, name: str) -> str:
        return f"{name} {'other than ' * self.negated}{words.label(self.label)}"


@dataclass(frozen=True)
class Day(Equal):
    """A time falls on the day `label`, which is written as year-month-day. The test works on such text too."""

    def query(self) -> str:
        text = f"{self._quoted}.astype('str').str.slice(0, 10)"
        return f"{text} {'!=' if self.negated else '=='} {self.label!r}"


def all_hold(rule: tuple[Condition, ...], cells: pd.DataFrame) -> np.ndarray:
    """Which rows meet every condition."""
    return np.all([np.ones(len(cells), dtype=bool), *(condition.holds(cells) for condition in rule)], axis=0)


def array_of(column: pd.Series) -> Any:
    """Its cells, in the form that is quickest to test many times."""
    return column.array if isinstance(column.dtype, pd.CategoricalDtype) else np.ascontiguousarray(column.to_numpy())


def spelled(value: float) -> str:
    """A `rounded` number, with all its digits."""
    return f"{value:,.15g}"
