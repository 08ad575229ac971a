"""One pass over a long log: score its windows, and repair each alarm in turn."""

from __future__ import annotations

import numpy as np
from tqdm import tqdm

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.baseline import RECENT, Context
from iarc_plugin.timeseries.incidents.grouping import Incident
from iarc_plugin.timeseries.incidents.mending import Mender, Suspects
from iarc_plugin.timeseries.incidents.stretch import Stretch

ROOM = (64, 256, 1024)  # The steps searched on either side of an alarm. A fault that fills them gets the next size.
LONGEST_ALARM = 512  # A longer one is repaired in parts, which bounds the memory.


class Sweep:
    """Each repair goes into `expected` at once, so a fault's later alarms fall silent with it."""

    def __init__(self, mender: Mender, context: Context, progress: bool) -> None:
        self.mender, self.watch, self.context, self.progress = mender, mender.watch, context, progress
        self.expected = mender.without_gaps(context)
        self.scores = np.empty(len(self.expected) - self.watch.window + 1)
        with self._bar("Scoring") as bar:
            for batch in np.array_split(np.arange(len(self.scores)), 1 + len(self.scores) // ROOM[-1]):
                self.scores[batch] = self.watch.slide(self.expected, context, batch)
                bar.update(len(batch))
        self.expected_scores = self.scores.copy()

    def repair(self) -> list[Incident]:
        """Repair every alarm, and return what each came to."""
        parts, done = [], 0
        with self._bar("Explaining") as bar:
            while alarm := self._next_alarm(done):
                parts.append(self._repaired(alarm))
                bar.update(alarm.stop - done)
                done = alarm.stop
        return parts

    def _next_alarm(self, done: int) -> slice | None:
        """The next flagged windows. Those that share a step are one alarm."""
        flagged = self.expected_scores[done:] > self.watch.threshold
        if not flagged.any():
            return None
        first = int(flagged.argmax())
        return spans.shifted(spans.runs(flagged[first : first + LONGEST_ALARM], self.watch.window - 1)[0], done + first)

    def _repaired(self, alarm: slice) -> Incident:
        start, stretch, suspects = self._examined(alarm)
        repair = self.mender.repair(stretch, suspects)
        findings = [finding.shifted(start) for finding in repair.findings]
        steps, changed = self.watch.steps_of(alarm), []
        if repair.values is not None and repair.scores is not None:
            changed = [
                spans.shifted(span, start)
                for span in spans.runs(((repair.values != stretch.values) & ~stretch.context.missing).any(axis=1))
            ]
            self.expected[start : start + len(repair.values)] = repair.values
            self.expected_scores[start : start + len(repair.scores)] = repair.scores
        return Incident(steps, findings, changed, [(sensor, steps) for sensor in repair.nudged], [repair.reason])

    def _examined(self, alarm: slice) -> tuple[int, Stretch, Suspects]:
        """The stretch that holds the alarm's faults, with its first step and its suspects."""
        before = after = ROOM[0]
        for more in ROOM[1:]:
            start, stretch = self._cut(alarm, before, after)
            suspects = self.mender.suspects(stretch)
            minded = suspects.remedies[: suspects.minded]
            began_earlier = any(stretch.is_preceded_by(remedy.finding.span) for remedy in minded)
            # Where the detector is still in alarm, the next stretch takes over.
            is_quiet_later = stretch.scores[-1] <= self.watch.threshold
            ends_later = is_quiet_later and any(stretch.is_outlasted_by(remedy.bulk) for remedy in minded)
            if not (began_earlier or ends_later):
                return start, stretch, suspects
            before, after = more if began_earlier else before, more if ends_later else after
        start, stretch = self._cut(alarm, before, after)
        return start, stretch, self.mender.suspects(stretch)

    def _cut(self, alarm: slice, before: int, after: int) -> tuple[int, Stretch]:
        """The stretch with so much room on either side of an alarm, and its first step."""
        total, rim = len(self.expected), self.watch.rim
        steps = self.watch.steps_of(alarm)
        rows = spans.widened(steps, before + max(RECENT, rim), after + rim, total)
        count, has_more = spans.length(rows), rows.stop < total
        return rows.start, Stretch(
            values=self.expected[rows].copy(),
            context=self.context[rows],
            scores=self.expected_scores[rows.start : rows.stop - self.watch.window + 1].copy(),
            alarm=spans.shifted(alarm, -rows.start),
            movable=slice(rim if rows.start else 0, count - rim if has_more else count),
            past=min(RECENT, steps.start - rows.start),
            has_more=has_more,
        )

    def _bar(self, title: str) -> tqdm:
        return tqdm(desc=title, total=len(self.scores), unit="window", delay=2, leave=False, disable=not self.progress)
