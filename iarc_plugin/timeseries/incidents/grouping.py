"""From repaired alarms to incidents: join those that overlap, and part them again where something new begins."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.departures import CLEAR, Departures
from iarc_plugin.timeseries.incidents.findings import GAP, STUCK, Finding, kind_of
from iarc_plugin.timeseries.incidents.stretch import RECENT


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
        if joined and spans.overlap(joined[-1].reach, part.reach):
            joined[-1] += part
        else:
            joined.append(part)
    starts = [incident.reach.start for incident in joined] + [len(departures.readings)]
    incidents = []
    for incident, next_start in zip(joined, starts[1:], strict=True):
        ends = [incident.reach.start, *_cuts(incident, departures), next_start]
        incidents += [incident.within(slice(start, stop)) for start, stop in pairwise(ends)]
    return [replace(incident, findings=_joined(incident.findings, departures)) for incident in incidents]


def _in_full(part: Incident, departures: Departures) -> Incident:
    """The part with its faults for as long as they last, and with the later alarms that fell silent with them."""
    part = replace(part, findings=[_lasting(finding, part, departures) for finding in part.findings])
    later = np.flatnonzero(departures.severities[part.alarm.stop : part.reach.stop] > 1)
    return replace(part, alarm=slice(part.alarm.start, part.alarm.stop + int(later.max(initial=-1)) + 1))


def _lasting(finding: Finding, part: Incident, departures: Departures) -> Finding:
    """A brief push to a sensor with a long memory leaves it at a wrong level. The fault lasts while that does."""
    span = spans.hull(finding.span, *(steps for steps in part.changed if spans.overlap(steps, finding.span)))
    errors = departures.errors(slice(finding.span.start, span.stop), finding.sensor)
    steps = spans.length(finding.span)
    more = int(np.cumprod(np.abs(errors[steps:]) > np.abs(errors[:steps]).max() / 2).sum())
    if more <= departures.window or finding.kind == STUCK:
        return finding
    return replace(finding, span=spans.widened(finding.span, 0, more, span.stop), kind=kind_of(errors[: steps + more]))


def _cuts(incident: Incident, departures: Departures) -> list[int]:
    """Where to part a long alarm, so that an old trouble does not hide a new one. Each part keeps an alarm."""
    window, is_flagged = departures.window, departures.severities > 1
    candidates = []
    for event in _new_troubles(incident, departures):
        onsets = [f.span.start for f in incident.findings if event.start - window <= f.span.start <= event.start]
        candidates.append(min(onsets, default=event.start))
        if _older(incident, event, window) and event.stop + window + RECENT < incident.alarm.stop:
            candidates.append(event.stop + window)  # The old trouble goes on afterwards.
    cuts = [incident.reach.start]
    for cut in sorted(candidates):
        if (
            cut - cuts[-1] >= window
            and is_flagged[cuts[-1] : cut].any()
            and is_flagged[cut : incident.alarm.stop].any()
        ):
            cuts.append(cut)
    return cuts[1:]


def _new_troubles(incident: Incident, departures: Departures) -> Iterator[slice]:
    """The clear departures that lift the score, unless an older fault just began or ceased to move their sensors."""
    reach, window = incident.reach, departures.window
    if spans.length(reach) < RECENT:
        return
    is_clear = departures.minded(reach) >= CLEAR
    for run in spans.runs(is_clear.any(axis=1), bridge=window):
        event, explained = spans.shifted(run, reach.start), set()
        for finding in _older(incident, event, window):
            if finding.span.start > event.start - RECENT or finding.span.stop < event.start + window:
                explained |= {finding.sensor, *finding.followers}
        explained -= {f.sensor for f in incident.findings if abs(f.span.start - event.start) <= window // 2}
        strayed = set(np.flatnonzero(is_clear[run].any(axis=0)).tolist())
        if strayed - explained and departures.lifts_the_score(event).any():
            yield event


def _older(incident: Incident, event: slice, window: int) -> list[Finding]:
    """The faults that began over a window before the event, and had not long ended. A gap raises no alarm."""
    faults = (finding for finding in incident.findings if finding.kind != GAP)
    return [f for f in faults if f.span.start < event.start - window < f.span.stop + window]


def _joined(findings: list[Finding], departures: Departures) -> list[Finding]:
    """One finding for the parts of a sensor's fault that overlap or nearly touch."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda f: (f.sensor, f.kind == GAP, f.span.start)):
        last = groups[-1] if groups else []
        is_alike = last and last[0].sensor == finding.sensor and GAP not in (last[0].kind, finding.kind)
        if is_alike and finding.span.start <= max(part.span.stop for part in last) + departures.window // 2:
            last.append(finding)
        else:
            groups.append([finding])
    return [group[0] if len(group) == 1 else _whole(group, departures) for group in groups]


def _whole(parts: list[Finding], departures: Departures) -> Finding:
    longest, span = max(parts, key=lambda part: spans.length(part.span)), spans.hull(*(part.span for part in parts))
    errors = departures.errors(span, longest.sensor)
    kind = kind_of(errors) if errors.any() and longest.kind != STUCK else longest.kind
    followers = {sensor: lag for part in reversed(parts) for sensor, lag in part.followers.items()}
    goes_on, is_usual = all(part.goes_on for part in parts), all(part.is_usual for part in parts)
    return replace(longest, span=span, kind=kind, followers=followers, goes_on=goes_on, is_usual=is_usual)
