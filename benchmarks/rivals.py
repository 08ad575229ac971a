"""Each contender of the benchmark, called as its own users would call it.

A contender takes a cell and a seed, does its set-up, and returns a function from rows to a table of their answers.
"""

from __future__ import annotations

import contextlib
import copy
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import iarc_plugin
from benchmarks.cells import Cell
from iarc_plugin.evaluation.guards import quiet_and_seeded

SECONDS_A_ROW = 3

Explain = Callable[[pd.DataFrame], Any]


class Meter:
    """Counts the calls to a copy of a detector, which keeps its type, and ends them at a deadline."""

    def __init__(self, detector: Any) -> None:
        self.detector = copy.deepcopy(detector)
        # Both `predict` and `decision_function` pass through this method, and stay the library's own.
        part, name = (self.detector[0], "transform") if hasattr(detector, "steps") else (self.detector, "score_samples")
        setattr(part, name, partial(self._counted, getattr(part, name)))
        self.calls = self.rows = 0
        self.deadline = np.inf

    def __call__(self, batch: Any) -> np.ndarray:
        return self.detector.decision_function(batch)

    def _counted(self, method: Callable[[Any], np.ndarray], batch: Any) -> np.ndarray:
        if time.process_time() > self.deadline:
            raise TimeoutError
        self.calls, self.rows = self.calls + 1, self.rows + len(batch)
        return method(batch)


class TwoClasses:
    """The detector as a lean classifier: bare arrays in, one call, and class 1 for an anomaly."""

    def __init__(self, meter: Meter, train: pd.DataFrame) -> None:
        first = meter.detector[0] if hasattr(meter.detector, "steps") else meter.detector
        del first.feature_names_in_  # As if it had been fitted on arrays, which spares the checks of a DataFrame.
        self.meter = meter
        self.scores = meter(train.to_numpy(float))
        self.depth = np.median(self.scores[self.scores >= 0])

    def predict_proba(self, batch: Any) -> np.ndarray:
        # A curve with heavy tails: a sigmoid is flat at far anomalies, and would leave a rival nothing to follow.
        normal = 0.5 + np.arctan(self.meter(np.asarray(batch, dtype=float)) / self.depth) / np.pi
        return np.column_stack([normal, 1 - normal])

    def predict(self, batch: Any) -> np.ndarray:
        return self.predict_proba(batch).argmax(axis=1)


def ours(
    cell: Cell,
    meter: Meter,
    seed: int,
    name: str = "iarc",
    graph: bool = True,
    hidden: bool = False,
    reads_why: bool = False,
    **options: Any,
) -> Explain:
    detector = iarc_plugin.Detector(lambda rows: -meter(rows), threshold=0) if hidden else meter.detector
    method = iarc_plugin.methods()[name].load()
    explainer = method(detector, cell.causal_model if graph else None, random_state=seed, progress=False, **options)
    explainer.fit(cell.train)

    def explain(rows: pd.DataFrame) -> pd.DataFrame:
        result = explainer.explain(rows)
        if reads_why:
            result.status["why"]
        return result.counterfactuals

    return explain


def nice(cell: Cell, meter: Meter, seed: int, unit: str = "std") -> Explain:
    """Standard deviations are the judge's own unit, which serves NICE better than its default, "minmax"."""
    from nice import NICE

    model = TwoClasses(meter, cell.train)
    explainer = NICE(
        model.predict_proba,
        cell.train.to_numpy(float, copy=True),
        cat_feat=[],
        optimization="proximity",
        justified_cf=False,
        num_normalization=unit,
    )

    def explain(rows: pd.DataFrame) -> np.ndarray:
        return _each(meter, lambda row: explainer.explain(row[None])[0], list(rows.to_numpy(float, copy=True)))

    return explain


def dice(cell: Cell, meter: Meter, seed: int, method: str) -> Explain:
    import dice_ml

    model, names = TwoClasses(meter, cell.train), list(cell.train)
    table = cell.train.assign(anomalous=(model.scores < 0).astype(int))
    data = dice_ml.Data(dataframe=table, continuous_features=names, outcome_name="anomalous")
    explainer = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=method)
    options = {"random_seed": seed} if method == "random" else {}

    def answer(row: pd.DataFrame) -> np.ndarray:
        examples = explainer.generate_counterfactuals(row, 1, desired_class=0, **options).cf_examples_list[0]
        best = examples.final_cfs_df if examples.final_cfs_df_sparse is None else examples.final_cfs_df_sparse
        return best[names].to_numpy(float)[0]

    def explain(rows: pd.DataFrame) -> np.ndarray:
        with quiet_and_seeded(seed):
            return _each(meter, answer, [rows.iloc[[position]] for position in range(len(rows))])

    return explain


def _each(meter: Meter, answer: Callable[[Any], np.ndarray], rows: list[Any]) -> np.ndarray:
    """A row on which a rival raises or runs out of time has no answer."""
    answers = np.full((len(rows), rows[0].shape[-1]), np.nan)
    for position, row in enumerate(rows):
        meter.deadline = time.process_time() + SECONDS_A_ROW
        with contextlib.suppress(Exception):
            answers[position] = answer(row)
    return answers


CONTENDERS: dict[str, Callable[[Cell, Meter, int], Explain]] = {
    "iarc": partial(ours, reads_why=True),
    "iarc-answers-only": ours,
    "iarc-nearest": partial(ours, prefer="nearest"),
    "iarc-no-graph": partial(ours, graph=False),
    "iarc-black-box": partial(ours, hidden=True, prefer="nearest"),
    "nice": nice,
    "nice-minmax": partial(nice, unit="minmax"),
    **{f"dice-{method}": partial(dice, method=method) for method in ("random", "genetic", "kdtree")},
}


def contender(name: str) -> Callable[[Cell, Meter, int], Explain]:
    """One of `CONTENDERS`, or any other registered method."""
    return CONTENDERS.get(name) or partial(ours, name=name)
