"""Which feature broke, and which merely followed."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal.laws import Laws
from iarc_plugin.tables import Normal


def blame(laws: Laws, normal: Normal, values: np.ndarray) -> np.ndarray:
    """How unusual each feature is given its causes, discounted where those are out of range."""
    values = np.clip(values, -1e100, 1e100)
    scores = np.fmax(np.abs(values - normal.centre) / normal.scale, 0) * ~normal.table.categorical
    outside = np.fmax(np.fmax(normal.low - values, values - normal.high) / normal.scale, 0)
    for law in laws.mechanisms:
        surprise = law.surprise(values[:, law.effect], law.expect(values))
        scores[:, law.effect] = surprise / (1 + outside[:, law.causes].sum(axis=1))
    return scores
