"""Any value as data that strict JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray


def plain(value: Any) -> Any:
    """Turn a value into None, booleans, numbers, strings, lists and dictionaries with strings for keys.

    Numbers stay exact, and a gap becomes None. What JSON has no type for becomes text: an infinity, a decimal, or a
    date or duration, which is written in ISO 8601. Arrays and Series become lists, and a DataFrame a list of rows.

    >>> plain({"day": pd.Timestamp("2024-02-10"), "readings": np.array([1.5, np.nan, np.inf])})
    {'day': '2024-02-10T00:00:00', 'readings': [1.5, None, 'Infinity']}
    """
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value)
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
        return [plain(part) for part in value] if value.ndim else plain(value[()])
    if isinstance(value, pd.DataFrame):
        return plain(value.astype(object).to_numpy())
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list | range | pd.Series | pd.Index | ExtensionArray):
        return [plain(part) for part in value]
    if pd.isna(value) is True:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
