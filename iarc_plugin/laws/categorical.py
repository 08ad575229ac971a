"""Categories that follow their causes: only combinations that occur."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri
from sklearn.tree import DecisionTreeClassifier

from iarc_plugin.tables import Normal

UNLIKELY = 0.02  # A category is ruled out below this probability,
RARER = 0.1  # if that is also below this share of its overall probability: being rare everywhere is no breach.
PRIOR_COUNT = 0.25
FEW_LEVELS, MOST_BINS = 6, 24
ROWS_PER_CELL, MOST_CLASSES = 10, 20  # Rarer categories count as one when a cause is cut into bins.
MOST_CELLS = 2_000_000


@dataclass(eq=False)
class Factor:
    """How many times likelier each category is in each cell of a grid over some causes."""

    cuts: dict[int, np.ndarray]
    lifts: np.ndarray  # (cell, category)

    def cells(self, values: np.ndarray) -> np.ndarray:
        cell = np.zeros(values.shape[:-1], dtype=np.intp)
        for j, cuts in self.cuts.items():
            cell = cell * (len(cuts) + 1) + cuts.searchsorted(values[..., j])
        return cell


@dataclass(eq=False)
class CategoricalLaw:
    """The effect is a category that is not ruled out by its causes."""

    effect: int
    causes: list[int]
    learned: bool
    overall: np.ndarray
    factors: list[Factor]
    least: np.ndarray  # for each cause, the value below which it is an unseen category
    floors: np.ndarray  # for each category, the least ordinary probability
    exact: bool = False
    loose: bool = True
    categorical: bool = True

    @classmethod
    def fit(
        cls, effect: int, signs: dict[int, int], learned: bool, rows: np.ndarray, normal: Normal, share: float
    ) -> CategoricalLaw:
        """At least `share` of the normal rows are to keep the law."""
        table, labels = normal.table, rows[:, effect].astype(int)
        counts = np.bincount(labels, minlength=int(table.high[effect]) + 1) + PRIOR_COUNT
        overall = counts / counts.sum()
        cuts = {
            j: np.arange(table.high[j]) + 0.5 if table.categorical[j] else cuts_along(rows[:, j], labels) for j in signs
        }
        grids = [{j: cuts[j]} for j in signs]
        if len(signs) > 1 and not any(signs.values()) and _size(cuts) <= len(rows) / ROWS_PER_CELL:
            grids.append(cuts)
        grids = [grid for grid in grids if _size(grid) * len(overall) <= MOST_CELLS]
        factors = [Factor(grid, np.ones((int(_size(grid)), len(overall)))) for grid in grids]
        _fit_lifts(factors, rows[: 2 * MOST_CELLS // len(overall)], effect, overall, signs)
        least = np.where(table.categorical[list(signs)], 0, -np.inf)
        law = cls(effect, list(signs), learned, overall, factors, least, np.minimum(UNLIKELY, RARER * overall))
        rows = rows[: MOST_CELLS // len(overall)]
        ratios = law._chance(rows[:, effect], law.expect(rows) / law.floors)
        law.floors *= min(1.0, np.quantile(ratios, 1 - share))
        return law

    def expect(self, values: np.ndarray) -> np.ndarray:
        known = (values[..., self.causes] >= self.least).all(axis=-1, keepdims=True)
        odds = np.where(known, self.overall, np.nan)
        for factor in self.factors:
            odds *= factor.lifts[factor.cells(values)]
        return odds / odds.cumsum(axis=-1)[..., -1:]  # Unlike `sum`, this adds in one order whatever the shape.

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.fmax(1 - self._chance(effect, expected / self.floors), 0.0)

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        ratios = expected / self.floors
        return np.where(self._chance(effect, ratios) < 1, (expected * (ratios >= 1)).argmax(axis=-1), effect)

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.fmax(-ndtri(np.maximum(self._chance(effect, expected), 1e-12) / 2), 0.0)

    def _chance(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The entry of each row's own category: NaN where the law is silent, 0 for a category never seen."""
        own = effect[..., None] == np.arange(len(self.overall))
        return np.where(np.isnan(effect), np.nan, (expected * own).sum(axis=-1))


def _size(grid: dict[int, np.ndarray]) -> float:
    return float(np.prod([len(cuts) + 1.0 for cuts in grid.values()]))


def cuts_along(cause: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where along a number the mix of categories changes, so that a sharp limit such as an age of 18 stays sharp."""
    levels, ranks = np.unique(cause, return_inverse=True)  # Trees work in float32, which holds ranks exactly.
    if len(levels) <= FEW_LEVELS:
        return (levels[1:] + levels[:-1]) / 2
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=MOST_BINS,
        min_samples_leaf=ROWS_PER_CELL,
        min_impurity_decrease=np.log2(len(cause)) / len(cause) / 2,
        random_state=0,
    )
    classes = min(MOST_CLASSES, len(labels) // 2)  # With more, scikit-learn warns that they may be amounts.
    common = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels].clip(max=classes - 1)
    nodes = tree.fit(ranks[:, None], common).tree_
    return np.interp(np.sort(nodes.threshold[nodes.feature == 0]), np.arange(len(levels)), levels)


def _fit_lifts(factors: list[Factor], rows: np.ndarray, effect: int, overall: np.ndarray, signs: dict) -> None:
    """Proportional fitting: a lift is the count seen over the count that the other factors lead one to expect."""
    kinds = np.arange(len(overall))
    odds = np.tile(overall, (len(rows), 1))
    cells = [factor.cells(rows) for factor in factors]
    for _ in range(3 if len(factors) > 1 else 1):
        for factor, cell in zip(factors, cells, strict=True):
            odds /= factor.lifts[cell]
            odds /= odds.sum(axis=1, keepdims=True)
            shape, size, first = factor.lifts.shape, factor.lifts.size, cell * len(kinds)
            seen = np.bincount(first + rows[:, effect].astype(int), minlength=size).reshape(shape)
            due = np.bincount((first[:, None] + kinds).ravel(), odds.ravel(), size).reshape(shape)
            factor.lifts = (seen + PRIOR_COUNT) / (due + PRIOR_COUNT)
            if (sign := signs[next(iter(factor.cuts))]) and len(kinds) == 2:
                trend = np.log(factor.lifts[:, 1] / factor.lifts[:, 0])
                trend = isotonic_regression(trend, weights=seen.sum(axis=1) + PRIOR_COUNT, increasing=sign > 0).x
                factor.lifts = np.exp(np.outer(trend, [-0.5, 0.5]))
            odds *= factor.lifts[cell]
