"""What accepting a row writes into the table."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from iarc_plugin.diagnosis import FOLLOWED, Diagnosis
from iarc_plugin.laws import Laws
from iarc_plugin.report.question import Question
from iarc_plugin.search.query import Answers
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.plain import plain
from iarc_plugin.tables.rows import differs


class Fix(NamedTuple):
    is_fault: bool
    values: dict[Hashable, Any]  # by the input's labels: numbers, texts, truth values, or None for a gap


def fixes_of(
    rows: Rows, diagnoses: dict[int, Diagnosis], answers: Answers, question: Question, normal: Normal, laws: Laws
) -> dict[int, Fix]:
    """By position: for a fault the diagnosis's values, and for any other row with an answer the best one."""
    best = answers.take(answers.rank == 0)
    after = dict(zip(best.owner.tolist(), best.values, strict=True))
    faults = {position: diagnosis for position, diagnosis in diagnoses.items() if diagnosis.faulty}
    for position, diagnosis in faults.items():
        before = rows.values[position]
        # With no model, the answer is the restored row, held to the constraints and the stated laws.
        restored = diagnosis.restored if question.has_model else after.get(position, before)
        is_guess = diagnosis.is_estimate & rows.table.discrete
        mended = np.where(_with_consequences(diagnosis.at_fault & ~is_guess, diagnosis, laws), restored, before)
        breaches = zip(
            *(question.limits.breaches(before, row, normal.impossible(before)) for row in (before, mended)), strict=True
        )
        after[position] = before if any(new > old for (_, old), (_, new) in breaches) else mended
    positions = np.array(list(after), dtype=int)
    values = np.array(list(after.values())).reshape(len(after), rows.values.shape[1])
    changed, mended_rows = differs(rows.values[positions], values), rows.changed_to(values, positions)
    fixes = {position: Fix(position in faults, {}) for position in after}
    for j in np.flatnonzero(changed.any(axis=0)):
        label = rows.labels[rows.table.features[j].name]
        cells = mended_rows.cells[label][changed[:, j]]
        # As a Python float, 0.1 in float32 would be 0.10000000149.
        cells = np.asarray(cells, np.float32).astype(str).astype(float) if rows.grid.single[j] else cells
        for position, cell in zip(positions[changed[:, j]].tolist(), plain(cells), strict=True):
            fixes[position].values[label] = cell
    return fixes


def _with_consequences(cells: np.ndarray, diagnosis: Diagnosis, laws: Laws) -> np.ndarray:
    """Some `cells` and those that followed them, with any other cell from which such a follower was worked out."""
    written, followed = cells.copy(), diagnosis.kinds == FOLLOWED
    if (cells == diagnosis.stands_out).all():
        return cells | followed
    for law in laws.mechanisms:
        if followed[law.effect] and written[law.causes].any():
            written[law.effect] = True
            written[law.causes] |= (diagnosis.stands_out | followed)[law.causes]
    return written
