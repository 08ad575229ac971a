"""Models of scikit-learn, PyOD and the boosting libraries, alone or at the end of a pipeline."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from iarc_plugin.models.model import Kind, Model
from iarc_plugin.models.native import Native, library_of
from iarc_plugin.tables import Rows, Schema
from iarc_plugin.tables.frames import find

_MEMBERS = ("calibrated_classifiers_", "estimators_", "estimator_", "regressor_", "estimator")  # of a meta-estimator


class Estimator(Model):
    """A model with scikit-learn's methods. What its attributes say is a first guess, which `Scorer` checks."""

    def __init__(self, model: Any) -> None:
        self.model = model
        *self.steps, self.final = steps_of(model)
        name = type(self.final).__name__
        self._pyod = _is_pyod(self.final)
        if not _is_fitted(self.final):
            raise NotFittedError(f"This {name} is not fitted yet. Call its `fit` first.")
        if getattr(self.final, "novelty", True) is False:
            raise ValueError(f"This {name} cannot score new rows. Build it with novelty=True.")
        self._takes_frames: bool | None = None  # For a model that does not say, it is found by trial.
        self._native = Native(model) if library_of(model) else None
        if self._native:
            self.kind, self.classes = "classifier" if self._native.classifies else "regressor", self._native.classes
            return
        self.kind = "detector" if self._pyod else _kind(self.final)
        if self.kind == "classifier" and hasattr(self.final, "classes_"):
            self.classes = list(self.final.classes_)
            if any(np.ndim(label) for label in self.classes):
                raise ValueError(f"This {name} predicts several targets. Explain one, with Classifier(function).")

    @property
    def threshold(self) -> float:  # type: ignore[override]
        return float(getattr(steps_of(self.model)[-1], "threshold_", 0.0)) if self._pyod else 0.0

    @staticmethod
    def wraps(model: object) -> bool:
        """Whether `model` is of one of those libraries, or has a classifier's methods."""
        is_known = isinstance(model, BaseEstimator) or _is_pyod(model) or _is_catboost(model) or library_of(model)
        return bool(is_known) or _classifies(model)

    def predict(self, batch: Any) -> np.ndarray:
        if self._native:
            return self._native.predict(batch)
        if self.kind == "regressor":
            return self.model.predict(batch)
        if self.kind == "classifier":
            return self._probabilities(batch)
        if not hasattr(self.model, "decision_function"):
            return self.model.predict(batch) == -1
        scores = self.model.decision_function(batch)
        return scores if self._pyod else -scores

    def decide(self, batch: Any) -> np.ndarray | None:
        if self.kind == "regressor" or self._native or not hasattr(self.model, "predict"):
            return None
        labels = np.asarray(self.model.predict(batch)).reshape(batch.shape[0])
        if self.kind == "detector" or self.classes is None:
            return labels.astype(float)
        matches = labels[:, None] == np.array(self.classes)
        if not matches.any(axis=1).all():
            raise ValueError(f"`predict` gave a label that is not among the classes {self.classes}")
        return matches.argmax(axis=1)

    def state(self) -> list[object]:
        if self._native:  # It is trained further in place, so only its scores can tell.
            return [object()]
        # Fitted attributes end in an underscore by scikit-learn's convention, and the boosters keep private ones.
        parts = [getattr(part, "__dict__", {}) for part in (self.model, *steps_of(self.model))]
        return [value for part in parts for name, value in part.items() if name.strip("_") != name]

    def training_labels(self) -> Any:
        return getattr(self.final, "labels_", None) if self._pyod else None

    def batch(self, rows: Rows) -> Any:
        frame = rows.as_trained(inputs := self.inputs(rows.table))
        if (fitted := self._names) is not None:
            pairs = zip(inputs, fitted, strict=True)
            names = [own if _without_spaces(own) == name else name for own, name in pairs]
            return frame if names == inputs else frame.set_axis(names, axis=1)
        if (self._pyod and not self.steps) or hasattr(self._first, "n_features_in_"):
            return frame.to_numpy()
        if self.steps:
            return frame
        if self._takes_frames is None:
            trial, has_names = frame.head(2), any(isinstance(name, str) for name in inputs)
            self._takes_frames = has_names and (self._scores(trial) or not self._scores(trial.to_numpy()))
        return frame if self._takes_frames else frame.to_numpy()

    def _scores(self, batch: pd.DataFrame | np.ndarray) -> bool:
        """Whether the model gives one output for each row of a batch."""
        try:
            outputs = self.predict(batch), self.decide(batch)
            return all(output is None or len(output) == len(batch) for output in outputs)
        except Exception:
            return False

    @property
    def _first(self) -> Any:
        return self.steps[0] if self.steps else self.final

    @property
    def _names(self) -> list[str] | None:
        return self._native.names if self._native else _input_names(self._first)

    def inputs(self, table: Schema) -> list[Hashable]:
        """The columns that the model was fitted on, in its order."""
        if (wanted := self._names) is not None and not _are_numbered(wanted, table.names):
            if not any(isinstance(name, str) for name in table.names) and len(wanted) == len(table.names):
                return table.names
            # LightGBM writes spaces as underscores.
            known = {_without_spaces(name): name for name in table.names} | {name: name for name in table.names}
            return [known[name] if name in known else find(name, table.names, "training column") for name in wanted]
        features = table.feature_names
        # PyOD does not record its number of inputs, and takes only numbers.
        width = getattr(self._first, "n_features_in_", None) if wanted is None else len(wanted)
        numeric = all(column.dtype.kind in "biuf" for column in table.columns)
        return features if width == len(features) or (width is None and not (self.steps or numeric)) else table.names

    def _probabilities(self, batch: Any) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(batch)
        if hasattr(self.model, "decision_function") and getattr(self.final, "decision_function_shape", "") != "ovo":
            votes = self.model.decision_function(batch)
            return softmax(votes if votes.ndim == 2 else np.column_stack([0 * votes, votes]), axis=1)
        return np.eye(len(self.final.classes_))[self.decide(batch)]


def steps_of(model: Any) -> list[Any]:
    """The transformers and the final model, taken out of any pipelines, searches and frozen wrappers around them."""
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in steps_of(step)]
    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    return [] if model is None or isinstance(model, str) else [model]


def library_and_name(model: object) -> tuple[str, str]:
    """The top package and the name of a model's class, which tell it apart with no import."""
    return type(model).__module__.partition(".")[0], type(model).__name__


def _input_names(model: Any) -> list[str] | None:
    """The names that a model has for its columns. A meta-estimator may leave them to its members."""
    names = getattr(model, "feature_names_" if _is_catboost(model) else "feature_names_in_", None)
    if names is not None:
        return list(names)
    if library_and_name(model)[0] != "sklearn":
        return None
    members = next((getattr(model, name) for name in _MEMBERS if hasattr(model, name)), None)
    steps = steps_of(members[0] if isinstance(members, list) else members)
    names = _input_names(steps[0]) if steps else None
    return None if names is None or _are_numbered(names, []) else names


def _are_numbered(names: list[str], columns: list[Hashable]) -> bool:
    """Whether names are only those that a booster makes up for the columns of an array."""
    is_numbered = any(names == [f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_"))
    return is_numbered and not set(names) <= set(columns)


def _is_fitted(model: Any) -> bool:
    if _is_catboost(model):
        return bool(model.is_fitted())
    try:
        if _is_pyod(model) or isinstance(model, BaseEstimator):
            check_is_fitted(model, ["decision_scores_"] if _is_pyod(model) else None)
    except NotFittedError:
        return False
    return True


def _kind(model: Any) -> Kind:
    if _is_catboost(model):
        return "classifier" if hasattr(model, "predict_proba") else "regressor"
    if isinstance(model, BaseEstimator):
        if is_outlier_detector(model):
            return "detector"
        if is_regressor(model):
            return "regressor"
        if is_classifier(model):
            return "classifier"
    # A mixture of Gaussians has a classifier's methods too, but it is a density, with no threshold.
    if _classifies(model) and not hasattr(model, "score_samples"):
        return "classifier"
    raise TypeError(
        f"{type(model).__name__} is not a detector, classifier or regressor that can score new rows. "
        "Use Detector(score=function, threshold=number)."
    )


def _classifies(model: object) -> bool:
    return hasattr(model, "predict_proba") and hasattr(model, "predict") and not isinstance(model, type)


def _without_spaces(name: Hashable) -> Hashable:
    return name.replace(" ", "_") if isinstance(name, str) else None


def _is_catboost(model: object) -> bool:
    return any(base.__module__ == "catboost.core" and base.__name__ == "CatBoost" for base in type(model).__mro__)


def _is_pyod(model: object) -> bool:
    return any(base.__module__.startswith("pyod.") for base in type(model).__mro__)
