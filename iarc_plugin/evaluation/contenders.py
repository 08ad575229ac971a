"""Whatever can join a comparison, brought to one form: a function from rows to a reply."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.evaluation.deadline import deadline
from iarc_plugin.evaluation.guards import quiet_and_seeded
from iarc_plugin.evaluation.judge import Judge
from iarc_plugin.explainers.base import Explainer
from iarc_plugin.laws import CausalModel
from iarc_plugin.models import Target
from iarc_plugin.plugins import Method
from iarc_plugin.results.result import findings_of
from iarc_plugin.tables import Constraints, Rows, as_frame


@dataclass(frozen=True)
class Reply:
    """What a method says of some rows."""

    answers: pd.DataFrame  # indexed by the position of each answer's row, the best first
    reasons: dict[int, str]  # by position: why there is no answer

    @classmethod
    def join(cls, replies: list[Reply], starts: Sequence[int]) -> Reply:
        """One reply out of those for runs of rows that begin at the positions `starts`."""
        parts = list(zip(replies, starts, strict=True))
        answers = [reply.answers.set_axis(reply.answers.index + start) for reply, start in parts if len(reply.answers)]
        reasons = {start + position: why for reply, start in parts for position, why in reply.reasons.items()}
        return cls(pd.concat(answers or [replies[0].answers]), reasons)


Ask = Callable[[Rows], Reply]


@dataclass(frozen=True)
class Setting:
    """What all methods of one comparison are given."""

    detector: Any
    train: Any
    causal_model: CausalModel | None
    constraints: Constraints | None
    roles: dict[str, Any]  # `categorical` and `ignore`
    time_limit: float
    random_state: int
    progress: bool
    judge: Judge


def can_join(method: Any) -> bool:
    return isinstance(method, Explainer) or _is_dice(method) or _is_alibi(method) or callable(method)


def set_up(method: Any, options: dict[str, Any], setting: Setting) -> Ask:
    """Build and fit what is not yet. `options` go to a class's constructor, or to each call of anything else."""
    if isinstance(method, Method | type):
        build = method.load() if isinstance(method, Method) else method
        keeps_time = "time_limit" in inspect.signature(build).parameters
        shared = ["causal_model", "constraints", "random_state", "progress"] + ["time_limit"] * keeps_time
        method = build(setting.detector, **{name: getattr(setting, name) for name in shared} | options)
        if isinstance(method, Explainer):
            return _set_up_explainer(method, {}, setting, math.inf if keeps_time else setting.time_limit)
        options = {}
    if isinstance(method, Explainer):
        options = {"constraints": setting.constraints} | options
        return _set_up_explainer(copy(method), options, setting, setting.time_limit)
    if _is_dice(method):
        method, options = partial(_ask_dice, method), _dice_goal(setting.judge) | options
    elif _is_alibi(method):
        if "target" in inspect.signature(method.explain).parameters:
            options = {"target": setting.judge.target} | options
        method = partial(_ask_alibi, method)
    return partial(_row_by_row, partial(_ask_function, partial(method, **options), setting))


def is_built(method: Any) -> bool:
    """Whether its set-up is done already, and so cannot be timed."""
    return hasattr(method, "laws_") if isinstance(method, Explainer) else not isinstance(method, Method | type)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _is_dice(method: Any) -> bool:
    return hasattr(method, "generate_counterfactuals") and hasattr(method, "data_interface")


def _is_alibi(method: Any) -> bool:
    return hasattr(method, "explain") and hasattr(method, "meta")


def _set_up_explainer(explainer: Explainer, options: dict[str, Any], setting: Setting, time_limit: float) -> Ask:
    if not is_built(explainer):
        explainer.fit(setting.train, **setting.roles)

    def ask(rows: Rows) -> Reply:
        with deadline(time_limit * len(rows)):
            result = explainer.explain(rows.frame(), **{"target": setting.judge.target} | options)
        return Reply(result.counterfactuals.set_axis(result.positions), findings_of(result).answers.reasons)

    answers_in_batches = type(explainer).rows_at_once is not Explainer.rows_at_once
    return ask if answers_in_batches or time_limit == math.inf else partial(_row_by_row, ask)


def _row_by_row(ask: Ask, rows: Rows) -> Reply:
    """Ask about each row alone, so that a failure or a delay costs no other row."""
    replies = []
    for position in range(len(rows)):
        try:
            replies.append(ask(rows.take(np.array([position]))))
        except Exception as error:
            replies.append(Reply(no_answers(rows), {0: f"the method failed with {describe(error)}"}))
    return Reply.join(replies, starts=range(len(rows)))


def _ask_function(answer: Callable[[pd.DataFrame], Any], setting: Setting, row: Rows) -> Reply:
    with quiet_and_seeded(setting.random_state), deadline(setting.time_limit):
        found = answer(row.as_trained())
    if found is None or not len(found):
        return Reply(no_answers(row), {})
    best, _ = setting.judge.best_answers(row, as_frame(found, row.table.names).head(1).set_axis(row.index))
    return Reply(best.as_trained(), {})


def no_answers(rows: Rows) -> pd.DataFrame:
    return rows.take(np.empty(0, int)).as_trained()


def _dice_goal(judge: Judge) -> dict[str, Any]:
    if judge.scorer.kind == "regressor":
        return {"desired_range": list(judge.target)}
    label = judge.target.label if isinstance(judge.target, Target) else judge.target
    return {} if label is None else {"desired_class": judge.scorer.classes.index(label)}


def _ask_dice(dice: Any, row: pd.DataFrame, **options: Any) -> pd.DataFrame | None:
    names = list(dice.data_interface.feature_names)
    (examples,) = dice.generate_counterfactuals(row[names], **{"total_CFs": 1} | options).cf_examples_list
    shown = [found for found in (examples.final_cfs_df_sparse, examples.final_cfs_df) if found is not None]
    return shown[0][names] if shown else None


def _ask_alibi(explainer: Any, row: pd.DataFrame, **options: Any) -> Any:
    found = explainer.explain(row.to_numpy(), **options).data.get("cf")
    return found["X"] if found else None
