"""The model wrapper that spares the search a pipeline's transformers, and the overhead of the models that it knows."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, issparse
from sklearn.pipeline import Pipeline

from iarc_plugin.models.arithmetic import Predict, Tails, fast_scores, is_known
from iarc_plugin.models.encoding import Encoding, is_plain
from iarc_plugin.models.estimators import Estimator, library_and_name
from iarc_plugin.models.model import Shortcut
from iarc_plugin.models.trees.dumps import UnreadSetting
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.models.trees.libraries import dump, has_trees
from iarc_plugin.models.trees.translation import translated
from iarc_plugin.tables import Rows, Table

_MOST_SPARSE_COLUMNS = 2_000  # A shortcut makes its input dense, which beyond this costs more than it saves.
_CALIBRATING_ROWS = 16
_FORESTS = ("sklearn", "IsolationForest"), ("pyod", "IForest")


class QuickEstimator(Estimator):
    """An `Estimator` with a shortcut, where its steps allow one."""

    def batch(self, rows: Rows) -> Any:
        # XGBoost's trees take an array in place of a frame of numbers, and read it several times faster.
        bare_xgboost = not self.steps and has_trees(self.final) and library_and_name(self.final)[1].startswith("XGB")
        if bare_xgboost and self.final.booster is None and self.final.device in (None, "cpu") and not rows.unreadable:
            numbers = {column.name: j for j, column in enumerate(rows.table.features) if column.categories is None}
            if numbers.keys() >= set(inputs := self.inputs(rows.table)):
                return rows.values[:, [numbers[name] for name in inputs]]
        return super().batch(rows)

    def only_cuts_score(self) -> bool:
        # A subclass, a wrapper or a method set on the instance may add a rule. So may a threshold of PyThresh.
        model, final = self.model, self.final
        return (
            (model is final or (type(model) is Pipeline and model.steps[-1][1] is final))
            and (is_known(final) or library_and_name(final) in _FORESTS)
            and isinstance(getattr(final, "contamination", 0.0), float | str)
            and not {"predict", "decision_function"} & {*vars(model), *vars(final)}
        )

    def shortcut(self, table: Table) -> Shortcut | None:
        return self.shortcut_from(self.batch, table)

    def shortcut_from(self, batch: Callable[[Rows], Any], table: Table) -> Shortcut | None:
        """A shortcut for the model as it scores what `batch` makes of rows."""
        if not (self.steps or batch != self.batch or has_trees(self.final) or is_known(self.final)):
            return None
        front, rows = _Front(batch, tuple(self.steps)), _complete_rows(table)
        example = front.inputs(rows)
        if issparse(example) and example.shape[1] > _MOST_SPARSE_COLUMNS:
            return None
        if has_trees(self.final):
            with suppress(Exception):  # The final model's own `predict` may still do.
                return self._ensemble(front, rows, example, table)
        predict = fast_scores(self.final) if is_known(self.final) else None
        # Ranks turn on the last bit of a tie, so they need the scalers' own arithmetic.
        encoding = None if isinstance(predict, Tails) and self.steps else _encoding(front, table)
        is_tied = getattr(predict, "is_tied", None)
        if encoding is None:
            return None if predict is None else Shortcut(predict, front, is_tied=is_tied)
        if issparse(example) and library_and_name(self.final)[0] == "sklearn":  # It checks an array much faster.
            example = example.toarray()
        predict = predict or partial(_as_given, Estimator(self.final).predict, example[:0])
        is_tied = is_tied and partial(_encoded, is_tied, encoding)
        return Shortcut(partial(_encoded, predict, encoding), knows=encoding.knows, is_tied=is_tied)

    def why_no_trees(self) -> str:
        name = type(self.final).__name__
        if not has_trees(self.final):
            return f"{name} is not one of those"
        if others := [step for step in self.steps if not is_plain(step)]:
            return f"this {name} stands behind {' '.join(repr(others[0]).split()):.200}"
        try:
            dump(self.final)
        except UnreadSetting as setting:
            return f"it cannot read {name} with {setting}"
        return (
            f"the trees of this {name}, as they were read, differ from its scores. A scaler may clip, or the model may "
            "read an ignored column, or take numbers for categories that `categorical` does not name"
        )

    def _ensemble(self, front: _Front, rows: Rows, inputs: Any, table: Table) -> Shortcut:
        """The trees, with their base set by what the model says of some rows, whose `inputs` are given."""
        trees = dump(self.final)
        transform = _Front(front.batch, front.steps + trees.steps)
        encoding, values = _encoding(transform, table), rows.values
        if trees.absent_is_gap and issparse(inputs):
            trees = replace(trees, trees=[replace(tree, blank=0.0) for tree in trees.trees])
        if encoding is not None:
            ensemble = translated(trees, encoding, transform, table)
            ensemble = replace(ensemble, has_plain_steps=all(map(is_plain, self.steps)))
        else:  # The trees still score quickly, on what the transformers make.
            values = transform(rows)
            ensemble = translated(trees, Encoding.identity(values.shape[1]), transform, table)
        if trees.margins is not None:
            margins = trees.margins(inputs).reshape(len(rows), -1)
            ensemble = replace(ensemble, base=np.median(margins - ensemble.sums(values), axis=0))
        return Shortcut(ensemble, transform) if encoding is None else Shortcut(ensemble, knows=encoding.knows)


def ensemble_of(shortcut: Shortcut | None) -> Ensemble | None:
    """The trees behind a shortcut, if they split on the table's own features."""
    return shortcut.predict if shortcut and not shortcut.encode and isinstance(shortcut.predict, Ensemble) else None


@dataclass(frozen=True)
class _Front:
    """All that comes before the final model."""

    batch: Callable[[Rows], Any]
    steps: tuple[Any, ...]

    def inputs(self, rows: Rows) -> Any:
        """What the final model gets."""
        inputs = self.batch(rows)
        for step in self.steps:
            inputs = step.transform(inputs)
        return inputs

    def __call__(self, rows: Rows) -> np.ndarray:
        """The same as an array of numbers, with pandas' categories as their codes."""
        inputs = self.inputs(rows)
        if issparse(inputs):
            inputs = inputs.toarray()
        if isinstance(inputs, pd.DataFrame):
            codes = {name: cells.cat.codes for name, cells in inputs.select_dtypes("category").items()}
            inputs = inputs.copy(deep=False)
            for name, cells in codes.items():
                inputs[name] = cells.where(cells >= 0)
            return inputs.to_numpy(dtype=float, na_value=np.nan)
        return np.asarray(inputs, dtype=float)


def _complete_rows(table: Table) -> Rows:
    gaps = (~np.isfinite(table.sample.values)).sum(axis=1)
    return table.sample.take(np.flatnonzero(gaps == gaps.min())[:_CALIBRATING_ROWS])


def _encoding(front: _Front, table: Table) -> Encoding | None:
    with suppress(Exception):  # A transformer may refuse a probe.
        return Encoding.of(front, table)
    return None


def _encoded(predict: Predict, encoding: Encoding, values: np.ndarray) -> np.ndarray:
    return predict(encoding(values))


def _as_given(predict: Callable[[Any], Any], example: Any, inputs: np.ndarray) -> np.ndarray:
    """Call a model with the inputs in the same kind of container as the `example`."""
    given: Any = inputs
    if isinstance(example, pd.DataFrame):
        given = pd.DataFrame(inputs, columns=example.columns)
    elif issparse(example):
        given = csr_matrix(inputs)
    elif example.dtype == np.float32:
        given = inputs.astype(np.float32)
    return np.asarray(predict(given), dtype=float)
