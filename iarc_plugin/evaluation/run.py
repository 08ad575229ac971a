"""Several methods on the same rows, under one judge."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from iarc_plugin import plugins
from iarc_plugin.evaluation.comparison import TIMES, Comparison, Entry
from iarc_plugin.evaluation.contenders import Ask, Reply, Setting, can_join, describe, is_built, no_answers, set_up
from iarc_plugin.evaluation.guards import quiet_and_seeded
from iarc_plugin.evaluation.judge import Judge
from iarc_plugin.evaluation.refit import refitted
from iarc_plugin.evaluation.truth import TRUTH_FIGURES, read_clean, truth_scores
from iarc_plugin.explainers.arguments import check_random_state, check_time_limit
from iarc_plugin.laws import CausalModel
from iarc_plugin.models import Scorer, wrap
from iarc_plugin.plugins import Method
from iarc_plugin.tables import Constraints, Rows
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import listed

TIME_LIMIT = 60.0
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
    clean: Any = None,
    labels: Any = None,
    refit: bool | None = None,
    time_limit: float | None = None,
    random_state: int | None = 0,
    progress: bool = True,
    **series_options: Any,
) -> Any:
    """Run each method on `rows`, and score its answers with one independent `Judge`.

    Parameters
    ----------
    detector : a fitted detector, classifier or regressor, as `IARC` takes it.
    train : the training table.
    rows : the rows to explain. Those that the model accepts already are left out.
    methods : a list, or a dict from labels, of registered names; IARC, DiCE or Alibi explainers that are already
        built; and functions from a one-row DataFrame to its answer. Left out: every registered one that loads,
        but for "exact", which suits only tree models and may take its whole time limit.
    causal_model : the laws that methods are built with and judged by. Left out, no answer is judged unlawful.
    constraints : what may change, and how. An answer that breaks them is not usable.
    categorical, ignore : numeric columns that are codes, and columns that never change, as in `IARC.fit`.
    target : what a classifier or a regressor is to say of an answer, as in `IARC.explain`.
    options : for each label, more arguments of its constructor, or of the call to one that is already built.
    clean : each row as it was before its fault. With it come the figures `exact`, `left` and `restored`.
    labels : the outcome of each training row, which a classifier or a regressor needs to be trained again.
    refit : whether to train a copy of the model again, for the figure `survive`. Left out, that is done where it can
        be, and the printed comparison says why not. With True, or with `labels`, a failure is an error.
    time_limit : the seconds on the clock that a method may spend on a row; 60 if left out. A late answer never
        counts. A late method is also stopped, except on Windows, outside the main thread, or in compiled code.
    random_state : the seed of the methods that are built here, and of the refit.
    progress : whether work that takes more than two seconds shows a progress bar.
    series_options : further arguments of `iarc_plugin.timeseries.compare_series`. It takes over for time series, and
        any argument above that it does not have is refused.

    Returns
    -------
    A `Comparison`, whose `table` has one line a method; for time series, a `SeriesComparison`.

    >>> from iarc_plugin import Detector
    >>> detector, train = Detector(lambda rows: rows["x"], threshold=8), pd.DataFrame({"x": range(10)})
    >>> comparison = compare(detector, train, {"x": [12, 20]}, {"halve": lambda row: row // 2})
    >>> comparison.table["valid"].item()
    0.5
    """
    if methods is not None and not isinstance(methods, Mapping):
        methods = [methods] if isinstance(methods, str) or not isinstance(methods, Iterable) else list(methods)
    roles = {"categorical": listed(categorical), "ignore": listed(ignore)}
    if _is_for_series(methods, rows):
        optional = {"causal_model": causal_model, "constraints": constraints, "target": target, "options": options}
        optional |= {"clean": clean, "labels": labels, "refit": refit, "time_limit": time_limit}
        optional |= {role: names or None for role, names in roles.items()}
        given = {name: value for name, value in optional.items() if value is not None}
        return _compare_series(detector, train, rows, methods, random_state, progress, given | series_options)
    chosen = _chosen(methods)
    time_limit = TIME_LIMIT if time_limit is None else time_limit
    _check_arguments(time_limit, random_state, refit, labels, series_options)
    own = {find(label, list(chosen), "compared method"): dict(given) for label, given in (options or {}).items()}
    seed = int(np.random.default_rng().integers(2**31)) if random_state is None else random_state

    judge = Judge(detector, train, causal_model, constraints, target=target, **roles)
    read = judge.table.read(rows)
    flagged = np.flatnonzero(judge.flags(read))
    if not len(flagged):
        raise ValueError(f"There is nothing to explain: the model flags none of the {len(read):,} rows")
    truth = None if clean is None else read_clean(judge, read, clean)
    setting = Setting(detector, train, causal_model, constraints, roles, time_limit, seed, progress, judge)
    retrained, notes = _retrained(setting, labels, refit)
    notes += [] if judge.checks else ["No laws were given, so none were judged: pass `causal_model`."]

    entries = {}
    for label, method in tqdm(chosen.items(), unit="method", delay=2, leave=False, disable=not progress):
        reply, times = _run(method, own.get(label, {}), setting, read.take(flagged))
        answers, owner = judge.first_answers(read, reply.answers, flagged[reply.answers.index.to_numpy(int)])
        scores = judge.score_rows(read, answers, owner)
        if retrained is not None:
            scores["survive"] = np.where(scores["valid"], judge.accepted(read, answers, owner, retrained), np.nan)
        if truth is not None:
            scores[TRUTH_FIGURES] = truth_scores(judge, read, answers, owner, truth).to_numpy()
        reasons = {int(flagged[position]): reason for position, reason in reply.reasons.items()}
        entries[label] = Entry(answers, owner, scores, reasons, times)
    return Comparison(read, entries, notes)


def timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """The work's result, and its processor time in milliseconds."""
    start = time.process_time()
    return work(*arguments), 1e3 * (time.process_time() - start)


def _check_arguments(time_limit: Any, random_state: Any, refit: Any, labels: Any, unknown: dict[str, Any]) -> None:
    if unknown:
        raise TypeError(f"compare has no argument {min(unknown)!r}; a method's own go in `options`")
    check_time_limit(time_limit)
    check_random_state(random_state)
    if not isinstance(refit, bool | None):
        raise TypeError(f"refit is True, False or None, not {refit!r:.60}")
    if refit is False and labels is not None:
        raise ValueError("labels serve only to train the model again, which refit=False rules out")


def _retrained(setting: Setting, labels: Any, refit: bool | None) -> tuple[Scorer | None, list[str]]:
    """The model trained again, or else a note that says why it was not."""
    if refit is False:
        return None, []
    first = setting.judge.scorer
    try:
        if labels is None and first.kind != "detector":
            raise TypeError(f"a {first.kind} needs `labels`, the outcome of each training row")
        with quiet_and_seeded(setting.random_state):
            model = refitted(setting.detector, setting.train, labels, setting.random_state)
            second = Scorer(wrap(model), setting.judge.table)
        if second.classes != first.classes:
            raise ValueError(f"the model has the classes {first.classes}, but its refit has {second.classes}")
    except Exception as error:
        if refit or labels is not None:
            raise ValueError(f"The model cannot be trained again: {error}") from error
        return None, [f"Survival under a refit was not measured: {error}"]
    return second, []


def _compare_series(
    model: Any, train: Any, series: Any, methods: Any, seed: int | None, progress: bool, given: dict[str, Any]
) -> Any:
    from iarc_plugin.timeseries import compare_series  # It may need torch, which tables do not.

    if refused := given.keys() - inspect.signature(compare_series).parameters.keys():
        raise TypeError(f"Methods for time series do not take the argument {min(refused)!r}")
    return compare_series(model, train, series, methods, random_state=seed, progress=progress, **given)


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
        offered = plugins.methods("table")
        return {name: method for name, method in offered.items() if method.by_default and _loads(method)}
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
    return Reply.join([first, rest], starts=[0, 1]), first_ms + rest_ms, first_ms
