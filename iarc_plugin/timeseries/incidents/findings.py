"""A fault in the user's terms: its rows, its kind, and what undoing it does to each sensor."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from iarc_plugin import spans
from iarc_plugin.timeseries.incidents.diagnosis import FAULT_COST, Fault
from iarc_plugin.timeseries.incidents.evidence import Evidence

SPIKE, SHIFT, DRIFT, STUCK, GAP = "spike", "shift", "drift", "stuck", "gap"
LONGEST_SPIKE = 5
LEAST_FOLLOWING = 0.5  # A sensor has followed a fault if it was moved by this many standard deviations.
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
    bound: tuple[int, ...] = ()  # the followers that a formula or a stated law ties to it
    unmoved: tuple[int, ...] = ()  # the sensor's effects that clearly did not follow it
    is_correction: bool = False  # whether it only corrects how far the sensor followed another fault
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

    @property
    def reach(self) -> slice:
        return spans.hull(self.finding.span, *spans.runs(self.errors.any(axis=1)))


def with_corrections_marked(remedies: list[Remedy]) -> list[Remedy]:
    """A straight law misjudges a follower whose link saturates. What is left over is no fault of the follower's."""
    marked = []
    for remedy in remedies:
        j, span = remedy.finding.sensor, remedy.finding.span
        errors = remedy.errors[span, j]
        followed = sum(other.errors[span, j] for other in remedies if j in other.finding.followers) + 0 * errors
        is_correction = errors @ followed < 0 and errors @ errors < followed @ followed
        marked.append(replace(remedy, finding=replace(remedy.finding, is_correction=bool(is_correction))))
    return marked


def remedy_for(fault: Fault, evidence: Evidence) -> Remedy:
    dynamics, route = evidence.dynamics, fault.route
    moves = np.zeros((evidence.steps, len(dynamics.scale)))
    moves[:, route.sensor] = fault.errors
    if route.followed or route.push:
        moves = _spread(fault, evidence)
    onsets = (np.abs(moves) > 0.1 * np.abs(moves).max(axis=0)).argmax(axis=0)
    moved = [
        j
        for j in np.argsort(-np.abs(moves).max(axis=0), kind="stable").tolist()
        if moves[:, j].any() and j != route.sensor
    ]
    followers = {j: max(int(onsets[j] - onsets[route.sensor]), 0) for j in moved}
    bound = tuple(j for j in moved if dynamics.binds[j, route.sensor])
    for law in dynamics.instant:
        moves[:, law.effect] *= (
            law.effect == route.sensor
        )  # Such an effect follows by its own law, which may be curved.
    rows = slice(*np.searchsorted(evidence.places, [fault.span.start, fault.span.stop]).tolist())
    kind = STUCK if fault.stuck else kind_of(fault.errors[fault.span])
    finding = Finding(route.sensor, rows, kind, followers, bound, _unmoved(fault, evidence))
    return Remedy(
        finding,
        moves[evidence.places] * dynamics.scale,
        evidence.is_misreading(route),
        np.inf if fault.stuck else fault.gain,
    )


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
    pushes = np.zeros((evidence.steps, len(dynamics.scale)))
    pushes[:, sensor] = fault.errors
    if not route.push:  # These pushes give the sensor just its errors, and hold back the effects that did not follow.
        for j in {sensor, *np.flatnonzero(dynamics.drives[:, sensor]).tolist()} - set(route.followed):
            pushes[:, j] -= np.convolve(fault.errors, dynamics.weights[-1, :, j, sensor])[: evidence.steps]
    moves = dynamics.response(pushes)
    size = np.abs(moves) / dynamics.noise[-1]
    # A learned law may be a coincidence, so a follower must also be the more ordinary for being moved back.
    departures = dynamics.standardised(evidence.readings) - evidence.usual_level
    is_borne_out = (moves * (departures - moves / 2)).sum(axis=0) > 0
    has_followed = (np.abs(moves).max(axis=0) > LEAST_FOLLOWING) & is_borne_out | dynamics.stated[:, sensor]
    has_followed[sensor] = True
    return moves * has_followed * (size > np.maximum(NEGLIGIBLE, FADED * size.max(axis=0)))
