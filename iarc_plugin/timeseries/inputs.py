"""Series as a model can take them: with their gaps bridged, and a long log cut into windows."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from iarc_plugin.timeseries.panel import Panel


def bridged(series: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """A series of (time, feature) with straight lines across its gaps. A feature with no reading takes `fallback`.

    A feature of whole numbers may hold codes, between which nothing lies, so it repeats its last reading instead.
    """
    if not np.isnan(series).any():
        return series
    frame = pd.DataFrame(series)
    whole = (frame.fillna(0) % 1 == 0).all().to_numpy()
    filled = np.where(whole, frame.ffill().bfill(), frame.interpolate(limit_direction="both"))
    return np.where(np.isnan(filled), fallback, filled)


def readings(panel: Panel) -> np.ndarray:
    """Every step of every series, as (step, feature). Each feature must have a reading somewhere."""
    cells = np.concatenate(panel.values)
    if missing := panel.features[np.isnan(cells).all(axis=0)].tolist():
        raise ValueError(f"The features {missing} have no reading in any of these series")
    return cells


def windows(panel: Panel, window: int) -> Panel:
    """Consecutive windows, labelled by their first timestamps, after their series' label if there are several.

    The last window of a series ends with it, so it may overlap the one before.
    """
    shortest = min(map(len, panel.values))
    if not (isinstance(window, Integral) and 1 <= window <= shortest):
        raise ValueError(
            f"window is a number of steps, from 1 to the {shortest} of the shortest series, not {window!r}"
        )
    values, times, labels = [], [], []
    for label, series, clock in zip(panel.labels, panel.values, panel.times, strict=True):
        for start in [*range(0, len(series) - window, window), len(series) - window]:
            values.append(series[start : start + window])
            times.append(clock[start : start + window])
            labels.append(clock[start] if len(panel) == 1 else (label, clock[start]))
    return replace(panel, values=values, times=times, labels=pd.Index(labels, tupleize_cols=False))
