"""What must be taken out of a training column before it can show what is normal."""

from __future__ import annotations

import numpy as np

_NINES = 10.0 ** np.arange(2, 11) - 1
_PLACEHOLDERS = np.r_[0, -1, -9, _NINES, -_NINES, 99.99, 999.9, 9999.9, -99.99, -999.9, 65535, -32768, 2**31 - 1]
_PLACEHOLDERS = np.sort(_PLACEHOLDERS).astype(np.float32)
LEAST_VALUES = 5  # A column with fewer has no shape against which a value could stand apart.
MOST_STRAGGLERS = 0.03  # of the rows; a larger group is a kind of row, however far off it lies
STRAGGLER_GAP = 5  # times the width of all other values
LEAST_COUNTED = 30  # rows that show a column to be a counter
EVENLY_SPACED = 0.6  # A serial number leaves this share of its steps at their least size, though rows are missing.
STEADY = 0.995  # the correlation of a clock with the position of its rows


def is_placeholder(values: np.ndarray) -> np.ndarray:
    """Whether each value is one that people and programs write for "unknown", such as 0 or -999."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return _PLACEHOLDERS[_PLACEHOLDERS[:-1].searchsorted(single)] == single


def sentinels(column: np.ndarray) -> np.ndarray:
    """Which cells hold a placeholder that stands apart from the column's other values.

    >>> sentinels(np.array([31, 45, -999, 52, 38, 60, 27])).nonzero()[0].tolist()
    [2]
    """
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    found = np.zeros(len(column), dtype=bool)
    for way in (1, -1):
        values, counts = values[::way], counts[::way]
        while len(values) >= LEAST_VALUES and is_placeholder(values[:1])[0] and _stands_apart(values, counts):
            found |= column == values[0]
            values, counts = values[1:], counts[1:]
    return found


def with_prices(low: np.ndarray, high: np.ndarray, rows: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """`high`, raised to each near placeholder that a category has in most of its rows: a plan may really cost 99."""
    high = high.copy()
    is_near = (rows > high) & (rows <= high + STRAGGLER_GAP * (high - low))
    for j in np.flatnonzero(is_near.any(axis=0)):
        for labels in rows.T[categorical]:
            _, kind, counts = np.unique(labels, return_inverse=True, return_counts=True)
            hits = np.bincount(kind, is_near[:, j])
            is_price = is_near[:, j] & ((hits >= LEAST_VALUES) & (hits > counts / 2))[kind]
            high[j] = rows[is_price, j].max(initial=high[j])
    return high


def stragglers(column: np.ndarray) -> np.ndarray:
    """Which cells are infinite, or lie in a small group far from all others, as slips of the decimal point do."""
    found = np.isinf(column)
    for sign in (1, -1):
        values, counts = np.unique(sign * column[np.isfinite(column) & ~found], return_counts=True)
        beyond = 1 - counts.cumsum()[:-1] / max(counts.sum(), 1)
        breaks = (np.diff(values) > STRAGGLER_GAP * (values[:-1] - values[:1])) & (beyond <= MOST_STRAGGLERS)
        breaks[: LEAST_VALUES - 1] = False
        if breaks.any():
            found |= sign * column > values[breaks.argmax()]
    return found


def is_counter(column: np.ndarray) -> bool:
    """Whether a column only counts the rows or tells the time: its values are evenly spaced, or climb steadily."""
    column = column[np.isfinite(column)]
    values = np.unique(column)
    if len(values) < max(LEAST_COUNTED, 0.9 * len(column)):
        return False
    steps = np.diff(values)
    if np.mean(np.isclose(steps, steps.min(), atol=0)) > EVENLY_SPACED:
        return True
    return bool((np.diff(column) >= 0).all() and np.corrcoef(column, np.arange(len(column)))[0, 1] > STEADY)


def _stands_apart(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the first of a column's distinct values, in order, is no value of the same kind as the others."""
    first, rest = values[0], values[1:]
    gap, width = abs(rest[0] - first), abs(rest[-1] - rest[0])
    if first == 0:  # Among amounts, zeros that are common are true zeros.
        near, far = rest[counts[1:].cumsum().searchsorted(np.array([0.001, 1 - MOST_STRAGGLERS]) * counts[1:].sum())]
        return (
            abs(near) > max(abs(far - near) / 2, 2 * abs(rest[1] - rest[0]))
            and counts[0] < MOST_STRAGGLERS * counts.sum()
        )
    # Only the placeholder is negative, but for a few slight errors, and not as the next step of a scale through zero.
    is_lone = first < 2 * min(rest.min(), 0) and counts[1:][rest < 0].sum() <= MOST_STRAGGLERS * counts.sum()
    negative_alone = is_lone and (gap > 2 * abs(rest[1] - rest[0]) or counts[0] > 2 * counts[1])
    return gap > width or negative_alone
