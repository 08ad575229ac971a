"""What a tree model makes of the sum of its leaves. Every link is monotonic."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

# Each function with its inverse. A goal on a softmax is a lead of one sum on another, which needs none.
_FUNCTIONS: dict[str, tuple[Any, Any]] = {
    "identity": (np.positive, np.positive),
    "share": (lambda sums: sums.clip(0, 1), np.positive),
    "exponential": (np.exp, np.log),
    "logistic": (expit, logit),
    "softplus": (partial(np.logaddexp, 0), lambda values: values + np.log(-np.expm1(-values))),
    "square": (lambda sums: sums * np.abs(sums), lambda values: np.sign(values) * np.sqrt(np.abs(values))),
    "step": (lambda sums: 1.0 * (sums > 0), np.zeros_like),
    "power of two": (partial(np.power, 2.0), np.log2),
    "softmax": (partial(softmax, axis=1), None),
}


@dataclass(frozen=True)
class Link:
    """The output is `function(scale * sum) + offset`.

    >>> Link("logistic", classifies=True)(np.zeros((1, 1))).tolist()
    [[0.5, 0.5]]
    """

    function: str
    scale: float = 1.0
    offset: float = 0.0
    classifies: bool = False  # whether one sum gives two probabilities, of which the function gives the second

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        """What the model's `predict` would return for these sums, by row and output."""
        values = _FUNCTIONS[self.function][0](self.scale * sums) + self.offset
        if sums.shape[1] > 1:
            return values
        return np.hstack([1 - values, values]) if self.classifies else values[:, 0]

    def inverse(self, value: float) -> float:
        """The sum at which the output reaches a value."""
        return float(_FUNCTIONS[self.function][1](np.float64(value - self.offset))) / self.scale
