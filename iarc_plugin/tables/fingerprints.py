"""Whether two tables hold the same cells, although a trip through a file may have changed their types."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import _TRUTHS, are_gaps
from iarc_plugin.tables.frames import spelling
from iarc_plugin.tables.rows import Rows

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_DIGITS = 11  # of a fraction. The last few may change on the way through a CSV file.


def fingerprints(rows: Rows, positions: np.ndarray) -> list[str]:
    """A short hash of each of some rows, over the training table's columns in any order."""
    labels = [rows.labels[name] for name in sorted(rows.labels, key=spelling)]
    columns = [canonical(rows.as_given(label)[positions]) for label in labels]
    return [hashlib.sha256(json.dumps(row).encode()).hexdigest()[:12] for row in zip(*columns, strict=True)]


def first_difference(rows: Rows, others: dict[Hashable, Any]) -> tuple[int, Hashable] | None:
    """The position and the label of the first cell that differs from that in some other columns, of the same length."""
    found = []
    for label, theirs in others.items():
        ours = rows.as_given(label)
        is_plain = isinstance(ours, np.ndarray) and ours.dtype == theirs.dtype and ours.dtype != object
        doubtful = np.flatnonzero(ours != theirs) if is_plain else np.arange(len(rows))
        found += [(int(p), label) for p in doubtful[canonical(ours[doubtful]) != canonical(theirs[doubtful])][:1]]
    return min(found, key=lambda cell: cell[0], default=None)


def canonical(cells: Any) -> np.ndarray:
    """A text for each cell, which 1 shares with 1.0, "01" and True, a date with its ISO text, and all gaps."""
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Such cells, as lists are, can only be compared as text.
        codes, values = pd.factorize(np.array([str(cell) for cell in cells], dtype=object))
    if values.dtype.kind == "f":  # As a Python float, 0.1 in float32 would be 0.10000000149.
        values = np.asarray(values, dtype=getattr(values.dtype, "numpy_dtype", values.dtype))
    elif values.dtype.kind in "Mm":
        values = pd.Series(values)
    texts = np.array([*map(_canonical, values), ""], dtype=object)
    texts[:-1][are_gaps(texts[:-1])] = ""
    return texts[codes]


def _canonical(cell: Any) -> str:
    text = spelling(cell)
    if text in _TRUTHS:
        return str(int(_TRUTHS[text]))
    if not _NUMBER.fullmatch(text):
        return re.sub(r"(?<=^\d{4}-\d\d-\d\d)t", " ", text).removesuffix(" 00:00:00")
    if text.lstrip("+-").isdecimal():  # An id may have more digits than a float.
        return f"{Decimal(text):f}".replace("-0", "0")
    return f"{float(text):.{_DIGITS}g}"
