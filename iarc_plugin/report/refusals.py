"""The principal reasons why a classifier or a regressor refuses a row, in words for the person concerned."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from iarc_plugin.models.goals import Classes, Goal
from iarc_plugin.report import words
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.judges import ModelJudge
from iarc_plugin.report.question import Question

MOST_REASONS = 4
PRINCIPAL = 0.2  # of the blame of the row's most blamed cell


def refusals(attribution: Attribution, gauges: list[Gauge], question: Question) -> Iterator[tuple[int, str]]:
    """Each refused row's position and reasons. They hold it against the training rows that the model accepts."""
    for judge in attribution.judges:
        if not isinstance(judge, ModelJudge) or not len(judge.alerts):
            continue
        sample, goal = attribution.normal.table.sample.values, judge.aim.goal
        accepted = np.sort(sample[goal.loss(judge.aim.scorer.sample_outputs) <= 0].T)
        others = _others(goal, question)
        for position in judge.alerts.tolist():
            blame = attribution.of_alerts[position]
            ranked = np.argsort(-blame, kind="stable")[:MOST_REASONS].tolist()
            principal = [j for j in ranked if blame[j] > 0 and blame[j] >= PRINCIPAL * blame.max()]
            named = dict.fromkeys(_dummy_that_is_set(j, gauges[j].rows.values[position], question) for j in principal)
            yield position, "; ".join(_reason(gauges[j], position, accepted[j], others) for j in named)


def _dummy_that_is_set(feature: int, row: np.ndarray, question: Question) -> int:
    """A reason names the category that a person is in, and not one of those that they are not in."""
    groups = (group for group in question.limits.dummies if feature in group)
    return next((int(j) for group in groups for j in group if row[j] == 1), feature)


def _others(goal: Goal, question: Question) -> str:
    if not isinstance(goal, Classes):
        return "those on target"
    label = question.classes[goal.wanted.index(True)]
    is_named = isinstance(label, str) and sum(goal.wanted) == 1 and not goal.probability
    return f"those classed as {words.label(label)}" if is_named else "those accepted"


def _reason(gauge: Gauge, position: int, accepted: np.ndarray, others: str) -> str:
    """`accepted` holds the others' cells, in order, with any gaps last."""
    value, cell = float(gauge.rows.values[position, gauge.feature]), f"{gauge.name} ({gauge.cell(position)})"
    if math.isnan(value):
        return f"{gauge.name} is missing"
    (below, known), up_to = accepted.searchsorted([value, np.nan]), accepted.searchsorted(value, "right")
    count = len(accepted)
    if gauge.measures and (beyond := max(below, known - up_to)) > count / 2:
        share = "any" if beyond == count else f"{100 * beyond // count}%"
        return f"{cell} is {'higher' if beyond == below else 'lower'} than that of {share} of {others}"
    if count and not gauge.measures and (same := (up_to - below) / count) < min(gauge.share(value) or 1, 0.5):
        return f"{cell} is shared by {words.percent(same) if same else 'none'} of {others}"
    return f"{cell} counts against the case"
