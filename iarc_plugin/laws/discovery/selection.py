"""Choosing a few predictors out of many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def standardised(columns: np.ndarray) -> np.ndarray:
    """Each column centred and of length 1, with its gaps at the centre."""
    unit = np.array(columns, dtype=float, order="F")  # The work is then in place, and along each column.
    gaps = np.nonzero(~np.isfinite(unit.T))[::-1]
    unit[gaps] = 0.0
    unit /= np.maximum(np.maximum(unit.max(axis=0), -unit.min(axis=0)), 1e-300)  # so that squares cannot overflow
    unit -= unit.sum(axis=0) / np.maximum(len(unit) - np.bincount(gaps[1], minlength=unit.shape[1]), 1)
    unit[gaps] = 0.0
    lengths = np.sqrt(np.einsum("ij,ij->j", unit, unit))
    unit /= np.where(lengths > 1e-13, lengths, np.inf)
    return unit


def tamed(columns: np.ndarray) -> np.ndarray:
    """With wild values, such as entry errors, drawn in so that they cannot rule a least-squares fit."""
    columns = np.where(np.isfinite(columns), columns, np.nan)
    ordered, counts = np.sort(columns, axis=0), (columns == columns).sum(axis=0)
    low, high = (ordered[(share * (counts - 1)).round().astype(int), np.arange(len(counts))] for share in (0.02, 0.98))
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return np.clip(columns, low - reach, high + reach)


def forward_selection(
    columns: np.ndarray,
    gram: np.ndarray | None,
    targets: list[int],
    allowed: np.ndarray,
    most: int,
    least_gain: float,
    start: Sequence[int] = (),
) -> list[int]:
    """Add, one at a time, the column that explains most of what is left of the targets.

    `columns` are standardised, and the `targets` are some of them.
    It stops when the best explains less than `least_gain` of what is left.
    """
    chosen: list[int] = []
    moments = columns[:, targets].T @ columns if gram is None else gram[targets]
    left = float(moments[:, targets].trace())
    lengths, directions = 1.0 * allowed, np.zeros((most, len(allowed)))
    while len(chosen) < most and left > 1e-13:
        gains = (moments**2).sum(axis=0) / np.where(lengths > 1e-11, lengths, np.inf)
        step = len(chosen)
        best = start[step] if step < len(start) else int(gains.argmax())
        if gains[best] <= (0 if step < len(start) else least_gain * left):
            break
        overlaps = columns[:, best] @ columns if gram is None else gram[best]
        directions[step] = (overlaps - directions[:step, best] @ directions[:step]) / np.sqrt(lengths[best])
        moments -= np.outer(moments[:, best] / np.sqrt(lengths[best]), directions[step])
        lengths -= directions[step] ** 2
        left -= gains[best]
        chosen.append(best)
    return chosen
