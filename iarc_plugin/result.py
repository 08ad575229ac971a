"""What an explainer returns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.causal.laws import Laws
from iarc_plugin.query import CONSEQUENCE, KINDS, REPAIR, Answers
from iarc_plugin.tables import Normal, Rows


@dataclass(frozen=True, eq=False)
class Result:
    """The answers for some rows: `counterfactuals`, `status` and `changes`."""

    rows: Rows
    row_scores: np.ndarray
    already_normal: np.ndarray
    answers: Answers
    normal: Normal
    laws: Laws

    @cached_property
    def counterfactuals(self) -> pd.DataFrame:
        """One line an answer, indexed by (row, rank), with the input's columns and dtypes."""
        return self._answer_rows.frame(self._index)

    @cached_property
    def scores(self) -> pd.Series:
        """The model's score for each answer."""
        return pd.Series(self.answers.scores, self._index, name="score")

    @property
    def positions(self) -> np.ndarray:
        """For each line of `counterfactuals`, the position of its input row."""
        return self.answers.owner

    @cached_property
    def status(self) -> pd.DataFrame:
        """One line an input row: its status, the reason for it, the row's own score, and its position."""
        status = np.where(self.already_normal, "already_normal", "not_found")
        status[self.answers.owner] = "found"
        positions = range(len(status))
        reasons = [self.answers.reasons.get(position, "") for position in positions]
        columns = {"status": status, "reason": reasons, "score": self.row_scores, "position": np.array(positions, int)}
        return pd.DataFrame(columns, index=self.rows.index)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One line a changed cell, causes before their effects."""
        answers, features = self.answers, self.rows.table.features
        order = np.array(self._causal_order)
        answer, feature = np.nonzero(answers.kinds[:, order])
        feature, position = order[feature], answers.owner[answer]
        before, after, names = np.empty((3, len(answer)), dtype=object)
        for j in np.unique(feature):
            here, name = np.flatnonzero(feature == j), features[j].name
            before[here] = np.asarray(self.rows.column(name)[position[here]].astype(object))
            after[here] = np.asarray(self._answer_rows.column(name)[answer[here]].astype(object))
            names[here] = pd.Series([self.rows.labels[name]], dtype=object).to_numpy()
        columns: dict[str, Any] = {
            "row": self.rows.index.to_flat_index()[position],
            "position": position,
            "rank": answers.rank[answer],
            "feature": names,
            "before": pd.Series(before, dtype=object),
            "after": pd.Series(after, dtype=object),
            "kind": KINDS[answers.kinds[answer, feature]],
            "because": [self._because(i, j) for i, j in zip(answer.tolist(), feature.tolist(), strict=True)],
        }
        if not self.rows.table.categorical.any():
            columns |= {side: pd.to_numeric(columns[side]).astype(float) for side in ("before", "after")}
        return pd.DataFrame(columns)

    @cached_property
    def _answer_rows(self) -> Rows:
        return self.rows.changed_to(self.answers.values, self.answers.owner)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        codes, labels = self.rows.index.to_flat_index().factorize()
        ranks = self.answers.rank
        levels = [labels, np.arange(ranks.max(initial=0) + 1)]
        return pd.MultiIndex(levels, [codes[self.answers.owner], ranks], names=["row", "rank"], verify_integrity=False)

    @cached_property
    def _causal_order(self) -> list[int]:
        effects = [law.effect for law in self.laws.mechanisms]
        return [j for j in range(len(self.rows.table.features)) if j not in effects] + effects

    @cached_property
    def _impossible(self) -> np.ndarray:
        return self.normal.impossible(self.rows.values)

    def _because(self, answer: int, feature: int) -> str:
        kinds, position = self.answers.kinds[answer], self.answers.owner[answer]
        law = next((law for law in self.laws.mechanisms if law.effect == feature), None)
        before, table = self.rows.values[position, feature], self.rows.table

        def named(features: Any) -> str:
            names: list[Hashable] = [self.rows.labels[table.features[j].name] for j in features]
            return ", ".join(map(str, names))

        if kinds[feature] == CONSEQUENCE:
            if law and (moved := [j for j in law.causes if kinds[j]]):
                return f"moves with {named(moved)} (learned)" if law.learned else f"follows from {named(moved)}"
            return "only one column of its group can be set"
        if kinds[feature] == REPAIR:
            if self._impossible[position, feature] or law is None:
                return "its value was impossible"
            return f"it did not fit {named(law.causes)}" + " (learned)" * law.learned
        if np.isnan(before):
            return "filling the gap helps to satisfy the model"
        if not table.low[feature] <= before <= table.high[feature]:
            return "its value was outside the training range"
        return "it helps to satisfy the model"
