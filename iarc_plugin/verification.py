"""The last word on every method's answers: the constraints, and the user's own model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from iarc_plugin.query import ACTION, REPAIR, Answers, Query
from iarc_plugin.tables import Normal


def verified(answers: Answers, query: Query, normal: Normal) -> Answers:
    """The first `n` answers of each row that pass, exactly as they will be returned."""
    before, reasons = query.rows.values[answers.owner], {}
    passed = np.isin(answers.kinds, (ACTION, REPAIR)).sum(axis=1) <= query.limits.max_changes
    checks = [("max_changes", ~passed), *query.limits.breaches(before, answers.values, normal.impossible(before))]
    for name, breach in checks:
        passed &= breach == 0
        reasons.update(dict.fromkeys(answers.owner[breach > 0].tolist(), f"the method's answer broke {name}"))
    answers = answers.take(passed)

    # An answer must survive being stored in single precision, so its float32 twin is scored too.
    with np.errstate(over="ignore"):
        twins = np.where(query.rows.grid.step == 1, answers.values, answers.values.astype(np.float32))
    scorer, goal = query.aim.scorer, query.aim.goal
    outputs = scorer.outputs(query.rows.changed_to(np.vstack([answers.values, twins]), np.tile(answers.owner, 2)))
    outputs, twin_outputs = outputs[: len(twins)], outputs[len(twins) :]
    passed = (query.aim.loss(outputs) <= 0) & ((goal.loss(twin_outputs) <= 0) | normal.needs_double)
    reasons.update(dict.fromkeys(answers.owner[~passed].tolist(), "the model rejected the method's answer"))

    answers = replace(answers, scores=goal.score(outputs)).take(passed)
    answered = set(answers.owner.tolist())
    reasons = {position: reason for position, reason in reasons.items() if position not in answered}
    return replace(answers, reasons=reasons | answers.reasons).take(answers.rank < query.n)
