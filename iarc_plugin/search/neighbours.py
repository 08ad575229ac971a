"""The accepted training rows nearest to a row: answers that are valid already, only too far away."""

from __future__ import annotations

import numpy as np

from iarc_plugin.query import Aim
from iarc_plugin.search.settings import CLOSEST_ROWS, IMMUTABLE_WEIGHT
from iarc_plugin.tables import Limits, Normal


class Neighbours:
    """The training rows that meet an aim, with distances weighted by the costs of change."""

    def __init__(self, aim: Aim, limits: Limits, normal: Normal) -> None:
        accepted = aim.accepted
        if len(accepted) == 0:  # The training rows that come closest will have to do.
            accepted = aim.sample_loss.argsort(kind="stable")[:CLOSEST_ROWS]
        self.normal = normal
        self.pool = normal.filled(normal.table.sample.values[accepted])
        self.weights = limits.costs * np.where(limits.immutable, IMMUTABLE_WEIGHT, 1) * ~normal.serial
        self._places = normal.places(self.pool, self.weights)

    def nearest(self, values: np.ndarray, count: int) -> np.ndarray:
        """(row, neighbour, feature), the nearest first."""
        distances = self.normal.between(self.normal.places(self.normal.filled(values), self.weights), self._places)
        return self._least(distances, count)

    def drawn(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Accepted rows from anywhere."""
        return self.pool[rng.integers(len(self.pool), size=count)]

    def nearest_ignoring(self, row: np.ndarray, ignored: np.ndarray, count: int) -> np.ndarray:
        """The nearest to one row in all but the `ignored` features."""
        distances = self.normal.distances(self.normal.filled(row[None]), self.pool, self.weights * ~ignored)
        return self._least(distances, count)[0]

    def _least(self, distances: np.ndarray, count: int) -> np.ndarray:
        """For so few, to strike out the least again and again is several times quicker than to partition."""
        rows, nearest = np.arange(len(distances)), []
        for _ in range(min(count, len(self.pool))):
            nearest.append(distances.argmin(axis=1))
            distances[rows, nearest[-1]] = np.inf
        return self.pool[np.transpose(nearest)[:, np.arange(count) % len(nearest)]]
