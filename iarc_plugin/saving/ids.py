"""Takes the ids and the free text that nothing reads out of a training table, and puts stand-ins in their place."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.models import Model, Scorer
from iarc_plugin.models.calls import Caller
from iarc_plugin.models.quiet import quietly
from iarc_plugin.saving import cells
from iarc_plugin.saving.digests import digest
from iarc_plugin.saving.training import SavedTable, described
from iarc_plugin.tables import Rows, Table
from iarc_plugin.tables.frames import array_of

_SMALL_NUMBERS = 100  # Every dtype of numbers holds so many.
_ROUNDING, _NOISE_FACTOR = 1e-7, 1.25  # An output is the same within this share of its spread, or of its own noise.


def without_ids(scorer: Scorer, features: np.ndarray) -> dict[str, Any]:
    """The table as `described`, less the ignored columns and the marked features that the model can spare."""
    saved = described(scorer.table)
    names = [scorer.table.features[j].name for j in np.flatnonzero(features)]
    is_candidate = [c["role"] == "ignored" or c["name"] in names for c in saved["columns"]]
    candidates = [k for k, column in enumerate(saved["columns"]) if is_candidate[k] and not column["left_out"]]
    if not candidates:
        return saved
    is_as_usual = _comparer(scorer.model, scorer.table.sample)
    groups = [candidates]
    while groups:  # Most models read none of them, and then one trial settles it.
        group = groups.pop()
        trial = _leaving_out(saved, group)
        if is_as_usual(SavedTable(trial).sample):
            saved = trial
        elif len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return saved


def without(table: Table, names: list[Hashable]) -> dict[str, Any]:
    """The table as `described`, with stand-ins for some columns."""
    saved = described(table)
    return _leaving_out(saved, [k for k, c in enumerate(saved["columns"]) if c["name"] in names and not c["left_out"]])


def check_unread(model: Model, table: Table) -> None:
    """Raise if a model is seen to read a column that was left out, of which it would judge only the stand-ins."""
    if not (isinstance(table, SavedTable) and table.left_out):
        return
    turned = described(table)
    for column in turned["columns"]:
        column["cells"] = column["cells"][::-1] if column["left_out"] else column["cells"]
    try:
        is_as_usual = _comparer(model, table.sample)
    except ValueError as error:
        raise ValueError(f"{error}. The saved explainer has only stand-ins for {table.left_out}.") from error
    if not is_as_usual(SavedTable(turned).sample):
        raise ValueError(
            f"This model reads one of the columns {table.left_out}. They were not saved, since the earlier model read "
            "none of them. Fit a new explainer on the training table."
        )


def _comparer(model: Model, sample: Rows) -> Callable[[Rows], bool]:
    """A test of whether the model says of another version of the sample what it says of the sample."""

    def outputs(rows: Rows) -> np.ndarray:
        with quietly():
            caller = Caller(model, rows)
        return np.nan_to_num(caller.sample_scores, nan=0, posinf=0, neginf=0)

    usual = outputs(sample)
    noise = np.abs(outputs(sample) - usual).mean()

    def is_as_usual(rows: Rows) -> bool:
        try:
            return bool(np.abs(outputs(rows) - usual).mean() <= _NOISE_FACTOR * noise + _ROUNDING * usual.std())
        except ValueError:
            return False

    return is_as_usual


def _leaving_out(saved: dict[str, Any], positions: list[int]) -> dict[str, Any]:
    columns, library = list(saved["columns"]), saved["library"]
    low, high = saved["low"].copy(), saved["high"].copy()
    feature_at = np.cumsum([column["role"] != "ignored" for column in columns]) - 1
    for k in positions:
        replace = {"ignored": _with_stand_ins, "categorical": _with_digests, "integer": _with_ranks}
        column = columns[k] = columns[k] | replace[columns[k]["role"]](columns[k]) | {"left_out": True}
        if column["role"] == "integer":
            low[feature_at[k]], high[feature_at[k]] = pd.Series(column["cells"]).agg(["min", "max"])
        native = library.get("dtypes", {}).get(column["name"], {}).get("name")
        if native == "Enum" or (native and column["role"] == "categorical"):  # An Enum lists its labels.
            library = library | {"dtypes": library["dtypes"] | {column["name"]: {"name": "String"}}}
    return saved | {"columns": columns, "library": library, "low": low, "high": high}


def _with_stand_ins(column: dict[str, Any]) -> dict[str, Any]:
    """Made-up cells of the same type. They vary where they can, so that a model that reads them gives itself away."""
    dtype, steps = column["dtype"], pd.Series(np.arange(len(column["cells"])))
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = np.dtype(object)
    if dtype.kind in "biuf":
        made_up = (steps % _SMALL_NUMBERS).astype(dtype)
    elif isinstance(dtype, pd.DatetimeTZDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "Mm"):
        made_up = steps.astype("int64").mul(25 * 3600).astype(f"{dtype.kind}8[s]")  # Both the day and the hour move.
        made_up = (made_up.dt.tz_localize("UTC") if hasattr(dtype, "tz") else made_up).astype(dtype)
    elif types.infer_dtype(np.asarray(column["cells"], dtype=object)) == "string":
        made_up = ("left out " + steps.astype(str)).astype(dtype)
    else:
        made_up = pd.Series([None] * len(steps), dtype=dtype)
    return {"dtype": dtype, "cells": array_of(made_up)}


def _with_digests(column: dict[str, Any]) -> dict[str, Any]:
    salt = secrets.token_hex(16)
    digests = {label: digest(label, salt) for label in column["categories"]}
    sample = cells.objects([digests.get(cell) for cell in column["cells"]])
    categories = pd.Index(list(digests.values()), dtype=object)
    return {"dtype": sample.dtype, "cells": sample, "categories": categories, "salt": salt}


def _with_ranks(column: dict[str, Any]) -> dict[str, Any]:
    """Each serial number's place among the others. These are serial numbers still, so `fit` treats them alike."""
    ranks = pd.Series(column["cells"]).rank(method="dense") - 1
    return {"cells": array_of(ranks.astype(column["dtype"]))}
