"""The residuals of a stretch, and how an error in one sensor would show in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solveh_banded

from iarc_plugin.timeseries.incidents.clock import even_grid
from iarc_plugin.timeseries.incidents.dynamics import Dynamics

LEAST_PAST = 20  # Fewer steps say too little about a sensor's present level and noise.
BIAS_DOUBT = 2.0  # So many standard errors of a residual's recent mean are put down to chance.
FILLING_SWEEPS = 4
RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Route:
    """One way for an error in a sensor to reach the residuals.

    A wrong reading upsets the sensor's own equation and those of its effects. When the quantity itself is wrong, the
    effects that `followed` it still obey their equations. A `push` is an outside force on the quantity, which builds
    up and dies down at the sensor's own pace.
    """

    sensor: int
    followed: tuple[int, ...]
    push: bool
    equations: np.ndarray
    taps: np.ndarray  # (equation, lag, step): what an error of 1 at this step adds to the residual `lag` steps later

    @cached_property
    def precision(self) -> np.ndarray:
        """The bands of the errors' precision matrix: entry (k, t) links the steps t and t + k."""
        _, lags, steps = self.taps.shape
        bands = np.zeros((lags, steps))
        for k in range(min(lags, steps)):
            bands[k, : steps - k] = np.einsum("elt,elt->t", self.taps[:, k:, : steps - k], self.taps[:, : lags - k, k:])
        bands[0] += RIDGE * (1 + bands[0])
        return bands

    @cached_property
    def precision_behind(self) -> np.ndarray:
        """The same by the later step: entry (k, t) links the steps t - k and t."""
        return np.asfortranarray([np.roll(band, k) for k, band in enumerate(self.precision)])

    def trace(self, errors: np.ndarray) -> np.ndarray:
        """What these errors, one a step, add to the residuals: (equation, step)."""
        trace = np.zeros((len(self.equations), len(errors)))
        for lag in range(min(self.taps.shape[1], len(errors))):
            trace[:, lag:] += (self.taps[:, lag] * errors)[:, : len(errors) - lag]
        return trace


class Evidence:
    """A stretch on an even grid of steps, and its residuals as (equation, step). `undo` takes an error out of them.

    `values` may have gaps. `past` counts the rows at the start that show how each sensor has behaved of late.
    """

    def __init__(self, dynamics: Dynamics, values: np.ndarray, ticks: np.ndarray, past: int = 0) -> None:
        self.dynamics = dynamics
        self.places, self.history = even_grid(ticks, dynamics.order)
        self.steps = len(self.history)
        grid = np.full((self.steps, values.shape[1]), np.nan)
        grid[self.places] = values
        self.missing = np.isnan(grid)
        self.readings = bridged(grid, dynamics.centre)
        self._curvature = dynamics.curvature(self.readings).T
        self.residuals = dynamics.residuals(self.readings, dynamics.whitener(self.history)).T.copy()
        self._weights = np.ones_like(self.residuals)
        self._routes: dict[tuple[int, tuple[int, ...], bool], Route] = {}
        self.usual_level = np.zeros(values.shape[1])  # of each sensor, in standard deviations
        if past >= dynamics.order + LEAST_PAST:
            self._adapt(slice(dynamics.order, self.places[past - 1] + 1))
        for _ in range(FILLING_SWEEPS):
            self.fill_gaps()

    def on_grid(self, rows: slice) -> slice:
        return slice(int(self.places[rows.start]), int(self.places[rows.stop - 1]) + 1)

    def route(self, sensor: int, followed: tuple[int, ...] = (), push: bool = False) -> Route:
        if (key := (sensor, followed, push)) not in self._routes:
            self._routes[key] = self._new_route(*key)
        return self._routes[key]

    def pull(self, route: Route) -> np.ndarray:
        """For each step, how fast the log-likelihood rises as an error is taken out there."""
        return np.einsum("elt,etl->t", route.taps, self._ahead(self.residuals[route.equations]))

    def gains_by_equation(self, route: Route, errors: np.ndarray) -> np.ndarray:
        """The log-likelihood that each equation would gain if these errors were taken out."""
        trace, gains = route.trace(errors), np.zeros(len(self.residuals))
        gains[route.equations] = (trace * (self.residuals[route.equations] - trace / 2)).sum(axis=1)
        return gains

    def likeliest_errors(self, route: Route, cells: np.ndarray) -> tuple[np.ndarray, float]:
        """The errors if the steps marked by `cells` could have read anything, and the log-likelihood that they gain."""
        bands = route.precision * cells * self._ahead(cells).T
        bands[0, ~cells] = 1
        pull = self.pull(route) * cells
        errors = solveh_banded(bands[: self.steps], pull, lower=True, check_finite=False)
        return errors, float(errors @ pull / 2)

    def undo(self, route: Route, errors: np.ndarray, hold_curves: bool = False) -> None:
        """Take the errors, in standard deviations, out of the residuals.

        With `hold_curves`, curved laws stay straightened around the present readings, as in a Gauss-Newton step.
        """
        self.residuals[route.equations] -= route.trace(errors)
        if self.is_misreading(route):
            self.readings[:, route.sensor] -= errors * self.dynamics.scale[route.sensor]
            if not hold_curves and any(route.sensor in law.causes for law in self.dynamics.instant):
                before, self._curvature = self._curvature, self.dynamics.curvature(self.readings).T
                self.residuals -= (self._curvature - before) * self._weights

    def is_misreading(self, route: Route) -> bool:
        """Whether the laws that act within one step saw the true value, and not the error."""
        return not route.push and not any(law.effect in route.followed for law in self.dynamics.instant)

    def fill_gaps(self, sensor: int | None = None) -> None:
        """Move the missing readings of one sensor, or of each in turn, to their likeliest values."""
        for j in np.flatnonzero(self.missing.any(axis=0)).tolist():
            if sensor in (None, j):
                self.undo(self.route(j), self.likeliest_errors(self.route(j), self.missing[:, j])[0])

    def _adapt(self, past: slice) -> None:
        """Real systems drift, so judge each equation by its recent level and noise where they exceed the usual."""
        self.usual_level = self.dynamics.standardised(self.readings[past]).mean(axis=0)
        recent = self.residuals[:, past]
        noise = np.maximum(recent.std(axis=1, keepdims=True), 1)
        level = recent.mean(axis=1, keepdims=True)
        self.residuals -= np.sign(level) * np.maximum(np.abs(level) - BIAS_DOUBT * noise / np.sqrt(recent.shape[1]), 0)
        self._weights /= noise
        self._weights[:, : past.start] = 0  # These steps have too little history to be judged by the recent level.
        self.residuals *= self._weights

    def _new_route(self, sensor: int, followed: tuple[int, ...], push: bool) -> Route:
        filters = self.dynamics.filters[..., sensor]
        upset = np.abs(filters).sum(axis=(0, 1)) > 0
        upset[list(followed)] = False
        equations = np.array([sensor]) if push else np.flatnonzero(upset)
        lags = np.arange(self.dynamics.order + 1)
        taps = filters[..., equations][self._ahead(self.history), lags].T * self._ahead(
            self._weights[equations]
        ).swapaxes(1, 2)
        if push:
            taps[:, 1:] = 0
        return Route(sensor, followed, push, equations, np.ascontiguousarray(taps))

    def _ahead(self, series: np.ndarray) -> np.ndarray:
        """Each step with the `order` steps after it, on a new last axis. Past the end lie zeros."""
        padding = np.zeros((*series.shape[:-1], self.dynamics.order), dtype=series.dtype)
        return sliding_window_view(np.concatenate([series, padding], axis=-1), self.dynamics.order + 1, axis=-1)


def bridged(values: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """A copy with a straight line across each gap. A sensor with no reading at all gets its `centre`."""
    if not np.isnan(values).any():
        return values.copy()
    lines = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    return np.where(np.isnan(lines), centre, lines)
