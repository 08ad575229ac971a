"""A host's own method as a plugin: it gets standardised numbers, a two-class model and a time limit."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from iarc_hosts.models import two_classes
from iarc_plugin import CausalModel, Constraints, Explainer, Query
from iarc_plugin.explainers.arguments import check_time_limit
from iarc_plugin.tables import Normal
from iarc_plugin.tables.frames import find

_ROWS_BETWEEN_CHECKS = 32  # For a model that must score each row in a call of its own.


class Baseline(Explainer):
    """The base of the methods that run a host's own search.

    Parameters
    ----------
    detector, causal_model, constraints, random_state, n_jobs, margin, progress : as in `Explainer`.
    time_limit : the seconds that the search may spend on a row.
    options : keywords for the host's method. They count as parameters for `get_params`, `set_params` and `clone`.
    """

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
        *,
        time_limit: float = 60.0,
        **options: Any,
    ) -> None:
        super().__init__(detector, causal_model, constraints, random_state, n_jobs, margin, progress)
        self.time_limit = time_limit
        self.options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments by name, the host's options included."""
        return super().get_params(deep) | self.options

    def set_params(self, **params: Any) -> Baseline:
        """Change arguments by name, and return the explainer. `fit` checks the names of the host's options."""
        own = super().get_params()
        self.options = self.options | {name: value for name, value in params.items() if name not in own}
        return super().set_params(**{name: value for name, value in params.items() if name in own})

    def _check_options(self, host_method: Callable[..., Any]) -> None:
        check_time_limit(self.time_limit)
        known = list(inspect.signature(host_method).parameters)
        for name in self.options.keys() - known:
            find(name, known, "option")


def standardised(values: np.ndarray, normal: Normal) -> np.ndarray:
    """Numbers in standard deviations from the centre, and categories as codes. Gaps take the centre."""
    known = np.where(normal.table.categorical & (values < 0), np.nan, values)
    return (normal.filled(known) - _origin(normal)) / normal.scale


class Problem:
    """One row as a host sees it. It may move the `free` features of `start`, from `low` to `high`."""

    def __init__(self, query: Query, normal: Normal, time_limit: float) -> None:
        self.query, self.normal, self.time_limit = query, normal, time_limit
        self.deadline = time.monotonic() + time_limit
        table, limits, before = normal.table, query.limits, query.rows.values[0]
        low = np.where(np.isfinite(limits.low), limits.low, np.minimum(table.low, limits.high))
        high = np.where(np.isfinite(limits.high), limits.high, np.maximum(table.high, low))
        possible = ~normal.impossible(before)
        low, high = (
            np.where(limits.rising & possible, np.fmin(np.fmax(low, before), high), low),
            np.where(limits.falling & possible, np.fmax(np.fmin(high, before), low), high),
        )
        self._ends = query.rows.grid.inside(low, high)
        self.start, self.low, self.high = standardised(np.array([before, low, high]), normal)
        self.free = ~limits.immutable

    def values(self, points: np.ndarray, rounded: bool = True) -> np.ndarray:
        """The table's values at standardised points. What the host left alone stays as it was, gaps included."""
        values = points * self.normal.scale + _origin(self.normal)
        if rounded:
            values = np.clip(self.query.rows.grid.snap(values), *self._ends)
        stays = np.isclose(points, self.start, rtol=1e-6, atol=1e-6)
        return np.where(stays, self.query.rows.values, values)

    def frame(self, points: np.ndarray) -> pd.DataFrame:
        """The rows at standardised points, with the training table's columns."""
        return self.query.rows.changed_to(self.values(points), np.zeros(len(points), int)).as_trained()

    def chances(self, values: np.ndarray) -> np.ndarray:
        """The probabilities of "accepted" and "rejected". Hosts call this all the time, so it also keeps the clock."""
        aim = self.query.aim
        size = _ROWS_BETWEEN_CHECKS if aim.scorer.batch_dependent else len(values)
        outputs = []
        for start in range(0, len(values), size):
            if time.monotonic() > self.deadline:
                raise TimeoutError(f"no answer within the time limit of {self.time_limit:g} s")
            part = values[start : start + size]
            outputs.append(aim.scorer.outputs(self.query.rows.changed_to(part, np.zeros(len(part), int))))
        return two_classes(aim.loss(np.concatenate(outputs)))


def _origin(normal: Normal) -> np.ndarray:
    return np.where(normal.table.categorical, 0, normal.centre)
