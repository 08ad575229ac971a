"""How a fault of the process spreads: by the laws, but only as far as each follower's readings bear that out.

The laws are straight lines, learned from small movements. Under a large fault a link may saturate, or turn out to have
been a coincidence. Its effect then falls short of the law, and that is no fault of the effect's.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

from iarc_plugin.timeseries.incidents.evidence import Evidence, Route
from iarc_plugin.timeseries.incidents.shapes import NUMBER_COST

LEAST_MOVE = 1.0  # In standard deviations. The laws were learned on smaller movements, so there they hold.
EXCEPTION_COST = 10.0  # The effects of a stated law follow, unless the readings clearly say that they did not.


class Wake(NamedTuple):
    """What a spreading fault does to its followers, beyond what the laws foresee."""

    pushes: np.ndarray  # (step, sensor): they hold each follower back to the share by which it did follow
    trace: np.ndarray  # (equation, step): the residuals that it accounts for
    gain: float  # in nats


def pushes_of(evidence: Evidence, route: Route, errors: np.ndarray) -> np.ndarray:
    """The pushes on the equations that give the route's sensor these errors: (step, sensor)."""
    pushes, sensor = np.zeros_like(evidence.standardised), route.sensor
    pushes[:, sensor] = errors
    if not route.push:
        pushes[:, sensor] -= np.convolve(errors, evidence.dynamics.weights[-1, :, sensor, sensor])[: len(errors)]
    return pushes


def wake_of(evidence: Evidence, route: Route, errors: np.ndarray) -> Wake:
    """Fit the share by which each follower fell short, where the readings show one."""
    dynamics = evidence.dynamics
    is_moved = _moved(evidence, route.sensor, pushes_of(evidence, route, errors)[:, route.sensor])
    # What a cause really did says more than its simulation: a saturated link also damps its ordinary ups and downs.
    inflows = dynamics.inflows(is_moved * evidence.departures)
    residuals = evidence.residuals.copy()
    residuals[route.equations] -= route.trace(errors)
    # Just after an outage, an equation lacks the readings of its causes, and cannot tell whether its sensor followed.
    is_blind = is_moved.T & (evidence.history < dynamics.memory[:, None])
    traces = evidence.trace_of(inflows) * ~is_blind
    pulls, precisions = -(traces * residuals).sum(axis=1), (traces**2).sum(axis=1)
    shares = np.clip(pulls / np.maximum(precisions, 1), 0, 1)
    costs = np.where(dynamics.stated.any(axis=1), EXCEPTION_COST, NUMBER_COST)
    gains = np.maximum(shares * (pulls - shares * precisions / 2) - costs, 0)
    shares *= gains > 0
    return Wake(-inflows * shares, residuals * is_blind - traces * shares[:, None], float(gains.sum()))


def _moved(evidence: Evidence, sensor: int, pushes: np.ndarray) -> np.ndarray:
    """The cells that pushes on one sensor clearly move. Convolving is much quicker than running the laws."""
    impulse, moves = evidence.dynamics.impulse_response(sensor), np.zeros_like(evidence.standardised)
    reached = np.abs(impulse).sum(axis=0) * np.abs(pushes).max() > LEAST_MOVE
    if reached.any():
        moves[:, reached] = fftconvolve(pushes[:, None], impulse[:, reached], axes=0)[: len(pushes)]
    return np.abs(moves) > LEAST_MOVE
