"""The arrays behind a result, which every report reads."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import expit

from iarc_plugin.diagnosis.notes import column_notes
from iarc_plugin.laws.laws import Laws
from iarc_plugin.report import words
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.fixes import Fix, fixes_of
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.priorities import Priorities
from iarc_plugin.report.question import Question
from iarc_plugin.report.refusals import refusals
from iarc_plugin.report.status import ALREADY_NORMAL, FOUND, NOT_FOUND
from iarc_plugin.report.steps import Narrator
from iarc_plugin.report.stories.book import Stories
from iarc_plugin.report.verdicts import Alarms, Verdict, Verdicts
from iarc_plugin.search.cost import effort
from iarc_plugin.search.examination import Examination
from iarc_plugin.search.query import Answers
from iarc_plugin.tables import Normal, Rows


@dataclass(frozen=True, eq=False)
class Findings:
    """The input rows with their scores, the answers, and what both are held against."""

    rows: Rows
    row_scores: np.ndarray
    already_normal: np.ndarray
    answers: Answers
    normal: Normal
    laws: Laws
    question: Question
    examination: Examination
    alarms: Alarms
    attribution: Attribution
    fit_notes: list[str] = field(default_factory=list)  # such as the columns that were not checked
    priorities: Priorities | None = None

    @cached_property
    def status(self) -> np.ndarray:
        """The name of each input row's status."""
        status = np.where(self.already_normal, ALREADY_NORMAL, NOT_FOUND)
        status[self.answers.owner] = FOUND
        return status

    @cached_property
    def answer_rows(self) -> Rows:
        """The answers as cells, with the input's columns and dtypes."""
        return self.rows.changed_to(self.answers.values, self.answers.owner)

    @cached_property
    def trained_labels(self) -> list[Hashable]:
        """The input's labels for the columns that were given to `fit`. A page or a file shows no others."""
        trained = set(self.rows.labels.values())
        return [label for label in self.rows.cells if label in trained]

    @cached_property
    def names(self) -> dict[Hashable, str]:
        """What a reader calls each of those columns, by its label."""
        return self.question.names.by_label(self.rows)

    @cached_property
    def narrator(self) -> Narrator:
        """What puts each change into words."""
        return Narrator(self.rows, self.answers, self.normal, self.laws, self.verdicts)

    @cached_property
    def verdicts(self) -> Verdicts:
        """What puts each row's diagnosis into words."""
        rows = self.rows
        gauges = [
            Gauge(rows, self.normal, j, self.names[rows.labels[name]])
            for j, name in enumerate(rows.table.feature_names)
        ]
        return Verdicts(self.examination, self.alarms, self.attribution, gauges, self.laws, self.question)

    @cached_property
    def reasons(self) -> dict[int, str]:
        """By position: why a row has no answer, or a caveat."""
        passed = [position for position in self.examination.diagnoses if self.examination.passed[position]]
        caveats = {position: self.verdicts.caveat(position) for position in passed}
        return caveats | {
            position: self.question.names.in_message(text) for position, text in self.answers.reasons.items()
        }

    @cached_property
    def refusals(self) -> dict[int, str]:
        """By position, the principal reasons of a classifier or a regressor."""
        if self.question.kind == "detector":
            return {}
        return dict(refusals(self.attribution, self.verdicts.gauges, self.question))

    @cached_property
    def costs(self) -> np.ndarray:
        """What each answer asks of its row."""
        with np.errstate(invalid="ignore"):
            cells = effort(self.rows.values[self.answers.owner], self.answers.values, self.normal)
        return np.asarray((cells * self.question.limits.costs).sum(axis=1))

    @cached_property
    def blame(self) -> np.ndarray:
        """By input row, and by the columns of `trained_labels`."""
        blame, rows = np.zeros((len(self.rows), len(self.trained_labels))), self.rows
        blame[:, [self.trained_labels.index(rows.labels[name]) for name in rows.table.feature_names]] = (
            self.attribution.of_all
        )
        return blame

    @cached_property
    def stories(self) -> Stories:
        """The rows that miss their goal, in groups that have one cause."""
        return Stories(self.attribution, self.verdicts, self.answers)

    @cached_property
    def fixes(self) -> dict[int, Fix]:
        """By position, what accepting a row writes."""
        return fixes_of(self.rows, self.examination.diagnoses, self.answers, self.question, self.normal, self.laws)

    @cached_property
    def priority(self) -> np.ndarray:
        """Each row's `urgency` once the explainer is taught, and until then its severity."""
        return self.alarms.rarity if self.priorities is None else self.urgency

    @cached_property
    def urgency(self) -> np.ndarray:
        """How much each row is worth a person's time. Every report lists the rows in this order."""
        urgency = self.alarms.rarity.copy()
        for position, diagnosis in self.examination.diagnoses.items():
            if self.examination.passed[position]:  # The score of a fault that the detector accepts would bury it.
                urgency[position] = max(urgency[position], diagnosis.root_causes.max())
        if self.priorities is None:
            return urgency
        alerts = np.union1d(np.flatnonzero(~self.already_normal), np.fromiter(self.examination.diagnoses, int))
        return urgency * self.priorities.factors(self.rows, alerts)

    @cached_property
    def error_probabilities(self) -> np.ndarray:
        """For each input row, that it holds a recording error."""
        return expit(self.examination.log_odds).round(6)

    @cached_property
    def notes(self) -> list[str]:
        """What is to be said of whole columns."""
        if not len(self.normal.values):  # A pickled copy has them all already.
            return self.fit_notes
        notes = self.fit_notes + column_notes(self.rows, self.normal.table)
        if held := [repr(name) for name in compress(self.rows.table.feature_names, self.question.limits.protected)]:
            notes.append(
                f"advice leaves {words.listing(held, len(held))} alone, as protected; "
                "to free a column, name it in Constraints(mutable=[...])"
            )
        return [self.question.names.in_message(note) for note in notes]

    @property
    def all_notes(self) -> list[str]:
        """The `notes`, and the doubts about the laws."""
        return self.notes + [self.question.names.in_message(note) for note in self.laws.notes]

    def verdict(self, position: int) -> Verdict:
        """The verdict on one input row, with its severity and the reason for it."""
        if position not in self._told:  # The status, the page and the JSON all ask.
            self._told[position] = self._verdict(position)
        return self._told[position]

    @cached_property
    def _told(self) -> dict[int, Verdict]:
        return {}

    def _verdict(self, position: int) -> Verdict:
        score, severity = float(self.row_scores[position]), float(self.alarms.rarity[position])
        verdict = self.verdicts.of(position, score, severity, bool(self.already_normal[position]))
        return verdict._replace(why=self.refusals.get(position) or verdict.why)
