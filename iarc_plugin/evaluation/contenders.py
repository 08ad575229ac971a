"""Whatever can join a comparison, brought to one form: a function from rows to a reply."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.causal import CausalModel
from iarc_plugin.evaluation.guards import quiet_and_seeded, within
from iarc_plugin.evaluation.judge import Judge
from iarc_plugin.explainer import Explainer
from iarc_plugin.models import Target
from iarc_plugin.plugins import Method
from iarc_plugin.tables import Constraints, Rows, as_frame


@dataclass(frozen=True)
class Reply:
    answers: pd.DataFrame  # indexed by the position of each answer's row, the best first
    reasons: dict[int, str]  # by position: why there is no answer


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
    random_state: int | None
    progress: bool
    judge: Judge


def can_join(method: Any) -> bool:
    return isinstance(method, Explainer) or _is_dice(method) or _is_alibi(method) or callable(method)


def set_up(method: Any, options: dict[str, Any], setting: Setting) -> Ask:
    """Build and fit what is not yet. `options` go to a class's constructor, or to each call of anything else."""
    if isinstance(method, Method | type):
        build = method.load() if isinstance(method, Method) else method
        shared = ["causal_model", "constraints", "random_state", "progress"]
        shared += ["time_limit"] * ("time_limit" in inspect.signature(build).parameters)
        method = build(setting.detector, **{name: getattr(setting, name) for name in shared} | options)
        options = {}
    if isinstance(method, Explainer):
        explainer: Any = copy(method)
        if not is_built(explainer):
            explainer.fit(setting.train, **setting.roles)
        if not hasattr(explainer, "time_limit"):
            explainer.propose = partial(within, setting.time_limit, explainer.propose)
        return partial(_ask_explainer, explainer, {"target": setting.judge.target} | options)
    if _is_dice(method):
        method, options = partial(_ask_dice, method), _dice_goal(setting.judge) | options
    elif _is_alibi(method):
        if "target" in inspect.signature(method.explain).parameters:
            options = {"target": setting.judge.target} | options
        method = partial(_ask_alibi, method)
    return partial(_ask_each, partial(method, **options), setting)


def is_built(method: Any) -> bool:
    """Whether its set-up is done already, and so cannot be timed."""
    return hasattr(method, "laws_") if isinstance(method, Explainer) else not isinstance(method, Method | type)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _is_dice(method: Any) -> bool:
    return hasattr(method, "generate_counterfactuals") and hasattr(method, "data_interface")


def _is_alibi(method: Any) -> bool:
    return hasattr(method, "explain") and hasattr(method, "meta")


def _ask_explainer(explainer: Explainer, options: dict[str, Any], rows: Rows) -> Reply:
    result = explainer.explain(rows.frame(), **options)
    return Reply(result.counterfactuals.set_axis(result.positions), result.answers.reasons)


def _ask_each(answer: Callable[[pd.DataFrame], Any], setting: Setting, rows: Rows) -> Reply:
    """One row at a time, so that a failure costs no other row."""
    table, answers, reasons = rows.table, [], {}
    for position in range(len(rows)):
        row = rows.take(np.array([position]))
        try:
            with quiet_and_seeded(setting.random_state or 0):
                found = within(setting.time_limit, answer, row.as_trained())
            if found is not None and len(found):
                best, _ = setting.judge.best_answers(row, as_frame(found, table.names).head(1).set_axis(row.index))
                answers.append(best.as_trained().set_axis([position] * len(best)))
        except Exception as error:
            reasons[position] = f"the method failed with {describe(error)}"
    return Reply(pd.concat(answers) if answers else no_answers(rows), reasons)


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
