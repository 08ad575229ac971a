"""How much each sensor is to blame for an incident, and which is its cause."""

from __future__ import annotations

import numpy as np
from scipy.stats import median_abs_deviation

from iarc_plugin.tables import Normal, spans
from iarc_plugin.timeseries.incidents.departures import CLEAR, Departures, least_spread
from iarc_plugin.timeseries.incidents.findings import GAP, Finding, kind_of

LEAD = 1.1  # The cause gets at least so many times the blame of any other sensor.
ROOT_SHARE = 0.4  # By a learned law, a fault answers for a follower only if it strayed this share as far itself.


def blame(reach: slice, findings: list[Finding], departures: Departures) -> tuple[np.ndarray, list[Finding]]:
    """Each sensor's largest departure around the incident's sharpest moment; and the findings, the cause's first."""
    everywhere, minded = departures.over(reach), departures.minded(reach)
    # The sharpest moment is one at which a sensor strays and the detector takes notice.
    sharpness = (minded if minded.any() else everywhere) * np.sqrt(1 + departures.rises(reach))
    peak, sensor = divmod(int(sharpness.argmax()), sharpness.shape[1])
    around = spans.widened(slice(peak, peak + 1), departures.window, departures.window // 2, len(minded))
    strayed = everywhere[around].max(axis=0)
    if not findings:
        return strayed, []
    findings = sorted(findings, key=lambda f: (f.kind == GAP, f.goes_on, -strayed[f.sensor], -_size(f, departures)))
    if minded[peak, sensor] >= CLEAR:
        near = [finding for finding in findings if spans.overlap(finding.span, spans.shifted(around, reach.start))]
        lately = everywhere[spans.widened(around, departures.window, 0, len(minded))]
        roots = [finding for finding in near if not finding.goes_on and _answers_for(finding, sensor, lately)]
        own = [finding for finding in near if finding.sensor == sensor and finding.kind != GAP]
        cause = next(iter(own + roots), None) or _event(sensor, reach, peak, minded, departures)
        findings = [cause, *(finding for finding in findings if finding is not cause)]
    return _led_by(findings[0].sensor, strayed), findings


def window_blame(values: np.ndarray, changes: np.ndarray, is_acted_on: np.ndarray, normal: Normal) -> np.ndarray:
    """Each sensor's largest distance from its median in a lone window, plus the largest of the `changes` to it.

    With no past to go by, the window's own steps show what is sudden, and the repair what was wrong throughout.
    """
    spread = np.hypot(median_abs_deviation(values, scale="normal"), least_spread(values, normal))
    strayed = (np.abs(values - np.median(values, axis=0)).max(axis=0) + changes.max(axis=0)) / spread
    return _led_by(int((strayed * is_acted_on).argmax()), strayed) if is_acted_on.any() else strayed


def _led_by(cause: int, strayed: np.ndarray) -> np.ndarray:
    least = LEAD * np.delete(strayed, cause).max(initial=1)
    return np.where(np.arange(len(strayed)) == cause, np.maximum(strayed, least), strayed)


def _answers_for(finding: Finding, sensor: int, distances: np.ndarray) -> bool:
    """Whether the sensor only followed this fault. A learned link counts if the fault visibly came first."""
    if sensor in finding.bound:
        return True
    pair = distances[:, [finding.sensor, sensor]]
    peaks = pair.max(axis=0)
    root_onset, onset = (pair >= peaks / 2).argmax(axis=0)
    return sensor in finding.followers and root_onset < onset and peaks[0] >= ROOT_SHARE * peaks[1]


def _event(sensor: int, reach: slice, peak: int, minded: np.ndarray, departures: Departures) -> Finding:
    """A finding for a sensor that strayed far, although the repair put it down to another's fault."""
    runs = spans.runs(minded[:, sensor] > minded[peak, sensor] / 2, bridge=2)
    span = spans.shifted(next(run for run in runs if run.start <= peak < run.stop), reach.start)
    return Finding(sensor, span, kind_of(departures.errors(span, sensor)))


def _size(finding: Finding, departures: Departures) -> float:
    return float(np.abs(departures.errors(finding.span, finding.sensor)).max())
