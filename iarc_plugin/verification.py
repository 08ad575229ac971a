"""The last word on every method's answers: the constraints, and the user's own model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.query import ACTION, REPAIR, Answers, Query
from iarc_plugin.tables import Normal, as_frame

_FLOAT32_ERROR = 2e-7  # of a value: a little over what a trip through single precision may cost
_NO_CHANGE = 1e-3  # standard deviations


class Submit:
    """The `submit` of `Explainer.propose_batch`: it verifies candidates, and keeps up to `n` for each row.

    Attributes
    ----------
    answers : those kept so far, with the reasons.
    """

    def __init__(self, query: Query, normal: Normal) -> None:
        self._query, self._normal = query, normal
        self.answers = Answers.join([], query.rows.values.shape[1])

    @property
    def waiting(self) -> np.ndarray:
        """The positions in the query of the rows that have no answer yet."""
        return np.flatnonzero(np.bincount(self.answers.owner, minlength=len(self._query)) == 0)

    def __call__(self, candidates: Any = None, reasons: Mapping[int, str] | None = None) -> np.ndarray:
        """Verify candidates, the best of each row first, and return `waiting`.

        Parameters
        ----------
        candidates : a table whose index gives each candidate's row, by its position in the query, as the index of
            `query.frame` does. Columns that it lacks stay as they are. It may also be `Answers`, in arrays.
        reasons : by position, why a row has no answer, or a caveat on its answer. A later reason replaces an earlier.
        """
        kept, width = self.answers, self.answers.values.shape[1]
        if candidates is not None:
            new = candidates if isinstance(candidates, Answers) else self._read(candidates)
            # A row that has its answer keeps its reason too, whatever becomes of these candidates.
            outdated = set(new.owner.tolist()) - set(kept.owner.tolist())
            new = verified(new, self._query, self._normal)
            earlier = {position: text for position, text in kept.reasons.items() if position not in outdated}
            settled = set(kept.owner.tolist()) - set(new.owner.tolist())
            later = {position: text for position, text in new.reasons.items() if position not in settled}
            kept = _distinct(Answers.join([kept, new], width))
            kept = replace(kept.take(kept.rank < self._query.n), reasons=earlier | later)
        self.answers = replace(kept, reasons=kept.reasons | {int(p): text for p, text in (reasons or {}).items()})
        return self.waiting

    def _read(self, candidates: Any) -> Answers:
        """A table of candidates as arrays, rounded to each column's precision."""
        query, table = self._query, self._normal.table
        frame = as_frame(candidates, table.names)
        owner = pd.RangeIndex(len(query)).get_indexer(frame.index)
        if (owner < 0).any():
            raise ValueError(f"The candidates' index must hold their rows' positions, from 0 to {len(query) - 1}")
        rows = query.frame.iloc[owner].set_axis(frame.index)
        frame = pd.concat([frame, rows.drop(columns=frame.columns, errors="ignore")], axis=1)
        values, before = table.read(frame).values, query.rows.values[owner]
        # A trip through float32 is not a change, and neither is a category that does not exist.
        with np.errstate(over="ignore", invalid="ignore"):
            gap = np.abs(values - before)
            rounded = (gap <= _FLOAT32_ERROR * np.abs(before)) & (gap <= _NO_CHANGE * self._normal.scale)
            stays = rounded | (values == before.astype(np.float32)) | (table.categorical & ~(values >= 0))
        return Answers.proposed(query, owner, np.where(stays, before, query.rows.grid.snap(values)))


def _distinct(answers: Answers) -> Answers:
    if len(set(answers.owner.tolist())) == len(answers.owner):
        return answers
    return answers.take(~pd.DataFrame(np.column_stack([answers.owner, answers.values])).duplicated().to_numpy())


def verified(answers: Answers, query: Query, normal: Normal) -> Answers:
    """The answers that pass, exactly as they will be returned, and the reasons of the rows that have none."""
    before, reasons = query.rows.values[answers.owner], {}
    passed = np.isin(answers.kinds, (ACTION, REPAIR)).sum(axis=1) <= query.limits.max_changes
    checks = [("max_changes", ~passed), *query.limits.breaches(before, answers.values, normal.impossible(before))]
    for name, breach in checks:
        passed &= breach == 0
        reasons.update(dict.fromkeys(answers.owner[breach > 0].tolist(), f"the method's answer broke {name}"))
    answers = answers.take(passed)

    # An answer must survive being stored in single precision, so its float32 twin is scored too.
    twins = query.twins(answers.values, normal)
    scorer, goal = query.aim.scorer, query.aim.goal
    outputs = scorer.outputs(query.rows.changed_to(np.vstack([answers.values, twins]), np.tile(answers.owner, 2)))
    outputs, twin_outputs = outputs[: len(twins)], outputs[len(twins) :]
    passed = (query.aim.loss(outputs) <= 0) & (goal.loss(twin_outputs) <= 0)
    reasons.update(dict.fromkeys(answers.owner[~passed].tolist(), "the model rejected the method's answer"))

    answers = replace(answers, scores=goal.score(outputs)).take(passed)
    answered = set(answers.owner.tolist())
    reasons = {position: reason for position, reason in reasons.items() if position not in answered}
    return replace(answers, reasons=answers.reasons | reasons)
