"""Faults that show only if some learned edges really point the other way.

Data do not settle the direction of a straight edge with normal noise. But a fault does: of all the ways to regress a
feature on some of its neighbours, the faulty feature on its true causes leaves the most unusual residual.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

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

    def residuals(self, j: int, values: np.ndarray) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """For each other set of causes: it, the standardised residuals, and how a residual of 1 moves each feature."""
        family = [j, *self.neighbours[j]]
        covariance = self.sample[:, family].T @ self.sample / len(self.sample)
        rows = (values[:, family] - self.mean[family]) / self.scale[family]
        for size in range(len(family)):
            for chosen in map(list, combinations(range(1, len(family)), size)):
                causes = [family[k] for k in chosen]
                if set(causes) != self.causes.get(j, set()):
                    among = covariance[chosen]
                    weights = np.linalg.solve(among[:, causes] + 1e-9 * np.eye(size), among[:, j])
                    moves = covariance[0] - weights @ among
                    deviation = max(moves[j], 1e-6) ** 0.5
                    residual = rows[:, 0] - sum(weight * rows[:, k] for weight, k in zip(weights, chosen, strict=True))
                    yield causes, residual / deviation, moves / deviation * self.scale
