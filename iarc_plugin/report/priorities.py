"""Which alerts deserve a person first, as learned from the decisions on earlier ones.

A Gaussian process g is fitted to -1 for each dismissed alert and +1 for the others, and a row's priority is its
severity times exp(WEIGHT * g). Far from every decided row g is 0, so a new kind of alert keeps its place.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import laplacian_kernel

from iarc_plugin.diagnosis.lessons import DISMISS, Lessons, comparable
from iarc_plugin.tables import Normal, Rows

WEIGHT, NOISE = 2.0, 0.4
ORDINARY = 2.0  # standard deviations
# Rows are unlike at a mean difference of so much over all cells, or at a total of so much beyond the ordinary. The
# second keeps the few cells that raise an alarm from drowning in a wide table.
MEAN_SCALE, EXCESS_SCALE = 2.0, 20.0
SHRINKAGE = 0.05  # of the correlations, so that a formula leaves them invertible
MOST_LANDMARKS, MOST_LABELS, ROWS_AT_ONCE = 1_000, 20, 10_000


class Priorities:
    """What the `lessons` say of other rows."""

    def __init__(self, lessons: Lessons, normal: Normal) -> None:
        self._normal, self._ids, written = normal, lessons.ids, lessons.written
        self._labels = {
            j: pd.Series(written[:, j]).value_counts().index[:MOST_LABELS].to_numpy() for j in normal.shares
        }
        usual = np.nan_to_num(self._deviations(normal.values[:ROWS_AT_ONCE]))
        variances, axes = np.linalg.eigh(usual.T @ usual / len(usual))
        self._whitening = axes / np.sqrt(variances + SHRINKAGE) @ axes.T
        points = self._points(written)
        basis = Nystroem("laplacian", gamma=1.0, n_components=min(len(points), MOST_LANDMARKS), random_state=0)
        targets = np.where(lessons.decisions == DISMISS, -1.0, 1.0)
        fitted = Ridge(NOISE, fit_intercept=False).fit(basis.fit_transform(points), targets)
        self._landmarks, self._weights = basis.components_, basis.normalization_.T @ fitted.coef_

    def factors(self, rows: Rows, alerts: np.ndarray) -> np.ndarray:
        """Each row's priority over its severity. Rows other than the `alerts` stay below any that is dismissed."""
        leanings = np.full(len(rows), -1.0)
        for start in range(0, len(alerts), ROWS_AT_ONCE):
            some = alerts[start : start + ROWS_AT_ONCE]
            points = self._points(comparable(rows.take(some), self._ids))
            leanings[some] = laplacian_kernel(points, self._landmarks, gamma=1.0) @ self._weights
        return np.exp(WEIGHT * leanings.clip(min=-1).round(9))

    def _points(self, values: np.ndarray) -> np.ndarray:
        """Coordinates in which the city-block distance says how unlike two rows are."""
        shares, numbers = self._normal.shares, self._deviations(values)
        known, others = np.nan_to_num(numbers), [np.isnan(numbers).astype(float)]
        for j, labels in self._labels.items():  # A rare label is as far out as a rare number.
            own = np.array([shares[j].get(label, 1 / len(self._normal.values)) for label in labels])
            others.append((values[:, [j]] == labels) * np.sqrt(-2 * np.log(own)))
        cells = np.hstack([known, *others])
        # Half of a number's say goes to how it departs from the other numbers of its row.
        overall = np.c_[np.arcsinh(np.c_[known, known @ self._whitening]) / 2, np.arcsinh(np.hstack(others))]
        excess = np.arcsinh(cells - cells.clip(-ORDINARY, ORDINARY))
        return np.c_[overall / (MEAN_SCALE * values.shape[1]), excess / EXCESS_SCALE]

    def _deviations(self, values: np.ndarray) -> np.ndarray:
        """The numbers that are neither ids nor dates, in standard deviations from their medians."""
        normal, table = self._normal, self._normal.table
        return ((values - normal.centre) / normal.scale)[:, ~(table.discrete | table.dates | self._ids)].clip(-1e6, 1e6)
