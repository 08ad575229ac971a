"""What the page needs so that its rows can be decided on, as decisions.js reads it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.diagnosis.lessons import DECISIONS
from iarc_plugin.report import words
from iarc_plugin.report.decisions import keys_of
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.worklist import Field


def undecided(count: int) -> Field:
    """The script keeps this field up to date."""
    return Field("Decision", ["undecided", *DECISIONS], [0] * count)


def review_data(findings: Findings, listed: np.ndarray) -> dict[str, Any]:
    """For the `listed` rows: their keys in the file of decisions, and their fixes as text by column of the record."""
    rows, labels = findings.rows, findings.trained_labels
    column_of = {label: column for column, label in enumerate(labels)}
    roles = {rows.labels[column.name]: column.role for column in rows.table.columns}
    fixes = {
        item: {column_of[label]: _as_typed(value) for label, value in fix.values.items()}
        for item, position in enumerate(listed.tolist())
        if (fix := findings.fixes.get(position)) and fix.values
    }
    columns = [{"label": str(label), "type": _type(rows.cells[label], roles[label])} for label in labels]
    return {"keys": keys_of(rows, listed), "fixes": fixes, "columns": columns}


def _as_typed(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return words.label(value)


def _type(cells: Any, role: str) -> str:
    """What a reviewer's own value must be."""
    content = types.infer_dtype(cells.categories if isinstance(cells, pd.Categorical) else cells)
    if content == "boolean":
        return "truth"
    if content.startswith("date"):
        return "date"
    return "number" if role in ("numeric", "integer") or cells.dtype.kind in "iuf" else "text"
