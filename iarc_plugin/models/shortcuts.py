"""The model wrapper for the detectors whose scores `arithmetic` can work out faster than they do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from iarc_plugin.models.arithmetic import Predict, Tails, fast_scores, is_known
from iarc_plugin.models.estimators import Estimator, steps_of
from iarc_plugin.models.model import Shortcut
from iarc_plugin.tables import Rows, Table

_MOST_SPARSE_COLUMNS = 500  # A shortcut makes its input dense, which beyond this costs more than it saves.
_SCALERS = (StandardScaler, MinMaxScaler, RobustScaler, MaxAbsScaler)


class KnownDetector(Estimator):
    """An `Estimator` with a shortcut."""

    @staticmethod
    def wraps(model: object) -> bool:
        """Whether `model` ends in a detector that `arithmetic` knows."""
        return any(map(is_known, steps_of(model)[-1:]))

    def shortcut(self, table: Table) -> Shortcut | None:
        predict, inputs = fast_scores(self.final), self.inputs(table)
        numbers = {column.name for column in table.features if column.role != "categorical"}
        # Ranks turn on the last bit of a tie, so they need the scalers' own arithmetic.
        foldable = all(_is_linear(step) and not isinstance(predict, Tails) for step in self.steps)
        if predict is None or not (numbers.issuperset(inputs) and foldable):
            return self.shortcut_from(self.batch, table)
        features = [table.position(name) for name in inputs]
        order = slice(None) if features == list(range(len(table.features))) else features
        if not self.steps:
            return Shortcut(partial(_rescaled, predict, order, 0.0, 1.0, 0.0))
        # The scalers amount to one slope and one offset a column.
        low, width = table.low[order], (table.high - table.low)[order]
        ends = np.array([low, low + np.where(width > 0, width, 1)])
        scaled = ends
        for step in self.steps:
            scaled = np.asarray(step.transform(pd.DataFrame(scaled, columns=getattr(step, "feature_names_in_", None))))
        slope = (scaled[1] - scaled[0]) / (ends[1] - ends[0])
        return Shortcut(partial(_rescaled, predict, order, low, slope, scaled[0]))

    def shortcut_from(self, batch: Callable[[Rows], Any], table: Table) -> Shortcut | None:
        """A shortcut for the final step alone: the pipeline's own transformers work on what `batch` makes."""
        complete = np.isfinite(table.sample.values).all(axis=1).argmax(keepdims=True)
        predict, row = fast_scores(self.final), self._transformed(batch(table.sample.take(complete)))
        if predict is None or (issparse(row) and row.shape[1] > _MOST_SPARSE_COLUMNS):
            return None
        return Shortcut(predict, partial(self._encoded, batch))

    def _transformed(self, inputs: Any) -> Any:
        for step in self.steps:
            inputs = step.transform(inputs)
        return inputs

    def _encoded(self, batch: Callable[[Rows], Any], rows: Rows) -> np.ndarray:
        inputs = self._transformed(batch(rows))
        return np.asarray(inputs.toarray() if issparse(inputs) else inputs, dtype=float)


def _is_linear(step: Any) -> bool:
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def _rescaled(predict: Predict, order: Any, start: Any, slope: Any, offset: Any, values: np.ndarray) -> np.ndarray:
    return predict((values[:, order] - start) * slope + offset)
