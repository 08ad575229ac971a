"""Undoes the casts of DiCE's `Data`, to float32, int32 and text, which the model was not trained on.

Every `Data` gets a note for each column, whichever method is used later. So a note is tiny, and it holds nothing
of ours that a pickled `Data` would need.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

MOST_DECIMALS = 9
PROBE_ROWS = 1000  # Enough to count a column's decimals.
LEAST_STEPS = 10_000  # With this many float32 steps to a standard deviation, a column's statistics are unharmed.


def note_on(given: pd.Series, cast: pd.Series) -> dict[str, Any]:
    """What it takes to get the `given` column back from its `cast` form."""
    note: dict[str, Any] = {"dtype": given.dtype}
    if cast.dtype.kind == "f":
        note["decimals"] = _decimals(given.to_numpy(float)[:PROBE_ROWS])
    if cast.dtype.kind in "if":
        if _is_ruined(given.to_numpy(), restored(cast, note).to_numpy(), note.get("decimals", 0) is not None):
            note["cells"] = given.to_numpy(copy=True)
    elif not _can_parse(given.dtype):
        firsts = ~cast.duplicated().to_numpy()
        pairs = zip(cast[firsts], given[firsts], strict=True)
        note["labels"] = {text: label for text, label in pairs if not isinstance(label, str)}
    return note


def restored(cast: pd.Series, note: dict[str, Any]) -> pd.Series:
    """The column as it was given, but that unrounded numbers keep only the seven digits of float32."""
    dtype = note["dtype"]
    if len(note.get("cells", ())) == len(cast):
        return pd.Series(note["cells"], cast.index)
    if cast.dtype.kind in "if":
        return (cast if note.get("decimals") is None else cast.astype(float).round(note["decimals"])).astype(dtype)
    texts, labels = cast.to_numpy(object), note.get("labels", {})
    if _can_parse(dtype):
        return pd.Series(texts.astype(dtype), cast.index)
    return pd.Series([labels.get(text, text) for text in texts], cast.index, object).astype(dtype)


def _can_parse(dtype: Any) -> bool:
    """Whether numpy reads this type back from text."""
    return isinstance(dtype, np.dtype) and dtype.kind in "iufM"


def _decimals(values: np.ndarray) -> int | None:
    """The decimals to which the values were rounded, or None if they were not."""
    return next((count for count in range(MOST_DECIMALS + 1) if _are_equal(values, values.round(count))), None)


def _is_ruined(given: np.ndarray, back: np.ndarray, rounded: bool) -> bool:
    """Rounded numbers, such as ids and money, must come back exactly; others, finely enough."""
    if rounded:
        return not (_are_equal(given, back) if given.dtype.kind == "f" else np.array_equal(given, back))
    finite = np.isfinite(given)
    return bool(np.abs(given[finite] - back[finite]).max() * LEAST_STEPS > given[finite].std(dtype=float))


def _are_equal(these: np.ndarray, those: np.ndarray) -> bool:
    """But for the last bits, which arithmetic on rounded numbers leaves behind."""
    return np.allclose(these, those, rtol=1e-14, atol=0, equal_nan=True)
