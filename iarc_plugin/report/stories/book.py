"""The stories of a result, worked out when they are first read."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iarc_plugin.models import ModelChanged, ModelFailure
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.judges import Judge
from iarc_plugin.report.stories.grouping import LEAST_ALERTS, Group, Queue
from iarc_plugin.report.stories.remedies import Remedy
from iarc_plugin.report.stories.telling import Story, Teller
from iarc_plugin.report.verdicts import Verdicts
from iarc_plugin.search.query import Answers

MOST_REMEDIES = 10  # stories


@dataclass(frozen=True, eq=False)
class Stories:
    """Rows with different goals have different stories."""

    attribution: Attribution
    verdicts: Verdicts
    answers: Answers

    @cached_property
    def of_row(self) -> np.ndarray:
        """For each input row, the number of its story; -1 for none."""
        numbers = np.full(len(self.attribution.rows), -1)
        for number, (group, _, _) in enumerate(self._groups):
            numbers[group.members] = number
        return numbers

    @cached_property
    def told(self) -> list[Story]:
        """The largest first."""
        verdicts, stories = self.verdicts, []
        faults = {p: verdicts.main_fault(p) for p, found in verdicts.examination.diagnoses.items() if found.faulty}
        for number, (group, queue, judge) in enumerate(self._groups):
            change, mended = "", np.nan
            if number < MOST_REMEDIES and len(group.members) >= LEAST_ALERTS:
                with suppress(ModelFailure, ModelChanged):
                    change, mended = self._remedy(group.members, judge).told(verdicts.gauges)
            stories.append(Teller(queue, verdicts.gauges, faults, verdicts.question).story(group, change, mended))
        return stories

    def finished(self) -> Stories:
        """A copy with everything worked out, and without the model and the training rows."""
        nothing: Any = None
        copy = Stories(nothing, nothing, nothing)
        vars(copy).update(of_row=self.of_row, told=self.told)
        return copy

    @cached_property
    def _groups(self) -> list[tuple[Group, Queue, Judge]]:
        rows, blame, normal = self.attribution.rows, self.attribution.of_alerts, self.attribution.normal
        judges = [judge for judge in self.attribution.judges if len(judge.alerts)]
        queues = [(Queue(rows, blame, normal.table.sample, judge.ids(normal), judge), judge) for judge in judges]
        groups = [(group, queue, judge) for queue, judge in queues for group in queue.groups]
        return sorted(groups, key=lambda each: -len(each[0].members))

    def _remedy(self, members: np.ndarray, judge: Judge) -> Remedy:
        attribution, limits = self.attribution, self.verdicts.question.limits
        best = self.answers.take((self.answers.rank == 0) & np.isin(self.answers.owner, members))
        best = Answers(members.searchsorted(best.owner), best.values, best.kinds, best.scores)
        rows, blame = attribution.rows.take(members), attribution.of_alerts[members]
        return Remedy(rows, blame, best, judge, limits, attribution.laws, attribution.normal)
