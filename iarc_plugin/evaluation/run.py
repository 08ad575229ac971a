"""Several methods on the same rows, under one judge."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from iarc_plugin import plugins
from iarc_plugin.causal import CausalModel
from iarc_plugin.evaluation.comparison import TIMES, Comparison, Entry
from iarc_plugin.evaluation.contenders import Ask, Reply, Setting, can_join, describe, is_built, no_answers, set_up
from iarc_plugin.evaluation.judge import Judge
from iarc_plugin.plugins import Method
from iarc_plugin.tables import Constraints, Rows
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import listed

ROWS_ALONE = 3
SLOW_MS = 500  # Beside such a time a warm-up is lost in the noise, so no row is explained twice.

T = TypeVar("T")


def compare(
    detector: Any,
    train: Any,
    rows: Any,
    methods: Any = None,
    causal_model: CausalModel | None = None,
    *,
    constraints: Constraints | None = None,
    categorical: Iterable[Hashable] = (),
    ignore: Iterable[Hashable] = (),
    target: Any = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    time_limit: float = 60.0,
    random_state: int | None = 0,
    progress: bool = True,
    **series_options: Any,
) -> Any:
    """Run each method on `rows`, and score its answers with one independent `Judge`. Returns a `Comparison`.

    Parameters
    ----------
    methods : a list, or a dict from labels, of registered names; IARC, DiCE or Alibi explainers that are already
        built; and functions from a one-row DataFrame to its answer. Left out: every registered one that loads.
    causal_model : the laws that methods are given and judged by. Left out, no answer is judged unlawful.
    options : for each label, more arguments of its constructor, or of the call to one that is already built.
    time_limit : the seconds that a method may spend on a row.

    The other arguments are those of `IARC`, its `fit` and its `explain`. Methods for time series go to
    `iarc_plugin.timeseries.compare_series`, with `series_options`.
    """
    if methods is not None and not isinstance(methods, Mapping):
        methods = [methods] if isinstance(methods, str) or not isinstance(methods, Iterable) else list(methods)
    if _is_for_series(methods, rows):
        from iarc_plugin.timeseries import compare_series

        if causal_model is not None or constraints or categorical or ignore or target is not None or options:
            raise TypeError("Methods for time series take only `random_state` and the arguments of `compare_series`")
        return compare_series(detector, train, rows, methods, random_state=random_state or 0, **series_options)
    chosen = _chosen(methods)
    if series_options:
        raise TypeError(f"compare has no argument {min(series_options)!r}; a method's own go in `options`")
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise ValueError(f"time_limit is a positive number of seconds, not {time_limit!r}")
    own = {find(label, list(chosen), "compared method"): dict(given) for label, given in (options or {}).items()}

    roles = {"categorical": listed(categorical), "ignore": listed(ignore)}
    judge = Judge(detector, train, causal_model, constraints, target=target, **roles)
    read = judge.table.read(rows)
    flagged = np.flatnonzero(judge.flags(read))
    if not len(flagged):
        raise ValueError(f"There is nothing to explain: the model flags none of the {len(read):,} rows")
    setting = Setting(detector, train, causal_model, constraints, roles, time_limit, random_state, progress, judge)
    entries = {}
    for label, method in tqdm(chosen.items(), unit="method", delay=2, leave=False, disable=not progress):
        reply, times = _run(method, own.get(label, {}), setting, read.take(flagged))
        answers, owner = judge.first_answers(read, reply.answers, flagged[reply.answers.index.to_numpy(int)])
        reasons = {int(flagged[position]): reason for position, reason in reply.reasons.items()}
        entries[label] = Entry(answers, owner, judge.score_rows(read, answers, owner), reasons, times)
    return Comparison(read, entries, has_laws=bool(judge.checks))


def timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """The work's result, and its processor time in milliseconds."""
    start = time.process_time()
    return work(*arguments), 1e3 * (time.process_time() - start)


def _is_for_series(methods: Any, rows: Any) -> bool:
    given = methods.values() if isinstance(methods, Mapping) else methods or ()
    kinds = {_registered(name).kind for name in given if isinstance(name, str)}
    if len(kinds) > 1:
        raise ValueError("Methods for tables and for time series cannot be compared with each other")
    if kinds or any(hasattr(method, "needs_gradients") for method in given):
        return "table" not in kinds
    parts = list(rows.values()) if isinstance(rows, Mapping) else rows if isinstance(rows, list | tuple) else []
    return getattr(rows, "ndim", 2) == 3 or any(len(getattr(part, "shape", ())) == 2 for part in parts[:1])


def _registered(name: str) -> Method:
    registered = plugins.methods()
    return registered[str(find(name, list(registered), "method"))]


def _chosen(methods: Any) -> dict[str, Any]:
    """Each method by its label; a registered one as its `Method`."""
    if methods is None:
        return {name: method for name, method in plugins.methods("table").items() if _loads(method)}
    labelled = methods.items() if isinstance(methods, Mapping) else ((None, method) for method in methods)
    chosen: dict[str, Any] = {}
    for label, method in labelled:
        if isinstance(method, str):
            method = _registered(method)
        elif not can_join(method):
            raise TypeError(f"A method is a name, an IARC, DiCE or Alibi explainer, or a function, not {method!r:.60}")
        name = method.name if isinstance(method, Method) else getattr(method, "__name__", type(method).__name__)
        label = name if label is None else label
        if label in chosen:
            raise ValueError(f"Two methods are called {label!r}. Pass a dict, with a label for each.")
        chosen[label] = method
    if not chosen:
        raise ValueError("There is no method to compare")
    return chosen


def _loads(method: Method) -> bool:
    with suppress(Exception):
        method.load()
        return True
    return False


def _run(method: Any, options: dict[str, Any], setting: Setting, rows: Rows) -> tuple[Reply, pd.Series]:
    """A method's reply and its times. One that fails as a whole has that as its reason for every row."""
    times = pd.Series(np.nan, TIMES)
    try:
        if isinstance(method, Method):
            method.load()  # An import is no part of the set-up's time.
        with threadpool_limits(1):
            ask, fit_ms = timed(set_up, method, options, setting)
            times["fit_ms"] = np.nan if is_built(method) else fit_ms
            reply, ms, times["one_row_ms"] = _timed_reply(ask, rows)
        times["ms"] = ms / len(rows)
    except Exception as error:
        reply = Reply(no_answers(rows), dict.fromkeys(range(len(rows)), f"the method cannot run: {describe(error)}"))
    return reply, times


def _timed_reply(ask: Ask, rows: Rows) -> tuple[Reply, float, float]:
    """The reply for all rows, its time, and that of one row alone."""
    alone = [rows.take(np.array([position])) for position in range(min(ROWS_ALONE, len(rows)))]
    first, first_ms = timed(ask, alone[0])
    if first_ms <= SLOW_MS:
        return *timed(ask, rows), float(np.mean([timed(ask, row)[1] for row in alone]))
    if len(rows) == 1:
        return first, first_ms, first_ms
    rest, rest_ms = timed(ask, rows.take(np.arange(1, len(rows))))
    answers = [part for part in (first.answers, rest.answers.set_axis(rest.answers.index + 1)) if len(part)]
    reasons = first.reasons | {position + 1: reason for position, reason in rest.reasons.items()}
    return Reply(pd.concat(answers or [first.answers]), reasons), first_ms + rest_ms, first_ms
