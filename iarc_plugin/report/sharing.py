"""Findings without the training rows, so that a pickled result gives nobody else away."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.laws import Laws
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.verdicts import NOTICEABLE
from iarc_plugin.tables import Column, Normal, Rows, Schema
from iarc_plugin.tables.frames import spelling
from iarc_plugin.tables.roles import are_ids


def shareable(findings: Findings) -> Findings:
    """A copy that gives the same reports. Of the other rows it keeps only summaries, such as the normal ranges."""
    if not len(findings.normal.values):  # It is such a copy already.
        return findings
    rows, answers, normal = findings.rows, findings.answers, findings.normal
    examination = findings.examination.finished()
    codes = np.vstack([rows.values, answers.values])
    columns = {column.name: _naming_only(column, codes[:, j]) for j, column in enumerate(rows.table.features)}
    schema = Schema([columns.get(column.name) or _naming_only(column, codes[:0]) for column in rows.table.columns])
    schema.binary = rows.table.binary
    limits: Any = copy(findings.question.limits)
    limits.table, limits.rules = schema, []
    shown = np.asarray(answers.kinds.any(axis=0))
    for diagnosis in examination.diagnoses.values():
        shown |= diagnosis.root_causes >= NOTICEABLE
    shown[[j for position in examination.diagnoses for j in findings.attribution.named(position)]] = True
    copied = replace(
        findings,
        rows=_own_rows(findings, schema),
        normal=normal.summary(schema, hidden=(_identifiers(normal) | (normal.ids & ~schema.categorical)) & ~shown),
        laws=_outline(findings.laws),
        question=replace(findings.question, limits=limits),
        examination=examination,
        attribution=findings.attribution.finished(),
        fit_notes=findings.notes,
        priorities=None,
    )
    vars(copied)["stories"] = findings.stories.finished()
    vars(copied).update(fixes=findings.fixes, priority=findings.priority, urgency=findings.urgency)
    vars(copied).update(refusals=findings.refusals, costs=findings.costs)
    return copied


def _naming_only(column: Column, codes: np.ndarray) -> Column:
    """The column with None for each category but these, in any of their spellings."""
    dtype = np.dtype(object) if column.dtype.kind == "O" else column.dtype  # A dtype may list the categories too.
    if column.categories is None:
        return replace(column, dtype=dtype)
    own = set(map(spelling, column.categories[np.unique(codes[codes >= 0]).astype(int)]))
    labels = [label if spelling(label) in own else None for label in column.categories]
    return replace(column, dtype=dtype, categories=pd.Index(labels, dtype=object, tupleize_cols=False))


def _own_rows(findings: Findings, schema: Schema) -> Rows:
    """The rows without the labels that pandas remembers of the table that they were cut from."""
    rows, cells = findings.rows, dict(findings.rows.cells)
    features = {rows.labels[column.name] for column in rows.table.features}
    for label, column in rows.cells.items():
        if isinstance(column, pd.Categorical):
            # Jobs or countries each have more rows than there are of them. Customers and names do not.
            sorts_rows = label in features and len(column.categories) ** 2 <= len(findings.normal.values)
            used = column.categories.isin([*column, *findings.answer_rows.cells[label]])
            cells[label] = column if sorts_rows else column.set_categories(column.categories[used])
        elif isinstance(column.dtype, pd.ArrowDtype) and column.dtype.name.startswith("dictionary"):
            cells[label] = np.array(column, dtype=object)
    return replace(rows, table=schema, cells=cells, index=_own_index(rows.index))


def _own_index(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        return pd.MultiIndex.from_arrays([_own_index(index.get_level_values(i)) for i in range(index.nlevels)])
    return index.remove_unused_categories() if isinstance(index, pd.CategoricalIndex) else index


def _identifiers(normal: Normal) -> np.ndarray:
    """Which features are whole numbers that hardly repeat. Even the ends of such a range are other rows' ids."""
    features = zip(normal.table.features, normal.values.T, strict=True)
    return np.array([column.role == "integer" and are_ids(pd.Series(cells).dropna()) for column, cells in features])


def _outline(laws: Laws) -> Laws:
    """What the reports say of the laws. Fitted mechanisms and the user's functions may hold training rows."""
    mechanisms: list[Any] = [
        SimpleNamespace(effect=law.effect, causes=law.causes, learned=law.learned) for law in laws.mechanisms
    ]
    orderings: list[Any] = [SimpleNamespace(features=o.features, expression=o.expression) for o in laws.orderings]
    formulas = {effect: formula for effect, formula in laws.model.formulas.items() if isinstance(formula, str)}
    return Laws(
        mechanisms=mechanisms, orderings=orderings, notes=laws.notes, model=laws.model.replace(formulas=formulas)
    )
