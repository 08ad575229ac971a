"""From a reviewer's decisions on some rows to the lessons that an explainer keeps."""

from __future__ import annotations

from typing import Any

import numpy as np

from iarc_plugin.diagnosis import ALARM_GAIN, SOUND, Diagnoser, Diagnosis
from iarc_plugin.diagnosis.accounts import FIRST_MODEL
from iarc_plugin.diagnosis.lessons import ACCEPT, Lessons, comparable
from iarc_plugin.errors.wrong_value import WrongValue
from iarc_plugin.report.decisions import Decision, read_decisions
from iarc_plugin.tables import Rows
from iarc_plugin.tables.fingerprints import fingerprints

ALERT_SHARE = 0.05  # Where only the alerts are given, they are taken to be this share of all rows.


def lessons_after(earlier: Lessons | None, rows: Rows, decisions: Any, untaught: Diagnoser) -> Lessons | None:
    """The `earlier` lessons, and those of some more decisions."""
    if not (decided := read_decisions(decisions, rows)):
        return earlier
    positions, normal = np.array(list(decided)), untaught.model.laws.normal
    some, ids = rows.take(positions), earlier.ids if earlier else normal.ids | normal.serial
    found = untaught.diagnose(some, ALARM_GAIN)
    other = FIRST_MODEL + [error.name for error in untaught.errors].index(WrongValue.name)
    kinds = [_accepted(some, *each, other) for each in zip(decided.values(), found.each(), strict=True)]
    lessons = Lessons(
        ids=ids,
        keys=np.array(fingerprints(rows, positions)),
        decisions=np.array([decision.choice for decision in decided.values()]),
        reviewed=np.full(len(some), max(len(rows) / len(some), 1 / ALERT_SHARE)),
        written=comparable(some, ids),
        expected=np.where(found.stands_out & ~ids, found.restored, np.nan),
        kinds=np.array(kinds, dtype=np.int8),
    )
    return earlier.then(lessons) if earlier else lessons.latest()


def _accepted(rows: Rows, decision: Decision, found: Diagnosis, other: int) -> np.ndarray:
    """The kind of error in each cell of one row. It is the `other` where the accepted value refutes the diagnosis."""
    kinds = np.where(found.stands_out & (decision.choice == ACCEPT), found.kinds, SOUND)
    if not decision.values:
        return kinds
    for j in np.flatnonzero(kinds):
        column = rows.table.features[j]
        if (label := rows.labels[column.name]) not in decision.values:
            kinds[j] = SOUND
        elif not found.is_estimate[j]:
            value = column.read(np.array([decision.values[label]], dtype=object))[1][0]
            if not (np.isclose(value, found.restored[j]) or found.low[j] <= value <= found.high[j]):
                kinds[j] = other
    return kinds
