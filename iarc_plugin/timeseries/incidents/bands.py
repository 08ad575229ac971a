"""The band around an expected value: what the sensor could have read in normal operation."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.linalg import toeplitz

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.dynamics import Dynamics

DEVIATIONS = 1.96  # For 95% of the readings.
LONGEST = 128  # In the middle of a longer run, the readings at its ends no longer matter.
LEAST_FORGETTING = 0.05


def half_widths(dynamics: Dynamics, context: Context, replaced: np.ndarray) -> np.ndarray:
    """Half the band's width for each `replaced` cell of (step, sensor), step by step.

    A sensor is uncertain by its own noise, given its readings on either side, and by as much as its causes are.
    """

    @cache
    def own_variances(sensor: int, count: int, is_last: bool) -> np.ndarray:
        taps = np.pad(dynamics.filters[-1, :, sensor, sensor], (0, count))
        traces = toeplitz(taps, np.zeros(count))[: count if is_last else None]
        return np.linalg.inv(traces.T @ traces).diagonal()

    steps = np.flatnonzero(replaced.any(axis=1))
    variances = np.zeros((len(steps), replaced.shape[1]))
    for sensor in range(replaced.shape[1]):
        for run in spans.runs(replaced[:, sensor]):
            own = own_variances(sensor, min(spans.length(run), LONGEST), run.stop == len(replaced))
            middle = [len(own) // 2] * (spans.length(run) - len(own))
            variances[np.searchsorted(steps, range(run.start, run.stop)), sensor] = np.insert(own, middle, own[middle])
    # An error in a cause builds up in its effect for as long as the effect remembers.
    memory = dynamics.weights[-1].sum(axis=0).diagonal()
    carried = (dynamics.weights[-1].sum(axis=0) - np.diag(memory)) ** 2 / np.maximum(1 - memory**2, LEAST_FORGETTING)[
        :, None
    ]
    # Only a total can be more uncertain than if nothing were known of the moment.
    is_total = np.isin(np.arange(len(memory)), context.baseline.kinds.totals)
    variances = np.minimum(variances + variances @ carried.T, np.where(is_total, np.inf, 1))
    return (DEVIATIONS * np.sqrt(variances) * context.spread[steps] * dynamics.scale)[replaced[steps]]
