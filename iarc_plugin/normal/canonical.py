"""What a row's categories say of its numbers, by canonical correlation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from iarc_plugin.normal.categories import GAP
from iarc_plugin.normal.mixture import log_student

MOST_VARIATES, MOST_LEVELS = 8, 1_000
LEAST_SURE = 2.0  # times its usual variance; a variate that is less sure is left open
LEAST_EXPLAINED = 0.2  # A variate explains this share of some direction among the numbers.


@dataclass(frozen=True, eq=False)
class CanonicalVariates:
    """The few directions among the numbers that categories predict. The mixture takes the predictions as cells."""

    directions: np.ndarray  # (number, variate)
    effects: list[np.ndarray]  # for each column: (level, variate)
    uncertainty: list[np.ndarray]  # alike: the variance of an effect that is not known, as for a gap or a rare level
    origin: np.ndarray  # the prediction's constant
    noise: np.ndarray  # the variance that each prediction leaves

    @classmethod
    def fit(cls, points: np.ndarray, rows: np.ndarray, sizes: list[int]) -> CanonicalVariates:
        """A canonical correlation between the numbers and the commonest levels."""
        if not sizes:
            return cls(np.zeros((points.shape[1], 0)), [], [], np.zeros(0), np.zeros(0))
        starts = np.cumsum([0, *sizes])
        places = (np.repeat(np.arange(len(rows)), len(sizes)), (rows + starts[:-1]).ravel())
        design = sparse.csc_matrix((np.ones(rows.size), places), (len(rows), starts[-1]))
        counts = np.asarray(design.sum(axis=0)).ravel()
        used = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, len(rows) // 4, np.count_nonzero(counts > 1))]
        design, mean = design[:, used], points.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        whiten = axes / np.sqrt(variances + 1e-2)
        white = (points - mean) @ whiten
        slopes = np.linalg.solve((design.T @ design).toarray() + 0.1 * np.eye(len(used)), design.T @ white)
        fitted = design @ slopes
        explained, turns = np.linalg.eigh(fitted.T @ fitted / len(rows))
        by_chance = min((np.sqrt(len(used)) + np.sqrt(len(mean))) ** 2 / len(rows), 0.5)
        best = np.flatnonzero(explained > by_chance + LEAST_EXPLAINED * (1 - by_chance))[-MOST_VARIATES:]
        effects = np.zeros((starts[-1], len(best)))
        effects[used] = slopes @ turns[:, best]
        directions, noise = whiten @ turns[:, best], ((white - fitted) @ turns[:, best]).var(axis=0) + 1e-3
        uncertainty, is_known = np.zeros(effects.shape), np.isin(np.arange(starts[-1]), used)
        is_known[starts[1:] + GAP] = False
        for start, end, column in zip(starts[:-1], starts[1:], rows.T, strict=True):
            of_rows, unknown = effects[start + column], start + np.flatnonzero(~is_known[start:end])
            effects[unknown], uncertainty[unknown] = of_rows.mean(axis=0), of_rows.var(axis=0)
        cuts = starts[1:-1]
        return cls(directions, np.split(effects, cuts), np.split(uncertainty, cuts), mean @ directions, noise)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(row, variate), with a gap where the row's levels leave a variate open."""
        predicted, variance = self._predict(rows)
        return np.where(variance > LEAST_SURE * self.noise, np.nan, predicted)

    def log_odds(self, points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        """For each column, (row, level): how well each level would predict the numbers `points`, up to a constant."""
        predicted, variance = self._predict(rows)
        misses = np.nan_to_num(points) @ self.directions - predicted
        variance += np.isnan(points) @ self.directions**2  # A missing number says nothing of the categories.
        for own, effects, uncertainty in zip(rows.T, self.effects, self.uncertainty, strict=True):
            errors = (misses + effects[own])[:, None] - effects
            variances = (variance - uncertainty[own])[:, None] + uncertainty
            distance = (errors**2 / variances).sum(axis=-1)
            yield log_student(distance, len(self.noise)) - np.log(variances).sum(axis=-1) / 2

    def _predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted, variance = np.tile(self.origin, (len(rows), 1)), np.tile(self.noise, (len(rows), 1))
        for column, effects, uncertainty in zip(rows.T, self.effects, self.uncertainty, strict=True):
            predicted += effects[column]
            variance += uncertainty[column]
        return predicted, variance
