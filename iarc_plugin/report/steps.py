"""Each change of an answer: what moves, and why."""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.report import words
from iarc_plugin.report.verdicts import Verdicts
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR, UNCHANGED, Answers
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.clocks import MIDNIGHT

RARE = 0.02  # A category is rare below this share of the normal rows.
STANDS_OUT = 2.6  # A smaller blame is within what 99% of the normal rows have.
RESPELL = "change the spelling of"


class Step(NamedTuple):
    """One changed column, or one move within a one-hot group."""

    feature: int
    kind: int
    name: str
    before: str
    after: str = ""
    verb: str = ""  # raise, lower, change, switch, fill in, clear, or RESPELL
    because: str = ""
    learned: bool = False  # it rests on a law that was found in the data
    size: float = 0.0  # in standard deviations; a category or a gap counts as one
    late: bool = False  # a repair whose new value rests on changes to its causes
    is_fault: bool = False  # the cell is an error, at nine to one for its row
    legs: tuple[Step, ...] = ()  # where the answer takes a faulty cell past its right value: to there, and onwards


class Narrator:
    """Reads a result one answer at a time, so that showing a few costs little however many there are."""

    def __init__(self, rows: Rows, answers: Answers, normal: Normal, laws: Laws, verdicts: Verdicts) -> None:
        self.rows, self.answers, self.normal, self.laws = rows, answers, normal, laws
        self.verdicts, self.gauges, self.question = verdicts, verdicts.gauges, verdicts.question
        self._aim = self.question.aim
        self._law_of = {law.effect: law for law in self.laws.mechanisms}
        self.causal_order = np.array([j for j in range(len(self.gauges)) if j not in self._law_of] + [*self._law_of])
        groups = self.question.limits.one_hot + self.question.limits.at_most_one
        self._group_of = {j: group.tolist() for group in groups for j in group.tolist()}

    def answers_of(self, position: int) -> range:
        """The positions of one input row's answers, best first."""
        return range(self._first_answers[position], self._first_answers[position + 1])

    def changed(self, answer: int) -> list[int]:
        """The features that an answer changes, causes first."""
        return self.causal_order[self.answers.kinds[answer, self.causal_order] != 0].tolist()

    def steps(self, answer: int) -> list[Step]:
        """An answer's changes, causes first. A move within a group of dummies is one step."""
        steps = {j: self._step(answer, j) for j in self.changed(answer)}
        for j in list(steps):
            group = self._group_of.get(j, ())
            moved = [steps[k] for k in group if k in steps] if j in steps else []
            if sorted((step.before, step.after) for step in moved) in _SWAPS:
                off, on = sorted(moved, key=lambda step: step.after)
                del steps[off.feature]
                steps[on.feature] = self._swap(off, on)
        return list(steps.values())

    def unchanged(self, position: int, feature: int) -> Step:
        """A cell that stays as it is, to show beside those that change."""
        gauge = self.gauges[feature]
        return Step(feature, UNCHANGED, gauge.name, gauge.cell(position))

    def places(self, step: Step, position: int, answer: int | None) -> tuple[float | None, float | None]:
        """Where to draw the value before and after."""
        place, j = self.gauges[step.feature].place, step.feature
        after = self.answers.values[answer, j] if step.kind and answer is not None else math.nan
        return place(float(self.rows.values[position, j])), place(float(after))

    def suspects(self, positions: np.ndarray, most: int) -> list[list[int]]:
        """For each row, the features that stand out, the most to blame first."""
        diagnoses, scores = self.verdicts.examination.diagnoses, np.zeros((len(positions), len(self.gauges)))
        for line, position in zip(scores, positions.tolist(), strict=True):
            line[:] = diagnoses[position].root_causes if position in diagnoses else 0.0
        ranked = np.argsort(-scores, axis=1, kind="stable")[:, :most]
        by_chance = math.sqrt(2 * math.log(scores.shape[1]))  # about the largest of so many ordinary values
        counts = (np.take_along_axis(scores, ranked, axis=1) >= max(STANDS_OUT, by_chance)).sum(axis=1)
        return [features[:count] for features, count in zip(ranked.tolist(), counts.tolist(), strict=True)]

    def fault(self, answer: int, feature: int) -> tuple[str, float, float]:
        """The name of a changed cell's fault, if it has one; and its interval, if the answer restores it to there."""
        diagnosis = self.verdicts.examination.diagnoses.get(int(self.answers.owner[answer]))
        if diagnosis is None:
            return "", math.nan, math.nan
        name = self.verdicts.fault_name(int(self.answers.owner[answer]), feature)
        low, high = float(diagnosis.low[feature]), float(diagnosis.high[feature])
        is_inside = low <= self.answers.values[answer, feature] <= high and not self.gauges[feature].is_date
        return (name, low, high) if is_inside else (name, math.nan, math.nan)

    def error_probability(self, answer: int, feature: int) -> float:
        """That a changed cell was recorded wrongly; NaN in a row that was not diagnosed."""
        diagnosis = self.verdicts.examination.diagnoses.get(int(self.answers.owner[answer]))
        return math.nan if diagnosis is None else float(diagnosis.probability[feature])

    def because(self, answer: int, feature: int) -> tuple[str, bool]:
        """Why a cell changes, and whether that rests on a learned law."""
        kinds, position = self.answers.kinds[answer], self.answers.owner[answer]
        kind, law, after = kinds[feature], self._law_of.get(feature), float(self.answers.values[answer, feature])
        if kind == REPAIR and self.verdicts.stands_out(int(position), feature):
            return self.verdicts.outlying(int(position), feature), False
        if kind != CONSEQUENCE and (usual := self.gauges[feature].usual_spelling(position, after)):
            return f"its spelling differs from {usual!r}, and the training table has both", False
        if kind != CONSEQUENCE and self._impossible[position, feature]:
            return f"its value was far out of range ({self._range(feature)})", False
        if kind == ACTION:
            return self._why_acted(float(self.rows.values[position, feature]), answer, feature), False
        if law and (causes := [j for j in sorted(law.causes) if kinds[j] or kind == REPAIR]):
            learned = any((j, feature) in self._learned_edges for j in causes)
            names = words.listing([self.gauges[j].name for j in causes], most=4)
            verb = "it did not fit" if kind == REPAIR else "moves with" if learned else "follows from"
            return f"{verb} {names}{' (learned)' * learned}", learned
        if feature in self._group_of:
            return _ONE_HOT, False
        for ordering in self.laws.orderings:
            if feature in ordering.features:
                return f"it keeps {ordering.expression.in_words(self.question.names.of)} (learned)", True
        return "it keeps the row consistent", False

    def _why_acted(self, before: float, answer: int, feature: int) -> str:
        gauge, limits, peers = self.gauges[feature], self.question.limits, self.question.peers
        if math.isnan(before):
            return f"filling the gap helps to {self._aim}"
        banned = feature in limits.categories and before not in limits.categories[feature]
        if banned or before < limits.low[feature] or before > limits.high[feature]:
            return "its value was outside the permitted range"
        if gauge.categorical:
            if (share := gauge.share(before)) < RARE:
                return f"its category is rare among {peers} rows" if share else f"no {peers} row has its category"
        elif gauge.measures:
            falls = self.answers.values[answer, feature] < before
            if before > gauge.high or before < gauge.low:
                return f"it was too {'high' if before > gauge.high else 'low'} ({self._range(feature)})"
            if before > gauge.usual[1] if falls else before < gauge.usual[0]:
                return f"it was {'higher' if falls else 'lower'} than in 95% of {peers} rows"
        return f"it helps to {self._aim}"

    def _range(self, feature: int) -> str:
        low, high = self.gauges[feature].ends
        return f"{self.question.peers} rows " + (f"all have {low}" if low == high else f"run from {low} to {high}")

    def _step(self, answer: int, feature: int) -> Step:
        gauge, position = self.gauges[feature], self.answers.owner[answer]
        before, after = float(self.rows.values[position, feature]), float(self.answers.values[answer, feature])
        kind, (verb, size) = int(self.answers.kinds[answer, feature]), self._way(feature, before, after)
        texts, law = gauge.change(position, after), self._law_of.get(feature)
        verb = "change" if verb == "fill in" and texts[0] != words.GAP else verb  # A word stood there.
        step = Step(feature, kind, gauge.name, *texts, verb, *self.because(answer, feature), size)
        has_moved_cause = law is not None and bool(self.answers.kinds[answer, law.causes].any())
        diagnosis = self.verdicts.examination.diagnoses.get(int(position))
        if diagnosis is None or not self.verdicts.fault_name(int(position), feature):
            return step._replace(
                late=kind == REPAIR and has_moved_cause and not self.verdicts.stands_out(int(position), feature)
            )
        meant, step = float(diagnosis.restored[feature]), step._replace(is_fault=True)
        is_right = diagnosis.low[feature] <= after <= diagnosis.high[feature] or gauge.text(meant) == gauge.text(after)
        if is_right or kind != REPAIR:
            return step
        mend = step._replace(after=gauge.text(meant))
        onwards = step._replace(before=mend.after, verb=self._way(feature, meant, after)[0], is_fault=False)
        return step._replace(
            legs=(mend, onwards._replace(late=True) if has_moved_cause else onwards._replace(kind=ACTION))
        )

    def _way(self, feature: int, before: float, after: float) -> tuple[str, float]:
        """The verb and the size of a change."""
        gauge = self.gauges[feature]
        if math.isnan(before) or math.isnan(after):
            return "fill in" if math.isnan(before) else "clear", 1.0
        if gauge.spelled_alike(before, after):
            return RESPELL, 1.0
        if feature in self.normal.clocks.features and abs(after - before) > MIDNIGHT / 2:
            return "change", 1.0  # It may be an earlier time.
        if not gauge.measures or gauge.is_date:
            return "switch" if gauge.yes_no else "change", 1.0
        return "raise" if after > before else "lower", abs(after - before) / gauge.scale

    def _swap(self, off: Step, on: Step) -> Step:
        """`colour_red` off and `colour_blue` on is one change of colour."""
        names = [self.gauges[j].name for j in self._group_of[on.feature]]
        stem = _SHARED_STEM.fullmatch("\n".join(names))
        name, start = (stem[1], stem.end(2)) if stem else (words.clipped("/".join(names), 40), 0)
        lead = min(off, on, key=lambda step: (step.kind == CONSEQUENCE, step.because == _ONE_HOT))
        return lead._replace(
            feature=on.feature, name=name, before=off.name[start:], after=on.name[start:], verb="change"
        )

    @cached_property
    def _first_answers(self) -> np.ndarray:
        return np.searchsorted(self.answers.owner, np.arange(len(self.rows) + 1))

    @cached_property
    def _impossible(self) -> np.ndarray:
        return self.normal.impossible(self.rows.values)

    @cached_property
    def _learned_edges(self) -> set[tuple[int, int]]:
        position = {column.name: j for j, column in enumerate(self.rows.table.features)}
        edges = self.laws.model.learned_edges
        return {(position[cause], position[effect]) for cause, effect in edges if {cause, effect} <= position.keys()}


_SHARED_STEM = re.compile(r"(.*[^_=:.\s])([_=:. ]+).+(?:\n\1\2.+)+")
_ONE_HOT = "only one column of its group can be set"
_SWAPS = ([("0", "1"), ("1", "0")], [("no", "yes"), ("yes", "no")])
