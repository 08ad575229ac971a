"""Plain values as JSON and arrays. Reading builds only the types that are listed here, so it can run no code.

JSON's own null, booleans, numbers, text and lists stand for themselves. Anything else is `{"tag": content}`.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd

from iarc_plugin.laws import CausalModel
from iarc_plugin.saving import cells
from iarc_plugin.tables import Constraints


class NotPlain(TypeError):
    """A value that only a pickle could hold."""


class Kind(NamedTuple):
    """A type, and the way to simpler values and back."""

    type: Any
    parts: Callable[[Any], Any]
    build: Callable[[Any], Any]


def _laws_as_text(laws: CausalModel) -> str:
    try:
        return laws.to_json()
    except (ValueError, TypeError) as error:
        raise NotPlain(str(error)) from None


def _moment(parts: list[Any]) -> pd.Timestamp:
    text, zone = parts
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


# A subclass stands before its base.
KINDS = {
    "float": Kind(float, str, float),
    "tuple": Kind(tuple, list, tuple),
    "set": Kind(set | frozenset, list, set),
    "range": Kind(range, lambda steps: [steps.start, steps.stop, steps.step], lambda parts: range(*parts)),
    "pairs": Kind(Mapping, lambda mapping: [list(pair) for pair in mapping.items()], dict),
    "bytes": Kind(bytes, bytes.hex, bytes.fromhex),
    "decimal": Kind(Decimal, str, Decimal),
    "uuid": Kind(UUID, str, UUID),
    "na": Kind(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "nat": Kind(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "timestamp": Kind(pd.Timestamp, lambda moment: [moment.isoformat(), cells.zone_name(moment.tz)], _moment),
    "datetime": Kind(datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": Kind(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": Kind(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "duration": Kind(datetime.timedelta, lambda span: pd.Timedelta(span).value, pd.Timedelta),
    "period": Kind(pd.Period, lambda span: [span.ordinal, span.freqstr], lambda p: pd.Period(ordinal=p[0], freq=p[1])),
    "interval": Kind(pd.Interval, lambda span: [span.left, span.right, span.closed], lambda p: pd.Interval(*p)),
    "scalar": Kind(np.generic, np.asarray, lambda array: array[()]),
    "objects": Kind(np.ndarray, lambda array: [array.shape, list(array.flat)], lambda p: cells.objects(p[1], p[0])),
    "dtype": Kind(np.dtype | pd.api.extensions.ExtensionDtype, cells.dtype_parts, cells.dtype_from),
    "cells": Kind(pd.api.extensions.ExtensionArray, cells.parts, cells.from_parts),
    "positions": Kind(pd.RangeIndex, lambda index: [index.start, index.stop, index.step], lambda p: pd.RangeIndex(*p)),
    "levels": Kind(pd.MultiIndex, list, pd.MultiIndex.from_tuples),
    "index": Kind(pd.Index, cells.of, lambda labels: pd.Index(labels, labels.dtype, tupleize_cols=False)),
    "series": Kind(pd.Series, lambda series: [cells.of(series), series.index], lambda parts: pd.Series(*parts)),
    "laws": Kind(CausalModel, _laws_as_text, CausalModel.from_json),
    "constraints": Kind(
        Constraints,
        lambda limits: {field.name: getattr(limits, field.name) for field in fields(Constraints)},
        lambda arguments: Constraints(**arguments),
    ),
}


class Writer:
    """Turns values into JSON's, and gathers the `arrays` that they refer to."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return list(map(self.write, value))
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.write(part) for key, part in value.items()}}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays[name := f"{len(self.arrays)}.npy"] = value
            return {"array": name}
        for tag, kind in KINDS.items():
            if isinstance(value, kind.type):
                return {tag: self.write(kind.parts(value))}
        raise NotPlain(f"A {type(value).__name__} is not plain data")


class Reader:
    """Undoes what a `Writer` did."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays

    def read(self, written: Any) -> Any:
        if isinstance(written, list):
            return list(map(self.read, written))
        if not isinstance(written, dict):
            return written
        ((tag, content),) = written.items()
        if tag == "dict":
            return {key: self.read(part) for key, part in content.items()}
        # Each array serves once, so that a small file cannot stand for a huge table.
        return self.arrays.pop(content) if tag == "array" else KINDS[tag].build(self.read(content))


def why_not_plain(value: Any) -> str:
    """Why a value cannot be saved; empty if it can."""
    try:
        Writer().write(value)
    except NotPlain as error:
        return str(error)
    return ""
