"""Runs of consecutive steps."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def runs(marked: ArrayLike, bridge: int = 0) -> list[slice]:
    """The runs of True. Two runs with at most `bridge` steps between them count as one.

    >>> runs(np.array([1, 0, 1, 0, 0, 1], dtype=bool), bridge=1)
    [slice(0, 3, None), slice(5, 6, None)]
    """
    steps = np.flatnonzero(marked)
    groups = np.split(steps, np.flatnonzero(np.diff(steps) > bridge + 1) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]


def run_lengths(values: np.ndarray) -> np.ndarray:
    """For each cell of (..., step, sensor), how many steps in a row have had its value, up to and with its own."""
    steps = np.arange(values.shape[-2])[:, None]
    moved = np.diff(values, axis=-2, prepend=np.nan) != 0
    return steps + 1 - np.maximum.accumulate(np.where(moved, steps, 0), axis=-2)


def length(span: slice) -> int:
    return span.stop - span.start


def hull(*spans: slice) -> slice:
    return slice(min(span.start for span in spans), max(span.stop for span in spans))


def common(first: slice, second: slice) -> slice:
    return slice(max(first.start, second.start), min(first.stop, second.stop))


def overlap(first: slice, second: slice) -> bool:
    return first.start < second.stop and second.start < first.stop


def shifted(span: slice, steps: int) -> slice:
    return slice(span.start + steps, span.stop + steps)


def widened(span: slice, before: int, after: int, total: int) -> slice:
    """The span with more steps on either side, as far as the `total` steps allow."""
    return slice(max(span.start - before, 0), min(span.stop + after, total))


def mask(span: slice, total: int) -> np.ndarray:
    marked = np.zeros(total, dtype=bool)
    marked[span] = True
    return marked
