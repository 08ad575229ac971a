"""The boosters of XGBoost, LightGBM and CatBoost that lack scikit-learn's methods. Their objective tells their kind."""

from __future__ import annotations

import json
import sys
from typing import Any

import numpy as np
from scipy.special import expit, softmax

_BOOSTERS = {"xgboost": "Booster", "lightgbm": "Booster", "catboost": "CatBoost"}


def library_of(model: object) -> str | None:
    """The library whose native booster a model is, if any. The user has imported it, so this need not."""
    if getattr(model, "_estimator_type", None):  # CatBoost's scikit-learn classes derive from its native one.
        return None
    classes = {library: getattr(sys.modules.get(library), name, ()) for library, name in _BOOSTERS.items()}
    return next((library for library, booster in classes.items() if isinstance(model, booster)), None)


def xgboost_margins(booster: Any, batch: Any, output_margin: bool = True) -> np.ndarray:
    """The sums of an `xgboost.Booster`, or its predictions."""
    matrix = sys.modules["xgboost"].DMatrix(batch, enable_categorical=True)
    return booster.predict(matrix, output_margin=output_margin)


class Native:
    """What scikit-learn's attributes and methods would say of a native booster.

    Attributes
    ----------
    names : those of its inputs. They are numbered if it was fitted on an array.
    classes : its labels, if it has any but 0, 1, ...
    """

    def __init__(self, booster: Any) -> None:
        self.booster, self.library = booster, library_of(booster)
        self.classes: list[Any] | None = None
        if self.library == "xgboost":
            self.objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
            self.names = booster.feature_names or list(map(str, range(booster.num_features())))
        elif self.library == "lightgbm":
            self.objective = booster.dump_model(num_iteration=1).get("objective", "")
            self.names = booster.feature_name()
        else:
            self.objective, self.names, self.classes = "", booster.feature_names_, list(booster.classes_) or None
        self.classifies = bool(self.classes) or self.objective.startswith(("binary", "multi"))

    def predict(self, batch: Any) -> np.ndarray:
        """A classifier's probabilities, or a regressor's values."""
        if self.library != "xgboost":
            return self.booster.predict(batch, **{"prediction_type": "Probability"} if self.classes else {})
        if self.objective == "multi:softmax":  # It predicts only the label.
            return softmax(xgboost_margins(self.booster, batch), axis=1)
        predicted = xgboost_margins(self.booster, batch, output_margin=False)
        return expit(predicted) if self.objective == "binary:logitraw" else predicted
