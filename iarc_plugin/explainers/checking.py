"""With no model to satisfy, the diagnosis is the whole job: a row is flagged by its odds of an error, and restored."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from tqdm import tqdm

from iarc_plugin.diagnosis import Diagnoser, Diagnosis, fit_diagnoser
from iarc_plugin.diagnosis.notes import unchecked_columns
from iarc_plugin.explainers.jobs import Progress
from iarc_plugin.laws import CausalModel, breach_in, check_model, fit_laws
from iarc_plugin.models.goals import Interval
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.judges import DiagnosisJudge
from iarc_plugin.report.question import Question
from iarc_plugin.report.verdicts import Alarms
from iarc_plugin.search.examination import ROWS_AT_ONCE, Examination
from iarc_plugin.search.identifiers import without_id_numbers
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR, Answers
from iarc_plugin.tables import Constraints, Limits, Normal, Rows, Table
from iarc_plugin.tables.checked import CheckedTable, LenientTable
from iarc_plugin.tables.rows import differs
from iarc_plugin.tables.screening import stragglers


class Check:
    """What `IARC()` learns from a table. The arguments are those of `IARC` and of its `fit`."""

    def __init__(
        self,
        train: Any,
        categorical: Iterable[Hashable],
        ignore: Iterable[Hashable],
        causal_model: CausalModel | None,
        constraints: Constraints | None,
        seed: int,
    ) -> None:
        self.given = train if isinstance(train, Table) else LenientTable(train, categorical, ignore)
        table = self.table = CheckedTable(self.given)
        self.limits, stated, rows = Limits(table, constraints), check_model(causal_model, table), table.sample.values
        is_far = np.column_stack([stragglers(column) for column in rows.T]) & ~table.categorical
        normal = self.normal = Normal(table, np.where(is_far, np.nan, rows))
        self.laws = fit_laws(
            stated, without_id_numbers(normal, normal.ids, stated), seed, self.limits.immutable, normal.ids
        )
        is_readable = np.array([name not in table.left_out for name in table.feature_names])
        self.diagnoser = fit_diagnoser(normal, self.laws, seed, is_readable)
        normal.serial = self.diagnoser.model.columns.ids
        self.notes = unchecked_columns(self.given, self.diagnoser)

    def get_diagnoser(self) -> Diagnoser:
        return self.diagnoser

    def unsaved(self) -> list[Hashable]:
        """The columns that a saved file holds only stand-ins for: those that are not read, and the ids."""
        table, is_id = self.table, self.normal.serial | self.normal.ids & self.table.categorical
        is_id[[table.position(name) for name in self.laws.model.graph]] = False
        is_id &= ~(self.limits.bounded | self.limits.in_conditions) & np.isfinite(self.diagnoser.model.columns.least)
        return [name for name, role in table.roles.items() if role == "ignored"] + [
            table.feature_names[j] for j in np.flatnonzero(is_id)
        ]

    def findings(self, rows: Rows, limits: Limits, include_normal: bool, progress: bool, done: Progress) -> Findings:
        """`done` keeps each finished part, so that an interrupt costs only the others."""
        is_empty = np.isnan(rows.values).all(axis=1) & ~rows.unreadable_cells.any(axis=1)
        reasons = dict.fromkeys(np.flatnonzero(is_empty).tolist(), "the row is empty")
        totals = np.flatnonzero(self.table.is_total(rows.values))
        records = np.delete(np.arange(len(rows)), [*reasons, *totals])
        if not done.stop:
            done.odds = np.full(len(rows), np.nan)
            with tqdm(total=len(records), unit="row", delay=2, leave=False, disable=not progress) as bar:
                for start in range(0, len(records), ROWS_AT_ONCE):
                    self._examine(rows, records[start : start + ROWS_AT_ONCE], limits, done)
                    bar.update(len(records[start : start + ROWS_AT_ONCE]))
        odds = np.full(len(rows), np.nan) if done.odds is None else done.odds
        flagged = np.isin(np.arange(len(rows)), list(done.diagnoses)) & ~np.isnan(odds)
        is_normal = ~np.isnan(odds) & ~flagged
        is_normal[totals] = True
        reasons |= dict.fromkeys(totals.tolist(), "the row is the total of the others, so it was not checked")
        if done.stop:
            done.warn()
            reasons |= dict.fromkeys(records[np.isnan(odds[records])].tolist(), done.stop)
        own = np.flatnonzero(is_normal & include_normal)
        as_they_are = Answers(
            own, rows.values[own], np.zeros((len(own), len(limits.costs)), np.int8), odds[own], reasons
        )
        answers = Answers.join([*done.answers, as_they_are], len(limits.costs))
        examination = Examination.of_check(rows, flagged, odds, done.diagnoses, self.diagnoser)
        question = Question("detector", [0, 1], [Interval(-np.inf, self.diagnoser.rare_odds)], limits, has_model=False)
        alarms = Alarms(np.zeros(len(rows), dtype=bool), _severity(odds))
        notes = self.notes + [
            f"row {rows.index[p]!r} is the total of the others, and was not checked" for p in totals[:1].tolist()
        ]
        blame = Attribution(rows, [DiagnosisJudge(examination, self.table.sample)], self.normal, self.laws)
        return Findings(
            rows, odds, is_normal, answers, self.normal, self.laws, question, examination, alarms, blame, notes
        )

    def _examine(self, rows: Rows, positions: np.ndarray, limits: Limits, done: Progress) -> None:
        diagnosis = self.diagnoser.diagnose(rows.take(positions))
        flagged = np.flatnonzero(self.diagnoser.flags(diagnosis))
        some = rows.take(positions[flagged])
        found = self.diagnoser.with_root_causes(some, diagnosis.take(flagged))
        done.answers.append(self._answers(some, found, limits).placed_at(positions[flagged]))
        done.diagnoses |= dict(zip(positions[flagged].tolist(), found.each(), strict=True))
        assert done.odds is not None
        done.odds[positions] = diagnosis.log_odds

    def _answers(self, rows: Rows, diagnosis: Diagnosis, limits: Limits) -> Answers:
        """The restored rows that keep the constraints and the stated laws. No sound cell is bent to hide a fault."""
        before, grid, names = rows.values, rows.grid, self.table.feature_names
        is_guess = diagnosis.is_estimate & self.table.discrete  # a label that the rest of its row does not tell
        values = np.where(is_guess, before, diagnosis.restored)
        kinds = np.where(diagnosis.stands_out, REPAIR, CONSEQUENCE) * differs(before, values)
        restores, stated = kinds.any(axis=1), [law for law in self.laws.mechanisms if not law.learned]
        with np.errstate(all="ignore"):
            values = np.where(limits.immutable, values, values.clip(*grid.inside(limits.low, limits.high)))
            for law in stated:
                effect, mended = values[:, law.effect], law.mend(values[:, law.effect], law.expect(values))
                values[:, law.effect] = np.where(differs(effect, mended), grid.snap(mended, law.effect), effect)
            kinds = (np.where(kinds > 0, kinds, ACTION) * differs(before, values)).astype(np.int8)
            breaches = dict(limits.breaches(before, values, self.normal.impossible(before)))
            breaches |= {f"the law of {names[law.effect]!r}": breach_in(law, values) > 0 for law in stated}
        breaches["max_changes"] = np.isin(kinds, (ACTION, REPAIR)).sum(axis=1) > limits.max_changes
        failures = {f"the likeliest values break {name}": breach != 0 for name, breach in breaches.items()}
        failures["the rest of the row does not tell what it should hold"] = ~restores
        for j in np.flatnonzero(limits.immutable):
            failures[f"{names[j]!r} looks wrong, but is immutable"] = diagnosis.stands_out[:, j]
        reasons = {p: text for text, which in failures.items() for p in np.flatnonzero(which).tolist()}
        owner = np.delete(np.arange(len(rows)), list(reasons))
        scores = self.diagnoser.diagnose(rows.changed_to(values[owner], owner)).log_odds
        return Answers(owner, values[owner], kinds[owner], scores, reasons)


def _severity(log_odds: np.ndarray) -> np.ndarray:
    """The deviation at which a Gaussian's density falls by as much as the odds have risen from one in a hundred."""
    with np.errstate(invalid="ignore"):  # A row that was not checked has no odds.
        return np.sqrt(2 * np.logaddexp(0, log_odds + np.log(100))).round(6)
