"""DiCE's own methods, set up to work on any model that the core can score."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar

import dice_ml
import numpy as np
import pandas as pd

from iarc_hosts.baseline import Baseline, Problem, standardised
from iarc_plugin.evaluation.guards import quiet_and_seeded
from iarc_plugin.search.query import Query

_OUTCOME, _ACCEPTED = "rejected", 0
_MOST_DECIMALS = 6  # DiCE works in float32.


class DiceBaseline(Baseline):
    """One of DiCE's own searches.

    The parameters are those of `Baseline`. Its `options`, such as `proximity_weight`, go to DiCE's
    `generate_counterfactuals`.
    """

    method: ClassVar[str]

    def learn(self) -> None:
        """Set DiCE up on the standardised training rows."""
        table = self.table_
        # Numbers come first, since DiCE's genetic method looks up their precisions by position.
        self._order = np.argsort(table.categorical, kind="stable")
        self._names = [f"x{j}" for j in range(len(table.features))]
        steps = np.fmax(table.grid.step / self.normal_.scale, 10.0**-_MOST_DECIMALS)
        decimals = np.clip(np.ceil(-np.log10(steps)) + 1, 1, _MOST_DECIMALS).astype(int)
        precisions = {self._names[j]: int(decimals[j]) for j in np.flatnonzero(~table.categorical)}
        self._decimals = np.where(table.categorical, 0, decimals)
        train = self._frame(standardised(table.sample.values, self.normal_)).assign(**{_OUTCOME: 0})
        data = dice_ml.Data(
            dataframe=train,
            continuous_features=list(precisions),
            continuous_features_precision=precisions,
            outcome_name=_OUTCOME,
        )
        undecided = _Classifier(_undecided)
        self._dice = dice_ml.Dice(data, dice_ml.Model(undecided, backend="sklearn"), method=self.method)
        self._dice.data_interface.set_continuous_feature_indexes(train)
        self._check_options(self._dice._generate_counterfactuals)

    def propose(self, query: Query) -> pd.DataFrame | None:
        """DiCE's sparse answers, and then those from before its sparsity search."""
        with quiet_and_seeded(self.seed_):
            problem = Problem(query, self.normal_, self.time_limit)
            if not problem.free.any():
                return None
            # DiCE rounds its answers, which must not count as a change.
            problem.start = np.array([round(x, d) for x, d in zip(problem.start, self._decimals, strict=True)])
            dice = copy(self._dice)
            dice.model = copy(dice.model)
            dice.model.model = _Classifier(lambda frame: problem.chances(problem.values(self._points(frame))))
            options = {"posthoc_sparsity_algorithm": "binary", **self._limits(problem), **self.options}
            # The public method adds only a progress bar and casts.
            found = dice._generate_counterfactuals(
                self._frame(problem.start[None]), query.n, desired_class=_ACCEPTED, **options
            )
        frames = [f for f in (found.final_cfs_df_sparse, found.final_cfs_df) if f is not None and len(f)]
        if not frames:
            return None
        return problem.frame(np.vstack([self._points(frame) for frame in frames])).drop_duplicates()

    def _limits(self, problem: Problem) -> dict[str, Any]:
        ranges: dict[str, list[Any]] = {}
        for j in np.flatnonzero(problem.free).tolist():
            if self.table_.categorical[j]:
                limits, own = problem.query.limits, problem.start[j]
                codes = limits.categories.get(j, np.arange(self.table_.high[j] + 1))
                allowed = (c for c in codes if problem.low[j] <= c <= problem.high[j])
                known = self._dice.data_interface.permitted_range[self._names[j]]
                labels = (str(int(code)) for code in allowed if (j, own, code) not in limits.forbidden)
                ranges[self._names[j]] = [label for label in labels if label in known] or [str(int(own))]
            else:
                slack = 10.0 ** -self._decimals[j]
                ranges[self._names[j]] = [problem.low[j] - slack, problem.high[j] + slack]
        return {"features_to_vary": list(ranges), "permitted_range": ranges}

    def _frame(self, points: np.ndarray) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for j in self._order:
            cells = points[:, j].round(self._decimals[j])
            if self.table_.categorical[j]:
                # With every category declared, DiCE one-hot encodes a row as it does the training table.
                labels = sorted(map(str, range(int(self.table_.high[j]) + 1)))
                cells = pd.Categorical(cells.astype(int).astype(str), labels)
            columns[self._names[j]] = cells
        return pd.DataFrame(columns)

    def _points(self, frame: pd.DataFrame) -> np.ndarray:
        return frame.to_numpy()[:, frame.columns.get_indexer(self._names)].astype(float)


class DiceRandom(DiceBaseline):
    """Draws random values for more and more features, until the model accepts the row."""

    method = "random"


class DiceGenetic(DiceBaseline):
    """Evolves answers from the nearest accepted training rows."""

    method = "genetic"


class DiceKDTree(DiceBaseline):
    """Answers with the nearest accepted training rows."""

    method = "kdtree"


class _Classifier:
    def __init__(self, predict_proba: Callable[[pd.DataFrame], np.ndarray]) -> None:
        self.predict_proba = predict_proba


def _undecided(frame: pd.DataFrame) -> np.ndarray:
    return np.full((len(frame), 2), 0.5)
