"""The residuals of a stretch, and how an error in one sensor would show in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.sparse.linalg import LinearOperator, cg, splu

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.baseline import RECENT, Context
from iarc_plugin.timeseries.incidents.dynamics import Dynamics, filtered

WILD = 30  # In standard deviations.
RIDGE = 1e-8  # Keeps a precision matrix invertible.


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

    def matrix(self, cells: np.ndarray, sensors: int) -> sparse.csc_array:
        """The trace of an error of 1 at each marked step, as a column of all the (equation, step) residuals."""
        taps, steps = self.taps[..., cells], len(cells)
        equations, lags, columns = np.nonzero(taps)
        rows = self.equations[equations] * steps + np.flatnonzero(cells)[columns] + lags
        return sparse.csc_array((taps[equations, lags, columns], (rows, columns)), (sensors * steps, taps.shape[2]))


class Evidence:
    """A stretch on an even grid of steps, and its residuals as (equation, step). `undo` takes an error out of them.

    `values` may have gaps, across which the `standardised` ones run in straight lines.
    """

    def __init__(self, dynamics: Dynamics, values: np.ndarray, context: Context) -> None:
        self.dynamics, self.places = dynamics, clock.even_grid(context.ticks, dynamics.order)
        self.context = context.on_grid(self.places)
        self.history, self.steps = clock.history(self.context.ticks, dynamics.order), len(self.context.ticks)
        grid = np.full((self.steps, values.shape[1]), np.nan)
        grid[self.places] = context.standardised(values)
        self.missing, self.standardised = np.isnan(grid), lines_across(grid, self.context.level)
        self._curvature = dynamics.curvature(self.standardised, self.context).T
        self._weights = 1 / self.context.spread.T
        self.residuals = dynamics.residuals(self.standardised, self.context, self.history).T * self._weights
        self._routes: dict[tuple[int, tuple[int, ...], bool], Route] = {}

    @property
    def values(self) -> np.ndarray:
        """The readings as they stand now, row by row."""
        return self.context.values(self.standardised)[self.places]

    @property
    def departures(self) -> np.ndarray:
        return self.context.departures(self.standardised)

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
            self.standardised[:, route.sensor] -= errors
            if not hold_curves and any(route.sensor in law.causes for law in self.dynamics.instant):
                before, self._curvature = self._curvature, self.dynamics.curvature(self.standardised, self.context).T
                self.residuals -= (self._curvature - before) * self._weights

    def refill(self, cells: np.ndarray, shrinkage: float = 0) -> None:
        """Move these cells of (step, sensor) to their likeliest values, all at once.

        It is least squares by conjugate gradients, preconditioned with each sensor's own banded part. `shrinkage` is
        the precision of a prior that draws the cells towards their level.
        """
        sensors, steps = np.nonzero(cells.T)
        if not len(steps):
            return
        routes = [self.route(j) for j in np.unique(sensors).tolist()]
        design = sparse.hstack([route.matrix(cells[:, route.sensor], len(self.residuals)) for route in routes])
        precision = (design.T @ design).tocoo()
        prior = shrinkage * ~np.isin(sensors, self.context.baseline.kinds.totals)
        precision.setdiag(precision.diagonal() * (1 + RIDGE) + RIDGE + prior)
        is_own = sensors[precision.row] == sensors[precision.col]
        own = sparse.csc_array((precision.data[is_own], (precision.row[is_own], precision.col[is_own])))
        preconditioner, errors = LinearOperator(own.shape, splu(own).solve), np.zeros(cells.shape)
        for _ in range(3 if self.dynamics.instant else 1):  # Curved laws are straightened anew each time.
            pull = design.T @ self.residuals.ravel() + prior * (self.standardised - self.context.level)[steps, sensors]
            errors[steps, sensors] = cg(precision.tocsr(), pull, rtol=1e-7, maxiter=200, M=preconditioner)[0]
            for route in routes:
                self.undo(route, errors[:, route.sensor])

    def is_misreading(self, route: Route) -> bool:
        """Whether the laws that act within one step saw the true value, and not the error."""
        return not route.push and not any(law.effect in route.followed for law in self.dynamics.instant)

    def allow_for_gaps(self) -> None:
        """Trust each equation less where it reads a line across a gap.

        Likelier values would not do. They bend to a fault, and then hide it or put it on another sensor.
        """
        lengths = spans.run_lengths(self.missing * 1.0)
        lengths = (lengths + spans.run_lengths(self.missing[::-1] * 1.0)[::-1] - 1) * self.missing
        # Both ends of a line are noisy, and a jump between them may have come at any step.
        jumps = np.diff(self.standardised, axis=0, prepend=self.standardised[:1]) * (lengths + 1) * self.missing
        variances = 2 * np.minimum(lengths * self.dynamics.noise[-1] ** 2, 1) + jumps**2 / 4
        self._reweigh(1 / np.sqrt(1 + filtered(variances, self.history, self.dynamics.filters**2).T))

    def adapt(self, rows: int) -> None:
        """Judge each equation by its bias and noise in the first `rows`, which the detector accepted."""
        if rows < self.dynamics.order + RECENT // 5:
            return
        past = slice(self.dynamics.order, self.places[rows - 1] + 1)
        recent = self.residuals[:, past]
        noise, mean = np.maximum(recent.std(axis=1, keepdims=True), 1), recent.mean(axis=1, keepdims=True)
        chance = 2 * noise / np.sqrt(recent.shape[1])  # Two standard errors.
        self.residuals -= (
            (mean - mean.clip(-chance, chance)) * self._weights / self._weights[:, past].mean(axis=1)[:, None]
        )
        self._reweigh((np.arange(self.steps) >= past.start) / noise)

    def _reweigh(self, weights: np.ndarray) -> None:
        self._weights *= weights
        self.residuals *= weights
        self._routes.clear()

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


def wild(standardised: np.ndarray) -> np.ndarray:
    """Hampel's filter: the readings, up to five in a row, that are far from the median of their neighbours."""
    medians = pd.DataFrame(standardised).rolling(11, 1, center=True).median().to_numpy()
    return np.abs(standardised - medians) > WILD


def lines_across(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """A copy with straight lines across the gaps. A sensor with no reading takes the `fallback`."""
    if np.isnan(values).any():
        values = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    return np.where(np.isnan(values), fallback, values)
