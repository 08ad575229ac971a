"""What became of each row or series that was to be explained."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

FOUND, ALREADY_NORMAL, NOT_FOUND = "found", "already_normal", "not_found"
EMPTY, FULL = "empty", "full"  # A mask that keeps no cell of a series, or every cell, explains nothing.


def status_table(
    index: pd.Index, status: Sequence[str] | np.ndarray, reasons: Mapping[int, str] | Sequence[str], **columns: Any
) -> pd.DataFrame:
    """One line for each label of `index`: its `status`, its `reason`, and then any further `columns`.

    `reasons` holds either one text a line, or a text by position for those lines that have one.

    >>> status_table(pd.Index(["a", "b"]), [FOUND, NOT_FOUND], {1: "the row is empty"}, score=[0.7, np.nan])
          status            reason  score
    a      found                      0.7
    b  not_found  the row is empty    NaN
    """
    if isinstance(reasons, Mapping):
        reasons = [reasons.get(position, "") for position in range(len(index))]
    return pd.DataFrame({"status": status, "reason": reasons, **columns}, index)
