"""Dates that arrive as text, for a model that was trained on real ones."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.frames import spelling


def read_dates(cells: Any, dtype: Any) -> Any:
    """The cells as dates of `dtype`, each read on its own. One that has no reading, or two like 10/02/2024, is NaT."""
    codes, texts = pd.factorize(np.asarray(cells, dtype=object))
    # pandas would take 20240210, or a spreadsheet's day number, for nanoseconds since 1970.
    texts = np.array([spelling(text) if types.is_number(text) else text for text in texts], dtype=object)
    return _dates(texts, dtype).array.take(codes, allow_fill=True)


def _dates(texts: np.ndarray, dtype: Any) -> pd.DatetimeIndex:
    read = partial(pd.to_datetime, texts, errors="coerce", utc=getattr(dtype, "tz", None) is not None)
    try:
        dates = read(format="mixed")
        clear = read(format="ISO8601").notna() | (dates == read(format="mixed", dayfirst=True))
        return dates.where(clear).astype(dtype)
    except (ValueError, TypeError):  # Some text has a time zone, and the training dates have none.
        if len(texts) <= 1:
            return pd.DatetimeIndex([pd.NaT] * len(texts), dtype=dtype)
        first, second = np.array_split(texts, 2)
        return _dates(first, dtype).append(_dates(second, dtype))
