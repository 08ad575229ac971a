"""From the sweeps of a log's machines to the tables that the user reads."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report.status import FOUND, NOT_FOUND
from iarc_plugin.report.words import label
from iarc_plugin.tables import spans
from iarc_plugin.timeseries import stamps
from iarc_plugin.timeseries.incidents.bands import half_widths
from iarc_plugin.timeseries.incidents.blame import blame
from iarc_plugin.timeseries.incidents.departures import Departures
from iarc_plugin.timeseries.incidents.detector import WEAK
from iarc_plugin.timeseries.incidents.findings import GAP, STUCK
from iarc_plugin.timeseries.incidents.gaps import notable_gaps
from iarc_plugin.timeseries.incidents.grouping import Incident, grouped
from iarc_plugin.timeseries.incidents.log import Log, Logs
from iarc_plugin.timeseries.incidents.result import Incidents
from iarc_plugin.timeseries.incidents.sentences import Narrator
from iarc_plugin.timeseries.incidents.states import States
from iarc_plugin.timeseries.incidents.sweep import Sweep

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
COLUMNS = ["start", "end", "severity", "status", "verdict", "cause", "why", "reason", "score", "repaired_score"]


class Summary:
    """Runs the `sweep` of one machine's log, and describes its incidents. `lines` have their steps as positions."""

    def __init__(self, log: Log, sweep: Sweep, routine_gaps: np.ndarray, states: States) -> None:
        self.log, self.sweep, self.plant, self.watch = log, sweep, sweep.mender.plant, sweep.watch
        self.novelties = [(name, run) for name, is_new in states.new(log.frame).items() for run in spans.runs(is_new)]
        parts = sweep.repair() + [Incident(run, []) for _, run in self.novelties]
        parts += [Incident(gap.span, [gap]) for gap in notable_gaps(sweep.context.missing, routine_gaps)]
        self.narrator = Narrator(self.plant, log.frame, states, sweep.context, sweep.expected)
        self.departures = Departures(self.plant, self.watch, sweep.context, sweep.expected, sweep.scores)
        self.lines = [self._line(incident) for incident in grouped(parts, self.departures)]

    def _line(self, incident: Incident) -> dict[str, Any]:
        """An incident's line of the table, with its `blame` and its `findings`."""
        shares, findings = blame(incident.reach, incident.findings, self.departures)
        # Beside the cause, a jump such as a sensor makes anyway is no second fault.
        moved = {sensor for sensor, _ in incident.nudged} | {f.sensor for f in findings[1:] if f.is_usual}
        findings = [finding for number, finding in enumerate(findings) if not (number and finding.is_usual)]
        first, last = (max(step - self.watch.window + 1, 0) for step in (incident.reach.start, incident.reach.stop - 1))
        score, repaired_score = (
            scores[first : last + 1].max() for scores in (self.sweep.scores, self.sweep.expected_scores)
        )
        severity, is_repaired = float(self.watch.severity(score)), repaired_score <= self.watch.threshold
        nudged = sorted(
            moved - {finding.sensor for finding in findings} if is_repaired else [], key=lambda j: -shares[j]
        )
        novelties = [(name, run) for name, run in self.novelties if spans.overlap(run, incident.reach)]
        verdict, cause, narrator = BORDERLINE if severity < WEAK else RARE, None, self.narrator
        if findings:
            faulty = spans.hull(*(finding.span for finding in findings))
            span = slice(
                faulty.start,
                spans.hull(
                    faulty, *(run for run in incident.changed if run.start <= faulty.stop + self.plant.dynamics.order)
                ).stop,
            )
            silent = {
                finding.sensor for finding in findings if finding.kind == GAP and finding.span == findings[0].span
            }
            is_outage = len(silent) == len(self.plant.features) > 1  # No one sensor is the cause of that.
            verdict, cause = FAULT, None if is_outage else self.plant.features[findings[0].sensor]
            why = narrator.faults(findings) + narrator.nudges(nudged)
            if findings[0].kind not in (GAP, STUCK) and self.watch.may_be_chance(
                self.departures.severities[incident.reach]
            ):
                verdict, why = BORDERLINE, f"{why} The alarm is weak and brief, so this may be chance."
            matter, onset = narrator.states_of(findings[0].sensor), findings[0].span.start
            if any(name in matter and run.start <= onset < run.stop for name, run in novelties):
                verdict = RARE  # Nothing says what the sensor should read in that state.
        elif novelties:
            verdict, span, why = RARE, spans.hull(*incident.changed, *(run for _, run in novelties)), ""
        else:
            span, alarm = spans.hull(*incident.changed or [incident.alarm]), incident.alarm
            is_break = np.diff(self.sweep.context.ticks[alarm]) > self.plant.dynamics.order + 1
            skipped = alarm.start + 1 + int(is_break.argmax()) if is_break.any() else None
            why = narrator.no_fault(span, nudged, verdict == BORDERLINE, skipped)
        return {
            "start": span.start,
            "end": span.stop - 1,
            "severity": severity,
            "status": FOUND if is_repaired else NOT_FOUND,
            "verdict": verdict,
            "cause": cause,
            "why": " ".join(filter(None, [why, *(narrator.new_state(*novelty) for novelty in novelties[:1])])),
            "reason": "; ".join(filter(None, dict.fromkeys(incident.reasons))),
            "score": score,
            "repaired_score": repaired_score if is_repaired else np.nan,
            "blame": shares,
            "findings": sorted(findings, key=lambda finding: finding.span.start),
        }

    def changes(self, offset: int) -> pd.DataFrame:
        """Each replaced cell with its band, which stays in the training range if the value does."""
        sweep, replaced = self.sweep, self.sweep.expected != self.log.readings
        (steps, sensors), after = np.nonzero(replaced), sweep.expected[replaced]
        widths = half_widths(self.plant.dynamics, sweep.context, replaced) + sweep.mender.grid.step[sensors] / 2
        least, most = self.plant.normal.low[sensors], self.plant.normal.high[sensors]
        least, most = np.where((least <= after) & (after <= most), [least, most], [[-np.inf], [np.inf]])
        place = {
            "step": offset + steps,
            "time": self.log.times.to_flat_index()[steps],
            "sensor": self.plant.features[sensors],
        }
        band = {"low": np.maximum(after - widths, least), "high": np.minimum(after + widths, most)}
        return pd.DataFrame(place | {"before": self.log.readings[replaced], "after": after} | band)


def combined(logs: Logs, summaries: list[Summary]) -> Incidents:
    """The incidents of all machines in the order of time. Positions count the machines' rows, laid end to end."""
    features, watch, (head, *rest) = summaries[0].plant.features, summaries[0].watch, logs.logs
    labels, times = head.labels.append([log.labels for log in rest]), head.times.append([log.times for log in rest])
    offsets, lines = np.cumsum([0, *(len(log.rows) for log in logs.logs)]).tolist(), []
    for summary, offset in zip(summaries, offsets, strict=False):
        for line in summary.lines:
            place = {"start": line["start"] + offset, "end": line["end"] + offset, "machine": summary.log.machine}
            prefix = f"{label(logs.column)} {label(summary.log.machine)}: " * (logs.column is not None)
            lines.append(
                line | place | {"why": prefix + line["why"], "findings": [f.shifted(offset) for f in line["findings"]]}
            )
    if rest and (moments := stamps.moments(times)) is not None:
        lines.sort(key=lambda line: moments[line["start"]])

    def shown(table: pd.DataFrame, steps: Any) -> pd.DataFrame:
        """The table with the machine of each of these steps, and with labels and times in place of positions."""
        if "start" in table:
            ends = {side: table[side].to_numpy() for side in ("start", "end")}
            table = table.assign(**{side: labels.to_flat_index()[rows] for side, rows in ends.items()})
            table = table.assign(
                **{f"{side}_time": times[rows] for side, rows in ends.items() if not times.equals(labels)}
            )
        if logs.column is not None:
            names = pd.Index([log.machine for log in logs.logs])[np.searchsorted(offsets, steps, side="right") - 1]
            table.insert(0, "machine" if logs.column in table else logs.column, names)
        return table

    index = pd.RangeIndex(len(lines), name="incident")
    table = pd.DataFrame(lines, index, COLUMNS).astype({"start": int, "end": int, "severity": float})
    table["cause"] = pd.Series([line["cause"] for line in lines], index, dtype=object)
    cells = [
        (n, f.sensor, f.span.start, f.span.stop - 1, f.kind) for n, line in enumerate(lines) for f in line["findings"]
    ]
    positions = ["incident", "sensor", "start", "end"]
    faults = pd.DataFrame(cells, columns=[*positions, "kind"]).astype(dict.fromkeys(positions, int))
    changes = pd.concat(map(Summary.changes, summaries, offsets), ignore_index=True)
    pairs = [np.c_[summary.sweep.scores, summary.sweep.expected_scores] for summary in summaries]
    scores = np.concatenate([np.pad(pair, ((watch.window - 1, 0), (0, 0)), constant_values=np.nan) for pair in pairs])
    return Incidents(
        table=shown(table, table["start"]),
        blame=pd.DataFrame([line["blame"] for line in lines], index, features, dtype=float),
        faults=shown(faults.assign(sensor=features[faults["sensor"]]), faults["start"]),
        expected=logs.with_readings(np.concatenate([summary.sweep.expected for summary in summaries])),
        changes=shown(changes, changes["step"]),
        log=pd.DataFrame(np.concatenate([log.readings for log in logs.logs]), labels, features, copy=False),
        times=times,
        steps=table[["start", "end"]],
        scores=pd.DataFrame(scores, labels, ["score", "repaired_score"]).iloc[watch.window - 1 :],
        threshold=watch.threshold,
        window=watch.window,
    )
