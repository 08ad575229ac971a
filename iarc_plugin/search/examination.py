"""Asking the model of normal rows about the rows of one call, in the light of the user's model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.models import Scorer
from iarc_plugin.normality import Diagnosis, Examiner, Fault, FaultCheck, fit_examiner
from iarc_plugin.normality.partners import partners
from iarc_plugin.normality.spellings import could_be_meant, counts_of, respelled
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal, Rows, Table

# Faults are commoner among flagged rows. With this gain, in nats, a cell is at fault from about three deviations on.
ALARM_GAIN = 2.5
STILL_FLAGGED_COST = 3.5  # nats against a fault that does not explain the alarm, as mending it leaves the row flagged
BREACH_COST = 3.0  # nats against a fault that the constraints do not allow to be mended
GROSS_SURPRISE, GROSS_EVIDENCE = 6.0, 4.0  # deviations and nats, from which a row that passes is called faulty


class LazyExaminer:
    """Fits the model of normal rows when it is first called, as a method that never reads it should not pay for it."""

    def __init__(self, scorer: Scorer, normal: Normal, laws: Laws, seed: int) -> None:
        rows, own_alarm = scorer.table.sample.values, isinstance(scorer.model, FaultCheck)
        accepted = scorer.sample_outputs <= scorer.threshold if scorer.kind == "detector" else np.ones(len(rows), bool)
        self.read = scorer.table.low < scorer.table.high if own_alarm else scorer.used_features
        self._examiner: Examiner | None = getattr(scorer.model, "examiner", None) if own_alarm else None
        self._fit = partial(fit_examiner, rows, accepted, normal, laws, seed)

    def __call__(self) -> Examiner:
        self._examiner = self._examiner or self._fit()
        return self._examiner


def suspectable(rows: np.ndarray, read: np.ndarray, examiner: Examiner) -> np.ndarray:
    """The cells that may be at fault: those that the model reads or that a firm law ties to one, and absurd ones."""
    laws, normal = examiner.testimony, examiner.testimony.normal
    binding = laws.members[[law.exact or not law.learned for law in laws.laws]]
    tied = (read @ binding.T) @ binding | read @ laws.followers.T
    names_rows = normal.serial | (normal.table.low == normal.table.high)
    profile = examiner.model.profile
    suspect = read | ((tied | normal.impossible(rows) | profile.is_sentinel(rows)) & ~names_rows)
    # One value of a counter is as good as another.
    return suspect & ~(profile.counters & (rows >= profile.least) & (rows <= profile.most))


def examine(query: Query, examiner: Examiner) -> Diagnosis:
    """The faults of flagged rows. Each is tested by mending it, and asking the detector and the constraints."""
    rows, aim, normal = query.rows, query.aim, examiner.testimony.normal
    # Without a detector the alarm is the fault itself, so asking would only repeat the question.
    own_alarm = isinstance(aim.scorer.model, FaultCheck)

    def referee(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        losses = BREACH_COST * ~permitted(query, values, owner, normal)
        return (
            losses
            if own_alarm
            else losses + STILL_FLAGGED_COST * ~aim.is_met(aim.scorer.quick_outputs(rows, values, owner))
        )

    diagnosis = examiner.diagnose(rows.values, rows.grid, suspects(query, examiner), ALARM_GAIN, referee)
    return _by_spelling(diagnosis, rows, normal.table)


def _by_spelling(diagnosis: Diagnosis, rows: Rows, table: Table) -> Diagnosis:
    """A wrong category that is nearly spelt like a commoner one is that one, whatever the rest of its row suggests."""
    is_wrong = (diagnosis.faults > Fault.NONE) & table.categorical
    for j in np.flatnonzero(is_wrong.any(axis=0)).tolist():
        cells, categories = rows.column(table.features[j].name), np.array(table.features[j].categories, dtype=object)
        counts = counts_of(table.sample.values[:, j], len(categories))
        for position in np.flatnonzero(is_wrong[:, j]).tolist():
            code = rows.values[position, j]
            commoner = np.flatnonzero(could_be_meant(counts, counts[int(code)] if code >= 0 else 0))
            if (k := respelled(cells[position], categories[commoner].tolist())) is not None:
                diagnosis.restored[position, j], diagnosis.faults[position, j] = commoner[k], Fault.MISSPELT
    return diagnosis


def suspects(query: Query, examiner: Examiner) -> np.ndarray:
    """The `suspectable` cells of a query, with the model asked which cells of these very rows it reads."""
    scorer = query.aim.scorer
    read = scorer.model.blamable if isinstance(scorer.model, FaultCheck) else query.read_by_model
    return suspectable(query.rows.values, read, examiner)


def permitted(query: Query, values: np.ndarray, owner: np.ndarray, normal: Normal) -> np.ndarray:
    """Which changed copies of the rows at `owner` keep the constraints, other than `max_changes`."""
    before = query.rows.values[owner]
    return ~np.any(
        [breach > 0 for _, breach in query.limits.breaches(before, values, normal.impossible(before))], axis=0
    )


@dataclass(frozen=True, eq=False)
class Examination:
    """The diagnoses of a result's rows. Those that its method did not need are made when they are first read."""

    rows: Rows
    flagged: np.ndarray  # the rows that a detector flags
    passed: np.ndarray  # and those that it accepts
    known: Mapping[int, Diagnosis]  # by position
    fit: LazyExaminer

    @cached_property
    def diagnoses(self) -> dict[int, Diagnosis]:
        """By position: of each flagged row, and each that passes with a gross fault."""
        found = dict(self.known)
        if len(flagged := np.array([p for p in np.flatnonzero(self.flagged).tolist() if p not in found])):
            found |= dict(zip(flagged.tolist(), self.diagnose(flagged, ALARM_GAIN).each(), strict=True))
        if len(passed := np.flatnonzero(self.passed)):
            examiner, values = self.fit(), self.rows.values[passed]
            with np.errstate(all="ignore"):
                surprises = examiner.testimony.surprises(values)
            gross = (surprises > GROSS_SURPRISE * ~examiner.testimony.is_formula).any(axis=1)
            gross |= examiner.model.profile.is_sentinel(values).any(axis=1)
            diagnosis = self.diagnose(passed[gross], -GROSS_EVIDENCE, anywhere=True)
            found |= {p: d for p, d in zip(passed[gross].tolist(), diagnosis.each(), strict=True) if d.faulty}
        return found

    @cached_property
    def partners(self) -> dict[int, list[int]]:
        """For each feature, the others that tell most about it."""
        return partners(self.fit().model, self.fit().testimony) if self.diagnoses else {}

    @cached_property
    def run_on(self) -> dict[int, list[int]]:
        """By position, the counters that the model reads and that have run past the training rows."""
        flagged = np.flatnonzero(self.flagged)
        cells = (
            self.fit().model.profile.run_on(self.rows.values[flagged]) & self.fit.read
            if len(flagged)
            else np.zeros((0, 0))
        )
        return {int(p): np.flatnonzero(row).tolist() for p, row in zip(flagged, cells, strict=True) if row.any()}

    @cached_property
    def broken_laws(self) -> dict[int, list[int]]:
        """By position, the effects whose laws a passed row breaks, or whose formulas a row with no fault does."""
        positions = [p for p, diagnosis in self.diagnoses.items() if self.passed[p] or not diagnosis.faulty]
        if not positions:
            return {}
        laws = self.fit().testimony
        with np.errstate(all="ignore"):
            broken = laws.objections(self.rows.values[positions]) > 0
        broken &= self.passed[positions, None] | laws.is_formula
        return {p: np.array(laws.effects, int)[row].tolist() for p, row in zip(positions, broken, strict=True)}

    def diagnose(self, positions: np.ndarray, gain: float, anywhere: bool = False) -> Diagnosis:
        """With `anywhere`, also cells that the model does not read may be at fault."""
        examiner, values = self.fit(), self.rows.values[positions]
        table = examiner.testimony.normal.table
        read = self.fit.read | (anywhere & (table.low < table.high))
        diagnosis = examiner.diagnose(values, self.rows.grid, suspectable(values, read, examiner), gain)
        return _by_spelling(diagnosis, self.rows.take(positions), table)

    def finished(self) -> Examination:
        """A copy with everything worked out, and without the examiner, which holds training rows."""
        nothing: Any = None
        copy = Examination(nothing, self.flagged, self.passed, {}, nothing)
        copy.__dict__.update({name: getattr(self, name) for name in ("diagnoses", "partners", "run_on", "broken_laws")})
        return copy


def faults_of(diagnosis: Diagnosis) -> list[int]:
    """The features at fault in one row, the most to blame first."""
    return [j for j in np.argsort(-diagnosis.blame, kind="stable").tolist() if diagnosis.faults[j] > Fault.NONE]
