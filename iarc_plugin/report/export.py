"""A result as strict JSON."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.tables import Rows

if TYPE_CHECKING:
    from iarc_plugin.result import Result

FORMAT, VERSION = "iarc-result", 1


def as_json(result: Result) -> str:
    given, narrator, question = result.rows, result.narrator, result.question
    names = [_plain(name) for name in given.cells]
    places = {name: place for place, name in enumerate(given.cells)}
    place_of = [places[given.labels[column.name]] for column in given.table.features]
    before, after = _records(given), _records(result.answer_rows)
    kinds, because = iter(result.changes["kind"].tolist()), iter(result.changes["because"].tolist())
    sentences = result.sentences.tolist()

    def answer(position: int, rank: int, i: int) -> dict[str, Any]:
        changes = [
            {"feature": names[k], "before": before[position][k], "after": after[i][k]}
            | {"kind": next(kinds), "because": next(because)}
            for k in (place_of[j] for j in narrator.changed(i))
        ]
        score = _plain(result.answers.scores[i])
        return {"rank": rank, "score": score, "sentence": sentences[i], "values": after[i], "changes": changes}

    rows = [
        {"row": _plain(label), "position": position, "status": status, "reason": reason, "score": _plain(score)}
        | {"values": before[position]}
        | {"answers": [answer(position, *ranked) for ranked in enumerate(narrator.answers_of(position))]}
        for label, status, reason, score, position in result.status.itertuples(name=None)
    ]
    content = {"format": FORMAT, "version": VERSION, "model": question.kind, "aim": question.aim, "columns": names}
    content |= {"dtypes": [str(cells.dtype) for cells in given.cells.values()], "notes": result.laws.notes}
    return json.dumps(content | {"rows": rows}, allow_nan=False)


def _records(rows: Rows) -> list[tuple[Any, ...]]:
    def column(cells: Any) -> list[Any]:
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf" and np.isfinite(cells).all():
            return cells.tolist()
        return [_plain(cell) for cell in pd.Series(cells, dtype=cells.dtype).astype(object)]

    return list(zip(*map(column, rows.cells.values()), strict=True))


def _plain(value: Any) -> Any:
    """A gap is null. What JSON has no type for is text: an infinity, a date, a decimal."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, tuple | list | np.ndarray):
        return [_plain(part) for part in value]
    if pd.isna(value) is True or value is pd.NaT:
        return None
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else json.dumps(float(value))
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
