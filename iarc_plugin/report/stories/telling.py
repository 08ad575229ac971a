"""A group of alerts in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.question import Question
from iarc_plugin.report.stories.conditions import Beyond, Condition, Equal, all_hold
from iarc_plugin.report.stories.grouping import Group, Queue

MOST_SEGMENTS = 2  # columns that a story names beside its rule
NEARLY_ALL, LEAST_ROWS = 0.8, 10  # of a segment's training rows


class Story(NamedTuple):
    """One line of `Result.stories`."""

    rule: str
    alerts: int
    precision: float
    why: str
    change: str
    mended: float

    def sentence(self) -> str:
        """All of it but the rule's own text."""
        remedy = f"; with {self.change}, {words.percent(self.mended)} would pass" if self.change else ""
        return f"{words.counted(self.alerts, 'row')}: {self.why}{remedy}"


@dataclass(frozen=True, eq=False)
class Teller:
    """`faults` names the kind of error in each input row that has one."""

    queue: Queue
    gauges: list[Gauge]
    faults: dict[int, str]
    question: Question

    def story(self, group: Group, change: str, mended: float) -> Story:
        matched = self.queue.sample_flagged[all_hold(group.rule, self.queue.training)] if group.rule else np.zeros(0)
        rule = " and ".join(condition.query() for condition in group.rule)
        why = "; ".join([*self._cause(group), *self._segments(group), *self._faults(group)])
        return Story(rule, len(group.members), matched.mean() if len(matched) else np.nan, why, change, mended)

    def _cause(self, group: Group) -> Iterator[str]:
        blame = self.queue.blame[group.members]
        if group.rule:
            yield words.listing([self._words(condition) for condition in group.rule])
        elif blame.max() <= 0:
            yield "no cell was found to be to blame"
            return
        leaders = np.bincount(blame.argmax(axis=1))
        gauge, named = self.gauges[leaders.argmax()], [condition.column for condition in group.rule]
        if leaders.max() > len(blame) / 2 and gauge.rows.labels[gauge.column.name] not in named:
            offsets = gauge.rows.values[group.members, gauge.feature] - gauge.normal.centre[gauge.feature]
            side = "high " if (offsets > 0).all() else "low " if (offsets < 0).all() else ""
            yield f"blamed {'mostly ' * bool(leaders.max() < len(blame))}on {side * gauge.measures}{gauge.name}"

    def _segments(self, group: Group) -> Iterator[str]:
        """The segments that hold many of the alerts, and the first of them that the model rejects as a whole."""
        ruled = {condition.column for condition in group.rule}
        found = [shares for shares in self.queue.segments(group.members) if shares.name not in ruled][:MOST_SEGMENTS]
        segments = [condition for condition in group.rule if isinstance(condition, Equal) and not condition.negated]
        for shares in found:
            labels = words.listing([words.label(label) for label in shares.index], last="or")
            yield f"{words.percent(shares.sum())} have {self._name(shares.name)} {labels}"
            segments += [self.queue.condition(shares.name, label) for label in shares.index]
        for segment in segments if self.question.has_model else ():
            flagged = self.queue.sample_flagged[segment.holds(self.queue.training)]
            if len(flagged) >= LEAST_ROWS and flagged.mean() >= NEARLY_ALL > 2 * self.queue.sample_flagged.mean():
                share, rows = words.percent(flagged.mean()), segment.words(self._name(segment.column))
                rejects = "the detector flags" if self.question.about_anomalies else "the model rejects"
                yield f"{rejects} {share} of all training rows with {rows}, so it objects to that whole segment"
                return

    def _faults(self, group: Group) -> Iterator[str]:
        kinds = Counter(self.faults[position] for position in group.members.tolist() if position in self.faults)
        if (share := kinds.total() / len(group.members)) > 0.5:
            named = words.listing([kind for kind, count in kinds.most_common(2) if kind and count > kinds.total() / 4])
            yield f"recording errors in {words.percent(share)}" + f" ({named})" * bool(named)

    def _words(self, condition: Condition) -> str:
        if not isinstance(condition, Beyond):
            return condition.words(self._name(condition.column))
        gauge = next(gauge for gauge in self.gauges if gauge.rows.labels[gauge.column.name] == condition.column)
        return condition.words(gauge.name, gauge.grouped)

    def _name(self, column: Hashable) -> str:
        return self.question.names.by_label(self.queue.rows).get(column) or words.label(column)
