"""The judge's own laws. They share no fitted mechanism with any explainer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from iarc_plugin.laws import CausalModel
from iarc_plugin.laws.formulas import bind
from iarc_plugin.models.quiet import quietly
from iarc_plugin.tables import Table

FOLDS = 5
LEAST_ROWS = 10
FEW_ROWS = 1_000  # With fewer, the tolerance is the largest held-out error and not a percentile.
PERCENTILE = 99.5
MOST_CATEGORIES = 50
ROUNDING = 2.0**-22  # Answers may have been through float32.
NEGLIGIBLE = 1e-3  # of a standard deviation; a larger move is never taken for rounding


@dataclass(frozen=True)
class Check:
    """An effect is lawful if any one of `errors` is within its tolerance, or if the law has a gap to judge."""

    effect: int
    causes: list[int]
    errors: list[tuple[Callable[[np.ndarray], np.ndarray], float]]

    def broken(self, values: np.ndarray) -> np.ndarray:
        used = values[:, [self.effect, *self.causes]]
        broken = np.isinf(used).any(axis=1)
        if (complete := np.isfinite(used).all(axis=1)).any():
            broken[complete] = ~np.any([error(values[complete]) <= most for error, most in self.errors], axis=0)
        return broken


def fit_checks(model: CausalModel, table: Table, normal: np.ndarray) -> Iterator[Check]:
    """A check for each effect of a model that is in the table's own column names."""
    for name in model.graph:
        effect, causes = table.position(name), sorted(map(table.position, model.graph.pred[name]))
        rows = normal[np.isfinite(normal[:, [effect, *causes]]).all(axis=1)]
        if name in model.formulas:
            error = _FormulaError(bind(model, name, table), effect, table)
            seen = error(rows)
            yield Check(effect, causes, [(error, seen[np.isfinite(seen)].max(initial=0) + _noise(rows, effect))])
        elif causes and len(rows) >= LEAST_ROWS:
            yield Check(effect, causes, [_held_out(fit, effect, causes, rows) for fit in _fits(effect, causes, table)])


@dataclass(frozen=True)
class _FormulaError:
    formula: Callable[[np.ndarray], np.ndarray]
    effect: int
    table: Table

    def __call__(self, values: np.ndarray) -> np.ndarray:
        column, expected = self.table.features[self.effect], self.formula(values)
        if column.categories is not None:
            return 1.0 * (column.decode(values[:, self.effect]) != expected)
        return np.abs(values[:, self.effect] - expected)


@dataclass(frozen=True)
class _FitError:
    """The absolute residual; for a category, the chance of any other."""

    fit: Any
    effect: int
    causes: list[int]

    @classmethod
    def on(cls, rows: np.ndarray, fit: Any, effect: int, causes: list[int]) -> _FitError:
        if np.ptp(rows[:, effect]) == 0:  # No classifier takes a single class.
            fit = LinearRegression()
        with quietly():
            return cls(clone(fit).fit(rows[:, causes], rows[:, effect]), effect, causes)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        causes, effect = values[:, self.causes], values[:, self.effect]
        if is_classifier(self.fit):
            return 1 - (self.fit.predict_proba(causes) * (effect[:, None] == self.fit.classes_)).sum(axis=1)
        return np.abs(effect - self.fit.predict(causes))


def _fits(effect: int, causes: list[int], table: Table) -> list[Any]:
    """A linear and a boosted model of the effect."""
    if table.discrete[effect]:
        boosted = HistGradientBoostingClassifier(max_iter=50, l2_regularization=1, early_stopping=False, random_state=0)
        models = [LogisticRegression(max_iter=300), boosted]
    else:
        models = [LinearRegression(), HistGradientBoostingRegressor(random_state=0)]
    coded = np.flatnonzero(table.categorical[causes])
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MOST_CATEGORIES, sparse_output=False)
    return [make_pipeline(make_column_transformer((one_hot, coded), remainder=StandardScaler()), m) for m in models]


def _held_out(fit: Any, effect: int, causes: list[int], rows: np.ndarray) -> tuple[_FitError, float]:
    folds = KFold(FOLDS, shuffle=True, random_state=0).split(rows)
    errors = np.concatenate([_FitError.on(rows[seen], fit, effect, causes)(rows[unseen]) for seen, unseen in folds])
    tolerance = errors.max() if len(rows) < FEW_ROWS else np.percentile(errors, PERCENTILE)
    return _FitError.on(rows, fit, effect, causes), tolerance + _noise(rows, effect)


def _noise(rows: np.ndarray, effect: int) -> float:
    """What single precision alone may put between an effect and its law."""
    sizes = np.abs(rows[:, effect])
    return min(ROUNDING * sizes.max(), NEGLIGIBLE * sizes.std() + 1e-12) if len(rows) else 0.0
