"""How much each sensor is to blame for an incident, and which is its cause."""

from __future__ import annotations

import numpy as np

from iarc_plugin import spans
from iarc_plugin.timeseries.incidents.departures import CLEAR, Departures
from iarc_plugin.timeseries.incidents.findings import GAP, Finding, kind_of

LEAD = 1.1  # The cause gets at least so many times the blame of any other sensor.
ROOT_SHARE = 0.4  # By a learned law, a fault answers for a follower only if it strayed this share as far itself.


def blame(reach: slice, findings: list[Finding], departures: Departures) -> tuple[np.ndarray, list[Finding]]:
    """Each sensor's largest departure around the incident's sharpest moment; and the findings, the cause's first."""
    everywhere, minded = departures.over(reach), departures.minded(reach)
    # The sharpest moment is one at which a sensor strays and the detector takes notice.
    sharpness = (minded if minded.any() else everywhere) * np.sqrt(1 + departures.rises(reach))[:, None]
    peak, sensor = divmod(int(sharpness.argmax()), sharpness.shape[1])
    around = spans.widened(slice(peak, peak + 1), departures.window, departures.window // 2, len(minded))
    strayed = everywhere[around].max(axis=0)
    if not findings:
        return strayed, []
    findings = sorted(findings, key=lambda f: (f.kind == GAP, f.goes_on, -strayed[f.sensor], -_size(f, departures)))
    if minded[peak, sensor] >= CLEAR:
        near = [finding for finding in findings if spans.overlap(finding.span, spans.shifted(around, reach.start))]
        roots = [finding for finding in near if not finding.goes_on and _answers_for(finding, sensor, strayed)]
        own = [finding for finding in near if finding.sensor == sensor and finding.kind != GAP]
        cause = next(iter(own + roots), None) or _event(sensor, reach, peak, minded, departures)
        findings = [cause, *(finding for finding in findings if finding is not cause)]
    first = findings[0].sensor
    strayed[first] = max(strayed[first], LEAD * np.delete(strayed, first).max(initial=1))
    return strayed, findings


def _answers_for(finding: Finding, sensor: int, strayed: np.ndarray) -> bool:
    """Whether the sensor only followed this fault. Within one step, a learned link does not say which came first."""
    if sensor in finding.bound:
        return True
    return finding.followers.get(sensor, 0) > 0 and strayed[finding.sensor] >= ROOT_SHARE * strayed[sensor]


def _event(sensor: int, reach: slice, peak: int, minded: np.ndarray, departures: Departures) -> Finding:
    """A finding for a sensor that strayed far, although the repair put it down to another's fault."""
    runs = spans.runs(minded[:, sensor] > minded[peak, sensor] / 2, bridge=2)
    span = spans.shifted(next(run for run in runs if run.start <= peak < run.stop), reach.start)
    return Finding(sensor, span, kind_of(departures.errors(span, sensor)))


def _size(finding: Finding, departures: Departures) -> float:
    return float(np.abs(departures.errors(finding.span, finding.sensor)).max())
