"""pandas' dtypes and arrays as simpler values, which every version of pandas can build again."""

from __future__ import annotations

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_TEXT = "str"  # pandas 3 keeps text in this dtype, and pandas 2 as objects.


def of(labelled: pd.Series | pd.Index) -> Any:
    """The cells alone: a numpy array, or a pandas array for the dtypes that only pandas has."""
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


def objects(items: list[Any], shape: tuple[int, ...] = (-1,)) -> np.ndarray:
    """An array of the items as they are, even if they are lists."""
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """What pandas calls a time zone. One without a name is known by its offset."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and "zoneinfo/" in (file := getattr(zone, "_filename", "")):  # It is dateutil's.
        name = file.rpartition("zoneinfo/")[2]
    return name or str(datetime.timezone(zone.utcoffset(None) or datetime.timedelta()))


def dtype_parts(dtype: Any) -> Any:
    """A dtype's name, or a Categorical's categories and whether they are ordered."""
    if isinstance(dtype, pd.CategoricalDtype):
        return [dtype.categories, bool(dtype.ordered)]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    if isinstance(dtype, np.dtype | pd.StringDtype):
        return str(dtype)
    with suppress(TypeError, NotImplementedError):
        return str(types.pandas_dtype(str(dtype)))
    return "object"  # Arrow's decimals and lists have no name that pandas reads.


def dtype_from(parts: Any) -> Any:
    """The dtype that `dtype_parts` describes, or the nearest that this installation has."""
    if not isinstance(parts, str):
        return pd.CategoricalDtype(*parts)
    if parts == _TEXT:
        return pd.Series([""]).dtype
    return types.pandas_dtype(parts)


def parts(array: Any) -> list[Any]:
    """A pandas array as its dtype and numpy arrays."""
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return [dtype, array.codes]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return [dtype, array.tz_convert(None).to_numpy()]
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return [dtype, array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), np.asarray(array.isna())]
    return [dtype, objects(array.tolist())]


def from_parts(parts: list[Any]) -> Any:
    """The array that `parts` took apart."""
    dtype, values, *gaps = parts
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(values, dtype=dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz).array
    if isinstance(dtype, np.dtype):
        return values
    array = pd.array(values, dtype=dtype)
    if gaps:
        array[gaps[0]] = pd.NA
    return array
