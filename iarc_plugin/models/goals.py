"""What the model must say of an answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from iarc_plugin.models.readings import LEAST_PROBABILITY, PROBABILITY, STANDING
from iarc_plugin.models.scorer import Scorer
from iarc_plugin.tables.frames import find

_TIE = 1e-9  # A tie between classes is not a win.


@dataclass(frozen=True)
class Target:
    """What a classifier must say of an answer.

    Parameters
    ----------
    label : the class. None means any other than the row's own.
    probability : the least probability of that class. Below a half, to reach it is enough, even if another class
        still wins. Otherwise the model must also predict the class.
    same : whether, with no `label`, the class is the row's own.

    >>> Target("granted", probability=0.8)
    Target(label='granted', probability=0.8, same=False)
    """

    label: Any = None
    probability: float = 0.0
    same: bool = False


class Goal:
    """A set of outputs that count as accepted."""

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        """How far each output is from the goal; 0 or less where it is met."""
        raise NotImplementedError

    def score(self, outputs: np.ndarray) -> np.ndarray:
        """The one number to show of each output."""
        return outputs


@dataclass(frozen=True)
class Interval(Goal):
    """An anomaly score or a predicted value from `low` to `high`."""

    low: float
    high: float

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.fmax(self.low - outputs, outputs - self.high)


@dataclass(frozen=True)
class Classes(Goal):
    """One of the `wanted` classes, as `Target` asks. The loss is in log odds, which saturate less than chances."""

    wanted: tuple[bool, ...]
    probability: float

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        wanted, standing = np.array(self.wanted), outputs[..., STANDING, :]
        behind = standing[..., ~wanted].max(axis=-1) - standing[..., wanted].max(axis=-1) + _TIE
        if not self.probability:
            return behind
        short = _log_odds(self.probability) - _log_odds(self.score(outputs))
        return short if self.probability < 0.5 else np.maximum(behind, short)

    def score(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[..., PROBABILITY, np.array(self.wanted)].max(axis=-1)


def goals_for(scorer: Scorer, target: Any, outputs: np.ndarray) -> Iterator[tuple[Goal, np.ndarray]]:
    """Each goal that `target` sets, with the positions of the rows that it is for."""
    everyone = np.arange(len(outputs))
    if scorer.kind == "regressor":
        yield _interval(target), everyone
        return
    target = target if isinstance(target, Target) else Target(target)
    if not 0 <= target.probability <= 1:
        raise ValueError(f"A probability lies from 0 to 1, not at {target.probability!r}")
    code = None if target.label is None else scorer.classes.index(find(target.label, scorer.classes, "class"))
    if scorer.kind == "detector":
        threshold = scorer.threshold
        yield Interval(np.nextafter(threshold, np.inf), np.inf) if code else Interval(-np.inf, threshold), everyone
    elif code is not None:
        yield Classes(tuple(np.arange(len(scorer.classes)) == code), target.probability), everyone
    else:
        own = outputs[:, STANDING].argmax(axis=1)
        for code in np.unique(own):
            is_own = np.arange(len(scorer.classes)) == code
            yield Classes(tuple(is_own if target.same else ~is_own), target.probability), everyone[own == code]


def _log_odds(probability: Any) -> np.ndarray:
    return np.log(np.maximum(probability, LEAST_PROBABILITY) / np.maximum(1 - probability, LEAST_PROBABILITY))


def _interval(target: Any) -> Interval:
    try:
        low, high = (np.nan if end is None else float(end) for end in target)
    except (TypeError, ValueError):
        raise ValueError(
            f"The model returns one number a row, so it needs target=(low, high), not {target!r}. "
            "If the number is an anomaly score, use Detector(score=function, threshold=number); "
            "if it is the probability or the logit of a class, use Classifier(function)."
        ) from None
    if low > high:
        raise ValueError(f"The target range is empty: from {low:g} to {high:g}")
    return Interval(np.fmax(low, -np.inf), np.fmin(high, np.inf))
