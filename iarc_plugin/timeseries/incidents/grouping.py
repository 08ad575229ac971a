"""From repaired alarms to incidents: join those that belong together, and part them where something new begins."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.baseline import RECENT
from iarc_plugin.timeseries.incidents.departures import CLEAR, Departures
from iarc_plugin.timeseries.incidents.findings import GAP, STUCK, Finding, kind_of


@dataclass(frozen=True, eq=False)
class Incident:
    """Alarms that belong together, and what was found. The spans are steps of the log."""

    alarm: slice  # the steps of the flagged windows
    findings: list[Finding]
    changed: list[slice] = field(default_factory=list)
    nudged: list[tuple[int, slice]] = field(default_factory=list)  # sensors that were moved without being at fault
    reasons: list[str] = field(default_factory=list)

    @property
    def reach(self) -> slice:
        """The steps of the alarms and the faults. The last changes to their followers may come later."""
        return spans.hull(self.alarm, *(finding.span for finding in self.findings))

    def __add__(self, other: Incident) -> Incident:
        lists = (getattr(self, name) + getattr(other, name) for name in ("findings", "changed", "nudged", "reasons"))
        return Incident(spans.hull(self.alarm, other.alarm), *lists)

    def within(self, span: slice) -> Incident:
        """The part of this incident that lies in the span."""
        findings = [
            replace(finding, span=spans.common(finding.span, span), goes_on=finding.span.start < span.start)
            for finding in self.findings
            if spans.overlap(finding.span, span)
        ]
        changed = [spans.common(part, span) for part in self.changed if spans.overlap(part, span)]
        nudged = [(sensor, part) for sensor, part in self.nudged if spans.overlap(part, span)]
        return Incident(spans.common(self.alarm, span), findings, changed, nudged, self.reasons)


def grouped(parts: list[Incident], departures: Departures) -> list[Incident]:
    """The incidents in the order of time. No two overlap."""
    joined: list[Incident] = []
    for part in sorted((_in_full(part, departures) for part in parts), key=lambda part: part.reach.start):
        if joined and part.reach.start < joined[-1].reach.stop + RECENT * bool(part.findings and joined[-1].findings):
            joined[-1] += part
        else:
            joined.append(part)
    starts = [incident.reach.start for incident in joined] + [len(departures.errors)]
    incidents = []
    for whole, next_start in zip(joined, starts[1:], strict=True):
        for start, stop in pairwise([whole.reach.start, *_after_lulls(whole, departures), next_start]):
            event = whole.within(slice(start, stop))
            ends = [start, *_new_troubles(event, departures), stop]
            incidents += [event.within(slice(*span)) for span in pairwise(ends)]
    return [replace(incident, findings=list(_joined(incident.findings, departures))) for incident in incidents]


def _in_full(part: Incident, departures: Departures) -> Incident:
    """The part with its faults for as long as they last, and with the later alarms that fell silent with them."""
    part = replace(part, findings=[_lasting(finding, part, departures) for finding in part.findings])
    later = np.flatnonzero(departures.severities[part.alarm.stop : part.reach.stop + departures.window - 1] > 1)
    return replace(part, alarm=slice(part.alarm.start, part.alarm.stop + int(later.max(initial=-1)) + 1))


def _lasting(finding: Finding, part: Incident, departures: Departures) -> Finding:
    """A brief push to a sensor with a long memory leaves it at a wrong level. The fault lasts while that does."""
    span = spans.hull(finding.span, *(steps for steps in part.changed if spans.overlap(steps, finding.span)))
    errors, steps = departures.errors[finding.span.start : span.stop, finding.sensor], spans.length(finding.span)
    more = int(np.cumprod(np.abs(errors[steps:]) > np.abs(errors[:steps]).max() / 2).sum())
    if more <= departures.window or finding.kind == STUCK:
        return finding
    return replace(finding, span=spans.widened(finding.span, 0, more, span.stop), kind=kind_of(errors[: steps + more]))


def _after_lulls(incident: Incident, departures: Departures) -> Iterator[int]:
    """Where a fault follows a lull that is longer than the recent trouble was, or than a link can take."""
    is_faulty, end = np.zeros(incident.reach.stop, dtype=bool), 0
    sensors: set[int] = set()
    for finding in sorted(incident.findings, key=lambda finding: finding.span.start):
        lag = 1 if finding.sensor in sensors else departures.plant.dynamics.order
        if sensors and finding.span.start - end > max(is_faulty[max(end - RECENT, 0) : end].sum(), lag):
            yield finding.span.start
            is_faulty[:], sensors = False, set()
        is_faulty[finding.span], end = True, max(end, finding.span.stop)
        sensors.add(finding.sensor)


def _new_troubles(incident: Incident, departures: Departures) -> Iterator[int]:
    """Where to part a long alarm: around each sudden, clear departure that lifts the score."""
    reach, window, severities = incident.reach, departures.window, departures.severities
    if spans.length(reach) < RECENT:
        return
    rises = pd.Series(severities[reach]).diff()
    # A drift lifts the score at every step, so a rise must stand out from those just before it.
    is_lifted = (rises > 0.1 + 2 * rises.abs().shift().rolling(window, 1).quantile(0.9)).to_numpy()
    # The swings of a plant that is upset already are far from the past too, but they are not sudden.
    is_clear = np.minimum(departures.recent(reach), departures.jumps(reach, lag=1)) >= CLEAR
    last = reach.start + int((severities[reach] > 1).argmax()) - window // 2  # An event takes some steps to show.
    for run in spans.runs(is_clear.any(axis=1) & is_lifted, bridge=window):
        event = spans.shifted(run, reach.start)
        older = [f for f in incident.findings if f.span.start < event.start - window < f.span.stop + window]
        # A fault's sensor jumps back as it ends, and its followers may stray for some time after it has begun.
        explained = {f.sensor for f in older if f.span.stop < event.start + window}
        explained |= {j for f in older if f.span.start > event.start - RECENT for j in (f.sensor, *f.followers)}
        explained -= {f.sensor for f in incident.findings if abs(f.span.start - event.start) <= window // 2}
        # Nor is it a new trouble if a sensor that is far out already runs into its limit.
        lately = np.abs(departures.deviations[max(event.start - window // 2, 0) : event.start + 1])
        explained |= set(np.flatnonzero(lately.min(axis=0) > 2 * CLEAR).tolist())
        if set(np.flatnonzero(is_clear[run].any(axis=0)).tolist()) <= explained:
            continue
        onsets = [f.span.start for f in incident.findings if event.start - window <= f.span.start <= event.start]
        goes_on = older and event.stop + window + RECENT < incident.alarm.stop
        for cut in [min(onsets, default=event.start), event.stop + window][: 1 + bool(goes_on)]:
            if cut - last >= window and (severities[last:cut] > 1).any() and (severities[cut : reach.stop] > 1).any():
                yield (last := cut)


def _joined(findings: list[Finding], departures: Departures) -> Iterator[Finding]:
    """One finding for the parts of a sensor's fault that overlap or nearly touch."""
    yield from (finding for finding in findings if finding.kind == GAP)
    faults = sorted((finding for finding in findings if finding.kind != GAP), key=lambda finding: finding.sensor)
    for sensor, group in groupby(faults, key=lambda finding: finding.sensor):
        own = list(group)
        stop = max(finding.span.stop for finding in own)
        for span in spans.runs(
            np.any([spans.mask(finding.span, stop) for finding in own], axis=0), departures.window // 2
        ):
            parts = [finding for finding in own if spans.overlap(finding.span, span)]
            longest, errors = max(parts, key=lambda part: spans.length(part.span)), departures.errors[span, sensor]
            kind = kind_of(errors) if len(parts) > 1 and errors.any() and longest.kind != STUCK else longest.kind
            followers = {follower: lag for part in parts for follower, lag in part.followers.items()}
            goes_on, is_usual = all(part.goes_on for part in parts), all(part.is_usual for part in parts)
            yield replace(longest, span=span, kind=kind, followers=followers, goes_on=goes_on, is_usual=is_usual)
