"""Which of the user's columns tell the rows of a page apart."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.roles import MOSTLY_DISTINCT

MOST_CAPTIONS, MOST_ROWS = 2, 1_000
_ID = r"(?!\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b)\S{1,40}"  # one word that is no date


def id_and_captions(rows: Rows, normal: Normal, listed: np.ndarray) -> tuple[Hashable | None, list[Hashable]]:
    """The column that names the `listed` rows better than a bare index does, if any; and those to show beneath it."""
    ids = {column.name for column, is_id in zip(rows.table.features, normal.ids, strict=True) if is_id}
    roles = {rows.labels[c.name]: "id" if c.name in ids else c.role for c in rows.table.columns}
    texts = {
        label: pd.Series(rows.as_given(label)[listed[:MOST_ROWS]]).dropna().astype(object).map(words.label).astype(str)
        for label, role in roles.items()
        if role not in ("numeric", "integer")
    }
    variety = {label: cells.nunique() / min(len(listed), MOST_ROWS) for label, cells in texts.items() if len(cells)}
    names = [label for label in variety if roles[label] in ("id", "ignored") and rows.cells[label].dtype.kind != "f"]
    names = [label for label in names if variety[label] >= MOSTLY_DISTINCT and texts[label].str.fullmatch(_ID).all()]
    name = names[0] if names and rows.index.dtype.kind in "iu" and rows.index.name is None else None
    others = [label for label in variety if label != name and not (names and roles[label] == "categorical")]
    others.sort(key=lambda label: -variety[label])
    return name, others[: MOST_CAPTIONS - (name is not None)]
