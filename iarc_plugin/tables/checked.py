"""A training table for the check that needs no model, where one odd column costs only that column."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import Column
from iarc_plugin.tables.dates import DateColumn
from iarc_plugin.tables.frames import as_frame, find
from iarc_plugin.tables.ids import MANY_LABELS
from iarc_plugin.tables.roles import AmountsAsText, are_dates, column_of
from iarc_plugin.tables.schema import Schema
from iarc_plugin.tables.table import Table, listed

MOSTLY_NUMBERS = 0.5  # of the cells of a column of text; the others are then words for a value that is not known


class LenientTable(Table):
    """Words among numbers are gaps, and a column of amounts that cannot be read is ignored.

    `unread` holds, for each such column, what is the matter with it, and `named` those that the user has ignored.
    """

    def __init__(self, train: Any, categorical: Iterable[Hashable] = (), ignore: Iterable[Hashable] = ()) -> None:
        frame, self.unread = as_frame(train).copy(deep=False), {}
        categorical, self.named = (
            [find(name, list(frame)) for name in listed(names)] for names in (categorical, ignore)
        )
        ignored = []
        for name, cells in frame.drop(columns=categorical + self.named).select_dtypes(exclude="number").items():
            try:
                if column_of(name, cells, categorical=False, ignored=False).role == "ignored":
                    ignored.append(name)
            except AmountsAsText as error:
                numbers = pd.to_numeric(cells.astype(object), errors="coerce")
                has_digits = cells[numbers.isna()].astype(str).str.contains(r"\d").any()
                if numbers.count() > MOSTLY_NUMBERS * cells.count() and not has_digits:
                    frame[name] = numbers
                else:
                    self.unread[name] = str(error)
        if set(frame) <= {*ignored, *self.named, *self.unread}:  # A table needs a feature, so its dates must stand in.
            categorical = [name for name in ignored if frame[name].count() and are_dates(frame[name].dropna())]
        super().__init__(frame, categorical, [*self.named, *self.unread])


class CheckedTable(Table):
    """Another table, with its dates among the features, and without any row that only adds up the others.

    `totals` holds such a row's values, with NaN where it is no sum.
    """

    def __init__(self, table: Table) -> None:
        self.left_out = getattr(table, "left_out", [])
        unchecked = {*self.left_out, *getattr(table, "named", ()), *getattr(table, "unread", ())}
        columns = [c if c.name in unchecked else _as_date(c, table) or c for c in table.columns]
        Schema.__init__(self, columns, table.native)
        self.grid = self.grid_for([column.dtype for column in self.features])
        self.sample = self.read(table.sample.frame())
        place = np.array([self.feature_names.index(name) for name in table.feature_names], dtype=int)
        self.low, self.high = np.nanmin(self.sample.values, axis=0), np.nanmax(self.sample.values, axis=0)
        kept = ~self.dates[place]
        self.low[place[kept]], self.high[place[kept]], self.binary[place] = (
            table.low[kept],
            table.high[kept],
            table.binary,
        )
        self.one_hot, self.at_most_one = (
            [place[group] for group in groups] for groups in (table.one_hot, table.at_most_one)
        )

        self.totals = _totals(np.where(self.discrete | self.dates, np.nan, self.sample.values))
        if (is_total := self.is_total(self.sample.values)).any():
            self.sample = self.sample.take(np.flatnonzero(~is_total))
            self.high = np.fmin(self.high, np.where(self.discrete, np.nan, np.nanmax(self.sample.values, axis=0)))

    def is_total(self, rows: np.ndarray) -> np.ndarray:
        """Which rows are the training table's row of totals."""
        is_sum = ~np.isnan(self.totals)
        return np.isclose(rows[:, is_sum], self.totals[is_sum], rtol=1e-6).all(axis=1) & is_sum.any()


def _as_date(column: Column, table: Table) -> DateColumn | None:
    if column.role == "integer":
        j = table.position(column.name)
        may_be_dates = table.low[j] >= 1e7 and table.high[j] < 1e8  # as yyyymmdd
    elif column.categories is not None:
        # Dates that the user has named as categories stay so, unless the table has nothing else.
        is_stored_so = isinstance(column.dtype, pd.CategoricalDtype) and len(column.categories) > MANY_LABELS
        may_be_dates = _has_dates(column) and (is_stored_so or all(map(_has_dates, table.features)))
    else:
        may_be_dates = column.role == "ignored"
    return DateColumn.of(column, table.sample.column(column.name)) if may_be_dates else None


def _has_dates(column: Column) -> bool:
    return column.categories is not None and are_dates(column.categories.to_series())


def _totals(amounts: np.ndarray) -> np.ndarray:
    """The cells of the first or the last row that are the sums of the other rows, if it has any."""
    for row in amounts[[-1, 0]] if len(amounts) > 10 else ():
        is_sum = np.isclose(2 * row, np.nansum(amounts, axis=0), rtol=1e-5, atol=0) & (
            (np.abs(amounts) > 0).sum(axis=0) > 10
        )
        if is_sum.any():
            return np.where(is_sum & (np.abs(row) >= np.nanmax(np.abs(np.nan_to_num(amounts)), axis=0)), row, np.nan)
    return np.full(amounts.shape[1], np.nan)
