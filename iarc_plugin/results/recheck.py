"""Asks another model about a result's answers. It needs no training rows, so it works on a pickled result too."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from iarc_plugin.models import Goal, Model, probes, wrap
from iarc_plugin.models.calls import Caller
from iarc_plugin.models.goals import Classes
from iarc_plugin.models.quiet import quietly
from iarc_plugin.models.readings import has_output, stated_reading
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.question import Question
from iarc_plugin.tables import Rows, Schema


@dataclass(frozen=True)
class Host:
    """How the user's model is reached. An adapter that shapes the model's input has a subclass."""

    def model(self, model: Any) -> Model:
        """The `Model` for what the user passed to `recheck`."""
        return wrap(model)

    def shareable(self, rows: Rows) -> Host:
        """A copy for a pickle, which will only be asked about these rows or some of them."""
        return self


@dataclass(frozen=True)
class Recheck:
    """What a result keeps in order to ask another model: each row's goal, and the form of the model's input."""

    goal_of_row: np.ndarray  # positions among the question's goals
    host: Host = field(default_factory=Host)
    # A pickled result has lost these from its schema.
    native: Callable[[pd.DataFrame], Any] | None = None
    dtypes: dict[Hashable, Any] = field(default_factory=dict)

    def accepted(self, findings: Findings, user_model: Any) -> np.ndarray:
        """For each answer, whether the model's verdict on it meets its row's goal."""
        model, question, owner = self.host.model(user_model), findings.question, findings.answers.owner
        if (model.kind or "classifier") != question.kind and (model.kind or "regressor") != question.kind:
            raise TypeError(
                f"These answers are for a {question.kind}, but the model is a {model.kind or 'bare function'}"
            )
        if not len(owner):
            return np.zeros(0, dtype=bool)
        outputs, flagged = _verdicts(model, question.kind, self._rows(findings))
        outputs, met = outputs[: len(owner)], np.zeros(len(owner), dtype=bool)
        if question.kind == "detector":
            met = flagged[: len(owner)] != question.about_anomalies
        else:
            for number, goal in enumerate(question.goals):
                own = self.goal_of_row[owner] == number
                met[own] = _for_model(goal, question, model, outputs).loss(outputs[own]) <= 0
        return met & has_output(outputs)

    def shareable(self, findings: Findings) -> Recheck:
        """A copy that holds nothing of other rows. Of the lists of categories, it keeps those that name no row."""
        if self.native is not None:  # It is such a copy already.
            return self
        table, native = findings.rows.table, findings.rows.table.native
        few = np.sqrt(len(findings.normal.values))
        dtypes = {
            column.name: column.dtype
            for column in table.features
            if isinstance(column.dtype, pd.CategoricalDtype) and len(column.dtype.categories) <= few
        }
        if isinstance(native, partial):
            schema, backend = native.args
            as_text = {name: nw.String() for name, dtype in schema.items() if dtype == nw.Enum and name not in dtypes}
            native = partial(native.func, schema | as_text, backend)
        return replace(self, host=self.host.shareable(self._rows(findings)), native=native, dtypes=dtypes)

    def _rows(self, findings: Findings) -> Rows:
        """The answers and then their rows, numbered. A model's habits show only on rows from both sides."""
        rows, answers = findings.rows, findings.answers
        answered = np.unique(answers.owner)
        both = rows.changed_to(np.r_[answers.values, rows.values[answered]], np.r_[answers.owner, answered])
        table = rows.table
        if self.native is not None:
            columns = [replace(column, dtype=self.dtypes.get(column.name, column.dtype)) for column in table.columns]
            table = Schema(columns, self.native)
        return replace(both, table=table, index=pd.RangeIndex(len(both)))


def _verdicts(model: Model, kind: str, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The outputs for each row as if it were alone, overruled by the model's own `predict`; and a detector's alarms."""
    try:
        caller = Caller(model, rows)
    except ValueError as error:
        raise ValueError(str(error).replace("the training table", "the answers").replace("training ", "")) from error
    probe = probes.along_the_range(caller, rows)
    decides = caller.decides(probe)
    with quietly():
        caller.alone = caller.alone or probes.batch_dependent_call(caller, probe, with_labels=decides) is not None
    scores = caller.scores(rows) if caller.alone else caller.sample_scores
    reading: Any = stated_reading(kind, model.threshold, scores[has_output(scores)])
    outputs = reading(scores)
    if decides:
        labels = caller.labels(rows)
        known = has_output(scores) & ~np.isnan(labels)
        if kind == "detector" and known.any():
            reading = reading.fitted(scores[known], labels[known])
            return np.where(known, scores, np.nan), labels != reading.normal_label
        outputs = reading.overruled(outputs, labels)
        outputs[~known] = np.nan
    return outputs, outputs > model.threshold


def _for_model(goal: Goal, question: Question, model: Model, outputs: np.ndarray) -> Goal:
    """The goal over the new model's classes, which it may list in another order. Unnamed ones go by position."""
    if not isinstance(goal, Classes):
        return goal
    unnamed = list(range(outputs.shape[-1]))
    before, now = list(question.classes), unnamed if model.classes is None else list(model.classes)
    if set(before) == set(now):
        return replace(goal, wanted=tuple(goal.wanted[before.index(label)] for label in now))
    if len(before) != len(now) or unnamed not in (before, now):
        raise ValueError(f"These answers are for the classes {before}, but the model has {now}")
    return goal
