"""Each cell's share in a model's verdict: Shapley values against accepted rows, from paired permutations.

One walk turns an accepted training row into the row in question, a cell at a time and in a random order, and credits
each cell with the change of the loss at its step. A second walk takes the reverse order.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from iarc_plugin.models.calls import CELLS_A_CALL
from iarc_plugin.models.goals import Goal
from iarc_plugin.models.quiet import quietly
from iarc_plugin.models.readings import LEAST_PROBABILITY
from iarc_plugin.models.scorer import Scorer
from iarc_plugin.tables import Rows
from iarc_plugin.tables.rows import differs

MOST_REFERENCES, LEAST_REFERENCES = 16, 2  # Twice as many are 0.01 more faithful, in twice the time.
MOST_STEPS = 1_024  # for one row, so that a wide table gets fewer references
_DIGITS = 7  # The last bits of a score depend on its batch.


@dataclass(frozen=True, eq=False)
class Blame:
    """Shares out how much further from the `goal` a row is than the accepted training rows are."""

    scorer: Scorer
    goal: Goal
    seed: int = 0

    def of(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        """By row and feature, in the units of the goal's loss: the score, log odds or prediction.

        `outputs` are the model's for the rows. A row that has none gets zeros, and so does a cell that the model does
        not read. No row's blame depends on the other rows.
        """
        loss, blame = self.goal.loss(outputs), np.zeros(rows.values.shape)
        # A row that needs no answer, or that needs a call of the model for every step, gets a rough estimate.
        is_rough = (loss <= 0) | (self.scorer.batch_dependent and self.scorer.shortcut is None)
        for chosen, count in ((is_rough, LEAST_REFERENCES), (~is_rough, len(self._references))):
            positions = np.flatnonzero(chosen & ~np.isnan(loss))
            size = max(1, CELLS_A_CALL // (2 * count * len(rows.table.features) ** 2))
            for block in (positions[start : start + size] for start in range(0, len(positions), size)):
                with quietly():
                    blame[block] = self._shapley(self._with_room_for_gaps(rows.take(block)), count)
        if self.scorer.kind == "detector" and self.goal.loss(np.array(self.scorer.threshold)) <= 0:
            blame = _reweighted(blame, self._unusualness(rows.values))
        unit = 10 ** np.ceil(np.log10(np.abs(blame).max(axis=1, keepdims=True) + 1e-300))
        return (blame / unit).round(_DIGITS) * unit + 0.0

    def _shapley(self, rows: Rows, count: int) -> np.ndarray:
        references, turns = self._references[:count].repeat(2, axis=0), self._turns[: 2 * count]
        own = rows.values[:, None]
        starts = np.where(self.scorer.responds_to(rows)[:, None], references, own)  # (row, walk, feature)
        moves = differs(starts, own)
        is_scored = np.zeros((len(rows), len(turns), turns.max() + 2), dtype=bool)  # by the number of steps taken
        is_scored[..., 0] = True
        row, walk, feature = np.nonzero(moves)
        is_scored[row, walk, turns[walk, feature] + 1] = True

        row, walk, taken = np.nonzero(is_scored)
        values = np.where(turns[walk] < taken[:, None], rows.values[row], starts[row, walk])
        loss = self._loss(self.scorer.quick_outputs(rows, values, row))
        gains = np.zeros(is_scored.shape)
        gains[is_scored] = np.nan_to_num(np.diff(loss, prepend=0.0))
        gains = np.take_along_axis(gains, turns[None] + 1, axis=2) * moves
        for group in self._dummies:  # A category's share goes to the dummy that is set.
            is_set = (own[..., group] == 1) & moves[..., group]
            takers = np.where(is_set.any(axis=2, keepdims=True), is_set, moves[..., group])
            gain = gains[..., group].sum(axis=2) / moves[..., group].sum(axis=2).clip(min=1)
            gains[..., group] = gain[..., None] * takers / takers.sum(axis=2, keepdims=True).clip(min=1)
        return gains.mean(axis=1)

    def _loss(self, outputs: np.ndarray) -> np.ndarray:
        return np.clip(self.goal.loss(outputs), -self._ceiling, self._ceiling)

    @cached_property
    def _ceiling(self) -> float:
        """A forest that is quite sure has endless log odds. They count as the highest that it otherwise gives."""
        sizes = np.abs(self.goal.loss(self.scorer.sample_outputs))
        is_sure = sizes > -np.log(LEAST_PROBABILITY) - 1
        if self.scorer.kind == "classifier" and is_sure.any():
            return float(np.nanmax(sizes[~is_sure], initial=1.0))
        return float(np.finfo(np.float32).max)

    @cached_property
    def _accepted(self) -> np.ndarray:
        """The training rows that meet the goal, or all if none does."""
        is_met = self.goal.loss(self.scorer.sample_outputs) <= 0
        return self.scorer.table.sample.values[is_met | ~is_met.any()]

    @cached_property
    def _references(self) -> np.ndarray:
        count = max(LEAST_REFERENCES, min(MOST_REFERENCES, MOST_STEPS // (2 * self.scorer.used_features.sum() + 1)))
        return np.random.default_rng(self.seed).choice(self._accepted, count, replace=len(self._accepted) < count)

    @cached_property
    def _turns(self) -> np.ndarray:
        """By walk and feature, the step at which it changes. The dummies of one category change together."""
        player = np.arange(self._references.shape[1])
        for group in self._dummies:
            player[group] = group[0]
        orders = np.random.default_rng(self.seed).random(self._references.shape).argsort(axis=1)[:, player]
        return np.stack([orders, len(player) - 1 - orders], axis=1).reshape(-1, len(player))

    @property
    def _dummies(self) -> list[np.ndarray]:
        return self.scorer.table.one_hot + self.scorer.table.at_most_one

    def _with_room_for_gaps(self, rows: Rows) -> Rows:
        """The rows in dtypes that can hold the references' gaps."""
        cells = dict(rows.cells)
        for j in np.flatnonzero(np.isnan(self._references).any(axis=0)):
            label = rows.labels[rows.table.features[j].name]
            if isinstance(cells[label], np.ndarray) and (kind := cells[label].dtype.kind) in "iub":
                cells[label] = cells[label].astype(object if kind == "b" else float)
        return replace(rows, cells=cells)

    def _unusualness(self, values: np.ndarray) -> np.ndarray:
        """Each cell's z-score among the accepted rows. For a category or a gap, the z-score that is as rare."""
        table, scores = self.scorer.table, np.zeros(values.shape)
        for j, (cells, usual) in enumerate(zip(values.T, table.screened(self._accepted).T, strict=True)):
            known = np.sort(usual[~np.isnan(usual)])
            alike = known.searchsorted(cells, "right") - known.searchsorted(cells)
            alike[np.isnan(cells)] = len(usual) - len(known)
            scores[:, j] = -ndtri((alike + 1) / (len(usual) + 1) / 2)
            if not table.discrete[j] and len(known) and known[0] < known[-1]:
                scores[:, j] = np.where(np.isfinite(cells), np.abs(cells - known.mean()) / known.std(), scores[:, j])
        return scores


def _reweighted(blame: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The positive blame of each row, shared out again in proportion to itself times the weights.

    A detector's score levels off, so it hardly tells a cell that is far out from one that is only rare.
    """
    positive = blame.clip(min=0)
    weighted = positive * np.hypot(1, weights.clip(max=1e30))
    shares = weighted / (weighted.sum(axis=1, keepdims=True) + 1e-300)
    return blame - positive + shares * positive.sum(axis=1, keepdims=True)
