"""What an explainer needs of a model, and the wrappers for plain functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from iarc_plugin import plugins
from iarc_plugin.models import networks
from iarc_plugin.tables import Rows, Table

Kind = Literal["detector", "classifier", "regressor"]

_MOST_TIED = 0.05  # of the rows. A shortcut that breaks more ties its own way misleads the search too often.


class Model:
    """A black box. To support a new library, subclass this and return it from the `iarc_wrap_model` hook.

    Only `predict` must be written.

    Attributes
    ----------
    kind : "detector", "classifier" or "regressor". None means a classifier if it returns several numbers a row, and
        otherwise a regressor.
    threshold : a detector flags the scores above it.
    classes : a classifier's labels, if they are not 0, 1, ...
    """

    kind: Kind | None = None
    threshold: float = 0.0
    classes: Sequence[Any] | None = None

    def predict(self, batch: Any) -> Any:
        """Anomaly scores (higher is more anomalous), class probabilities or logits, or predicted values."""
        raise NotImplementedError

    def decide(self, batch: Any) -> Any:
        """The model's own verdicts, if it has any beside `predict`'s numbers. They judge every status and answer.

        A detector returns True (or 1 beside 0, or -1 beside 1) for a flagged row; a classifier, the position of the
        row's class among `classes`.
        """
        return None

    def only_cuts_score(self) -> bool:
        """Whether `decide` is known to do no more than compare `predict` with the threshold, which saves its call."""
        return False

    def state(self) -> Sequence[object]:
        """Objects that fitting the model again would replace. While they stay, the model is taken to be unchanged."""
        return ()

    def training_labels(self) -> Any:
        """Which rows a detector flagged while it was fitted, if it keeps that."""
        return None

    def batch(self, rows: Rows) -> Any:
        """What `predict` takes: by default, a table of the same type as the training table."""
        return rows.table.native(rows.as_trained())

    def shortcut(self, table: Table) -> Shortcut | None:
        """A faster `predict` for the search. It is checked against the model, which still judges every answer."""
        return None

    def why_no_trees(self) -> str:
        """What keeps the model from being read as trees, for a method that needs them."""
        return "this model is not known to be made of trees"


class Shortcut:
    """Predicts each row as the model would if it were given that row alone.

    Parameters
    ----------
    predict : a function of an array, with the output of `Model.predict`.
    encode : what makes that array from rows. None means `rows.values`: a column for each feature, with categories
        as their codes.
    knows : which rows of `rows.values` it is for. For the others it raises, and the model is asked. None means all.
    is_tied : a function of the same array as `predict`. It tells where a tie leaves more than one right output.
    """

    def __init__(
        self,
        predict: Callable[[np.ndarray], np.ndarray],
        encode: Callable[[Rows], np.ndarray] | None = None,
        knows: Callable[[np.ndarray], np.ndarray] | None = None,
        is_tied: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.predict = predict
        self.encode = encode
        self.knows = knows
        self.is_tied = is_tied

    def __call__(self, rows: Rows) -> np.ndarray:
        """What the model's `predict` would return for the rows."""
        return self.predict(self._inputs(rows))

    def agrees(self, rows: Rows, outputs: np.ndarray, tolerance: float) -> bool:
        """Whether it has the model's `outputs` for all the rows that it knows, but for a few that are tied."""
        known = np.flatnonzero(self.knows(rows.values)) if self.knows else np.arange(len(rows))
        inputs = self._inputs(rows.take(known))
        wrong = ~np.isclose(self.predict(inputs), outputs[known], 1e-6, tolerance).reshape(len(known), -1).all(axis=1)
        if not wrong.any():
            return True
        return self.is_tied is not None and wrong.mean() <= _MOST_TIED and bool(self.is_tied(inputs[wrong]).all())

    def _inputs(self, rows: Rows) -> np.ndarray:
        return rows.values if self.encode is None else self.encode(rows)


class Predictor(Model):
    """A function that returns class probabilities or predicted values."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise TypeError(f"{type(self).__name__} needs a function, not a {type(function).__name__}")
        self.function = function

    def predict(self, batch: Any) -> Any:
        return networks.run(self.function, batch) if networks.is_network(self.function) else self.function(batch)


class Detector(Predictor):
    """Any anomaly detector: a row is anomalous when `score(batch) > threshold`.

    Parameters
    ----------
    score : a function that gets a batch of the same type as the training table, and returns one number a row.
        A `torch.nn.Module` gets a tensor.
    threshold : the highest score of a normal row.

    >>> Detector(score=lambda rows: rows["pressure"].abs(), threshold=3).threshold
    3.0
    """

    kind = "detector"

    def __init__(self, score: Callable[[Any], Any], threshold: float) -> None:
        super().__init__(score)
        if not (isinstance(threshold, Real) or np.ndim(threshold) == 0) or not math.isfinite(float(threshold)):
            raise ValueError(f"The threshold must be a finite number, not {threshold!r}")
        self.score, self.threshold = score, float(threshold)


class Classifier(Predictor):
    """Any classifier: it predicts the likeliest class.

    Parameters
    ----------
    predict_proba : a function or a `torch.nn.Module`, as for `Detector`. It returns a probability or a logit for each
        class, or only that of the second of two. Numbers outside 0 to 1 on the training rows mark logits.
    classes : the labels, if they are not 0, 1, ...

    >>> Classifier(lambda rows: rows["income"] - 40, classes=["refused", "granted"]).kind
    'classifier'
    """

    kind = "classifier"

    def __init__(self, predict_proba: Callable[[Any], Any], classes: Sequence[Any] | None = None) -> None:
        super().__init__(predict_proba)
        self.classes = classes


class Regressor(Predictor):
    """Any regressor. `explain` then needs `target=(low, high)`.

    Parameters
    ----------
    function : a function or a `torch.nn.Module`, as for `Detector`, that returns one value a row.

    >>> Regressor(lambda rows: rows["width"] * rows["height"]).kind
    'regressor'
    """

    kind = "regressor"


def wrap(model: object) -> Model:
    """The `Model` for whatever the user passed, from the first plugin that knows it."""
    wrapped = model if isinstance(model, Model) else plugins.manager().hook.iarc_wrap_model(model=model)
    if wrapped is not None:
        return wrapped
    if callable(model) and not isinstance(model, type):
        return Predictor(model)
    raise TypeError(
        f"Cannot score rows with {model!r:.60}. Pass a fitted model of scikit-learn, PyOD, XGBoost, LightGBM or "
        "CatBoost, or Classifier(function), Regressor(function) or Detector(score=function, threshold=number)."
    )
