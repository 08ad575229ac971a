"""Popular detectors' own arithmetic, without the milliseconds of checks and dispatch that each of their calls costs.

It reads private attributes, which any release may change. `Scorer` therefore checks each against its model at `fit`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from iarc_plugin.models.estimators import library_and_name

Predict = Callable[[np.ndarray], np.ndarray]

_CACHED_CELLS = 100_000  # Work goes in blocks that stay in the processor's cache.
_SINGLE_ERROR = 4e-6  # The most by which float32 misses a squared distance, as a share of the squares that it adds.


def is_known(model: object) -> bool:
    """Whether `fast_scores` knows this very class. A subclass may score differently, so it does not count."""
    return library_and_name(model) in _FAST_SCORES


def fast_scores(model: Any) -> Predict | None:
    """A function with the anomaly scores of a known model, or None if its settings rule that out."""
    return _FAST_SCORES[library_and_name(model)](model)


_FAST_SCORES: dict[tuple[str, str], Callable[[Any], Predict | None]] = {
    ("sklearn", "OneClassSVM"): lambda svm: Kernel(svm) if svm.kernel == "rbf" else None,
    ("sklearn", "LocalOutlierFactor"): lambda lof: OutlierFactor.of(lof, lof.offset_),
    ("pyod", "OCSVM"): lambda model: fast_scores(model.detector_),
    ("pyod", "LOF"): lambda model: OutlierFactor.of(model.detector_, 0.0),
    ("pyod", "ECOD"): lambda model: Tails(model.X_train, both_tails=False),
    ("pyod", "COPOD"): lambda model: Tails(model.X_train, both_tails=True),
}


class Blocked:
    """A function of rows that works through them a block at a time."""

    width: int  # cells of working memory a row

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        size = max(8, _CACHED_CELLS // self.width)
        if len(rows) <= size:
            return self.score(rows)
        return np.concatenate([self.score(rows[start : start + size]) for start in range(0, len(rows), size)])

    def score(self, rows: np.ndarray) -> np.ndarray:
        """The anomaly scores of one block."""
        raise NotImplementedError


class Kernel(Blocked):
    """A one-class SVM with a Gaussian kernel, as one matrix product."""

    def __init__(self, svm: Any) -> None:
        vectors = _dense(svm.support_vectors_)
        self.centre = vectors.mean(axis=0)
        self.vectors = -svm._gamma * _for_distances(vectors - self.centre)
        self.weights, self.intercept = _dense(svm.dual_coef_)[0], svm.intercept_[0]
        self.width = 2 * len(self.weights)

    def score(self, rows: np.ndarray) -> np.ndarray:
        exponents = _with_norms(rows - self.centre) @ self.vectors
        return -(np.exp(exponents, out=exponents) @ self.weights + self.intercept)


class OutlierFactor(Blocked):
    """The local outlier factor. A float32 product shortlists the neighbours, and exact distances rank them."""

    @classmethod
    def of(cls, lof: Any, offset: float) -> OutlierFactor | None:
        """None for any distance but the Euclidean."""
        return cls(lof, offset) if lof.effective_metric_ == "euclidean" else None

    def __init__(self, lof: Any, offset: float) -> None:
        self.k, self.offset = lof.n_neighbors_, offset
        points = _dense(lof._fit_X)
        self.centre = np.median(points, axis=0)
        self.points = np.ascontiguousarray(points - self.centre, dtype=float)
        self.reach, self.density = lof._distances_fit_X_[:, self.k - 1], lof._lrd
        # Groups of this size take as long to compare as the nearest k of them take to go through.
        members = max(1, int((len(self.points) / self.k) ** 0.5))
        self.groups = -(-len(self.points) // members)
        self.rough = np.zeros((self.points.shape[1] + 2, members * self.groups), dtype=np.float32)
        self.rough[-1] = np.finfo(np.float32).max  # What fills up the last groups is far from every row.
        self.rough[:, : len(self.points)] = _for_distances(self.points)
        self.width = len(self.points) // 4 + self.k

    def score(self, rows: np.ndarray) -> np.ndarray:
        nearest, squares = self._neighbours(rows, self.k)
        reach = np.maximum(np.sqrt(squares), self.reach[nearest]).sum(axis=1) / self.k + 1e-10
        return self.density[nearest].sum(axis=1) / self.k * reach + self.offset

    def is_tied(self, rows: np.ndarray) -> np.ndarray:
        """Which rows have a choice of last neighbour, and so more than one right score."""
        squares = self._neighbours(rows, self.k + 1)[1]
        return np.isclose(squares[:, -1], squares[:, -2], _SINGLE_ERROR, 0)

    def _neighbours(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k nearest points of each row, and their squared distances."""
        from iarc_plugin.models.ranking import rank_nearest

        rows = np.ascontiguousarray(rows - self.centre)
        padded = _with_norms(rows)
        rough = padded.astype(np.float32) @ self.rough
        # At least k points are no further than the k-th least of the groups' minima.
        minima = rough.reshape(len(rows), -1, self.groups).min(axis=1)
        radius = np.partition(minima, k - 1, axis=1)[:, k - 1]
        radius = radius + _SINGLE_ERROR * (padded[:, -2] + np.abs(radius))
        nearest, squares = np.zeros((len(rows), k), dtype=int), np.full((len(rows), k), np.inf)
        rank_nearest(rows, self.points, rough, minima, radius, nearest, squares)
        return nearest, squares


class Tails(Blocked):
    """ECOD and COPOD as they score a row alone: by its ranks among the training rows and itself."""

    def __init__(self, train: np.ndarray, both_tails: bool) -> None:
        self.columns, self.both_tails = np.sort(train.T.astype(float), axis=1), both_tails
        self.mean = self.columns.mean(axis=1)
        self.squares, self.cubes = (((self.columns.T - self.mean) ** power).sum(axis=0) for power in (2, 3))
        self.width = len(self.columns)

    def score(self, rows: np.ndarray) -> np.ndarray:
        count = self.columns.shape[1]
        left = -np.log((self._ranks(rows, "right") + 1) / (count + 1))
        right = -np.log((count - self._ranks(rows, "left") + 1) / (count + 1))
        step = (rows - self.mean) / (count + 1)
        skew = np.sign(self.cubes + step**3 * (count + 1) * count * (count - 1) - 3 * step * self.squares)
        skewed = left * (skew <= 0) + right * (skew >= 0)
        return np.maximum(skewed, (left + right) / 2 if self.both_tails else np.maximum(left, right)).sum(axis=1)

    def _ranks(self, rows: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """Where each cell falls in its sorted training column."""
        pairs = zip(self.columns, rows.T, strict=True)
        return np.column_stack([column.searchsorted(cells, side) for column, cells in pairs])


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if issparse(matrix) else matrix


def _with_norms(rows: np.ndarray) -> np.ndarray:
    padded = np.ones((len(rows), rows.shape[1] + 2))
    padded[:, :-2], padded[:, -2] = rows, np.einsum("ij,ij->i", rows, rows)
    return padded


def _for_distances(points: np.ndarray) -> np.ndarray:
    """`_with_norms(rows)` times this is the squared distance from each row to each point."""
    return np.vstack([-2 * points.T, np.ones(len(points)), (points**2).sum(axis=1)])
