"""The training table as plain values: what `fit` found of each column in all the rows, and the sample of rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import fields
from functools import partial
from typing import Any

import narwhals as nw
import pandas as pd

from iarc_plugin.saving.digests import DigestColumn
from iarc_plugin.saving.values import why_not_plain
from iarc_plugin.tables import Column, Schema, Table, as_frame
from iarc_plugin.tables.frames import _as_native, frame_of

_COLUMN = [field.name for field in fields(Column)]
_SUMMARIES = ("low", "high", "binary", "one_hot", "at_most_one")
# The dtypes of Polars and its like, each with the attributes that its constructor takes.
_NATIVE_DTYPES = {
    **{f"{kind}{bits}": () for kind in ("Int", "UInt") for bits in (8, 16, 32, 64, 128)},
    **dict.fromkeys(["Float16", "Float32", "Float64", "Boolean", "String", "Categorical", "Binary"], ()),
    **dict.fromkeys(["Date", "Time", "Object", "Unknown"], ()),
    **{"Datetime": ("time_unit", "time_zone"), "Duration": ("time_unit",), "Decimal": ("precision", "scale")},
    **{"Enum": ("categories",), "List": ("inner",), "Array": ("inner", "shape"), "Struct": ("fields",)},
}


class SavedTable(Table):
    """A training table that is built from what `described` says of one. The columns in `left_out` hold stand-ins."""

    def __init__(self, saved: dict[str, Any]) -> None:
        Schema.__init__(self, [_column(column) for column in saved["columns"]], _converter(saved["library"]))
        self.left_out: list[Hashable] = [column["name"] for column in saved["columns"] if column["left_out"]]
        self.grid = self.grid_for([column.dtype for column in self.features])
        for name in _SUMMARIES:
            setattr(self, name, saved[name])
        if not self.low.shape == self.high.shape == self.binary.shape == self.categorical.shape:
            raise ValueError("the ranges do not fit the columns")
        cells = {column["name"]: column["cells"] for column in saved["columns"]}
        self.sample = self.read(frame_of(cells, pd.RangeIndex(len(cells[self.names[0]]))))


def described(table: Table) -> dict[str, Any]:
    """All that a `SavedTable` needs. The index is no part of it."""
    left_out = table.left_out if isinstance(table, SavedTable) else []
    columns = [
        {name: getattr(column, name) for name in _COLUMN}
        | {"cells": table.sample.column(column.name), "left_out": column.name in left_out}
        | {"salt": column.salt if isinstance(column, DigestColumn) else None}
        for column in table.columns
    ]
    return {"columns": columns, "library": _library(table.native), **{n: getattr(table, n) for n in _SUMMARIES}}


def check_plain(saved: dict[str, Any]) -> None:
    """Raise an error that names the column, if one holds objects that cannot be saved."""
    for column in saved["columns"]:
        if problem := why_not_plain(column):
            raise ValueError(f"Column {column['name']!r} cannot be saved. {problem}; turn it into text before `fit`.")


def _column(saved: dict[str, Any]) -> Column:
    arguments = {name: saved[name] for name in _COLUMN}
    return Column(**arguments) if saved["salt"] is None else DigestColumn(**arguments, salt=saved["salt"])


def _library(native: Any) -> dict[str, Any]:
    """The type of table that the model takes."""
    if not isinstance(native, partial):
        return {"name": "pandas" if native is as_frame else "numpy"}
    schema, backend = native.args
    return {"name": backend.value, "dtypes": {name: _dtype_parts(dtype) for name, dtype in schema.items()}}


def _converter(library: dict[str, Any]) -> Any:
    if "dtypes" not in library:
        return {"pandas": as_frame, "numpy": pd.DataFrame.to_numpy}[library["name"]]
    schema = {name: _dtype_from(parts) for name, parts in library["dtypes"].items()}
    return partial(_as_native, schema, nw.Implementation(library["name"]))


def _dtype_parts(dtype: Any) -> dict[str, Any]:
    name = type(dtype).__name__
    parts = {part: getattr(dtype, part) for part in _NATIVE_DTYPES[name] if hasattr(dtype, part)}
    if "inner" in parts:
        parts["inner"] = _dtype_parts(parts["inner"])
    if "fields" in parts:
        parts["fields"] = {field.name: _dtype_parts(field.dtype) for field in parts["fields"]}
    return {"name": name, **parts}


def _dtype_from(saved: dict[str, Any]) -> Any:
    parts = {part: saved[part] for part in _NATIVE_DTYPES[saved["name"]] if part in saved}
    if "inner" in parts:
        parts["inner"] = _dtype_from(parts["inner"])
    if "fields" in parts:
        parts["fields"] = {name: _dtype_from(field) for name, field in parts["fields"].items()}
    return getattr(nw, saved["name"])(**parts)
