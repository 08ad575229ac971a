"""The hosts' view of a model: they shape its input their own way, and see a detector as two classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from iarc_plugin.models import Model, Scorer
from iarc_plugin.models.estimators import Estimator
from iarc_plugin.models.model import Shortcut
from iarc_plugin.models.readings import PROBABILITY
from iarc_plugin.models.shortcuts import shortcut_for
from iarc_plugin.result import Result, findings_of
from iarc_plugin.tables import Rows, Table


class WithInput(Model):
    """A model whose input `feed` makes from the rows."""

    def __init__(self, model: Model, feed: Callable[[Rows], Any]) -> None:
        self.model, self.feed = model, feed
        self.kind, self.classes = model.kind, model.classes

    @property
    def threshold(self) -> float:  # type: ignore[override]
        return self.model.threshold

    def predict(self, batch: Any) -> Any:
        return self.model.predict(batch)

    def decide(self, batch: Any) -> Any:
        return self.model.decide(batch)

    def state(self) -> Sequence[object]:
        return self.model.state()

    def training_labels(self) -> Any:
        return self.model.training_labels()

    def batch(self, rows: Rows) -> Any:
        return self.feed(rows)

    def shortcut(self, table: Table) -> Shortcut | None:
        predict = shortcut_for(self.model.final) if isinstance(self.model, Estimator) else None
        return predict and _FedEstimator(self.model, self.feed)._through_steps(predict, table)


class _FedEstimator(Estimator):
    def __init__(self, estimator: Any, feed: Callable[[Rows], Any]) -> None:
        super().__init__(estimator.model)
        self.feed = feed

    def batch(self, rows: Rows) -> Any:
        return self.feed(rows)


def predictions(scorer: Scorer, result: Result) -> tuple[np.ndarray, np.ndarray]:
    """For the rows and for the answers: a regressor's values, or class probabilities."""
    findings = findings_of(result)
    if scorer.kind == "classifier":
        return scorer.outputs(findings.rows)[:, PROBABILITY], scorer.outputs(findings.answer_rows)[:, PROBABILITY]
    before, after = findings.row_scores, findings.answers.scores
    if scorer.kind == "regressor":
        return before, after
    threshold, sample = scorer.threshold, scorer.sample_outputs
    depth = threshold - np.median(sample[np.isfinite(sample) & (sample <= threshold)]) or 1.0
    return two_classes((before - threshold) / depth), two_classes((after - threshold) / depth)


def two_classes(loss: np.ndarray) -> np.ndarray:
    """The probabilities of "accepted" and "rejected": 0.5 each at a loss of 0, where the first class wins.

    Unlike a logistic curve, this one still has a slope to follow far from the threshold.
    """
    loss = np.clip(loss + np.where(loss > 0, 1e-9, -1e-9), -1e15, 1e15)
    lean = 0.5 * loss / (1 + np.abs(loss))
    return np.column_stack([0.5 - lean, 0.5 + lean])
