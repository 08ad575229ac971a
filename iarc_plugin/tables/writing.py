"""New values for some cells of the user's own table. All other cells stay bit for bit."""

from __future__ import annotations

import datetime
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.columns import _TRUTHS, capacity
from iarc_plugin.tables.frames import array_of, as_frame, spelling

Cells = Mapping[int, Any]  # by position: a number, a text, a truth value, or None for a gap


def with_cells(table: Any, names: Sequence[Hashable], new: Mapping[Hashable, Cells]) -> Any:
    """A copy of a table, of its own kind, with `new` cells under some labels. `names` are those of an array's columns.

    A column keeps its dtype if that can hold the new cells.

    >>> with_cells(pd.DataFrame({"age": [30, 450], "size": [1, 2]}), [], {"age": {1: 45.0}, "size": {0: 1.5}})
       age  size
    0   30   1.5
    1   45   2.0
    """
    frame = as_frame(table, names)
    columns = {label: _written(frame[label], cells) for label, cells in new.items()}
    if isinstance(table, np.ndarray):
        return _array_with(table, frame, columns, new)
    if nw.dependencies.is_into_dataframe(table) and not isinstance(table, pd.DataFrame):
        native = nw.from_native(table, eager_only=True).clone()
        changed = [_series_with(native[str(label)], frame[label], columns[label], list(new[label])) for label in new]
        return native.with_columns(changed).to_native()
    copy = frame.copy()
    for label, cells in columns.items():
        if isinstance(dtype := frame[label].dtype, pd.SparseDtype):
            cells = pd.arrays.SparseArray(cells, fill_value=dtype.fill_value)
        copy.isetitem(frame.columns.get_loc(label), pd.Series(cells, frame.index, dtype=cells.dtype))
    return copy


def _written(column: pd.Series, new: Cells) -> Any:
    """The cells of a column, with the new ones in the type that the others have."""
    cells = array_of(column)
    others = pd.Series(cells.categories if isinstance(cells, pd.Categorical) else cells).dropna()
    # A word such as "?" may stand among numbers, so the commonest type decides.
    sample = others.iloc[:: 1 + len(others) // 1_000].tolist()
    commonest = Counter(map(type, sample)).most_common(1)
    example = next((cell for cell in sample if type(cell) is commonest[0][0]), None)
    # A label that JSON has no type for, such as an interval, arrives as its text.
    labels = {str(label): label for label in others.tolist()} if isinstance(cells, pd.Categorical) else {}
    values = []
    for position, value in new.items():
        try:
            values.append(None if value is None else labels.get(value, _like(example, value)))
        except (ValueError, TypeError, KeyError, InvalidOperation):
            raise ValueError(
                f"The new value {value!r:.60} for position {position} does not fit the column {column.name!r}, "
                f"which holds cells such as {example!r:.60}"
            ) from None
    cells = _with_room(cells, values)
    if isinstance(cells, np.ndarray) and cells.dtype == object:
        cells[list(new)] = pd.Series(values, dtype=object).to_numpy()
    else:
        cells[list(new)] = array_of(pd.Series(values, dtype=cells.dtype))
    return cells


def _like(example: Any, value: Any) -> Any:
    """The value in the type of another cell."""
    if isinstance(example, str):
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if types.is_bool(example):
        return _TRUTHS[spelling(value)]
    if isinstance(example, Decimal):
        return Decimal(str(value))
    if isinstance(example, datetime.date):
        moment = pd.to_datetime(value, format="ISO8601")
        if not isinstance(example, datetime.datetime):
            return moment.date()
        return moment.tz_convert(example.tzinfo) if moment.tz else moment.tz_localize(example.tzinfo)
    if types.is_number(example):
        number = pd.to_numeric(value)
        return int(number) if types.is_integer(example) and float(number).is_integer() else float(number)
    return value


def _with_room(cells: Any, values: list[Any]) -> Any:
    """The cells in the narrowest dtype that also holds the values."""
    present, is_numpy = [value for value in values if value is not None], isinstance(cells, np.ndarray)
    lacks_gap, kind = is_numpy and len(present) < len(values), cells.dtype.kind
    if isinstance(cells, pd.Categorical):
        return cells.add_categories([value for value in dict.fromkeys(present) if value not in cells.categories])
    if kind in "iu":
        _, least, most = capacity(cells.dtype)
        are_whole = not lacks_gap and all(isinstance(value, int) for value in present)
        if are_whole and all(least <= value <= most for value in present):
            return cells
        wider = "int64" if are_whole else "float64"
        is_exact = all(abs(number) < 2**53 for number in [*present, *pd.Series(cells).agg(["min", "max"]).dropna()])
        return cells.astype((wider if is_numpy else wider.title()) if is_exact else object)
    if kind == "f" and any(isinstance(value, str) for value in present):  # A column of gaps alone arrives as floats.
        return cells.astype(object)
    if kind == "f" and any(np.finfo(f"f{cells.dtype.itemsize}").max.item() < abs(v) < math.inf for v in present):
        return cells.astype("float64" if is_numpy else "Float64")
    return cells.astype(object) if kind == "b" and lacks_gap else cells


def _array_with(
    table: np.ndarray, frame: pd.DataFrame, columns: dict[Hashable, Any], new: Mapping[Hashable, Cells]
) -> np.ndarray:
    values = {label: np.asarray(cells[list(new[label])]) for label, cells in columns.items()}

    def wider(dtype: np.dtype, cells: np.ndarray) -> np.dtype:
        return np.result_type(dtype, cells.astype(dtype.kind) if dtype.kind in "US" else cells.dtype)

    if table.dtype.names:
        fields = [(name, table.dtype[name]) for name in table.dtype.names]
        copy = table.astype([(name, wider(own, values[name]) if name in values else own) for name, own in fields])
        for name, cells in values.items():
            copy[str(name)][list(new[name])] = cells
        return copy
    copy = table.astype(np.result_type(table.dtype, *(wider(table.dtype, cells) for cells in values.values())))
    for label, cells in values.items():
        np.atleast_2d(copy)[list(new[label]), frame.columns.get_loc(label)] = cells
    return copy


def _series_with(series: nw.Series, before: pd.Series, after: Any, positions: list[int]) -> nw.Series:
    """The same change to a column of Polars or Arrow, as was made to its copy in pandas."""
    dtype: Any = series.dtype
    values = [None if pd.isna(value) else value for value in pd.Series(after[positions], dtype=object).tolist()]
    present = [value for value in values if value is not None]
    if isinstance(dtype, nw.Enum):
        dtype = nw.Enum(list(after.categories))
    elif dtype.is_integer() and any(not float(value).is_integer() for value in present):
        dtype = nw.Float64
    elif dtype.is_numeric() and after.dtype.kind == before.dtype.kind and after.dtype != before.dtype:
        dtype = nw.Int64 if dtype.is_integer() else nw.Float64
    via = nw.String if isinstance(series.dtype, nw.Enum | nw.Categorical) else dtype
    new = nw.new_series(series.name, values, backend=series.implementation).cast(via)
    return series.cast(via).scatter(positions, new).cast(dtype)
