"""What is to be said of whole columns. No note changes what is said of any row."""

from __future__ import annotations

import numpy as np

from iarc_plugin.diagnosis.diagnoser import Diagnoser
from iarc_plugin.tables import Rows, Table
from iarc_plugin.tables.columns import Column, are_gaps
from iarc_plugin.tables.dates import FIRST_YEAR, LAST_YEAR

LEAST_ROWS, NEARLY_ALL = 20, 0.95  # A feed has died if this share of so many rows or more have one value, or none.


def unchecked_columns(table: Table, diagnoser: Diagnoser) -> list[str]:
    """Which columns of a training `table` are not checked, and why. Those that the user has ignored go unsaid."""
    columns, reasons = diagnoser.model.columns, {}
    named, unread = getattr(table, "named", ()), getattr(table, "unread", {})
    for j, name in enumerate(columns.table.feature_names):
        if columns.ids[j]:
            reasons[name] = "its numbers name things, and are no amounts"
        elif columns.table.low[j] == columns.table.high[j]:
            reasons[name] = "it has only one value in the training rows"
    for name, role in columns.table.roles.items():
        if role == "ignored" and name not in named and name not in unread:
            is_empty = are_gaps(table.sample.column(name)[:1000]).all()
            reasons[name] = "it is empty" if is_empty else "it holds ids, free text, or dates with no one clear format"
    reasons |= dict.fromkeys(getattr(table, "left_out", ()), "the saved explainer holds only stand-ins for it")
    notes = [f"{name!r} was not checked, as {reason}" for name, reason in reasons.items()]
    return notes + [f"{name!r} was not checked. {why}" for name, why in unread.items()]


def column_notes(rows: Rows, table: Table) -> list[str]:
    """Piles of zeros in the `rows`, and columns that have stopped varying or being filled since the training rows."""
    if len(rows) < LEAST_ROWS:
        return []
    columns = zip(table.features, rows.values.T, table.sample.values.T, strict=True)
    return [note for each in columns if (note := _dead_feed(*each) or _pile_of_zeros(*each))]


def _dead_feed(column: Column, cells: np.ndarray, trained: np.ndarray) -> str:
    values, counts = np.unique(cells, return_counts=True)
    value, most = values[counts.argmax()], counts.max()
    usual = np.mean(np.isnan(trained) if np.isnan(value) else trained == value)
    # A batch may well be of one day, one year or one shop.
    could_die = np.isnan(value) or (_is_reading(column, trained) and not FIRST_YEAR <= value <= LAST_YEAR)
    if most < NEARLY_ALL * len(cells) or usual >= 0.5 or not could_die:
        return ""
    state = "missing" if np.isnan(value) else f"{value:g}"
    share = "under 1%" if 0 < usual < 0.01 else f"{usual:.0%}"
    now = f"{column.name!r} is {state} in {most:,} of {len(cells):,} rows"
    return f"{now}, against {share} of the training rows, so its feed may have died"


def _pile_of_zeros(column: Column, cells: np.ndarray, trained: np.ndarray) -> str:
    """Zeros are suspect if the other values stay further from zero than half of them do from each other."""
    zeros, both = np.count_nonzero(cells == 0), np.nan_to_num(np.r_[trained, cells])
    if zeros < 2 or not _is_reading(column, trained):
        return ""
    least, low, high = np.quantile(both[both != 0], (0.005, 0.25, 0.75))
    note = f"{column.name!r} is 0 in {zeros:,} rows, far from its other values, so 0 may stand for an unknown value"
    return note if least > high - low > 0 else ""


def _is_reading(column: Column, trained: np.ndarray) -> bool:
    return column.role in ("numeric", "integer") and len(np.unique(trained)) > LEAST_ROWS
