"""The model of normal series: each reading follows from earlier readings and from its causes, plus noise."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import shortest_path

from iarc_plugin.laws.laws import Law
from iarc_plugin.timeseries.incidents.baseline import Context

HORIZON = 128  # The steps for which one push is followed.


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A sparse vector autoregression, in standard deviations from each sensor's season. Each sensor has one equation.

    The first steps of a series have less history than `order`, so there is a set of equations for each amount of it.
    A residual is what an equation leaves unexplained, in units of its noise. In normal operation the residuals are
    independent, with a variance of 1, so half the sum of their squares is the negative log-likelihood of a stretch.
    """

    scale: np.ndarray
    weights: np.ndarray  # (history, lag, effect, cause)
    level_weights: np.ndarray  # (history, effect, cause): what the levels of the sensors that wander add
    intercepts: np.ndarray  # (history, effect)
    noise: np.ndarray  # (history, effect)
    drives: np.ndarray  # (effect, cause): a law, stated or learned. Any other weight is a mere correlation.
    stated: np.ndarray  # (effect, cause)
    instant: list[Law]  # the laws that act within one step; their weights are the best straight line
    _impulse_responses: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def order(self) -> int:
        """The longest lag."""
        return len(self.weights) - 1

    @cached_property
    def filters(self) -> np.ndarray:
        """How much a reading adds to a later residual: (history, lag, equation, sensor)."""
        filters = -self.weights
        filters[:, 0] += np.eye(len(self.scale))
        return filters / self.noise[:, None, :, None]

    @cached_property
    def memory(self) -> np.ndarray:
        """For each sensor, the longest lag after which it follows one of its causes."""
        lags = np.arange(self.order + 1)[:, None]
        return (lags * (self.weights[-1] * self.drives).any(axis=2)).max(axis=0)

    @cached_property
    def binds(self) -> np.ndarray:
        """Which sensors are tied to which by a chain of formulas and stated laws: (effect, cause)."""
        links = self.stated.copy()
        for law in self.instant:
            links[law.effect, law.causes] = True
        return np.isfinite(shortest_path(links))

    def residuals(self, standardised: np.ndarray, context: Context, history: np.ndarray) -> np.ndarray:
        """The residuals of (step, sensor), given how many steps of `history` each has."""
        offsets = filtered(context.level, history, self.level_weights[:, None]) + self.intercepts[history]
        straight = filtered(standardised, history, self.filters) - offsets / self.noise[history]
        return straight - self.curvature(standardised, context)

    def curvature(self, standardised: np.ndarray, context: Context) -> np.ndarray:
        """What curved laws, such as a product, add to the residuals when they are taken as straight lines."""
        curvature = np.zeros_like(standardised)
        for law in self.instant:
            j, causes = law.effect, law.causes
            straight = standardised[:, causes] @ self.weights[-1, 0, j, causes] + self.intercepts[-1, j]
            bend = (law.expect(context.values(standardised)) - context.usual[:, j]) / self.scale[j] - straight
            curvature[:, j] = np.where(np.isfinite(bend), bend, 0) / self.noise[-1, j]
        return curvature

    def inflows(self, moves: np.ndarray) -> np.ndarray:
        """What these moves of their causes add to the sensors by the laws: (step, sensor)."""
        inflows, steps = np.zeros_like(moves), len(moves)
        weights = self.weights[-1, :steps] * (self.drives & moves.any(axis=0))
        for lag, effect, cause in np.argwhere(weights).tolist():
            inflows[lag:, effect] += weights[lag, effect, cause] * moves[: steps - lag, cause]
        return inflows

    def impulse_response(self, sensor: int) -> np.ndarray:
        """The `response` to one push of 1 on this sensor."""
        if sensor not in self._impulse_responses:
            pushes = np.zeros((HORIZON, len(self.scale)))
            pushes[0, sensor] = 1
            self._impulse_responses[sensor] = self.response(pushes)
        return self._impulse_responses[sensor]

    def response(self, pushes: np.ndarray) -> np.ndarray:
        """How the sensors move when the laws are run forwards from `pushes` on their equations: (step, sensor)."""
        sensors = len(self.scale)
        weights = self.weights[-1] * (self.drives | np.eye(sensors, dtype=bool))
        at_once = np.linalg.inv(np.eye(sensors) - weights[0])
        from_the_past = at_once @ weights[:0:-1].transpose(1, 0, 2).reshape(sensors, -1)
        moves = np.vstack([np.zeros((self.order, sensors)), pushes @ at_once.T])
        for step in range(pushes.any(axis=1).argmax(), len(pushes)):
            moves[step + self.order] += from_the_past @ moves[step : step + self.order].ravel()
        return moves[self.order :]


def filtered(values: np.ndarray, history: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Values of (step, sensor) through filters of (history, lag, equation, sensor)."""
    result = np.zeros_like(values)
    for known in np.unique(history):
        steps = np.flatnonzero(history == known)
        result[steps] = sum(values[steps - lag] @ taps.T for lag, taps in enumerate(filters[known, : known + 1]))
    return result
