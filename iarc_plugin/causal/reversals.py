"""Faults that show only if some learned edges really point the other way.

Data do not settle the direction of a straight edge with normal noise. But a fault does: of all the ways to regress a
feature on some of its neighbours, the faulty feature on its true causes leaves the most unusual residual.
"""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np

from iarc_plugin.causal.laws import Laws
from iarc_plugin.tables import Normal

MOST_NEIGHBOURS = 7


class Reversals:
    def __init__(self, laws: Laws, normal: Normal, sample: np.ndarray) -> None:
        graph, position = laws.model.graph, {column.name: j for j, column in enumerate(normal.table.features)}

        def is_open(cause: object, effect: object) -> bool:  # Of the learned edges, the straight ones have a sign.
            return graph.edges[cause, effect]["learned"] and graph.edges[cause, effect]["sign"] != 0

        self.neighbours: dict[int, list[int]] = {}
        for name in graph:
            others = [*graph.pred[name], *(effect for effect in graph.succ[name] if is_open(name, effect))]
            if others and all(is_open(cause, name) for cause in graph.pred[name]):
                self.neighbours[position[name]] = [position[other] for other in others[:MOST_NEIGHBOURS]]
        self.mean, self.scale = sample.mean(axis=0), normal.scale
        self.sample = (sample - self.mean) / self.scale * ~normal.table.categorical
        self.causes = {law.effect: set(law.causes) for law in laws.mechanisms}
        self._regressions = cache(self._regress)

    def residuals(self, j: int, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A line for each other choice of causes, in three arrays.

        Which neighbours it takes; each chosen row's standardised residual; and how a residual of 1 moves each feature.
        """
        near, (taken, weights, deviations, moves) = self.neighbours[j], self._regressions(j)
        offsets = {k: (values[rows, k] - self.mean[k]) / self.scale[k] for k in (j, *near)}
        predicted = sum(weights[:, [place]] * offsets[k] for place, k in enumerate(near))
        return taken, np.nan_to_num((offsets[j] - predicted) / deviations), moves

    def _regress(self, j: int) -> tuple[np.ndarray, ...]:
        near, own = self.neighbours[j], self.causes.get(j, set())
        taken = np.array(list(product((False, True), repeat=len(near))))
        taken = taken[(taken != [k in own for k in near]).any(axis=1)]
        covariance = self.sample[:, [j, *near]].T @ self.sample / len(self.sample)
        # A neighbour that is left out is cut off from the others, and so gets no weight.
        among = covariance[1:, near] * (taken[:, None] & taken[..., None]) + 1e-9 * np.eye(len(near))
        weights = np.linalg.solve(among, (covariance[1:, j] * taken)[..., None])[..., 0]
        moves = covariance[0] - weights @ covariance[1:]
        deviations = np.sqrt(np.maximum(moves[:, [j]], 1e-6))
        return taken, weights, deviations, moves / deviations * self.scale
