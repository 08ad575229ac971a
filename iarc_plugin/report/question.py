"""What was asked of the model, and the words for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from iarc_plugin.models.goals import Classes, Goal, Interval
from iarc_plugin.models.model import Kind
from iarc_plugin.report import words
from iarc_plugin.report.names import Names
from iarc_plugin.tables import Limits


@dataclass(frozen=True)
class Question:
    """The kind of model, what it was to say of the answers, and the limits on them."""

    kind: Kind
    classes: Sequence[Any]
    goals: Sequence[Goal]  # several where each row must leave its own class
    limits: Limits
    has_model: bool = True  # With none, the diagnosis flags the rows, and a score is the log odds of an error.
    names: Names = field(default_factory=Names)

    @property
    def about_anomalies(self) -> bool:
        """Whether flagged rows are to become normal."""
        reverse = any(isinstance(goal, Interval) and goal.high == math.inf for goal in self.goals)
        return self.kind == "detector" and not reverse

    @property
    def aim(self) -> str:
        """What an answer does, to follow "to"."""
        goal = self.goals[0] if self.goals else None
        if self.kind == "detector":
            return "make the row normal" if self.about_anomalies else "get the row flagged"
        if isinstance(goal, Interval):
            low, high = (f"{end:,.12g}" for end in (goal.low, goal.high))
            span = f"{low} or more" if high == "inf" else f"between {low} and {high}"
            span = f"{high} or less" if low == "-inf" else span
            return f"bring the prediction to {span}"
        if not isinstance(goal, Classes):
            return "change the predicted class"
        sure = f" with a probability of {goal.probability:g} or more" if goal.probability else ""
        if len(self.goals) > 1 or sum(goal.wanted) > 1:
            return "change the predicted class" + sure
        return f"get the class {words.label(self.classes[goal.wanted.index(True)])}{sure}"

    def shortfall(self, score: float) -> str:
        """Where a row stands that misses the aim, and what the aim is."""
        if self.kind == "classifier":
            return f"the aim is to {self.aim}, and the model gives that a probability of {words.number(score)} now"
        return f"its {self.score} is {words.number(score)}, and the aim is to {self.aim}"

    @property
    def threshold(self) -> str:
        """The anomaly score above which a row is flagged, if that is the question."""
        ends = [
            goal.high for goal in self.goals if isinstance(goal, Interval) and self.about_anomalies and self.has_model
        ]
        return words.number(ends[0], 4) if ends else ""

    @property
    def score(self) -> str:
        """What the model's number is called."""
        if not self.has_model:
            return "log odds of an error"
        return {"detector": "anomaly score", "classifier": "probability", "regressor": "prediction"}[self.kind]

    @property
    def met(self) -> str:
        """What a row is that needs no change."""
        return "already normal" if self.about_anomalies else "already on target"

    @property
    def peers(self) -> str:
        """The rows that values are held against: only a detector sets some training rows aside."""
        return "normal" if self.kind == "detector" else "training"
