"""Faults that show only if some learned edges really point the other way.

Data do not settle the direction of a straight edge with normal noise. But a fault does: of all the ways to regress a
feature on some of its neighbours, the faulty feature on its true causes leaves the most unusual residual.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from iarc_plugin.diagnosis.accounts import FOLLOWED, OUTLYING, Accounts
from iarc_plugin.diagnosis.spreading import COHERENT_COST
from iarc_plugin.laws import Laws
from iarc_plugin.normal import NormalModel
from iarc_plugin.tables import Normal

MOST_NEIGHBOURS = 4  # of a feature; each doubles its regressions
MOST_FEATURES = 100
LEAST_RESIDUAL = 4.0  # standard deviations; among so many regressions, a smaller one comes by chance
LEAST_MOVE = 0.1  # A feature follows if it moves by this share of the faulty one's move.
CHOICE_COST = 2.0  # nats for having picked the directions to suit the row


@dataclass(frozen=True, eq=False)
class Reversals:
    """One regression for each feature and each choice of its causes. Arrays are over (regression[, feature])."""

    cells: np.ndarray  # the feature that is regressed
    is_root: np.ndarray  # whether it has no causes in this choice
    weights: np.ndarray  # of the features' offsets from `mean` in its standardised residual
    moves: np.ndarray  # how a residual of 1 moves each feature
    mean: np.ndarray

    @classmethod
    def fit(cls, laws: Laws, normal: Normal, numbers: np.ndarray) -> Reversals:
        """`numbers` marks the features that can take part."""
        graph, position = laws.model.graph, {column.name: j for j, column in enumerate(normal.table.features)}
        neighbours: dict[int, list[int]] = {}
        firm = {law.effect for law in laws.mechanisms if not (law.loose or law.exact)}
        for cause, effect, edge in graph.edges(data=True):
            a, b = position[cause], position[effect]
            # Of the learned edges, the straight ones have a sign.
            if edge["learned"] and edge["sign"] and b in firm and numbers[a] and numbers[b]:
                neighbours.setdefault(a, []).append(b)
                neighbours.setdefault(b, []).append(a)
        points = normal.filled(normal.values) / normal.scale
        offsets, width = (points - points.mean(axis=0)) * numbers, len(numbers)
        cells: list[int] = []
        is_root: list[bool] = []
        weights, moves = [np.empty((0, width))], [np.empty((0, width))]
        for j, near in list(neighbours.items())[:MOST_FEATURES]:
            near = near[:MOST_NEIGHBOURS]
            covariance = offsets[:, [j, *near]].T @ offsets / len(offsets)
            taken = np.array(list(product((False, True), repeat=len(near))))
            # A neighbour that is left out is cut off from the others, and so gets no weight.
            among = covariance[1:, near] * (taken[:, None] & taken[..., None]) + 1e-9 * np.eye(len(near))
            slopes = np.linalg.solve(among, (covariance[1:, j] * taken)[..., None])[..., 0]
            with_residual = covariance[0] - slopes @ covariance[1:]
            deviation = np.sqrt(np.maximum(with_residual[:, [j]], 1e-6))
            weight = np.zeros((len(taken), width))
            weight[:, j], weight[:, near] = 1, -slopes
            weights.append(weight / deviation / normal.scale)
            follows = np.abs(with_residual) >= LEAST_MOVE * deviation**2
            moves.append(with_residual * follows / deviation * normal.scale)
            cells += [j] * len(taken)
            is_root += [not any(choice) for choice in taken]
        mean = points.mean(axis=0) * normal.scale
        return cls(np.array(cells, int), np.array(is_root, bool), np.vstack(weights), np.vstack(moves), mean)

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """(row, regression)"""
        return (np.nan_to_num(rows - self.mean) @ self.weights.T).round(6)

    def accounts(self, accounts: Accounts, open_cells: np.ndarray, model: NormalModel) -> list[Accounts]:
        """For each row, the account in which its most unusual residual is a fault that spread."""
        if not len(self.cells):
            return []
        residuals = self.residuals(accounts.values) * open_cells[:, self.cells]
        which = np.flatnonzero(np.abs(residuals).max(axis=1) > LEAST_RESIDUAL)
        best = np.abs(residuals[which]).argmax(axis=1)
        written, at = accounts.take(which), (np.arange(len(which)), self.cells[best])
        values = written.values - residuals[which, best, None] * self.moves[best]
        followed = (self.moves[best] != 0) & ~np.isnan(values)
        kinds = (FOLLOWED * followed).astype(np.int8)
        kinds[at], followed[at] = OUTLYING, False
        log_weight = np.log(np.sqrt(2 * np.pi) * self.moves[best][at]) - CHOICE_COST
        log_weight -= ((model.density.log_slopes(values) - model.density.log_slopes(written.values)) * followed).sum(
            axis=1
        )
        penalty = COHERENT_COST * self.is_root[best]
        spread = written._replace(values=values, kinds=kinds, log_weight=log_weight, penalty=penalty)
        return [spread.take(np.flatnonzero(followed.any(axis=1)))]
