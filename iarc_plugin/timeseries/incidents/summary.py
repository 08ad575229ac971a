"""From the incidents of a sweep to the tables that the user reads."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.status import FOUND, NOT_FOUND
from iarc_plugin.timeseries.incidents import spans
from iarc_plugin.timeseries.incidents.bands import half_widths
from iarc_plugin.timeseries.incidents.blame import blame, departures
from iarc_plugin.timeseries.incidents.findings import GAP, Finding
from iarc_plugin.timeseries.incidents.log import Log
from iarc_plugin.timeseries.incidents.result import Incidents
from iarc_plugin.timeseries.incidents.sentences import Narrator
from iarc_plugin.timeseries.incidents.sweep import RECENT, Incident, Sweep

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
WEAK = 2.0  # An alarm with no fault is borderline below this severity.
COLUMNS = ["start", "end", "severity", "status", "verdict", "cause", "why", "reason", "score", "repaired_score"]


def summarise(log: Log, sweep: Sweep) -> Incidents:
    plant, watch = sweep.mender.plant, sweep.watch
    incidents = sweep.incidents()
    narrator = Narrator(plant.features, log.times, log.readings, sweep.expected)
    lines, blames, faults = [], [], []
    for number, incident in enumerate(incidents):
        findings = _joined(incident.findings, bridge=plant.dynamics.order)
        reach = incident.reach
        past = sweep.expected[max(reach.start - RECENT, 0) : reach.start]
        blames.append(blame(departures(log.readings[reach], past, plant.normal), findings))
        lines.append(_line(incident, findings, blames[-1], sweep, narrator))
        faults += [
            (number, f.sensor, f.span.start, f.span.stop - 1, f.kind)
            for f in sorted(findings, key=lambda f: f.span.start)
        ]
    index = pd.RangeIndex(len(incidents), name="incident")
    table = pd.DataFrame(lines, index, COLUMNS).astype({"start": int, "end": int, "severity": float})
    table["cause"] = pd.Series([line["cause"] for line in lines], index, dtype=object)
    stretches = pd.DataFrame(faults, columns=["incident", "sensor", "start", "end", "kind"]).astype(
        dict.fromkeys(["incident", "sensor", "start", "end"], int)
    )
    stretches["sensor"] = plant.features[stretches["sensor"]]
    replaced = sweep.expected != log.readings
    widths = np.where(replaced, half_widths(plant.dynamics, replaced) + sweep.mender.grid.step / 2, np.nan)
    ends = log.labels[watch.window - 1 :]
    return Incidents(
        table=log.labelled(table),
        blame=pd.DataFrame(np.reshape(blames, (len(index), len(plant.features))), index, plant.features),
        faults=log.labelled(stretches),
        expected=log.with_readings(sweep.expected),
        low=pd.DataFrame(
            np.maximum(
                sweep.expected - widths, np.where(plant.normal.low >= 0, np.minimum(sweep.expected, 0), -np.inf)
            ),
            log.labels,
            plant.features,
        ),
        high=pd.DataFrame(sweep.expected + widths, log.labels, plant.features),
        log=log.frame,
        times=log.times,
        steps=table[["start", "end"]],
        scores=pd.DataFrame({"score": sweep.scores, "repaired_score": sweep.expected_scores}, ends),
        threshold=watch.threshold,
        window=watch.window,
    )


def _joined(findings: list[Finding], bridge: int) -> list[Finding]:
    """One finding for the parts of a sensor's fault that overlap or nearly touch. The longest part names its kind."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda f: (f.sensor, f.kind == GAP, f.span.start)):
        last = groups[-1] if groups else []
        is_same = last and (last[0].sensor, last[0].kind == GAP) == (finding.sensor, finding.kind == GAP)
        if is_same and finding.span.start <= max(part.span.stop for part in last) + bridge * (finding.kind != GAP):
            last.append(finding)
        else:
            groups.append([finding])
    return [
        replace(max(group, key=lambda f: spans.length(f.span)), span=spans.hull(*(f.span for f in group)))
        for group in groups
    ]


def _line(
    incident: Incident, findings: list[Finding], shares: np.ndarray, sweep: Sweep, narrator: Narrator
) -> dict[str, Any]:
    """An incident's line of the table, with its start and end as positions."""
    watch = sweep.watch
    windows = spans.widened(incident.reach, watch.window - 1, 0, len(sweep.scores))
    score = sweep.scores[windows].max()
    severity, nudged = (
        watch.severity(score),
        sorted(incident.nudged - {f.sensor for f in findings}, key=lambda j: -shares[j]),
    )
    if findings:
        start = min(finding.span.start for finding in findings)
        span = slice(start, max(part.stop for part in [*incident.changed, *(finding.span for finding in findings)]))
        errors = np.nan_to_num(np.abs(narrator.readings[span] - narrator.expected[span]))
        findings = sorted(
            findings, key=lambda f: (-shares[f.sensor], -errors[spans.shifted(f.span, -start), f.sensor].max())
        )
        verdict, cause, why = (
            FAULT,
            narrator.features[findings[0].sensor],
            narrator.faults(findings) + narrator.nudges(nudged),
        )
    else:
        span, verdict, cause = incident.reach, BORDERLINE if severity < WEAK else RARE, None
        breaks = np.flatnonzero(np.diff(sweep.ticks[span]) > sweep.mender.plant.dynamics.order + 1)
        why = narrator.no_fault(
            span, nudged, verdict == BORDERLINE, span.start + 1 + int(breaks[0]) if len(breaks) else None
        )
    return {
        "start": span.start,
        "end": span.stop - 1,
        "severity": severity,
        "status": FOUND if incident.is_repaired else NOT_FOUND,
        "verdict": verdict,
        "cause": cause,
        "why": why,
        "reason": "; ".join(filter(None, dict.fromkeys(incident.reasons))),
        "score": score,
        "repaired_score": sweep.expected_scores[windows].max() if incident.is_repaired else np.nan,
    }
