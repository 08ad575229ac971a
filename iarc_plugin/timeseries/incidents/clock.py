"""Uneven timestamps, as whole numbers of steps."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from iarc_plugin.timeseries import stamps


def usual_pace(times: Iterable[pd.Index]) -> float | None:
    """The median number of seconds from one row to the next; None without timestamps."""
    waits = np.concatenate([_waits(index) for index in times])
    return float(np.median(waits[waits > 0])) if (waits > 0).any() else None


def ticks(times: pd.Index) -> np.ndarray:
    """Each row's step. A row that is a little early or late is one step on; a longer wait skips steps."""
    waits, pace = _waits(times), usual_pace([times])
    if pace is None:
        return np.arange(len(times))
    return np.concatenate([[0], np.cumsum(np.maximum(np.rint(waits / pace), 1))]).astype(int)


def even_grid(steps: np.ndarray, memory: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on a grid with room for the skipped steps, and how many steps of history each place has.

    After a wait of more than `memory` steps, the history starts afresh.
    """
    waits = np.diff(steps, prepend=steps[0] - 1)
    afresh = waits > max(memory, 1)
    places = np.cumsum(np.where(afresh, 1, waits)) - 1
    starts = np.zeros(places[-1] + 1, dtype=int)
    starts[places[afresh]] = places[afresh]
    return places, np.minimum(np.arange(len(starts)) - np.maximum.accumulate(starts), memory)


def unbroken(steps: np.ndarray) -> np.ndarray:
    """For each row of (window, row), how many rows before it in its window follow each other with no step skipped."""
    rows = np.arange(steps.shape[1])
    follows_a_skip = np.diff(steps, prepend=steps[:, :1]) > 1
    return rows - np.maximum.accumulate(rows * follows_a_skip, axis=1)


def _waits(times: pd.Index) -> np.ndarray:
    seconds = stamps.elapsed(times)
    return np.zeros(0) if seconds is None else np.diff(seconds)
