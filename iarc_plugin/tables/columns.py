"""One column: its role, and the way between its cells and numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.frames import spelling

UNSEEN = -1.0  # The code of a category that the training table lacks.
MOST_DECIMALS = 10
MOSTLY_DISTINCT = 0.9  # Ids stay ids though a few rows are repeated.
MOST_GAP_WORDS, LEAST_AMOUNTS = 3, 13
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d|[A-Za-z]{3}.*\d{4}|\d{1,2}[- ][A-Za-z]{3}|^(19|20)\d\d(-\d\d|\d{4})$"
)
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers stand for themselves, a category is its position in `categories`, and a gap is NaN."""

    name: Hashable
    role: Literal["numeric", "integer", "categorical", "ignored"]
    dtype: Any
    decimals: int | None = None  # None: as many as the dtype holds
    categories: pd.Index | None = None
    ordered: bool = True

    @classmethod
    def infer(cls, name: Hashable, cells: pd.Series, categorical: bool, ignored: bool) -> Column:
        cells = _dense(cells)
        dtype, present = cells.dtype, cells.dropna()
        if ignored or present.empty or not types.is_hashable(present.iloc[0]):
            return cls(name, "ignored", dtype)
        if not categorical and not isinstance(dtype, pd.CategoricalDtype):
            content = types.infer_dtype(present)
            if content in ("integer", "floating", "mixed-integer-float", "decimal"):
                decimals = _decimals(present.to_numpy(dtype=np.float32 if is_single(dtype) else float))
                return cls(name, "integer" if decimals == 0 else "numeric", dtype, decimals)
            if content == "string" or content.startswith("mixed"):
                _refuse_numbers_as_text(name, present)
            if content.startswith(("date", "time", "period")) or (content == "string" and _is_label(present)):
                return cls(name, "ignored", dtype)
        coded = pd.Categorical(present).remove_unused_categories()
        ordered = bool(coded.ordered) or coded.categories.dtype.kind in "biuf"
        return cls(name, "categorical", dtype, 0, coded.categories, ordered)

    def conform(self, cells: pd.Series) -> Any:
        """The cells as an array that can hold any training value: in their own dtype where that can."""
        cells = _dense(cells)
        if self.role == "categorical":
            cells = self._conform_categories(cells)
        elif self.role != "ignored" and cells.dtype != self.dtype and cells.dtype.kind != "f":
            cells = self._conform_numbers(cells)
        return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array

    def encode(self, cells: Any) -> np.ndarray:
        if self.categories is None:
            if isinstance(cells, np.ndarray) and cells.dtype != object:
                return cells
            return pd.to_numeric(pd.Series(cells)).to_numpy(dtype=float, na_value=np.nan)
        codes, labels = pd.factorize(cells)
        return np.array([*(self._codes.get(label, UNSEEN) for label in labels), np.nan])[codes]

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The cells that `values` stand for; NaN for a gap or an unseen category."""
        if self.categories is None:
            return values
        known = values >= 0
        labels = self.categories.to_numpy()[np.where(known, values, 0).astype(int)]
        return labels if known.all() else np.where(known, labels, np.nan)

    def holds(self, dtype: Any) -> bool:
        """Whether cells of `dtype` can take any number that the training dtype can."""
        width = getattr(self.dtype, "itemsize", 8)
        return self.role == "integer" and dtype.kind == "i" and dtype.itemsize >= min(width, 4)

    @cached_property
    def _codes(self) -> dict[Any, float]:
        assert self.categories is not None
        return {label: float(code) for code, label in enumerate(self.categories)}

    @cached_property
    def _is_boolean(self) -> bool:
        return all(map(types.is_bool, self._codes))

    @cached_property
    def _spellings(self) -> dict[str, Any]:
        if self._is_boolean:
            return _TRUTHS
        count = Counter(map(spelling, self._codes))
        return {spelling(label): label for label in self._codes if count[spelling(label)] == 1}

    def _conform_numbers(self, cells: pd.Series) -> pd.Series:
        if self.holds(cells.dtype):
            return cells
        try:
            numbers = pd.to_numeric(cells.astype(object))
        except (ValueError, TypeError) as error:
            raise ValueError(f"Column {self.name!r} holds numbers in the training table. {error}") from error
        return numbers if self.holds(numbers.dtype) else numbers.astype(float)

    def _conform_categories(self, cells: pd.Series) -> pd.Series:
        assert self.categories is not None
        strange = [label for label in cells.dropna().unique() if label not in self._codes]
        respelled = {old: self._spellings[spelling(old)] for old in strange if spelling(old) in self._spellings}
        if self._is_boolean and (unread := [label for label in strange if label not in respelled]):
            raise ValueError(f"Column {self.name!r} holds True and False in the training table, not {unread[0]!r}")
        was_category = isinstance(cells.dtype, pd.CategoricalDtype)
        if respelled:
            mended = pd.Series([respelled.get(cell, cell) for cell in cells], dtype=object)
            cells = mended.astype("category") if was_category else mended.infer_objects()
        if was_category:
            return cells.cat.add_categories(self.categories.difference(cells.cat.categories))
        if cells.dtype.kind in "biuf" and self.categories.dtype.kind not in "biuf":
            return cells.astype(object)  # A column of gaps alone arrives as floats.
        return cells.astype(float) if cells.dtype.kind in "iu" and self.categories.dtype.kind == "f" else cells


def is_single(dtype: Any) -> bool:
    return dtype.kind == "f" and dtype.itemsize <= 4


def capacity(dtype: Any) -> tuple[bool, float, float]:
    """Whether a dtype has single precision, and the least and the most that it holds."""
    if dtype.kind not in "iu":
        return is_single(dtype), -np.inf, np.inf
    count = 2.0 ** (8 * dtype.itemsize)
    return (False, 0.0, count - 1) if dtype.kind == "u" else (False, -count / 2, count / 2 - 1)


def _dense(cells: pd.Series) -> pd.Series:
    return cells.sparse.to_dense() if isinstance(cells.dtype, pd.SparseDtype) else cells


def _decimals(numbers: np.ndarray) -> int | None:
    """The fewest decimals that spell every number."""
    numbers = numbers[np.isfinite(numbers)]
    slack = 2 * np.finfo(numbers.dtype).eps
    for decimals in range(MOST_DECIMALS + 1):
        for part in (numbers[:100], numbers):  # The first few rule out most guesses.
            if not np.allclose(np.round(part.astype(float), decimals), part, rtol=slack if decimals else 0, atol=0):
                break
        else:
            return decimals
    return None


def _refuse_numbers_as_text(name: Hashable, cells: pd.Series) -> None:
    """Many numbers, with decimals or beside a word for a gap: they may be amounts that were misread, or codes."""
    labels = pd.Series(cells.head(10_000).unique(), dtype=object)
    numbers = pd.to_numeric(labels, errors="coerce")
    words, amounts = labels[numbers.isna()], numbers.dropna()
    if len(words) <= MOST_GAP_WORDS and len(amounts) >= LEAST_AMOUNTS and (len(words) or (amounts % 1).any()):
        raise ValueError(
            f"Column {name!r} holds numbers, but also text such as {[*words, *labels][0]!r}. Convert it with "
            "`pd.to_numeric(column, errors='coerce')`, or name it in `categorical` or `ignore`."
        )


def _is_label(strings: pd.Series) -> bool:
    """Whether strings name their rows (ids, dates) rather than sort them into categories."""
    if len(strings) > 2 and strings.nunique() > MOSTLY_DISTINCT * len(strings):
        return True
    first = strings.head(20)
    if not all(_DATE.search(text) for text in first):
        return False
    return bool(pd.to_datetime(first, format="mixed", errors="coerce", utc=True).notna().all())
