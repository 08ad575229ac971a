"""Whoever flagged the rows, for the reports that must ask again: the user's model, or with none the diagnosis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin.models.blame import Blame
from iarc_plugin.models.quiet import quietly
from iarc_plugin.search.examination import Examination
from iarc_plugin.search.identifiers import unread_ids
from iarc_plugin.search.query import Aim
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.rows import hashes


@dataclass(frozen=True, eq=False)
class ModelJudge:
    """The model and one of its goals. `positions` are those of the input rows that have that goal and an output."""

    aim: Aim
    rows: Rows
    outputs: np.ndarray
    positions: np.ndarray
    seed: int

    is_model = True

    @property
    def is_slow(self) -> bool:
        """Whether each row costs a call of the model."""
        return self.aim.scorer.batch_dependent and self.aim.scorer.shortcut is None

    @cached_property
    def alerts(self) -> np.ndarray:
        """The positions of the input rows that miss the goal."""
        return self.positions[~self.aim.is_met(self.outputs[self.positions])]

    @property
    def sample_flagged(self) -> np.ndarray:
        """Which training rows miss it."""
        return self.aim.goal.loss(self.aim.scorer.sample_outputs) > 0

    def ids(self, normal: Normal) -> np.ndarray:
        """The features that name their rows. They include all for which a saved explainer has only stand-ins."""
        return normal.ids | normal.serial | unread_ids(self.aim.scorer, normal)

    def blame(self, positions: np.ndarray) -> np.ndarray:
        """Of some input rows, by feature."""
        self.aim.scorer.check_unchanged()
        return Blame(self.aim.scorer, self.aim.goal, self.seed).of(self.rows.take(positions), self.outputs[positions])

    def loss(self, rows: Rows, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """For copies of the rows at `owner` that are set to `values`: 0 or less where they should pass."""
        with quietly():
            return self.aim.goal.loss(self.aim.scorer.quick_outputs(rows, values, owner))

    def accepts(self, rows: Rows) -> np.ndarray:
        """By the model's own verdict."""
        self.aim.scorer.check_unchanged()
        return self.aim.is_met(self.aim.scorer.verdicts(rows)) if len(rows) else np.zeros(0, dtype=bool)


@dataclass(frozen=True, eq=False)
class DiagnosisJudge:
    """The check that needs no model, with the same methods. Its blame is the root causes of the flagged rows."""

    examination: Examination
    sample: Rows

    is_model, is_slow = False, False

    @property
    def positions(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.examination.log_odds))

    @property
    def alerts(self) -> np.ndarray:
        return np.flatnonzero(self.examination.flagged)

    @cached_property
    def sample_flagged(self) -> np.ndarray:
        known = pd.Series(self.examination.flagged, hashes(self.examination.rows.values)).iloc[self.positions]
        flagged = (
            known.groupby(level=0)
            .first()
            .reindex(hashes(self.sample.values))
            .to_numpy(float, na_value=np.nan, copy=True)
        )
        new = np.flatnonzero(np.isnan(flagged))
        flagged[new] = ~self.accepts(self.sample.take(new))
        return flagged == 1

    def ids(self, normal: Normal) -> np.ndarray:
        return normal.ids | normal.serial

    def blame(self, positions: np.ndarray) -> np.ndarray:
        diagnoses, nothing = self.examination.diagnoses, np.zeros(len(self.sample.table.features))
        return np.array([diagnoses[p].root_causes if p in diagnoses else nothing for p in positions.tolist()])

    def loss(self, rows: Rows, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        return 1.0 - self.accepts(rows.changed_to(values, owner))

    def accepts(self, rows: Rows) -> np.ndarray:
        diagnoser = self.examination.fit()
        return ~diagnoser.flags(diagnoser.diagnose(rows))


Judge = ModelJudge | DiagnosisJudge
