"""Asking the diagnosis about the rows of one call, in the light of the user's model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iarc_plugin.diagnosis import ALARM_GAIN, Diagnoser, Diagnosis, fit_diagnoser
from iarc_plugin.diagnosis.accounts import FIRST_MODEL
from iarc_plugin.errors import ErrorModel
from iarc_plugin.laws import Laws
from iarc_plugin.normal.predictors import predictors
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal, Rows

STILL_FLAGGED_COST = 3.5  # nats against a restored row that does not explain the alarm, as it is still flagged
BREACH_COST = 3.0  # nats against one that the constraints do not allow
ROWS_AT_ONCE = 10_000


class LazyDiagnoser:
    """Fits the diagnoser when it is first called, as a method that never reads it should not pay for it."""

    def __init__(self, normal: Normal, laws: Laws, seed: int, checked: np.ndarray | bool = True) -> None:
        self._arguments = normal, laws, seed, checked
        self._diagnoser: Diagnoser | None = None

    def __call__(self) -> Diagnoser:
        self._diagnoser = self._diagnoser or fit_diagnoser(*self._arguments)
        return self._diagnoser


def movable(rows: np.ndarray, read: np.ndarray, diagnoser: Diagnoser) -> np.ndarray:
    """The cells that an answer may restore: those that the model reads, those tied to them, and absurd ones."""
    laws, columns = diagnoser.model.laws, diagnoser.model.columns
    binding = laws.members[[law.exact or not law.learned for law in laws.laws]]
    tied = (read @ binding.T) @ binding | read @ laws.followers.T
    names_rows = laws.normal.serial | (columns.table.low == columns.table.high)
    # One value of a counter is as good as another.
    is_counted = columns.counters & (rows >= columns.least) & (rows <= columns.most)
    return (read | ((tied | laws.normal.impossible(rows)) & ~names_rows)) & ~is_counted


def examine(query: Query, diagnoser: Diagnoser) -> Diagnosis:
    """The diagnosis of flagged rows. The detector and the constraints help to choose which cells are restored."""
    rows, aim = query.rows, query.aim

    def referee(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        is_flagged = ~aim.is_met(aim.scorer.quick_outputs(rows, values, owner))
        return (
            BREACH_COST * ~permitted(query, values, owner, diagnoser.model.laws.normal)
            + STILL_FLAGGED_COST * is_flagged
        )

    # A cell that the user has made dear, and that may be true, is left to the search, which weighs the costs.
    allowed = movable(rows.values, query.read_by_model, diagnoser) & (
        query.limits.costs <= np.median(query.limits.costs)
    )
    diagnosis = diagnoser.diagnose(rows, ALARM_GAIN, allowed, referee)
    return diagnoser.with_root_causes(rows, diagnosis)


def permitted(query: Query, values: np.ndarray, owner: np.ndarray, normal: Normal) -> np.ndarray:
    """Which changed copies of the rows at `owner` keep the constraints, other than `max_changes`."""
    before = query.rows.values[owner]
    breaches = query.limits.breaches(before, values, normal.impossible(before))
    return ~np.any([breach > 0 for _, breach in breaches], axis=0)


@dataclass(frozen=True, eq=False)
class Examination:
    """The diagnoses of a result's rows. Those that its method did not need are made when they are first read."""

    rows: Rows
    flagged: np.ndarray  # the rows that a detector flags, or with none the diagnosis itself
    passed: np.ndarray  # those that a detector accepts
    known: Mapping[int, Diagnosis]  # by position
    fit: Callable[[], Diagnoser]
    read: Callable[[], np.ndarray]  # gives the features that the model reads

    @classmethod
    def of_check(
        cls, rows: Rows, flagged: np.ndarray, log_odds: np.ndarray, known: Mapping[int, Diagnosis], diagnoser: Diagnoser
    ) -> Examination:
        """Where there is no detector, every row has been diagnosed already."""
        examination = cls(rows, flagged, flagged & False, known, lambda: diagnoser, lambda: diagnoser.checked & False)
        vars(examination)["_examined"] = dict(known), log_odds
        return examination

    @property
    def diagnoses(self) -> dict[int, Diagnosis]:
        """By position: of each flagged row, and each that passes although it is a fault."""
        return self._examined[0]

    @property
    def log_odds(self) -> np.ndarray:
        """For each row, that it holds an error; NaN unless the question is about anomalies."""
        return self._examined[1]

    @cached_property
    def error_models(self) -> dict[int, type[ErrorModel]]:
        """By the number that a diagnosis has for it, each kind of error."""
        return dict(enumerate(map(type, self.fit().errors), FIRST_MODEL)) if self.diagnoses else {}

    @cached_property
    def predictors(self) -> dict[int, list[int]]:
        """For each feature, the others that tell most about it."""
        return predictors(self.fit().model) if self.diagnoses else {}

    @cached_property
    def run_on(self) -> dict[int, list[int]]:
        """By position, the counters that the model reads and that have run past the training rows."""
        if not len(flagged := np.flatnonzero(self.flagged)):
            return {}
        cells = self.fit().model.columns.run_on(self.rows.values[flagged]) & self.read()
        return {int(p): np.flatnonzero(row).tolist() for p, row in zip(flagged, cells, strict=True) if row.any()}

    @cached_property
    def broken_laws(self) -> dict[int, list[int]]:
        """By position, the effects whose laws a passed row breaks, or whose formulas an unrestored row does."""
        positions = [p for p, diagnosis in self.diagnoses.items() if self.passed[p] or not diagnosis.stands_out.any()]
        if not positions:
            return {}
        laws = self.fit().model.laws
        with np.errstate(all="ignore"):
            broken = laws.penalties(self.rows.values[positions]) > 0
        broken &= self.passed[positions, None] | laws.is_formula
        return {p: np.array(laws.effects, int)[row].tolist() for p, row in zip(positions, broken, strict=True)}

    def finished(self) -> Examination:
        """A copy with everything worked out, and without the diagnoser, which holds training rows."""
        nothing: Any = None
        copy = Examination(nothing, self.flagged, self.passed, {}, nothing, nothing)
        names = ("_examined", "error_models", "predictors", "run_on", "broken_laws")
        vars(copy).update({name: getattr(self, name) for name in names})
        return copy

    @cached_property
    def _examined(self) -> tuple[dict[int, Diagnosis], np.ndarray]:
        found, log_odds = dict(self.known), np.full(len(self.rows), np.nan)
        log_odds[list(found)] = [diagnosis.log_odds for diagnosis in found.values()]
        for is_flagged, rows in ((True, self.flagged), (False, self.passed)):
            pending = np.flatnonzero(rows & np.isnan(log_odds))
            for start in range(0, len(pending), ROWS_AT_ONCE):
                positions, diagnoser = pending[start : start + ROWS_AT_ONCE], self.fit()
                some = self.rows.take(positions)
                allowed = is_flagged and movable(some.values, self.read(), diagnoser)
                diagnosis = diagnoser.diagnose(some, ALARM_GAIN * is_flagged, allowed)
                log_odds[positions], kept = diagnosis.log_odds, np.flatnonzero(diagnosis.looks_faulty | is_flagged)
                diagnosis = diagnoser.with_root_causes(some.take(kept), diagnosis.take(kept))
                found |= dict(zip(positions[kept].tolist(), diagnosis.each(), strict=True))
        return found, log_odds
