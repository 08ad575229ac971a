"""Wachter's method, as Alibi's `Counterfactual` implements it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import tensorflow.compat.v1 as tf
from alibi.explainers.counterfactual import Counterfactual, logger

from iarc_hosts.baseline import Baseline, Problem
from iarc_plugin.search.query import Query

# Any probability from 0.5 to 1 counts as found, and the gradient's step is wide enough to see a tree's splits.
_DEFAULTS = {"target_class": 0, "target_proba": 0.75, "tol": 0.25, "eps": 0.1, "max_iter": 500}


class Wachter(Baseline):
    """Gradient descent on the numeric features; categories stay as they are.

    The parameters are those of `Baseline`, and its `options` go to Alibi's `Counterfactual`.
    """

    def learn(self) -> None:
        """Check the options; there is nothing to learn."""
        self._check_options(Counterfactual)

    def propose(self, query: Query) -> pd.DataFrame | None:
        """Every accepted point of the descent, the nearest first."""
        problem = Problem(query, self.normal_, self.time_limit)
        free = np.flatnonzero(problem.free & ~self.table_.categorical)
        if not len(free):
            return None
        # A gradient needs values between the whole numbers.
        whole = {column.name: float for column in self.table_.features if column.role == "integer"}
        problem.query = replace(query, rows=self.table_.read(query.frame.astype(whole)))

        def points(moved: np.ndarray) -> np.ndarray:
            full = np.tile(problem.start, (len(moved), 1))
            full[:, free] = moved
            return full

        @lru_cache(maxsize=2)  # Alibi asks about each point three times.
        def chances(moved: bytes) -> np.ndarray:
            return problem.chances(problem.values(points(np.frombuffer(moved).reshape(-1, len(free))), rounded=False))

        def predict(moved: np.ndarray) -> np.ndarray:
            return chances(moved.astype(float).tobytes())

        # The ranges are constants of TensorFlow's graph, so each row needs its own.
        ranges = problem.low[None, free].astype(np.float32), problem.high[None, free].astype(np.float32)
        with _counterfactual(predict, len(free), {"feature_range": ranges, **_DEFAULTS, **self.options}) as search:
            try:
                rounds = search.explain(problem.start[None, free]).all
            except TimeoutError:
                rounds = search.return_dict["all"]
                if not any(rounds.values()):
                    raise
        # Rounding may spoil the nearest point, so the further ones follow it.
        found = sorted((step for steps in rounds.values() for step in steps), key=lambda step: step["distance"])
        problem.query = query
        return problem.frame(points(np.vstack([step["X"] for step in found]))).drop_duplicates() if found else None


@contextmanager
def _counterfactual(predict: Callable[..., Any], width: int, options: dict[str, Any]) -> Iterator[Counterfactual]:
    """A graph of its own gives Alibi TensorFlow 1's behaviour, with no process-wide switch."""

    def silent(record: logging.LogRecord) -> bool:
        return False

    calling_thread_only = tf.ConfigProto(inter_op_parallelism_threads=-1, device_count={"GPU": 0})
    with closing(tf.Session(graph=tf.Graph(), config=calling_thread_only)) as session:
        # The user's model may be eager TensorFlow, so it is never called inside this graph.
        with session.graph.as_default(), session.as_default():
            search = Counterfactual(lambda _: np.zeros((1, 2)), (1, width), sess=session, **options)
        search.predict_fn = predict
        logger.addFilter(silent)
        try:
            yield search
        finally:
            logger.removeFilter(silent)
