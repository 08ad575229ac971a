"""The hosts' view of a model: they shape its input their own way, and see a detector as two classes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from iarc_plugin.models import Model, Scorer
from iarc_plugin.models.model import Shortcut
from iarc_plugin.models.readings import PROBABILITY
from iarc_plugin.models.shortcuts import QuickEstimator
from iarc_plugin.results.result import Result, findings_of
from iarc_plugin.tables import Rows, Table


class WithInput(Model):
    """A model that gets what `make_input` makes of the rows, such as the array of a host's own encoding."""

    def __init__(self, model: Model, make_input: Callable[[Rows], Any]) -> None:
        self.model, self.make_input = model, make_input
        self.kind, self.classes = model.kind, model.classes

    @property
    def threshold(self) -> float:  # type: ignore[override]
        return self.model.threshold

    def predict(self, batch: Any) -> Any:
        return self.model.predict(batch)

    def decide(self, batch: Any) -> Any:
        return self.model.decide(batch)

    def only_cuts_score(self) -> bool:
        return self.model.only_cuts_score()

    def state(self) -> Sequence[object]:
        return self.model.state()

    def training_labels(self) -> Any:
        return self.model.training_labels()

    def batch(self, rows: Rows) -> Any:
        return self.make_input(rows)

    def shortcut(self, table: Table) -> Shortcut | None:
        return self.model.shortcut_from(self.make_input, table) if isinstance(self.model, QuickEstimator) else None

    def why_no_trees(self) -> str:
        return self.model.why_no_trees()


def on_arrays(predictor: Any) -> Any:
    """After `disable_v2_behavior()`, which Alibi's own methods need, a call to a Keras model only builds a graph."""
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow and hasattr(predictor, "predict_on_batch") and not tensorflow.executing_eagerly():
        return predictor.predict_on_batch
    return predictor


def predictions(scorer: Scorer, result: Result) -> tuple[np.ndarray, np.ndarray]:
    """For the rows and for the answers: a regressor's values, or class probabilities."""
    findings = findings_of(result)
    if not findings.question.has_model:  # The scores are the log odds of an error.
        before, after = (expit(np.outer(odds, [-1, 1])) for odds in (findings.row_scores, findings.answers.scores))
        return before, after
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
