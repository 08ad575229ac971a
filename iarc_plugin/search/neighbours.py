"""The accepted training rows nearest to a row: answers that are valid already, only too far away."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from iarc_plugin.search.query import Aim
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
        self._categorical = normal.table.categorical
        self._numbers, codes = self._parted(self.pool)
        self._codes = np.ascontiguousarray(codes.T)

    def nearest(self, values: np.ndarray, count: int) -> np.ndarray:
        """(row, neighbour, feature), the nearest first."""
        return self._least(self._distances(values), count)

    def drawn(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Accepted rows from anywhere."""
        return self.pool[rng.integers(len(self.pool), size=count)]

    def nearest_ignoring(self, row: np.ndarray, ignored: np.ndarray, count: int) -> np.ndarray:
        """The nearest to one row in all but the `ignored` features."""
        return self._least(self._distances(row[None], ~ignored), count)[0]

    def _parted(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' numbers, in weighted standard deviations, and their codes."""
        numbers = (rows * (self.weights / self.normal.scale)).compress(~self._categorical, axis=1)
        return numbers, rows.compress(self._categorical, axis=1).astype(np.int32)

    def _distances(self, rows: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
        """From each row to each of the pool, in L1. Another category counts as one standard deviation."""
        numbers, codes = self._parted(self.normal.filled(rows))
        distances = cdist(
            numbers, self._numbers, "cityblock", w=None if counted is None else counted[~self._categorical]
        )
        weights = (self.weights if counted is None else self.weights * counted)[self._categorical]
        for weight in sorted(set(weights.tolist())):  # To count differences is far quicker than to weigh each.
            others = self._codes[weights == weight]
            for line, own in zip(distances, codes[:, weights == weight, None], strict=True):
                line += weight * (others != own).sum(axis=0, dtype=np.int16)
        return distances

    def _least(self, distances: np.ndarray, count: int) -> np.ndarray:
        """For so few, to strike out the least again and again is several times quicker than to partition."""
        rows, nearest = np.arange(len(distances)), []
        for _ in range(min(count, len(self.pool))):
            nearest.append(distances.argmin(axis=1))
            distances[rows, nearest[-1]] = np.inf
        return self.pool[np.transpose(nearest)[:, np.arange(count) % len(nearest)]]
