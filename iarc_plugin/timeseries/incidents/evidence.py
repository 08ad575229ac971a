"""The residuals of a stretch, and how an error in one sensor would show in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solveh_banded

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.clock import even_grid
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.inputs import bridged

LEAST_PAST = 20  # Fewer steps say too little about a sensor's present level and noise.
BIAS_DOUBT = 2.0  # So many standard errors of a residual's recent mean are put down to chance.
LINE_ERROR = 2.0  # The variance of a line across a gap, over that of a forecast: both of its ends are noisy too.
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

    `values` may have gaps, across which the `readings` run in straight lines.
    """

    def __init__(self, dynamics: Dynamics, values: np.ndarray, ticks: np.ndarray) -> None:
        self.dynamics = dynamics
        self.places, self.history = even_grid(ticks, dynamics.order)
        self.steps = len(self.history)
        grid = np.full((self.steps, values.shape[1]), np.nan)
        grid[self.places] = values
        self.missing = np.isnan(grid)
        self.readings = bridged(grid, dynamics.centre).copy()
        self._curvature = dynamics.curvature(self.readings).T
        self.residuals = dynamics.residuals(self.readings, dynamics.whitener(self.history)).T.copy()
        self._weights = np.ones_like(self.residuals)
        self._routes: dict[tuple[int, tuple[int, ...], bool], Route] = {}
        self.usual_level = np.zeros(values.shape[1])  # of each sensor, in standard deviations

    def on_grid(self, rows: slice) -> slice:
        return slice(int(self.places[rows.start]), int(self.places[rows.stop - 1]) + 1)

    def route(self, sensor: int, followed: tuple[int, ...] = (), push: bool = False) -> Route:
        if (key := (sensor, followed, push)) not in self._routes:
            self._routes[key] = self._new_route(*key)
        return self._routes[key]

    def pull(self, route: Route) -> np.ndarray:
        """For each step, how fast the log-likelihood rises as an error is taken out there."""
        return np.einsum("elt,elt->t", route.taps, self._ahead(self.residuals[route.equations]))

    def trace_of(self, pushes: np.ndarray) -> np.ndarray:
        """What pushes of (step, sensor) on the equations add to the residuals: (equation, step)."""
        return (pushes / self.dynamics.noise[self.history]).T * self._weights

    def gains_by_equation(self, route: Route, errors: np.ndarray) -> np.ndarray:
        """The log-likelihood that each equation would gain if these errors were taken out."""
        trace, gains = route.trace(errors), np.zeros(len(self.residuals))
        gains[route.equations] = (trace * (self.residuals[route.equations] - trace / 2)).sum(axis=1)
        return gains

    def likeliest_errors(self, route: Route, cells: np.ndarray) -> tuple[np.ndarray, float]:
        """The errors if the steps marked by `cells` could have read anything, and the log-likelihood that they gain."""
        bands = route.precision * cells * self._ahead(cells)
        bands[0, ~cells] = 1
        pull = self.pull(route) * cells
        errors = solveh_banded(bands[: self.steps], pull, lower=True, check_finite=False)
        return errors, float(errors @ pull / 2)

    def lone_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's likeliest error if it alone were wrong, and the nats that this gains. Both are (step, sensor)."""
        routes = [self.route(j) for j in range(len(self.residuals))]
        pulls = np.transpose([self.pull(route) for route in routes])
        errors = pulls / np.transpose([route.precision[0] for route in routes])
        return errors, errors * pulls / 2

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

    def allow_for_gaps(self) -> None:
        """Trust each equation less where it reads a line across a gap.

        Likelier values would not do. They bend to a fault, and then hide it or put it on another sensor.
        """
        lengths = spans.run_lengths(self.missing * 1.0)
        lengths = (lengths + spans.run_lengths(self.missing[::-1] * 1.0)[::-1] - 1) * self.missing
        variances = LINE_ERROR * np.minimum(lengths * self.dynamics.noise[-1] ** 2, 1)
        doubts = self.dynamics.whitener(self.history).power(2) @ variances.ravel()
        self._reweigh(1 / np.sqrt(1 + doubts.reshape(self.missing.shape).T))

    def _reweigh(self, weights: np.ndarray) -> None:
        self._weights *= weights
        self.residuals *= weights
        self._routes.clear()

    def adapt(self, rows: int) -> None:
        """Real systems drift, so judge each equation by its level and noise in the first `rows`, where unusual."""
        if rows < self.dynamics.order + LEAST_PAST:
            return
        past = slice(self.dynamics.order, self.places[rows - 1] + 1)
        self.usual_level = self.dynamics.standardised(self.readings[past]).mean(axis=0)
        recent = self.residuals[:, past]
        noise = np.maximum(recent.std(axis=1, keepdims=True), 1)
        level = recent.mean(axis=1, keepdims=True)
        bias = np.sign(level) * np.maximum(np.abs(level) - BIAS_DOUBT * noise / np.sqrt(recent.shape[1]), 0)
        self.residuals -= bias * self._weights / self._weights[:, past].mean(axis=1, keepdims=True)
        # The first steps have too little history to be judged by the recent level.
        self._reweigh((np.arange(self.steps) >= past.start) / noise)

    def _new_route(self, sensor: int, followed: tuple[int, ...], push: bool) -> Route:
        filters = self.dynamics.filters[..., sensor]
        upset = np.abs(filters).sum(axis=(0, 1)) > 0
        upset[list(followed)] = False
        equations = np.array([sensor]) if push else np.flatnonzero(upset)
        lags = np.arange(self.dynamics.order + 1)
        taps = filters[..., equations][self._ahead(self.history), lags[:, None]].transpose(2, 0, 1)
        taps = taps * self._ahead(self._weights[equations])
        if push:
            taps[:, 1:] = 0
        return Route(sensor, followed, push, equations, np.ascontiguousarray(taps))

    def _ahead(self, series: np.ndarray) -> np.ndarray:
        """What comes `lag` steps after each step of (..., step), as (..., lag, step). Past the end lie zeros."""
        padded = np.zeros((*series.shape[:-1], self.steps + self.dynamics.order), dtype=series.dtype)
        padded[..., : self.steps] = series
        return sliding_window_view(padded, self.steps, axis=-1)
