"""The user's rows beside their numbers."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.grid import Grid
from iarc_plugin.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Rows:
    table: Schema
    cells: dict[Hashable, Any]  # the input's columns, under its labels and in its order
    labels: dict[Hashable, Hashable]  # each training column's label in the input
    values: np.ndarray  # (row, feature)
    index: pd.Index

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def grid(self) -> Grid:
        return self.table.grid_for(self.column(column.name).dtype for column in self.table.features)

    @property
    def troubles(self) -> dict[int, str]:
        """By position, why a row cannot be read. So far `Table.read` raises instead."""
        return {}

    def column(self, name: Hashable) -> Any:
        return self.cells[self.labels[name]]

    def take(self, positions: np.ndarray) -> Rows:
        cells = {label: column[positions] for label, column in self.cells.items()}
        return replace(self, cells=cells, values=self.values[positions], index=self.index[positions])

    def changed_to(self, values: np.ndarray, owner: np.ndarray) -> Rows:
        """Copies of the rows at `owner`, set to `values`. Cells whose value stays are not even rewritten."""
        rows = self.take(owner)
        changed = differs(rows.values, values)
        for j in np.flatnonzero(changed.any(axis=0)):
            feature, where = self.table.features[j], changed[:, j]
            cells, new = rows.column(feature.name), feature.decode(values[where, j])
            cells[where] = new if isinstance(cells, np.ndarray) else pd.array(new, dtype=cells.dtype)
        return replace(rows, values=values)

    def frame(self, index: pd.Index | None = None) -> pd.DataFrame:
        """The rows as the user gave them."""
        return frame_of(self.cells, self.index if index is None else index)

    def as_trained(self, names: list[Hashable] | None = None) -> pd.DataFrame:
        """The rows as a model knows them: the training table's columns, order, categories and dates."""
        trained = {column.name: column.dtype for column in self.table.columns}
        cells = {name: _cast(trained[name], self.column(name)) for name in names or trained}
        return frame_of(cells, pd.RangeIndex(len(self)))


def differs(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which cells changed; a gap equals a gap."""
    return (before != after) & ((before == before) | (after == after))


def frame_of(cells: Mapping[Hashable, Any], index: pd.Index) -> pd.DataFrame:
    # pandas 3 would turn a bare array of objects into strings.
    columns = {name: pd.Series(c, index, dtype=object) if c.dtype == object else c for name, c in cells.items()}
    return pd.DataFrame(columns, index=index)


def _dates(dtype: Any, cells: Any) -> Any:
    """Dates that arrived as text; left as text unless each can be read in one way only."""
    codes, texts = pd.factorize(np.asarray(cells, dtype=object))
    read = partial(pd.to_datetime, texts, errors="coerce", utc=getattr(dtype, "tz", None) is not None)
    with suppress(ValueError, TypeError):
        dates, iso = read(format="mixed"), read(format="ISO8601").notna()
        if (iso | (dates == read(format="mixed", dayfirst=True))).all():
            return dates.astype(dtype).array.take(codes, allow_fill=True)
    return cells


def _cast(dtype: Any, cells: Any) -> Any:
    if dtype.kind == "M" and cells.dtype.kind == "O":
        return _dates(dtype, cells)
    if not isinstance(dtype, pd.CategoricalDtype) or cells.dtype is dtype:
        return cells
    labels = pd.Index(np.asarray(cells, dtype=object))
    unseen = labels.dropna().unique().difference(dtype.categories, sort=False)
    return pd.Categorical(labels, dtype.categories.append(unseen) if len(unseen) else dtype.categories, dtype.ordered)
