"""The faults that explain a stretch: pick the one that gains most likelihood, take it out, and look again."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter, itemgetter

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.evidence import Evidence, Route, wild
from iarc_plugin.timeseries.incidents.shapes import FAULT_COST, FREE, LINE, NUMBER_COST, Fit, best_fit
from iarc_plugin.timeseries.incidents.spreading import EXCEPTION_COST, Wake, wake_of

SPREAD_COST = 4.0  # In a near tie, the effects of a learned law stay as they are.
LEAST_SUSPICION = 8.0  # The nats that one equation must show for its sensors to be tried.
MOST_FAULTS = 32  # This bounds the work on a stretch in which everything is strange.
# After the first few faults, a jump is worth a search only if it is among the sensor's largest. One residual shows a
# third of the usual gain, which counts the jump back and some headroom too.
FEW_FAULTS, USUAL_SUSPICION = 4, 1 / 3
MOST_CAUSES = 4  # Of an equation, by weight, that are tried as misread.


@dataclass(frozen=True, eq=False)
class Fault:
    """An error in one sensor, over `span` of the evidence's grid. `errors` are in standard deviations."""

    route: Route
    span: slice
    errors: np.ndarray
    gain: float
    stuck: bool = False
    wake: Wake | None = None  # if it spread


def diagnose(evidence: Evidence, alarm: slice, stuck: list[tuple[int, slice]], usual_gain: np.ndarray) -> list[Fault]:
    """The faults that show during the alarm, followed as far as they reach. `stuck` readings need no search."""
    faults = [_taken_out(evidence, _free_fault(evidence, sensor, span, stuck=True)) for sensor, span in stuck]
    faults += _wild_readings(evidence)
    is_open = np.ones(len(evidence.residuals), dtype=bool)
    while is_open.any() and len(faults) < MOST_FAULTS:
        suspicion = _suspicion(evidence.residuals[:, alarm]) * is_open[:, None]
        if len(faults) >= FEW_FAULTS:
            suspicion *= suspicion > USUAL_SUSPICION * usual_gain[:, None]
        equation, step = divmod(int(suspicion.argmax()), suspicion.shape[1])
        if suspicion[equation, step] < LEAST_SUSPICION:
            break
        fault = _best_fault(evidence, equation, alarm.start + step)
        if fault.gain > FAULT_COST:
            faults.append(_taken_out(evidence, fault))
        is_open[equation] = fault.gain > FAULT_COST
    return [revised for fault in faults if (revised := _revised(evidence, fault))]


def _wild_readings(evidence: Evidence) -> list[Fault]:
    """They go first, or the search might take the way down of one and the way up of a later one for a long shift."""
    is_wild = wild(np.where(evidence.missing, np.nan, evidence.standardised))
    faults: list[Fault] = []
    for j in np.flatnonzero(is_wild.any(axis=0)).tolist():
        for span in spans.runs(is_wild[:, j] | evidence.missing[:, j]):
            if is_wild[span, j].any() and len(faults) < MOST_FAULTS // 2:
                fault = _free_fault(evidence, j, span)
                faults += [_taken_out(evidence, fault)] if fault.gain > FAULT_COST and not fault.route.followed else []
    return faults


def _suspicion(residuals: np.ndarray) -> np.ndarray:
    """For each residual, the most nats that a run of 1, 2, 4, ... around it gains by having a mean of its own."""
    sums = np.cumsum(np.pad(residuals, ((0, 0), (1, 0))), axis=1)
    suspicion = np.zeros_like(residuals)
    for width in 2 ** np.arange(residuals.shape[1].bit_length()):
        gains = (sums[:, width:] - sums[:, :-width]) ** 2 / (2 * width)
        middles = suspicion[:, width // 2 : width // 2 + gains.shape[1]]
        np.maximum(middles, gains, out=middles)
    return suspicion


def _best_fault(evidence: Evidence, equation: int, step: int) -> Fault:
    """An equation fails either because its own sensor is at fault, or because one of its causes is misread."""
    weights = np.abs(evidence.dynamics.filters[evidence.history[step], :, equation])
    causes = [
        j for j in np.argsort(-weights.max(axis=0), kind="stable").tolist() if j != equation and weights[:, j].any()
    ]
    fits = [_scan(evidence, evidence.route(equation), step)]
    fits += [_scan(evidence, evidence.route(j), step - int(weights[:, j].argmax())) for j in causes[:MOST_CAUSES]]
    misread = max(fits, key=attrgetter("gain"))
    # The effects may have followed, in full or in part, whichever of the two sensors it is.
    starts = {misread.route.sensor: misread.span.start, equation: step}
    spread = [_best_spreading(evidence, sensor, start) for sensor, start in starts.items()]
    faults = (_fault(evidence, fit) for fit in [misread, *spread] if fit is misread or fit.gain > 0)
    return max(faults, key=attrgetter("gain"))


def _best_spreading(evidence: Evidence, sensor: int, step: int) -> Fit:
    """The sensor's best fit near this step, if all its effects followed it."""
    effects = _effects(evidence, sensor)
    routes = [evidence.route(sensor, effects, push) for push in (False, True) if effects or push]
    return max((_scan(evidence, route, step) for route in routes), key=attrgetter("gain"))


def _scan(evidence: Evidence, route: Route, step: int) -> Fit:
    fit = best_fit(route, evidence.pull(route), step)
    stated = np.flatnonzero(evidence.dynamics.stated[:, route.sensor]).tolist()
    cost = SPREAD_COST * bool(route.followed) + NUMBER_COST * route.push
    cost += EXCEPTION_COST * any(effect not in route.followed for effect in stated)
    return fit._replace(gain=fit.gain - cost)


def _fault(evidence: Evidence, fit: Fit) -> Fault:
    """The fit with its errors, by least squares."""
    route, cells = fit.route, spans.mask(fit.span, evidence.steps)
    if fit.shape == FREE:
        gain = evidence.likeliest_errors(route, cells)[1]
        span, errors, kept = _largest_burst(evidence, route, fit.span)
        saved = NUMBER_COST * (spans.length(fit.span) - spans.length(span))
        fit = fit._replace(span=span, gain=fit.gain - gain + kept + saved)
    else:
        ramp = cells * (np.arange(evidence.steps) - fit.span.start)
        basis = np.array([cells, ramp] if fit.shape == LINE else [cells], dtype=float)
        traces = np.array([route.trace(vector).ravel() for vector in basis])
        errors = np.linalg.lstsq(traces @ traces.T, basis @ evidence.pull(route), rcond=None)[0] @ basis
    wake = wake_of(evidence, route, errors) if route.followed else None
    return Fault(route, fit.span, errors, fit.gain + (wake.gain if wake else 0), wake=wake)


def _largest_burst(evidence: Evidence, route: Route, span: slice) -> tuple[slice, np.ndarray, float]:
    """Its span, errors and gain. Free errors would swallow the sound readings between two bursts."""
    errors, gain = evidence.likeliest_errors(route, spans.mask(span, evidence.steps))
    sizes = np.abs(errors) * np.sqrt(route.precision[0])
    bursts = spans.runs(sizes >= min(max(sizes.max() / 10, NUMBER_COST), sizes.max()), bridge=2)
    if bursts == [span] or not sizes.any():
        return span, errors, gain
    return max((_largest_burst(evidence, route, burst) for burst in bursts), key=itemgetter(2))


def _free_fault(evidence: Evidence, sensor: int, span: slice, stuck: bool = False) -> Fault:
    """The fault if the readings of a known span say nothing."""
    faults = []
    for route in (evidence.route(sensor), evidence.route(sensor, _effects(evidence, sensor))):
        errors, gain = evidence.likeliest_errors(route, spans.mask(span, evidence.steps))
        faults.append(Fault(route, span, errors, gain, stuck))
    misread, spread = faults
    # Free values always fit the effects' equations a little, so those count for what they leave unexplained.
    return spread if spread.gain > misread.gain + FAULT_COST else misread


def _revised(evidence: Evidence, fault: Fault) -> Fault | None:
    """The fault fitted again, now that the others are known; None if they explain it."""
    evidence.undo(fault.route, -fault.errors, hold_curves=True)
    if fault.wake:
        evidence.residuals += fault.wake.trace
    if fault.stuck:
        return _taken_out(evidence, _free_fault(evidence, fault.route.sensor, fault.span, stuck=True))
    fault = _fault(evidence, _scan(evidence, fault.route, fault.span.start))
    return _taken_out(evidence, fault) if fault.gain > FAULT_COST else None


def _taken_out(evidence: Evidence, fault: Fault) -> Fault:
    evidence.undo(fault.route, fault.errors)
    if fault.wake:
        evidence.residuals -= fault.wake.trace
    return fault


def _effects(evidence: Evidence, sensor: int) -> tuple[int, ...]:
    return tuple(np.flatnonzero(evidence.dynamics.drives[:, sensor]).tolist())
