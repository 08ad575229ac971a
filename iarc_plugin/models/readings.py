"""What a model's numbers mean: their direction, their threshold, and whether they are logits.

A reading turns the numbers into outputs, the one form that goals know:

- a detector's output is a score that is anomalous above `threshold`;
- a regressor's is its value;
- a classifier's has two lines, each with a number for every class: its `PROBABILITY`, and its `STANDING`, which is
  highest for the class that the model predicts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

PROBABILITY, STANDING = 0, 1
LEAST_PROBABILITY = 1e-12

_ROUNDING = 1e-3  # Probabilities in half precision miss their range, and their sum, by up to this.
_LEAD = 1e-2  # in log odds, of a predicted class that is not the likeliest: small, but clear of the aim's clearance


@dataclass(frozen=True)
class Reading:
    """The numbers as they are, as of a regressor."""

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        """The outputs that the numbers stand for."""
        return numbers

    def fitted(self, numbers: np.ndarray, labels: np.ndarray) -> Reading:
        """The reading that best explains the labels that the model gave to the rows with these numbers."""
        return self

    def disagrees(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Where the model's label is not the one that the output implies."""
        return np.zeros(len(outputs), dtype=bool)

    def overruled(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The outputs, changed as little as it takes to imply the model's labels."""
        return outputs


@dataclass(frozen=True)
class ScoreReading(Reading):
    """A detector flags a row when `sign` times its number is above `threshold`."""

    threshold: float
    sign: float = 1.0
    normal_label: float = 0.0

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        return self.sign * numbers

    def fitted(self, numbers: np.ndarray, labels: np.ndarray) -> Reading:
        # scikit-learn labels normal rows 1 and the others -1; PyOD labels them 0 and 1.
        only_ones = (labels == 1).all() and np.median(self(numbers)) <= self.threshold
        stated = replace(self, normal_label=float((labels == -1).any() or only_ones))
        flagged = labels != stated.normal_label
        others = [replace(stated, sign=sign, threshold=_best_cut(sign * numbers, flagged)[0]) for sign in (1.0, -1.0)]
        return min([stated, *others], key=lambda reading: reading.disagrees(reading(numbers), labels).sum())

    def disagrees(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (outputs > self.threshold) != (labels != self.normal_label)

    def overruled(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        just_above = np.nextafter(self.threshold, np.inf)
        flagged = labels != self.normal_label
        return np.where(flagged, np.maximum(outputs, just_above), np.minimum(outputs, self.threshold))


@dataclass(frozen=True)
class ClassReading(Reading):
    """A classifier predicts its likeliest class, or the second of two from a cutoff of its own.

    `cutoff` is the range of log odds in which that cutoff is known to lie. Within it, neither class leads.
    """

    form: Literal["probabilities", "logits", "counts"]
    cutoff: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, numbers: np.ndarray) -> ClassReading:
        """The reading that the range of a classifier's numbers allows."""
        if numbers.min() >= -_ROUNDING and numbers.max() <= 1 + _ROUNDING:
            return cls("probabilities")
        if numbers.min() >= 0 and numbers.ndim == 1:
            raise ValueError(
                f"The classifier returns one number a row, from {numbers.min():g} to {numbers.max():g}, which is "
                "neither a probability nor a logit. Return one column of probabilities for each class."
            )
        is_counts = numbers.min() >= 0 and np.allclose(numbers.sum(axis=1), numbers[0].sum(), rtol=_ROUNDING)
        return cls("counts" if is_counts else "logits")

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        if numbers.ndim == 1:
            second = expit(numbers) if self.form == "logits" else numbers
            chances = np.column_stack([1 - second, second])
        elif self.form == "logits":
            chances = softmax(numbers, axis=1)
        else:
            chances = numbers / numbers.sum(axis=1, keepdims=True) if self.form == "counts" else numbers
        standing = np.log(np.maximum(chances, LEAST_PROBABILITY))
        if any(self.cutoff):
            standing[:, 1] -= np.clip(standing[:, 1] - standing[:, 0], *self.cutoff)
        return np.stack([chances, standing], axis=1)

    def fitted(self, numbers: np.ndarray, labels: np.ndarray) -> Reading:
        standing = self(numbers)[:, STANDING]
        if standing.shape[1] != 2:
            return self
        low, high = _best_cut(standing[:, 1] - standing[:, 0], labels == 1)
        inset = 1e-3 * (high - low)  # The two ends themselves have a known class.
        other = replace(self, cutoff=(low + inset, high - inset))
        return min([self, other], key=lambda reading: reading.disagrees(reading(numbers), labels).sum())

    def disagrees(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        standing = outputs[:, STANDING]
        return np.where(_chosen(standing, labels), standing, -np.inf).max(axis=1) < standing.max(axis=1)

    def overruled(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        standing = outputs[:, STANDING]
        chosen = _chosen(standing, labels)
        rival = np.where(chosen, -np.inf, standing).max(axis=1, keepdims=True)
        return np.stack([outputs[:, PROBABILITY], np.where(chosen & (standing <= rival), rival + _LEAD, standing)], 1)


def stated_reading(kind: str, threshold: float, numbers: np.ndarray) -> Reading:
    """What a model's kind, its threshold and some of its numbers suggest, before any verdict is known."""
    if kind == "detector":
        return ScoreReading(threshold)
    return ClassReading.of(numbers) if kind == "classifier" else Reading()


def has_output(outputs: np.ndarray) -> np.ndarray:
    """Which rows the model gave an output for."""
    return ~np.isnan(outputs).any(axis=tuple(range(1, outputs.ndim)))


def _chosen(standing: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels[:, None] == np.arange(standing.shape[1])


def _best_cut(numbers: np.ndarray, above: np.ndarray) -> tuple[float, float]:
    """The two neighbouring numbers between which a cut best parts the rows that are `above` from the others."""
    values, which = np.unique(numbers, return_inverse=True)
    errors = np.cumsum(np.bincount(which, np.where(above, 1, -1)))  # less a constant, for a cut after each value
    best = int(errors.argmin())
    return float(values[best]), float(values[min(best + 1, len(values) - 1)])
