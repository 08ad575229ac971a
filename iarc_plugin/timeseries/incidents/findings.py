"""A fault in the user's terms: its rows, its kind, and what undoing it does to each sensor."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.diagnosis import Fault
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.shapes import FAULT_COST
from iarc_plugin.timeseries.incidents.spreading import pushes_of

SPIKE, SHIFT, DRIFT, STUCK, GAP = "spike", "shift", "drift", "stuck", "gap"
LONGEST_SPIKE = 5
LEAST_FOLLOWING = 0.5  # A sensor has followed a fault if it was moved by this many standard deviations.
LEAST_PART = 0.25  # Of that move, its readings must show so much. Its other causes may hide the rest.
NEGLIGIBLE = 0.25  # Its part ends where it is moved by less than this share of its noise,
FADED = 0.04  # or by less than this share of its largest move.
CLOSE = 0.4  # An effect follows closely if one deviation of its cause moves it by this share of its noise.


@dataclass(frozen=True, eq=False)
class Finding:
    """A faulty stretch of one sensor."""

    sensor: int
    span: slice
    kind: str
    followers: dict[int, int] = field(default_factory=dict)  # each with the steps by which it lagged
    unmoved: tuple[int, ...] = ()  # the sensor's effects that clearly did not follow it
    is_usual: bool = False  # whether the sensor makes jumps of about this size in normal operation too
    goes_on: bool = False  # whether it began in an earlier incident

    def shifted(self, steps: int) -> Finding:
        return replace(self, span=spans.shifted(self.span, steps))


@dataclass(frozen=True, eq=False)
class Remedy:
    """A finding, and the `errors` to subtract from the stretch's (step, sensor) to undo it."""

    finding: Finding
    errors: np.ndarray
    is_misreading: bool
    gain: float  # in nats
    bulk: slice  # the fault, and the steps after it in which it still moves a sensor clearly

    @property
    def reach(self) -> slice:
        return spans.hull(self.finding.span, *spans.runs(self.errors.any(axis=1)))


def remedy_for(fault: Fault, evidence: Evidence, usual_gain: np.ndarray) -> Remedy:
    dynamics, route = evidence.dynamics, fault.route
    moves = np.zeros((evidence.steps, len(dynamics.scale)))
    moves[:, route.sensor] = fault.errors
    if route.followed or route.push:
        moves = _spread(fault, evidence)
    sizes = np.abs(np.nan_to_num(evidence.context.baseline.kinds.increments(moves)))
    onsets = (sizes > 0.1 * sizes.max(axis=0)).argmax(axis=0)
    moved = [
        j
        for j in np.argsort(-np.abs(moves).max(axis=0), kind="stable").tolist()
        if moves[:, j].any() and j != route.sensor
    ]
    followers = {j: max(int(onsets[j] - onsets[route.sensor]), 0) for j in moved}
    for law in dynamics.instant:
        moves[:, law.effect] *= (
            law.effect == route.sensor
        )  # Such an effect follows by its own law, which may be curved.
    rows = slice(*np.searchsorted(evidence.places, [fault.span.start, fault.span.stop]).tolist())
    kind = STUCK if fault.stuck else kind_of(fault.errors[fault.span])
    gain = np.inf if fault.stuck else fault.gain
    is_usual = bool(gain < usual_gain[route.sensor] + FAULT_COST)
    finding = Finding(route.sensor, rows, kind, followers, _unmoved(fault, evidence), is_usual)
    moves = moves[evidence.places]
    bulk = spans.hull(rows, *spans.runs(np.abs(moves).max(axis=1) > LEAST_FOLLOWING))
    return Remedy(finding, moves * dynamics.scale, evidence.is_misreading(route), gain, bulk)


def kind_of(errors: np.ndarray) -> str:
    """A spike is brief or erratic, a drift grows, and a shift stays."""
    sizes = np.abs(errors)
    is_brief = np.count_nonzero(sizes > sizes.max() / 3) <= LONGEST_SPIKE and np.median(sizes) < sizes.max() / 5
    if len(errors) <= LONGEST_SPIKE or is_brief or abs(errors.sum()) < sizes.sum() / 2:
        return SPIKE
    early, middle, late = (third.mean() * np.sign(errors.sum()) for third in np.array_split(errors, 3))
    return DRIFT if early < middle < late and early < late / 2 else SHIFT


def _unmoved(fault: Fault, evidence: Evidence) -> tuple[int, ...]:
    """The effects that usually follow the sensor closely, and clearly did not."""
    dynamics, sensor = evidence.dynamics, fault.route.sensor
    is_close = dynamics.drives[:, sensor] & (
        np.abs(dynamics.weights[-1, :, :, sensor].sum(axis=0)) > CLOSE * dynamics.noise[-1]
    )
    # The fault is out of the residuals by now, so putting it back is what costs such an effect its likelihood.
    losses = -evidence.gains_by_equation(evidence.route(sensor), -fault.errors)
    return () if fault.route.followed else tuple(np.flatnonzero(is_close & (losses > FAULT_COST)).tolist())


def _spread(fault: Fault, evidence: Evidence) -> np.ndarray:
    """How far the fault moved each sensor, by running the laws forwards from it: (step, sensor)."""
    dynamics, route, sensor = evidence.dynamics, fault.route, fault.route.sensor
    pushes = pushes_of(evidence, route, fault.errors)
    moves = dynamics.response(pushes + fault.wake.pushes if fault.wake else pushes)
    # A total would stay off for good, so it takes up its own count again once the fault is over.
    kinds = evidence.context.baseline.kinds
    totals, changes = kinds.totals, np.nan_to_num(kinds.increments(moves))
    moves[fault.span.stop + dynamics.memory[totals].max(initial=0) :, totals] = 0
    size = np.abs(moves) / dynamics.noise[-1]
    # A learned law may be a coincidence, so a follower must also have gone a part of the way that it foresees.
    is_borne_out = np.nansum(changes * (evidence.departures - LEAST_PART * changes), axis=0) > 0
    has_followed = (np.abs(moves).max(axis=0) > LEAST_FOLLOWING) & is_borne_out | dynamics.stated[:, sensor]
    has_followed[sensor] = True
    least = np.maximum(NEGLIGIBLE, FADED * size.max(axis=0))
    least[totals] = NEGLIGIBLE  # A total's move builds up from nothing.
    return moves * has_followed * (size > least)
