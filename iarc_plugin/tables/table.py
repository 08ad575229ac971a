"""What the training table says about its columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import UNSEEN, Column, are_gaps, is_single
from iarc_plugin.tables.dates import read_dates
from iarc_plugin.tables.dummies import find_groups
from iarc_plugin.tables.frames import array_of, arrays_of, as_frame, converter_to, find, spelling
from iarc_plugin.tables.grid import finest
from iarc_plugin.tables.roles import column_of
from iarc_plugin.tables.rows import Rows
from iarc_plugin.tables.schema import Schema
from iarc_plugin.tables.screening import sentinels, with_prices

MOST_FEATURES = 2_000
SAMPLE_ROWS = 20_000
MOST_RARE_CATEGORIES = 1_000  # of a column, that are added to the sample
MOST_SENTINELS = 0.25  # of a column; a placeholder that is commoner is a state, such as -1 days for "never called"


class Table(Schema):
    """The columns of a training table, with each feature's range (`low`, `high`) and a `sample` of the rows.

    `one_hot` and `at_most_one` list the groups of features that stand for one category: dummies with every level, and
    dummies with one level dropped.
    """

    def __init__(self, train: Any, categorical: Iterable[Hashable] = (), ignore: Iterable[Hashable] = ()) -> None:
        frame = _checked(as_frame(train))
        categorical = {find(name, list(frame)) for name in listed(categorical)}
        ignore = {find(name, list(frame)) for name in listed(ignore)}
        if frame.shape[1] - len(ignore) > MOST_FEATURES:
            raise ValueError(f"The table has {frame.shape[1]:,} columns; the limit is {MOST_FEATURES:,}")
        columns = [column_of(name, cells, name in categorical, name in ignore) for name, cells in frame.items()]
        super().__init__(columns, converter_to(train))
        if len(frame) < 2 or not self.features:
            raise ValueError("The training table needs at least two rows, and a column that is not ignored")
        self.grid = self.grid_for([column.dtype for column in self.features])
        self.low, self.high, self.sample = self._ranges_and_sample(frame)
        self.binary = ~self.categorical & (self._decimals == 0) & (self.low == 0) & (self.high == 1)
        yes_no = self.binary | [column.dtype.kind == "b" for column in self.features] & (self.high == 1)
        self.one_hot, self.at_most_one = find_groups(self.feature_names, self.sample.values, yes_no)

    def screened(self, values: np.ndarray) -> np.ndarray:
        """The rows with a gap for each cell outside the training range, which leaves out sentinels."""
        return np.where((values >= self.low) & (values <= self.high), values, np.nan)

    def read(self, data: Any) -> Rows:
        """Match the user's rows to the training columns. A cell that cannot be read is one of their `troubles`."""
        frame = _checked(as_frame(data, self.names))
        given, sparse = arrays_of(frame)
        labels = {name: name if name in given else _label_for(name, list(given)) for name in self.names}
        if not isinstance(data, pd.DataFrame):  # A Series, a dict or an array has lost the dtypes of a table.
            given |= {labels[column.name]: _restored(given[labels[column.name]], column) for column in self.columns}
        cells, values, unreadable, dates = dict(given), np.empty((len(frame), len(self.features))), {}, {}
        for j, column in enumerate(self.features):
            label = labels[column.name]
            cells[label], values[:, j], troubled = column.read(cells[label])
            if troubled is not None:
                unreadable[label] = _only(given[label], troubled)
        for column in self.columns:
            label = labels[column.name]
            if column.role == "ignored" and column.dtype.kind == "M" != cells[label].dtype.kind:
                dates[label] = read_dates(cells[label], column.dtype)
                if (troubled := dates[label].isna() & ~are_gaps(cells[label])).any():
                    unreadable[label] = _only(given[label], troubled)
        return Rows(self, cells, labels, values, frame.index.copy(deep=True), unreadable, dates, sparse)

    def _ranges_and_sample(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, Rows]:
        """Each feature's range over all rows, sentinels such as -999 aside, and a sample with the ends and rarities."""
        low, high, ends = [], [], []
        filled = np.zeros(len(frame), dtype=bool)
        for column in self.features:
            values = np.asarray(column.encode(array_of(frame[column.name])), dtype=float)
            finite = np.flatnonzero(np.isfinite(values))
            if not len(finite):
                raise ValueError(f"Column {column.name!r} has no finite value; pass it in `ignore`")
            filled[finite] = True
            if column.categories is None and (unknown := sentinels(values[finite])).mean() <= MOST_SENTINELS:
                finite = finite[~unknown]
            ends += [finite[values[finite].argmin()], finite[values[finite].argmax()]]
            low.append(values[ends[-2]])
            high.append(values[ends[-1]])
        rows = np.flatnonzero(filled)
        if len(rows) > SAMPLE_ROWS:
            rows = np.union1d(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False), ends)
            lacking = [_unsampled(column, array_of(frame[column.name]), rows) for column in self.features]
            rows = np.union1d(rows, np.concatenate(lacking))
        sample = self.read(frame.iloc[rows])
        return np.array(low), with_prices(np.array(low), np.array(high), sample.values, self.categorical), sample


def listed(names: Any) -> list[Any]:
    """A lone name where a list was expected means that name, not its letters."""
    return [names] if isinstance(names, str | int) else list(() if names is None else names)


def _unsampled(column: Column, cells: Any, sampled: np.ndarray) -> np.ndarray:
    """Rows with what a sample lacks of a column: a category, an end that is a sentinel, or the most decimals."""
    values = np.asarray(column.encode(cells), dtype=float)
    finite = np.flatnonzero(np.isfinite(values))
    if column.categories is None:
        decimals = np.nan if column.decimals is None else column.decimals
        rows = finite[[values[finite].argmin(), values[finite].argmax()]]
        position, most = finest(values, decimals, is_single(column.dtype))
        rows = rows if most == decimals or column.decimals is None else np.r_[rows, position]
    else:
        rows = finite[np.unique(values[finite], return_index=True)[1]]
    return rows[~np.isin(values[rows], values[sampled])][:MOST_RARE_CATEGORIES]


def _checked(frame: pd.DataFrame) -> pd.DataFrame:
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} appears more than once")
    return frame


def _label_for(name: Hashable, labels: list[Hashable]) -> Hashable:
    if not any(spelling(label) == spelling(name) for label in labels):
        raise ValueError(f"The rows lack the training table's column {name!r}. They have {labels[:20]}.")
    return find(name, labels)


def _only(cells: Any, where: np.ndarray) -> np.ndarray:
    """Some of the cells, with None in place of the others."""
    objects = np.array(cells, dtype=object)
    objects[~where] = None
    return objects


def _restored(cells: Any, column: Column) -> Any:
    """The cells in the training dtype, if that loses nothing."""
    if cells.dtype == column.dtype or column.dtype.kind == "M" != cells.dtype.kind:
        return cells
    if isinstance(cells, pd.Categorical) and column.dtype == object:
        return cells
    if column.categories is not None and UNSEEN in column.encode(cells):
        return cells
    try:
        cast = array_of(pd.Series(cells, dtype=cells.dtype).astype(column.dtype))
    except (ValueError, TypeError, OverflowError):
        return cells
    gaps = pd.isna(cells)
    return cast if np.array_equal(pd.isna(cast), gaps) and cast[~gaps].tolist() == cells[~gaps].tolist() else cells
