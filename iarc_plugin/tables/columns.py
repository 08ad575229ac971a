"""One column: its role, and the way between its cells and numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.frames import array_of, spelling

UNSEEN = -1.0  # The code of a category that the training table lacks.
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas' `infer_dtype` calls them
_GAPS = ("", "nan", "<na>", "none", "nat")  # A gap reads so once its column has been turned into text.
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)


@dataclass(frozen=True)
class Unreadable:
    """What stands in a cell that could not be read, such as an unknown code that an adapter has met."""

    complaint: str

    def __str__(self) -> str:
        return self.complaint


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers stand for themselves, a category is its position in `categories`, and a gap is NaN."""

    name: Hashable
    role: Literal["numeric", "integer", "categorical", "date", "ignored"]
    dtype: Any
    decimals: int | None = None  # None: as many as the dtype holds
    categories: pd.Index | None = None
    ordered: bool = True

    def read(self, cells: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """A feature's cells as an array that can hold any training value; their numbers; and which are unreadable.

        The array keeps its dtype where it can. An unreadable cell gets a stand-in, because a gap in its place would
        turn the integers or booleans of the other rows into floats or objects. The last part is None if all are read.
        """
        if self.categories is not None:
            if UNSEEN not in (values := self.encode(cells)):
                return self._with_room_for_categories(cells), values, None
            cells, unreadable = self._conform_categories(cells)
        elif self._is_ready(cells.dtype):
            return cells, self.encode(cells), None
        else:
            cells, unreadable = self._conform_numbers(cells)
        return cells, np.where(unreadable, np.nan, self.encode(cells)), unreadable if unreadable.any() else None

    def encode(self, cells: Any) -> np.ndarray:
        """The numbers that cells stand for."""
        if self.categories is None:
            if isinstance(cells, np.ndarray):
                return cells if cells.dtype != object else np.where(pd.isna(cells), np.nan, cells).astype(float)
            return cells.to_numpy(dtype=float, na_value=np.nan)
        if len(cells) == 1 and isinstance(cell := cells[0], str | np.bool_):  # One row is common, and must be quick.
            return np.array([self._codes.get(cell, UNSEEN)])
        codes, labels = _factorized(cells)
        return np.array([*(self._codes.get(label, UNSEEN) for label in labels), np.nan])[codes]

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The cells that `values` stand for; NaN for a gap or an unseen category."""
        if self.categories is None:
            return values
        known = values >= 0
        labels = self._labels[np.where(known, values, 0).astype(int)]
        return labels if known.all() else np.where(known, labels, np.nan)

    def write(self, cells: Any, where: np.ndarray, values: np.ndarray) -> None:
        """Set some of the `cells` to what `values` stand for, in the type that the others have."""
        if self.categories is not None and not isinstance(cells, np.ndarray) and cells.dtype == self.dtype:
            cells[where] = self._typed_labels.take(np.where(values >= 0, values, -1).astype(int), allow_fill=True)
            return
        new: Any = self.decode(values)
        if self.categories is None and cells.dtype.kind == "O" and types.infer_dtype(cells) in ("decimal", "empty"):
            new = [None if np.isnan(value) else self._as_decimal(value) for value in values.tolist()]
        cells[where] = new if isinstance(cells, np.ndarray) else pd.array(new, dtype=cells.dtype)

    def complaint(self, cell: Any) -> str:
        """Why a cell of this column cannot be read."""
        if isinstance(cell, Unreadable):
            return cell.complaint
        if self.dtype.kind == "M":
            return f"the date {cell!r:.60} in {self.name!r} is unclear; write it as year-month-day"
        expected = "a number" if self.categories is None else "True or False" if self._is_boolean else "a category"
        return f"{self.name!r} holds {cell!r:.60}, which is not {expected}"

    @cached_property
    def _labels(self) -> np.ndarray:
        assert self.categories is not None
        return self.categories.to_numpy()

    @cached_property
    def _typed_labels(self) -> Any:
        return pd.array(self._labels, dtype=self.dtype)

    @cached_property
    def _codes(self) -> dict[Any, float]:
        assert self.categories is not None
        return {label: float(code) for code, label in enumerate(self.categories)}

    @cached_property
    def _is_boolean(self) -> bool:
        return all(map(types.is_bool, self._codes))

    @cached_property
    def _is_text(self) -> bool:
        return all(isinstance(label, str) for label in self._codes)

    @cached_property
    def _aliases(self) -> dict[Any, Any]:
        """Each category by its spelling, and by the number that it spells, unless it shares that with another."""

        def by(key: Callable[[Any], Hashable]) -> dict[Hashable, Any]:
            count = Counter(map(key, self._codes))
            return {key(label): label for label in self._codes if count[key(label)] == 1}

        return _TRUTHS if self._is_boolean else by(_number_spelled) | by(spelling)

    def _as_decimal(self, value: float) -> Decimal:
        return Decimal(repr(value) if self.decimals is None else f"{value:.{self.decimals}f}")

    def _is_ready(self, dtype: Any) -> bool:
        """Whether cells of `dtype` are numbers that need no conversion."""
        return dtype.kind == "f" or self._holds(dtype) or (dtype.kind != "O" and dtype == self.dtype)

    def _holds(self, dtype: Any) -> bool:
        """Whether cells of `dtype` can take any number that the training dtype can."""
        width = getattr(self.dtype, "itemsize", 8)
        return self.role == "integer" and dtype.kind == "i" and dtype.itemsize >= min(width, 4)

    def _conform_numbers(self, cells: Any) -> tuple[Any, np.ndarray]:
        content = types.infer_dtype(cells)
        if content == "decimal" or (content in NUMBERS and cells.dtype == self.dtype):
            return cells, np.zeros(len(cells), dtype=bool)
        objects = np.array(cells, dtype=object)
        lacking = pd.isna(pd.to_numeric(objects, errors="coerce"))
        unreadable = lacking.copy()
        unreadable[lacking] = ~are_gaps(objects[lacking])
        objects[lacking], objects[unreadable] = None, 0
        numbers = pd.to_numeric(objects, errors="coerce")
        return numbers if self._holds(numbers.dtype) else numbers.astype(float), unreadable

    def _conform_categories(self, cells: Any) -> tuple[Any, np.ndarray]:
        codes, labels = _factorized(cells)
        meant = [label if label in self._codes else self._meant_by(label) for label in labels]
        unreadable = np.array([*(isinstance(label, Unreadable) for label in meant), False])[codes]
        if any(new is not old for new, old in zip(meant, labels, strict=True)) or unreadable.any():
            stand_in = self._labels[:1].tolist()[0]
            meant = [stand_in if isinstance(label, Unreadable) else label for label in meant]
            mended = pd.Series([*meant, np.nan], dtype=object).take(codes).infer_objects()
            if isinstance(cells, pd.Categorical):
                kept = [label for label in cells.categories if label in self._codes]
                cells = pd.Categorical(mended, list(dict.fromkeys([*kept, *mended.dropna()])), cells.ordered)
            else:
                cells = array_of(mended)
        return self._with_room_for_categories(cells), unreadable

    def _with_room_for_categories(self, cells: Any) -> Any:
        assert self.categories is not None
        if isinstance(cells, pd.Categorical):
            if cells.dtype is self.dtype or cells.dtype == self.dtype:
                return cells
            lacking = self.categories.difference(cells.categories)
            return cells.add_categories(lacking) if len(lacking) else cells
        if cells.dtype.kind in "biuf" and self.categories.dtype.kind not in "biuf":
            return np.array(cells, dtype=object)  # A column of gaps alone arrives as floats.
        return np.array(cells, dtype=float) if cells.dtype.kind in "iu" and self.categories.dtype.kind == "f" else cells

    def _meant_by(self, label: Any) -> Any:
        """The category that a strange label spells. `pd.read_csv` turns the postcode "02139" into 2139."""
        for alias in (spelling(label), _number_spelled(label)):
            if alias in self._aliases:
                return self._aliases[alias]
        if self._is_boolean and not isinstance(label, Unreadable):  # Any other column can have a new category.
            return None if spelling(label) in _GAPS else Unreadable(self.complaint(label))
        return spelling(label) if self._is_text and types.is_number(label) else label


def are_gaps(cells: Any) -> np.ndarray:
    """Which cells are gaps, or blank, or gaps that were turned into text."""
    return np.array([spelling(cell) in _GAPS for cell in cells], dtype=bool)


def is_single(dtype: Any) -> bool:
    """Whether a dtype is a float of single precision or less."""
    return dtype.kind == "f" and dtype.itemsize <= 4


def capacity(dtype: Any) -> tuple[bool, float, float]:
    """Whether a dtype has single precision, and the least and the most that it holds."""
    if dtype.kind not in "iu":
        return is_single(dtype), -np.inf, np.inf
    count = 2.0 ** (8 * dtype.itemsize)
    return (False, 0.0, count - 1) if dtype.kind == "u" else (False, -count / 2, count / 2 - 1)


def _factorized(cells: Any) -> tuple[np.ndarray, list[Any]]:
    """The distinct labels, and each cell's position among them; -1 for a gap."""
    try:
        codes, labels = pd.factorize(cells) if isinstance(cells, np.ndarray) else cells.factorize()
    except TypeError:  # A list or a dictionary cannot be a label.
        codes, labels = pd.factorize(np.array([c if types.is_hashable(c) else Unreadable("") for c in cells], object))
    return codes, labels.tolist()


def _number_spelled(label: Any) -> Decimal | str:
    """The number that a label of digits spells; for any other label, its spelling."""
    text = spelling(label)
    return Decimal(text) if text.replace(".", "", 1).isdecimal() else text
