"""What is to be said of whole columns. No note changes what is said of any row."""

from __future__ import annotations

import numpy as np

from iarc_plugin.diagnosis.diagnoser import Diagnoser
from iarc_plugin.tables import Rows, Table
from iarc_plugin.tables.columns import are_gaps

LEAST_ROWS, NEARLY_ALL = 20, 0.95  # A feed has died if this share of so many rows or more have one value, or none.


def unchecked_columns(table: Table, diagnoser: Diagnoser) -> list[str]:
    """Which columns of a training `table` are not checked, and why. Those that the user has ignored go unsaid."""
    columns, reasons = diagnoser.model.columns, {}
    for j, name in enumerate(columns.table.feature_names):
        if columns.ids[j]:
            reasons[name] = "its numbers name things, and are no amounts"
        elif columns.table.low[j] == columns.table.high[j]:
            reasons[name] = "it has only one value in the training rows"
    for name, role in columns.table.roles.items():
        if role == "ignored" and name not in getattr(table, "named", ()):
            is_empty = are_gaps(table.sample.column(name)[:1000]).all()
            reasons[name] = "it is empty" if is_empty else "it holds ids, free text, or dates with no one clear format"
    reasons |= dict.fromkeys(getattr(table, "left_out", ()), "the saved explainer holds only stand-ins for it")
    notes = [
        f"{name!r} was not checked, as {reason}"
        for name, reason in reasons.items()
        if name not in getattr(table, "unread", ())
    ]
    return notes + [f"{name!r} was not checked. {why}" for name, why in getattr(table, "unread", {}).items()]


def column_notes(rows: Rows, table: Table) -> list[str]:
    """Piles of zeros in the `rows`, and columns that have stopped varying or being filled since the training rows."""
    notes, count = [], len(rows)
    for column, cells, trained in (
        zip(table.features, rows.values.T, table.sample.values.T, strict=True) if count >= LEAST_ROWS else ()
    ):
        values, counts = np.unique(cells, return_counts=True)
        value, most = values[counts.argmax()], counts.max()
        usual = np.mean(np.isnan(trained) if np.isnan(value) else trained == value)
        # A batch may well be of one day, one year or one shop.
        is_reading = (
            column.role in ("numeric", "integer") and not 1800 <= value <= 2100 and len(np.unique(trained)) > LEAST_ROWS
        )
        if most >= NEARLY_ALL * count and usual < 0.5 and (np.isnan(value) or is_reading):
            state, share = (
                "missing" if np.isnan(value) else f"{value:g}",
                f"{usual:.0%}" if usual >= 0.01 or not usual else "under 1%",
            )
            notes.append(
                f"{column.name!r} is {state} in {most:,} of {count:,} rows, against {share} of the training rows, so its feed may have died"
            )
        elif is_reading and (zeros := np.count_nonzero(cells == 0)) > 1 and _zeros_stand_apart(cells, trained):
            notes.append(
                f"{column.name!r} is 0 in {zeros:,} rows, far from its other values, so 0 may stand for an unknown value"
            )
    return notes


def _zeros_stand_apart(cells: np.ndarray, trained: np.ndarray) -> bool:
    """Whether a column's other values are positive, and stay further from zero than half of them do from each other."""
    others = np.r_[trained, cells][np.nan_to_num(np.r_[trained, cells]) != 0]
    least, low, high = np.quantile(others, (0.005, 0.25, 0.75))
    return bool(least > high - low > 0)
