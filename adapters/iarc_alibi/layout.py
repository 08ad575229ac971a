"""Alibi's arrays, with their ordinal or one-hot codes, as a table of named columns and categories."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables import Rows, Unreadable

_NO_BOUND = 1e10  # Alibi's default `feature_range` stands for none.


@dataclass(frozen=True)
class Field:
    """One feature: where it starts in the array, and its categories if it has any."""

    name: Hashable
    start: int
    labels: Sequence[Any] | None = None
    one_hot: bool = False

    @property
    def stop(self) -> int:
        """Where the next feature starts."""
        return self.start + (len(self.labels or ()) if self.one_hot else 1)

    def read(self, array: np.ndarray) -> Any:
        """This feature's column. A code that stands for no category is marked, so that it costs its row alone."""
        cells = array[:, self.start : self.stop]
        if self.labels is None:
            return cells[:, 0]
        numbers = pd.to_numeric(cells.ravel(), errors="coerce").reshape(cells.shape).astype(float)
        gaps = pd.isna(cells).all(axis=1)
        if self.one_hot:
            gaps |= ~numbers.any(axis=1)
            known, codes = np.isin(numbers, (0, 1)).all(axis=1) & (numbers.sum(axis=1) == 1), numbers.argmax(axis=1)
        else:
            known, codes = np.isin(numbers[:, 0], range(len(self.labels))), numbers[:, 0]
        codes, unknown = np.where(known, codes, -1).astype(int), ~known & ~gaps
        which, complaints = pd.Index([self._complaint(code) for code in cells[unknown].tolist()]).factorize()
        codes[unknown] = len(self.labels) + which
        labels = [*self.labels, *map(Unreadable, complaints)]
        return pd.Categorical.from_codes(codes, labels, ordered=not self.one_hot)

    def write(self, cells: Any) -> np.ndarray:
        """The array's columns for this feature's cells."""
        if self.labels is None:
            return np.asarray(cells)[:, None]
        codes = cells.codes[:, None]
        return codes == np.arange(len(self.labels)) if self.one_hot else np.where(codes < 0, np.nan, codes)

    def _complaint(self, code: list[Any]) -> str:
        if self.one_hot:
            return f"{self.name!r} holds {code} in columns {self.start} to {self.stop - 1}, which is not one-hot"
        return f"{self.name!r} holds {code[0]!r}, but its category codes run from 0 to {len(self.labels or ()) - 1}"


class Layout:
    """The fields of the training array, whose rows are flattened if they have several axes.

    `groups` are one-hot columns that have names of their own, and so stay apart. `is_plain` says that the array's
    columns are the table's own.
    """

    def __init__(
        self,
        train: np.ndarray,
        feature_names: Sequence[Hashable] | None,
        category_map: Mapping[int, Sequence[Any]] | None,
        cat_vars: Mapping[int, int] | None,
        ohe: bool,
    ) -> None:
        self.shape, self.width, self.dtype = train.shape[1:], math.prod(train.shape[1:]), train.dtype
        self.fields: list[Field] = []
        start = 0
        while start < self.width:
            position, labels = len(self.fields), None
            if category_map and position in category_map:
                labels = list(category_map[position])
            elif cat_vars and start in cat_vars:
                labels = list(range(cat_vars[start]))
            self.fields.append(Field(position, start, labels, ohe and labels is not None))
            start = self.fields[-1].stop
        coded = sum(field.labels is not None for field in self.fields)
        if start != self.width or coded < max(len(category_map or ()), len(cat_vars or ())):
            raise ValueError(f"category_map or cat_vars does not fit the {self.width} columns of X with ohe={ohe}")
        names = list(range(len(self.fields)) if feature_names is None else feature_names)
        if len(self.shape) > 1 and len(names) == self.shape[-1]:  # They name the last axis, as in a time series.
            names = ["_".join(map(str, [name, *place])) for place in np.ndindex(self.shape[:-1]) for name in names]
        self.groups: list[list[Hashable]] = []
        if len(names) == self.width > len(self.fields):
            self.groups = [names[field.start : field.stop] for field in self.fields if field.stop - field.start > 1]
            self.fields = [Field(start, start) for start in range(self.width)]
        if len(set(names)) != len(self.fields) or len(names) != len(self.fields):
            raise ValueError(f"feature_names must be {len(self.fields)} different names, not {names[:20]}")
        self.fields = [replace(field, name=name) for name, field in zip(names, self.fields, strict=True)]
        self.names = names
        self.is_plain = len(self.shape) == 1 and all(field.labels is None for field in self.fields)

    def frame(self, array: np.ndarray) -> pd.DataFrame:
        """The table for an array of rows, or for one row."""
        if self.shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"X must have the shape (rows, {', '.join(map(str, self.shape))}), not {array.shape}")
        array = array.reshape(-1, self.width)
        if self.is_plain:
            frame = pd.DataFrame(array, columns=self.names)
        else:
            frame = pd.DataFrame({field.name: field.read(array) for field in self.fields})
        return frame.infer_objects() if array.dtype == object else frame

    def array(self, rows: Rows) -> np.ndarray:
        """The rows in the training array's dtype, unless theirs is finer."""
        if troubles := rows.troubles:  # The predictor must not judge the gap that stands in for an unknown code.
            raise ValueError(next(iter(troubles.values())))
        blocks = [field.write(rows.column(field.name)) for field in self.fields]
        numbers = [block.dtype for block, field in zip(blocks, self.fields, strict=True) if field.labels is None]
        dtype = object if self.dtype.kind in "OU" else np.result_type(self.dtype, *numbers)
        return np.concatenate(blocks, axis=1, dtype=dtype, casting="unsafe").reshape(-1, *self.shape)

    def ranges(self, feature_range: Any) -> dict[Hashable, tuple[float | None, float | None]]:
        """Alibi's `(min, max)`, each a number or one for each feature or column."""
        try:
            ends = [np.asarray(end, dtype=float) for end in feature_range]
            ends = [(np.broadcast_to(end, (1, *self.shape)) if self.shape[1:] else end).ravel() for end in ends]
            low, high = (
                end[[field.start for field in self.fields]]
                if len(end) == self.width
                else np.broadcast_to(end, len(self.fields))
                for end in ends
            )
        except (TypeError, ValueError):
            raise ValueError(f"feature_range is (min, max), each one number or {len(self.fields)} numbers") from None
        return {
            field.name: (lo if lo > -_NO_BOUND else None, hi if hi < _NO_BOUND else None)
            for field, lo, hi in zip(self.fields, low, high, strict=True)
            if field.labels is None and (lo > -_NO_BOUND or hi < _NO_BOUND)
        }
