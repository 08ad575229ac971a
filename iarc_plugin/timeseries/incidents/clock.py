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


def end_to_end(times: list[pd.Index], pause: int) -> np.ndarray:
    """The steps of several series, as if each began a `pause` after the one before it."""
    return np.cumsum(np.concatenate([np.diff(ticks(index), prepend=-pause) for index in times]))


def even_grid(steps: np.ndarray, memory: int) -> np.ndarray:
    """Each row's place on a grid with room for the skipped steps. A wait of more than `memory` steps gets none."""
    waits = np.diff(steps, prepend=steps[0] - 1)
    return np.cumsum(np.where(waits > max(memory, 1), 1, waits)) - 1


def history(steps: np.ndarray, memory: int) -> np.ndarray:
    """For each row, how many rows before it follow each other with no step skipped, up to `memory`."""
    rows = np.arange(len(steps))
    return np.minimum(rows - np.maximum.accumulate(rows * (np.diff(steps, prepend=steps[0]) > 1)), memory)


def _waits(times: pd.Index) -> np.ndarray:
    seconds = stamps.elapsed(times)
    return np.zeros(0) if seconds is None else np.diff(seconds)
