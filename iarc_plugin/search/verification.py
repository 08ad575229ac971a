"""The last word on every method's answers: the constraints, and the user's own model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.diagnosis import Diagnosis
from iarc_plugin.models import Scorer, goals_for, has_output
from iarc_plugin.search.query import ACTION, REPAIR, Answers, Query
from iarc_plugin.tables import Normal, Rows, as_frame
from iarc_plugin.tables.rows import differs

_FLOAT32_ERROR = 2e-7  # of a value: a little over what a trip through single precision may cost
_NO_CHANGE = 1e-3  # standard deviations
_FEW_ROWS = 256  # For more, one call of the model saved no longer shows.


class Overruled(Exception):
    """The model did not bear out the presumed outputs, so nothing that was built on them holds."""


def presumed_outputs(scorer: Scorer, rows: Rows, target: Any) -> np.ndarray | None:
    """A shortcut's outputs for a few rows, if they all lie outside their goal. The model is presumed to agree.

    Beside a shortcut, a call of the model can cost as much as the whole search. So the search starts from these
    outputs, and the model judges the rows in the same call as their answers.
    """
    if scorer.shortcut is None or scorer.batch_dependent or not scorer.decides or not 0 < len(rows) <= _FEW_ROWS:
        return None
    if rows.unreadable or not np.isfinite(rows.values).all():
        return None
    scorer.check_unchanged()
    outputs = scorer.quick_outputs(rows, rows.values, np.arange(len(rows)))
    are_outside = all((goal.loss(outputs[own]) > 0).all() for goal, own in goals_for(scorer, target, outputs))
    return outputs if are_outside else None


class Submit:
    """The `submit` of `Explainer.propose_batch`: it verifies candidates, and keeps up to `n` for each row.

    Attributes
    ----------
    answers : those kept so far, with the reasons.
    diagnoses : by position, any that the method has made. The result reports these, so that it agrees with the answers.
    confirmed : by position, the model's own output for each row whose output was presumed.
    misled : for each row, whether the model's verdict has rejected a candidate that its score accepts.
    """

    def __init__(self, query: Query, normal: Normal) -> None:
        self._query, self._normal = query, normal
        self.answers = Answers.join([], query.rows.values.shape[1])
        self.diagnoses: dict[int, Diagnosis] = {}
        self.confirmed: dict[int, np.ndarray] = {}
        self.misled = np.zeros(len(query), dtype=bool)
        self._unconfirmed, self._overruled = np.arange(len(query) if query.presumed else 0), False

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
            new = self._accepted(self._within_limits(new))
            earlier = {position: text for position, text in kept.reasons.items() if position not in outdated}
            settled = set(kept.owner.tolist()) - set(new.owner.tolist())
            later = {position: text for position, text in new.reasons.items() if position not in settled}
            kept = _distinct(Answers.join([kept, new], width))
            kept = replace(kept.take(kept.rank < self._query.n), reasons=earlier | later)
        self.answers = replace(kept, reasons=kept.reasons | {int(p): text for p, text in (reasons or {}).items()})
        return self.waiting

    def confirm(self) -> None:
        """Raise `Overruled` unless the model bears out the query's presumed outputs."""
        if len(self._unconfirmed):
            self._judge(self.answers.values[:0], self.answers.owner[:0])
        if self._overruled:
            raise Overruled

    def _judge(self, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """The model's verdicts on candidates. Rows whose outputs are only presumed go along in the same call."""
        query, unconfirmed, count = self._query, self._unconfirmed, len(owner)
        values = np.concatenate([values, query.rows.values[unconfirmed]])
        outputs, misread = query.aim.scorer.judge(query.rows.changed_to(values, np.concatenate([owner, unconfirmed])))
        self.misled[owner[misread[:count]]] = True
        if len(unconfirmed):
            own = outputs[count:]
            self._overruled = bool((misread[count:] | ~has_output(own) | query.aim.is_met(own)).any())
            self.confirmed, self._unconfirmed = dict(enumerate(own)), unconfirmed[:0]
        return outputs[:count]

    def _within_limits(self, answers: Answers) -> Answers:
        limits, before = self._query.limits, self._query.rows.values[answers.owner]
        too_many = ((answers.kinds == ACTION) | (answers.kinds == REPAIR)).sum(axis=1) > limits.max_changes
        checks = [("max_changes", too_many), *limits.breaches(before, answers.values, self._normal.impossible(before))]
        return _without(answers, {f"the method's answer broke {name}": breach != 0 for name, breach in checks})

    def _accepted(self, answers: Answers) -> Answers:
        """The answers that the model accepts exactly as they will be returned, and also in single precision."""
        query, count = self._query, len(answers.owner)
        if not count:
            return answers
        twins = query.twins(answers.values, self._normal)
        rounded = np.flatnonzero(differs(answers.values, twins).any(axis=1))
        owner = np.concatenate([answers.owner, answers.owner[rounded]])
        outputs = self._judge(np.concatenate([answers.values, twins[rounded]]), owner)
        fragile = np.zeros(count, dtype=bool)
        fragile[rounded] = ~(query.aim.goal.loss(outputs[count:]) <= 0)
        rejections = {
            "the model accepted the method's answer, but not its float32 copy": fragile,
            "the model rejected the method's answer": ~query.aim.passes(outputs[:count]),
        }
        return _without(replace(answers, scores=query.aim.goal.score(outputs[:count])), rejections)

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


def _without(answers: Answers, failures: Mapping[str, np.ndarray]) -> Answers:
    """The answers that have none of the `failures`. A row that loses all its answers gets one as its reason."""
    failed = np.any(list(failures.values()), axis=0)
    if not failed.any():
        return answers
    answered = set(answers.owner[~failed].tolist())
    reasons = {p: text for text, which in failures.items() for p in answers.owner[which].tolist() if p not in answered}
    return replace(answers, reasons=answers.reasons | reasons).take(~failed)
