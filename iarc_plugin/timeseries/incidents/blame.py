"""How much each sensor is to blame for an incident, and which is its cause."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.stats import median_abs_deviation

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.departures import CLEAR, Departures, least_spread
from iarc_plugin.timeseries.incidents.findings import GAP, Finding, kind_of
from iarc_plugin.timeseries.incidents.plant import Plant

FIRST_STEPS = 30  # Or two windows, if those are more. Later, a fault has spread and controllers have hidden its root.


def blame(reach: slice, findings: list[Finding], departures: Departures) -> tuple[np.ndarray, list[Finding]]:
    """Each sensor's largest departure in the incident's first steps; and the findings, the cause's first."""
    faults = [finding for finding in findings if finding.kind != GAP]
    gaps = sorted((f for f in findings if f.kind == GAP), key=lambda gap: (gap.goes_on, gap.span.start))
    begins, window = min((finding.span.start for finding in faults), default=reach.start), departures.window
    alarm = begins + int((departures.severities[begins : reach.stop] > 1).argmax())
    first = slice(max(begins, alarm - window), min(alarm + max(2 * window, FIRST_STEPS), reach.stop))
    strayed = departures.recent(first).max(axis=0)
    if not faults:
        return _led_by(gaps[0].sensor, strayed) if gaps else strayed, gaps
    cause, *rest = _ranked(faults, first, departures)
    if len({finding.sensor for finding in faults}) > 2:
        # Among many faults, a slight one may be dated early by chance. None began before both the cause and the alarm.
        since = slice(min(cause.span.start, alarm), reach.stop)
        rest = [replace(f, span=spans.common(f.span, since)) for f in rest if spans.overlap(f.span, since)]
    return _led_by(cause.sensor, strayed), [cause, *rest, *gaps]


def _ranked(faults: list[Finding], first: slice, departures: Departures) -> list[Finding]:
    """The faults from the cause down. A cause strays far, and neither the past nor the other sensors explain that."""
    distances = departures.recent(first, with_hindsight=False)
    signs = [distances, departures.jumps(first, departures.window), departures.contributions(first)]
    weights = np.linalg.norm(signs, axis=1).prod(axis=0)
    early = [finding for finding in faults if spans.overlap(finding.span, first)]
    faults = sorted(faults, key=lambda f: (f.goes_on, f not in early, -weights[f.sensor], f.span.start))
    # Undoing an old fault may end the alarm of a new one too, whose readings then stay.
    may_be_wrong = departures.errors[first].any(axis=0) | any(finding.goes_on for finding in faults)
    is_suspect, cause = (distances >= CLEAR).any(axis=0) & may_be_wrong, faults[0].sensor
    if is_suspect.any() and any(finding.goes_on or finding.sensor != cause for finding in faults):
        cause = int(np.argmax(weights * is_suspect))
    # By the stated graph, a sensor is no cause if one that drives it is suspect too.
    is_suspect[[cause, *(finding.sensor for finding in early if not finding.goes_on)]] = True
    binds = departures.plant.dynamics.binds
    upstream = binds[cause] & is_suspect
    cause = int(np.argmax((weights + 1) * (upstream & ~((binds & ~binds.T) @ upstream))))
    if cause == faults[0].sensor or any(finding.sensor == cause for finding in early):
        return sorted(faults, key=lambda finding: finding.sensor != cause)
    # The repair put its readings down to another's fault.
    span = spans.shifted(spans.hull(*spans.runs(distances[:, cause] >= distances[:, cause].max() / 2)), first.start)
    return [Finding(cause, span, kind_of(departures.deviations[span, cause])), *faults]


def window_blame(values: np.ndarray, changes: np.ndarray, is_acted_on: np.ndarray, plant: Plant) -> np.ndarray:
    """Each sensor's largest distance from its median in a lone window, plus the largest of the `changes` to it.

    With no past to go by, the window's own steps show what is sudden, and the repair what was wrong throughout.
    """
    spread = np.hypot(median_abs_deviation(values, scale="normal"), least_spread(values, plant))
    strayed = (np.abs(values - np.median(values, axis=0)).max(axis=0) + changes.max(axis=0)) / spread
    return _led_by(int((strayed * is_acted_on).argmax()), strayed) if is_acted_on.any() else strayed


def _led_by(cause: int, strayed: np.ndarray) -> np.ndarray:
    least = 1.1 * np.delete(strayed, cause).max(initial=1)
    return np.where(np.arange(len(strayed)) == cause, np.maximum(strayed, least), strayed)
