"""A result's fixes, put into a copy of the user's table."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import pandas as pd

from iarc_plugin.diagnosis.lessons import ACCEPT
from iarc_plugin.report import words
from iarc_plugin.report.decisions import read_decisions
from iarc_plugin.report.findings import Findings
from iarc_plugin.tables import Rows, as_frame
from iarc_plugin.tables.fingerprints import first_difference
from iarc_plugin.tables.frames import array_of, find
from iarc_plugin.tables.writing import with_cells


def applied(findings: Findings, table: Any, decisions: Any) -> Any:
    """See `Result.apply`."""
    rows, fixes = findings.rows, findings.fixes
    names = list(rows.cells)
    labels = _labels_in(as_frame(table, names), rows)
    if decisions is None:
        accepted = {position: fix.values for position, fix in fixes.items() if fix.is_fault}
    else:
        accepted = {
            position: values if values is not None else fixes[position].values if position in fixes else {}
            for position, (choice, values) in read_decisions(decisions, rows).items()
            if choice == ACCEPT
        }
    if unmended := [words.label(rows.index[position]) for position, values in accepted.items() if not values]:
        which = f"row{'s' * (len(unmended) > 1)} {words.listing(unmended)}"
        warnings.warn(f"Nothing was written to {which}, for lack of a value that is likely and allowed.", stacklevel=3)
    new: dict[Hashable, dict[int, Any]] = defaultdict(dict)
    for position, values in accepted.items():
        for label, value in values.items():
            new[labels[label]][position] = value
    return with_cells(table, names, new)


def _labels_in(frame: pd.DataFrame, rows: Rows) -> dict[Hashable, Hashable]:
    """The table's label for each of the rows', once it is sure that both hold the same cells."""
    advice = "Pass the table as it was explained, in the same order and not yet mended."
    if len(frame) != len(rows):
        raise ValueError(f"The table has {words.counted(len(frame), 'row')}, and the result {len(rows):,}. {advice}")
    labels = {label: find(label, list(frame)) for label in rows.labels.values()}
    if difference := first_difference(rows, {label: array_of(frame[own]) for label, own in labels.items()}):
        position, label = difference
        found, explained = words.label(frame[labels[label]].iloc[position]), words.label(rows.as_given(label)[position])
        raise ValueError(
            f"Row {words.label(frame.index[position])}, at position {position}, has {words.clipped(found, 60)} in "
            f"{label!r}, where the explained row has {words.clipped(explained, 60)}. {advice}"
        )
    return labels
