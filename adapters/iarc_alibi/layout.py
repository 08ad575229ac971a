"""Alibi's arrays, with their ordinal or one-hot codes, as a table of named columns and categories."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables import Rows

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
        return self.start + (len(self.labels or ()) if self.one_hot else 1)

    def read(self, array: np.ndarray) -> Any:
        cells = array[:, self.start : self.stop]
        if self.labels is None:
            return cells[:, 0]
        cells = cells.astype(float)
        if self.one_hot:
            if not (np.isin(cells, (0, 1)).all() and (cells.sum(axis=1) <= 1).all()):
                raise ValueError(f"Columns {self.start} to {self.stop - 1} are not one-hot codes of {self.name!r}")
            codes = np.where(cells.any(axis=1), cells.argmax(axis=1), -1)
        else:
            if (unknown := ~np.isin(cells, range(len(self.labels))) & ~np.isnan(cells)).any():
                raise ValueError(
                    f"Column {self.name!r} must hold category codes from 0 to {len(self.labels) - 1}, "
                    f"but row {unknown.argmax()} has {cells[unknown][0]:g}"
                )
            codes = np.nan_to_num(cells[:, 0], nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, self.labels, ordered=not self.one_hot)

    def write(self, cells: Any) -> np.ndarray:
        if self.labels is None:
            return np.asarray(cells)[:, None]
        codes = cells.codes[:, None]
        return codes == np.arange(len(self.labels)) if self.one_hot else np.where(codes < 0, np.nan, codes)


class Layout:
    """The fields of the training array. `groups` are one-hot columns that have names of their own, and stay apart."""

    def __init__(
        self,
        train: np.ndarray,
        feature_names: Sequence[Hashable] | None,
        category_map: Mapping[int, Sequence[Any]] | None,
        cat_vars: Mapping[int, int] | None,
        ohe: bool,
    ) -> None:
        self.width, self.dtype = train.shape[1], train.dtype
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
        self.groups: list[list[Hashable]] = []
        if len(names) == self.width > len(self.fields):
            self.groups = [names[field.start : field.stop] for field in self.fields if field.stop - field.start > 1]
            self.fields = [Field(start, start) for start in range(self.width)]
        if len(set(names)) != len(self.fields) or len(names) != len(self.fields):
            raise ValueError(f"feature_names must be {len(self.fields)} different names, not {names[:20]}")
        self.fields = [Field(name, f.start, f.labels, f.one_hot) for name, f in zip(names, self.fields, strict=True)]
        self.names = names
        self.coded = any(field.labels is not None for field in self.fields)

    def frame(self, array: np.ndarray) -> pd.DataFrame:
        if array.ndim != 2 or array.shape[1] != self.width:
            raise ValueError(f"X must have the shape (rows, {self.width}), not {array.shape}")
        if self.coded:
            frame = pd.DataFrame({field.name: field.read(array) for field in self.fields})
        else:
            frame = pd.DataFrame(array, columns=self.names)
        return frame.infer_objects() if array.dtype == object else frame

    def array(self, rows: Rows) -> np.ndarray:
        """The rows in the training array's dtype, unless theirs is finer."""
        blocks = [field.write(rows.column(field.name)) for field in self.fields]
        numbers = [block.dtype for block, field in zip(blocks, self.fields, strict=True) if field.labels is None]
        dtype = object if self.dtype.kind in "OU" else np.result_type(self.dtype, *numbers)
        return np.concatenate(blocks, axis=1, dtype=dtype, casting="unsafe")

    def ranges(self, feature_range: Any) -> dict[Hashable, tuple[float | None, float | None]]:
        """Alibi's `(min, max)`, each a number or one for each feature or column."""
        try:
            ends = [np.ravel(end).astype(float) for end in feature_range]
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
