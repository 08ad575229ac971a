"""Ctrl-C or a dead worker costs only the rows that were not finished."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel, Detector, Explainer

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (400, 2)).round(1), columns=["a", "b"])
HIGH = Detector(lambda rows: rows["a"], 57)
FLAGGED = TRAIN[TRAIN["a"] > 57]


def interrupted_at(call, function):
    """Run a function with Ctrl-C at the start of its so-manyth call of our code. Return its result and the calls."""
    calls = 0

    def trace(frame, event, argument):
        nonlocal calls
        if frame.f_globals.get("__name__", "").startswith("iarc_plugin") and "<" not in frame.f_code.co_name:
            calls += 1
            if calls == call:
                raise KeyboardInterrupt

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(), calls
    finally:
        sys.settrace(earlier)


@pytest.mark.parametrize("detector", [HIGH, None], ids=["detector", "no detector"])
def test_an_interrupt_at_any_moment_leaves_a_result(detector):
    rows = pd.concat([FLAGGED.head(3) * [10, 1], TRAIN.head(2)])
    explainer = IARC(detector).fit(TRAIN)
    explainer.explain(rows)
    whole, calls = interrupted_at(0, lambda: explainer.explain(rows))
    for call in np.linspace(20, calls, 25).astype(int):
        with pytest.warns(UserWarning, match="Interrupted"):
            result, _ = interrupted_at(call, lambda: explainer.explain(rows))
        status, answers = result.status, result.counterfactuals
        assert ((status["status"] == whole.status["status"]) | (status["reason"] == "interrupted")).all()
        assert (answers["a"] <= (57 if detector else 70)).all() and len(answers) == (status["status"] == "found").sum()
    assert len(answers) == 3


def test_an_interrupt_that_compiled_code_reports_as_an_error_stops_the_job():
    class Compiled(Explainer):
        def propose(self, query):
            if query.frame["a"].item() == FLAGGED["a"].iloc[1]:
                raise SystemError("returned a result with an exception set") from KeyboardInterrupt()
            return query.frame.assign(a=50.0)

    with pytest.warns(UserWarning, match="Interrupted"):
        status = Compiled(HIGH).fit(TRAIN).explain(FLAGGED.head(3)).status
    assert status["reason"].tolist() == ["", "interrupted", "interrupted"]


def test_a_worker_that_dies_at_once_costs_only_its_own_chunk():
    rows, parent = FLAGGED.head(16).copy(), os.getpid()
    rows.iloc[0, 1] = 17

    def score(batch):
        if os.getpid() != parent and (batch["b"] == 17).any():
            os._exit(1)
        return batch["a"]

    with pytest.warns(UserWarning, match="A worker process died"):
        status = IARC(Detector(score, 57), CausalModel([]), n_jobs=2).fit(TRAIN).explain(rows).status
    assert status["reason"].iloc[:2].eq("a worker process died").all() and status["status"].iloc[2:].eq("found").all()
