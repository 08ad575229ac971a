"""From the incidents of a sweep to the tables that the user reads."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report.status import FOUND, NOT_FOUND
from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.bands import half_widths
from iarc_plugin.timeseries.incidents.blame import blame
from iarc_plugin.timeseries.incidents.departures import Departures
from iarc_plugin.timeseries.incidents.findings import GAP
from iarc_plugin.timeseries.incidents.grouping import Incident, grouped
from iarc_plugin.timeseries.incidents.log import Log
from iarc_plugin.timeseries.incidents.result import Incidents
from iarc_plugin.timeseries.incidents.sentences import Narrator
from iarc_plugin.timeseries.incidents.sweep import Sweep

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
WEAK = 2.0  # An alarm with no fault is borderline below this severity.
COLUMNS = ["start", "end", "severity", "status", "verdict", "cause", "why", "reason", "score", "repaired_score"]


class Summary:
    """Describes the incidents that a finished `sweep` of the `log` found."""

    def __init__(self, log: Log, sweep: Sweep) -> None:
        self.log, self.sweep, self.plant, self.watch = log, sweep, sweep.mender.plant, sweep.watch
        self.narrator = Narrator(self.plant.features, log.times, log.readings, sweep.expected)
        severities = np.pad(self.watch.severity(sweep.scores), (self.watch.window - 1, 0))
        self.departures = Departures(log.readings, sweep.expected, severities, self.plant.normal, self.watch.window)

    def of(self, parts: list[Incident]) -> Incidents:
        log, sweep, features = self.log, self.sweep, self.plant.features
        incidents = grouped(parts, self.departures)
        index, blames = pd.RangeIndex(len(incidents), name="incident"), np.zeros((len(incidents), len(features)))
        for number, incident in enumerate(incidents):
            blames[number], findings = blame(incident.reach, incident.findings, self.departures)
            # Beside the cause, a jump such as a sensor makes anyway is no second fault.
            usual = [finding for finding in findings[1:] if finding.is_usual]
            nudged = incident.nudged + [(finding.sensor, finding.span) for finding in usual]
            incidents[number] = replace(incident, findings=[f for f in findings if f not in usual], nudged=nudged)
        lines = [self._line(incident, shares) for incident, shares in zip(incidents, blames, strict=True)]
        table = pd.DataFrame(lines, index, COLUMNS).astype({"start": int, "end": int, "severity": float})
        table["cause"] = pd.Series([line["cause"] for line in lines], index, dtype=object)
        scores = {"score": sweep.scores, "repaired_score": sweep.expected_scores}
        return Incidents(
            table=log.labelled(table),
            blame=pd.DataFrame(blames, index, features),
            faults=log.labelled(self._faults(incidents)),
            expected=log.with_readings(sweep.expected),
            changes=self._changes(),
            log=pd.DataFrame(log.readings, log.labels, features, copy=False),
            times=log.times,
            steps=table[["start", "end"]],
            scores=pd.DataFrame(scores, log.labels[self.watch.window - 1 :]),
            threshold=self.watch.threshold,
            window=self.watch.window,
        )

    def _windows(self, incident: Incident) -> slice:
        """The windows that end during the incident."""
        first, last = np.clip(
            np.array([incident.reach.start, incident.reach.stop - 1]) - self.watch.window + 1, 0, None
        )
        return slice(first, last + 1)

    def _line(self, incident: Incident, shares: np.ndarray) -> dict[str, Any]:
        """An incident's line of the table, with its start and end as positions."""
        windows, narrator = self._windows(incident), self.narrator
        score, repaired_score = self.sweep.scores[windows].max(), self.sweep.expected_scores[windows].max()
        severity, is_repaired = float(self.watch.severity(score)), repaired_score <= self.watch.threshold
        findings = incident.findings
        sound = {sensor for sensor, _ in incident.nudged if is_repaired} - {finding.sensor for finding in findings}
        nudged = sorted(sound, key=lambda sensor: -shares[sensor])
        if findings:
            faulty = spans.hull(*(finding.span for finding in findings))
            span = slice(faulty.start, spans.hull(faulty, *incident.changed).stop)
            first = findings[0]
            silent = {finding.sensor for finding in findings if finding.kind == GAP and finding.span == first.span}
            is_outage = len(silent) == len(self.plant.features) > 1  # No one sensor is the cause of that.
            verdict, cause = FAULT, None if is_outage else self.plant.features[first.sensor]
            why = narrator.faults(findings) + narrator.nudges(nudged)
        else:
            span = spans.hull(*incident.changed or [incident.alarm])
            verdict, cause, alarm = BORDERLINE if severity < WEAK else RARE, None, incident.alarm
            breaks = alarm.start + 1 + np.flatnonzero(np.diff(self.sweep.ticks[alarm]) > self.plant.dynamics.order + 1)
            why = narrator.no_fault(span, nudged, verdict == BORDERLINE, breaks[0] if len(breaks) else None)
        return {
            "start": span.start,
            "end": span.stop - 1,
            "severity": severity,
            "status": FOUND if is_repaired else NOT_FOUND,
            "verdict": verdict,
            "cause": cause,
            "why": why,
            "reason": "; ".join(filter(None, dict.fromkeys(incident.reasons))),
            "score": score,
            "repaired_score": repaired_score if is_repaired else np.nan,
        }

    def _faults(self, incidents: list[Incident]) -> pd.DataFrame:
        lines = [
            (number, finding.sensor, finding.span.start, finding.span.stop - 1, finding.kind)
            for number, incident in enumerate(incidents)
            for finding in sorted(incident.findings, key=lambda finding: finding.span.start)
        ]
        positions = ["incident", "sensor", "start", "end"]
        table = pd.DataFrame(lines, columns=[*positions, "kind"]).astype(dict.fromkeys(positions, int))
        return table.assign(sensor=self.plant.features[table["sensor"]])

    def _changes(self) -> pd.DataFrame:
        """Each replaced cell with its band, which stays in the training range if the value does."""
        replaced = self.sweep.expected != self.log.readings
        steps, sensors = np.nonzero(replaced)
        after = self.sweep.expected[replaced]
        widths = half_widths(self.plant.dynamics, replaced) + self.sweep.mender.grid.step[sensors] / 2
        least, most = self.plant.normal.low[sensors], self.plant.normal.high[sensors]
        least, most = np.where((least <= after) & (after <= most), [least, most], [[-np.inf], [np.inf]])
        place = {"step": steps, "time": self.log.times.to_flat_index()[steps], "sensor": self.plant.features[sensors]}
        values = {"before": self.log.readings[replaced], "after": after}
        return pd.DataFrame(
            place | values | {"low": np.maximum(after - widths, least), "high": np.minimum(after + widths, most)}
        )
