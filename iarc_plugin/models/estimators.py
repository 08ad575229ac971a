"""scikit-learn and PyOD models, alone or at the end of a pipeline."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from iarc_plugin.models.model import Model, Shortcut
from iarc_plugin.models.shortcuts import Tails, shortcut_for
from iarc_plugin.tables import Rows, Table
from iarc_plugin.tables.frames import find


class Estimator(Model):
    def __init__(self, model: Any) -> None:
        self.model = model
        *self.steps, self.final = _steps(model)
        name = type(self.final).__name__
        self._pyod = _is_pyod(self.final)
        try:
            check_is_fitted(self.final, ["threshold_"] if self._pyod else None)
        except NotFittedError:
            raise NotFittedError(f"This {name} is not fitted yet. Call its `fit` first.") from None
        if getattr(self.final, "novelty", True) is False:
            raise ValueError(f"This {name} cannot score new rows. Build it with novelty=True.")
        if self._pyod or is_outlier_detector(self.final):
            self.kind, self.threshold = "detector", float(self.final.threshold_) if self._pyod else 0.0
        elif is_classifier(self.final):
            self.kind, self.classes = "classifier", list(self.final.classes_)
        elif is_regressor(self.final):
            self.kind = "regressor"
        else:
            raise TypeError(
                f"{name} is not a detector, classifier or regressor that can score new rows. "
                "Use Detector(score=function, threshold=number)."
            )

    @staticmethod
    def wraps(model: object) -> bool:
        return isinstance(model, BaseEstimator) or _is_pyod(model)

    def predict(self, batch: Any) -> np.ndarray:
        if self.kind == "detector":
            scores = self.model.decision_function(batch)
            return scores if self._pyod else -scores
        return self._probabilities(batch) if self.kind == "classifier" else self.model.predict(batch)

    def batch(self, rows: Rows) -> Any:
        frame = rows.as_trained(self._inputs(rows.table))
        if hasattr(self._first, "feature_names_in_"):
            return frame.set_axis(self._first.feature_names_in_, axis=1)
        return frame if self.steps and not hasattr(self._first, "n_features_in_") else frame.to_numpy()

    def shortcut(self, table: Table) -> Shortcut | None:
        predict = shortcut_for(self.final)
        if predict is None:
            return None
        inputs, names = self._inputs(table), [column.name for column in table.features]
        numbers = {column.name for column in table.features if column.role != "categorical"}
        # Ranks turn on the last bit of a tie, so they need the scalers' own arithmetic.
        foldable = all(_is_linear(step) and not isinstance(predict, Tails) for step in self.steps)
        if not (numbers.issuperset(inputs) and foldable):
            return Shortcut(predict, self._transform)
        # The scalers amount to one slope and one offset a column.
        low = np.array([table.low[names.index(name)] for name in inputs])
        width = np.array([table.high[names.index(name)] for name in inputs]) - low
        width[width == 0] = 1
        ends = np.array([low, low + width])
        for step in self.steps:
            ends = np.asarray(step.transform(_named(ends, step)))
        order = slice(None) if inputs == names else [names.index(name) for name in inputs]
        if not self.steps:
            return Shortcut(partial(_rescaled, predict, order, 0.0, 1.0, 0.0))
        return Shortcut(partial(_rescaled, predict, order, low, (ends[1] - ends[0]) / width, ends[0]))

    @property
    def _first(self) -> Any:
        return self.steps[0] if self.steps else self.final

    def _inputs(self, table: Table) -> list[Hashable]:
        """The columns that the model was fitted on, in its order."""
        if hasattr(self._first, "feature_names_in_"):
            wanted = self._first.feature_names_in_
            if not any(isinstance(name, str) for name in table.names) and len(wanted) == len(table.names):
                return table.names
            known = set(table.names)
            return [name if name in known else find(name, table.names, "training column") for name in wanted]
        features = [column.name for column in table.features]
        # PyOD does not record its number of inputs, and takes only numbers.
        width = getattr(self._first, "n_features_in_", None)
        numeric = all(column.dtype.kind in "biuf" for column in table.columns)
        return features if width == len(features) or (width is None and not (self.steps or numeric)) else table.names

    def _transform(self, rows: Rows) -> np.ndarray:
        batch = self.batch(rows)
        for step in self.steps:
            batch = step.transform(batch)
        return np.asarray(batch.toarray() if issparse(batch) else batch, dtype=float)

    def _probabilities(self, batch: Any) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            chances = np.array(self.model.predict_proba(batch), dtype=float)
            if not any(hasattr(self.final, sign) for sign in ("probability", "threshold", "best_threshold_")):
                return chances
        elif hasattr(self.model, "decision_function"):
            votes = self.model.decision_function(batch)
            chances = softmax(votes if votes.ndim == 2 else np.column_stack([0 * votes, votes]), axis=1)
        else:
            chances = np.zeros((len(batch), len(self.final.classes_)))
        # These models do not always predict their likeliest class, and the prediction is what counts.
        chosen = self.model.predict(batch)[:, None] == self.final.classes_
        overruled = ~chosen[np.arange(len(chances)), chances.argmax(axis=1)] | (chances.sum(axis=1) == 0)
        chances[overruled] = np.where(chosen, chances.max(axis=1, keepdims=True) + 1e-6, chances)[overruled]
        return chances / chances.sum(axis=1, keepdims=True)


def _steps(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [] if model is None or isinstance(model, str) else [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def _is_pyod(model: object) -> bool:
    return any(base.__module__.startswith("pyod.") for base in type(model).__mro__)


def _is_linear(step: Any) -> bool:
    scalers = (StandardScaler, MinMaxScaler, RobustScaler, MaxAbsScaler)
    return type(step) in scalers and not getattr(step, "clip", False)


def _named(values: np.ndarray, step: Any) -> Any:
    names = getattr(step, "feature_names_in_", None)
    return values if names is None else pd.DataFrame(values, columns=names)


def _rescaled(predict: Any, order: Any, start: Any, slope: Any, offset: Any, values: np.ndarray) -> np.ndarray:
    return predict((values[:, order] - start) * slope + offset)
