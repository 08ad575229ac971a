"""scikit-learn and PyOD models, alone or at the end of a pipeline."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from iarc_plugin.models.model import Kind, Model
from iarc_plugin.tables import Rows, Schema
from iarc_plugin.tables.frames import find


class Estimator(Model):
    """A model with scikit-learn's methods. What its attributes say is a first guess, which `Scorer` checks."""

    def __init__(self, model: Any) -> None:
        self.model = model
        *self.steps, self.final = steps_of(model)
        name = type(self.final).__name__
        self._pyod = _is_pyod(self.final)
        try:
            if self._pyod or isinstance(self.final, BaseEstimator):
                check_is_fitted(self.final, ["decision_scores_"] if self._pyod else None)
        except NotFittedError:
            raise NotFittedError(f"This {name} is not fitted yet. Call its `fit` first.") from None
        if getattr(self.final, "novelty", True) is False:
            raise ValueError(f"This {name} cannot score new rows. Build it with novelty=True.")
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
        """Whether `model` is of scikit-learn or PyOD, or has a classifier's methods."""
        return isinstance(model, BaseEstimator) or _is_pyod(model) or _classifies(model)

    def predict(self, batch: Any) -> np.ndarray:
        if self.kind == "regressor":
            return self.model.predict(batch)
        if self.kind == "classifier":
            return self._probabilities(batch)
        if not hasattr(self.model, "decision_function"):
            return self.model.predict(batch) == -1
        scores = self.model.decision_function(batch)
        return scores if self._pyod else -scores

    def decide(self, batch: Any) -> np.ndarray | None:
        if self.kind == "regressor" or not hasattr(self.model, "predict"):
            return None
        labels = np.asarray(self.model.predict(batch)).reshape(batch.shape[0])
        if self.kind == "detector" or self.classes is None:
            return labels.astype(float)
        matches = labels[:, None] == np.array(self.classes)
        if not matches.any(axis=1).all():
            raise ValueError(f"`predict` gave a label that is not among the classes {self.classes}")
        return matches.argmax(axis=1)

    def state(self) -> list[object]:
        # By scikit-learn's convention, the names of fitted attributes end in an underscore.
        parts = [getattr(part, "__dict__", {}) for part in (self.model, *steps_of(self.model))]
        return [value for part in parts for name, value in part.items() if name.endswith("_")]

    def training_labels(self) -> Any:
        return getattr(self.final, "labels_", None) if self._pyod else None

    def batch(self, rows: Rows) -> Any:
        frame = rows.as_trained(inputs := self.inputs(rows.table))
        if hasattr(self._first, "feature_names_in_"):
            pairs = zip(inputs, self._first.feature_names_in_, strict=True)
            names = [own if _without_spaces(own) == fitted else fitted for own, fitted in pairs]
            return frame if names == inputs else frame.set_axis(names, axis=1)
        return frame if self.steps and not hasattr(self._first, "n_features_in_") else frame.to_numpy()

    @property
    def _first(self) -> Any:
        return self.steps[0] if self.steps else self.final

    def inputs(self, table: Schema) -> list[Hashable]:
        """The columns that the model was fitted on, in its order."""
        if hasattr(self._first, "feature_names_in_"):
            wanted = self._first.feature_names_in_
            if not any(isinstance(name, str) for name in table.names) and len(wanted) == len(table.names):
                return table.names
            # LightGBM writes spaces as underscores.
            known = {_without_spaces(name): name for name in table.names} | {name: name for name in table.names}
            return [known[name] if name in known else find(name, table.names, "training column") for name in wanted]
        features = table.feature_names
        # PyOD does not record its number of inputs, and takes only numbers.
        width = getattr(self._first, "n_features_in_", None)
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


def _kind(model: Any) -> Kind:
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


def _is_pyod(model: object) -> bool:
    return any(base.__module__.startswith("pyod.") for base in type(model).__mro__)
