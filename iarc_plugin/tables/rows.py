"""The user's rows beside their numbers."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import UNSEEN, Column
from iarc_plugin.tables.frames import frame_of
from iarc_plugin.tables.grid import Grid
from iarc_plugin.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that `Table.read` has matched to the training columns. They share no memory with the user's table."""

    table: Schema
    cells: dict[Hashable, Any]  # the input's columns, under its labels and in its order
    labels: dict[Hashable, Hashable]  # each training column's label in the input
    values: np.ndarray  # (row, feature)
    index: pd.Index
    # Each of these has only the columns that it concerns, by their labels.
    unreadable: dict[Hashable, np.ndarray] = field(default_factory=dict)  # what such a cell holds; None in the others
    dates: dict[Hashable, Any] = field(default_factory=dict)  # the dates that a column of text spells
    sparse: dict[Hashable, pd.SparseDtype] = field(default_factory=dict)  # the dtype that a column arrived in
    occurring: dict[int, np.ndarray] = field(default_factory=dict)  # by feature: the only values that a change may give

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def grid(self) -> Grid:
        """The values that these rows' dtypes can hold."""
        grid = self.table.grid_for(self.column(column.name).dtype for column in self.table.features)
        return replace(grid, occurring=self.occurring) if self.occurring else grid

    @property
    def troubles(self) -> dict[int, str]:
        """By position, why a row cannot be read. Its unreadable cells are gaps in `values`."""
        return self.troubles_but(())

    @property
    def unreadable_cells(self) -> np.ndarray:
        """(row, feature): which cells could not be read."""
        cells = [self.unreadable.get(self.labels[column.name], [None] * len(self)) for column in self.table.features]
        return np.column_stack([pd.notna(column) for column in cells])

    def troubles_but(self, unread: Collection[Hashable]) -> dict[int, str]:
        """The `troubles`, without those in the ignored columns that the model is known not to read."""
        troubles: dict[int, str] = {}
        for column in self.table.columns if self.unreadable else ():
            cells = self.unreadable.get(self.labels[column.name])
            if cells is not None and not (column.role == "ignored" and column.name in unread):
                for position in np.flatnonzero(pd.notna(cells)).tolist():
                    earlier = f"{troubles[position]}; " if position in troubles else ""
                    troubles[position] = earlier + column.complaint(cells[position])
        return troubles

    def unseen(self, position: int) -> str:
        """A remark on the categories of a row that the training table lacks, if it has any."""
        features = np.flatnonzero(self.table.categorical & (self.values[position] == UNSEEN))
        names = [self.table.features[j].name for j in features]
        cells = [self.column(name)[position : position + 1].tolist()[0] for name in names]
        pairs = zip(names, cells, strict=True)
        return "; ".join(f"{name!r} holds {cell!r:.60}, which no training row has" for name, cell in pairs)

    def column(self, name: Hashable) -> Any:
        """The cells of a column, by its name in the training table."""
        return self.cells[self.labels[name]]

    def take(self, positions: np.ndarray) -> Rows:
        """Copies of some rows."""
        cells, unreadable, dates = (
            {label: column[positions] for label, column in columns.items()}
            for columns in (self.cells, self.unreadable, self.dates)
        )
        unreadable = {label: column for label, column in unreadable.items() if pd.notna(column).any()}
        values, index = self.values[positions], self.index[positions]
        return Rows(self.table, cells, self.labels, values, index, unreadable, dates, self.sparse, self.occurring)

    def changed_to(self, values: np.ndarray, owner: np.ndarray) -> Rows:
        """Copies of the rows at `owner`, set to `values`. Cells whose value stays are not even rewritten."""
        rows = self.take(owner)
        changed = differs(rows.values, values)
        for j in np.flatnonzero(changed.any(axis=0)).tolist():
            feature, where = self.table.features[j], changed[:, j]
            feature.write(rows.column(feature.name), where, values[where, j])
            if (label := rows.labels[feature.name]) in rows.unreadable:
                rows.unreadable[label][where] = None
        unreadable = {label: cells for label, cells in rows.unreadable.items() if pd.notna(cells).any()}
        return replace(rows, values=values, unreadable=unreadable)

    def as_given(self, label: Hashable) -> Any:
        """The cells of a column, by its label in the input, with the unreadable ones in place of their stand-ins."""
        if (unreadable := self.unreadable.get(label)) is None:
            return self.cells[label]
        return np.where(pd.isna(unreadable), np.asarray(self.cells[label], dtype=object), unreadable)

    def frame(self, index: pd.Index | None = None) -> pd.DataFrame:
        """The rows as the user gave them."""
        cells = {label: self.as_given(label) for label in self.cells}
        for label, dtype in self.sparse.items():
            cells[label] = pd.arrays.SparseArray(cells[label], fill_value=dtype.fill_value)
        return frame_of(cells, self.index if index is None else index)

    def as_trained(self, names: list[Hashable] | None = None) -> pd.DataFrame:
        """The rows as a model knows them: the training table's columns, order, categories and dates."""
        columns = {column.name: column for column in self.table.columns}
        return frame_of({name: self._as_trained(columns[name]) for name in names or columns}, pd.RangeIndex(len(self)))

    def _as_trained(self, column: Column) -> Any:
        label, dtype = self.labels[column.name], column.dtype
        cells = self.dates.get(label, self.cells[label])
        if label in self.unreadable and label not in self.dates:  # A model must never judge a stand-in.
            raise ValueError(column.complaint(next(cell for cell in self.unreadable[label] if cell is not None)))
        if cells.dtype is dtype:
            return cells
        if isinstance(dtype, pd.CategoricalDtype):
            return _categories(cells, dtype)
        if column.role in ("numeric", "integer") and cells.dtype.kind == "O" != dtype.kind:
            return column.encode(cells)  # These are decimals, and the model was trained on floats.
        return cells


def differs(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which cells changed; a gap equals a gap."""
    return (before != after) & ((before == before) | (after == after))


def hashes(values: np.ndarray) -> np.ndarray:
    """One number for each row, which equal rows share."""
    return pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()


def _categories(cells: Any, dtype: pd.CategoricalDtype) -> pd.Categorical:
    """The cells with the training categories in the training order, followed by any new ones."""
    if isinstance(cells, pd.Categorical) and cells.dtype == dtype and cells.categories.equals(dtype.categories):
        return cells
    labels = pd.Index(np.asarray(cells, dtype=object))
    unseen = labels.dropna().unique().difference(dtype.categories, sort=False)
    return pd.Categorical(labels, dtype.categories.append(unseen) if len(unseen) else dtype.categories, dtype.ordered)
