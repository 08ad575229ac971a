"""Additive models of a number: straight unless curves or products are clearly better on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear

from iarc_plugin.tables.columns import UNSEEN

FOLDS = 5
CLEARLY_BETTER = 0.85  # as a share of the simpler model's held-out squared error
ROWS_PER_PIECE = 25
MOST_COEFFICIENTS = 400
MOST_LEVELS = 200
REACH = 1e4  # How many widths of its range a curve's straight tails run on.


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise-linear function of one feature. A look-up by category is one too."""

    feature: int
    knots: np.ndarray
    heights: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values[..., self.feature], self.knots, self.heights)


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Evaluated cell by cell, without matrix products, whose last bit would depend on the batch."""

    intercept: float
    curves: list[Curve]
    products: list[tuple[Curve, Curve]]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        total = self.curves[0](values) + self.intercept
        for curve in self.curves[1:]:
            total += curve(values)
        for left, right in self.products:
            total += left(values) * right(values)
        return total


@dataclass(frozen=True, eq=False)
class Term:
    """A family of curves of one feature: `shapes` has a row for each knot and a column for each coefficient."""

    feature: int
    knots: np.ndarray
    shapes: np.ndarray
    sign: int = 0
    times: Curve | None = None

    @classmethod
    def ramps(cls, values: np.ndarray, feature: int, pieces: int, sign: int = 0) -> Term:
        """One slope for each piece, so that a sign is a bound on the coefficients."""
        column = values[:, feature]
        low, high = column.min(), column.max()
        inner = np.empty(0)
        if pieces > 1:
            # Knots crowd towards the ends, where quantiles lie far apart.
            shares = (1 - np.cos(np.pi * np.arange(1, pieces) / pieces)) / 2
            edge = min(ROWS_PER_PIECE / len(column), 0.5)
            inner = np.unique(np.sort(column)[(np.clip(shares, edge, 1 - edge) * len(column)).astype(int)])
        inner, reach = inner[(inner > low) & (inner < high)], REACH * (high - low or 1.0)
        knots = np.array([low - reach, low, *inner, high + reach])
        starts, ends = np.array([-np.inf, *inner]), np.array([*inner, np.inf])
        shapes = np.clip(knots[:, None], starts, ends) - np.clip(column.mean(), starts, ends)
        return cls(feature, knots, shapes, sign)

    @classmethod
    def levels(cls, values: np.ndarray, feature: int, sign: int = 0) -> Term:
        """One height for each category; the law is silent on those that its rows lack, or hardly have."""
        counts = np.bincount(values[:, feature].astype(int))
        known = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))])
        shapes = np.full((len(counts) + 2, len(known)), np.nan)
        shapes[known + 1] = np.tri(len(known)) if sign else np.eye(len(known))
        shapes[known + 1] -= np.average(shapes[known + 1], axis=0, weights=counts[known])
        return cls(feature, np.arange(UNSEEN, len(counts) + 1), shapes, sign)

    def design(self, values: np.ndarray) -> np.ndarray:
        piece, along = np.divmod(np.interp(values[:, self.feature], self.knots, np.arange(len(self.knots))), 1)
        shapes, piece = np.nan_to_num(self.shapes.T), piece.astype(int)
        columns = shapes.take(piece, axis=1) + along * np.diff(shapes).take(piece, axis=1)
        return columns if self.times is None else columns * self.times(values)

    def curve(self, coefficients: np.ndarray) -> Curve:
        return Curve(self.feature, self.knots, (self.shapes * coefficients).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Fit:
    model: AdditiveModel
    errors: np.ndarray  # held out, one for each row

    @property
    def loss(self) -> float:
        return float(np.mean(self.errors**2))


def regress(values: np.ndarray, effect: int, signs: dict[int, int], categorical: np.ndarray) -> Fit:
    """The simplest good model of the effect, on rows without gaps. `signs` has each cause, with 0 for no sign."""
    best = straight_fit(values, effect, signs, categorical)
    numeric = [j for j in signs if not categorical[j]]
    best_terms = _terms(values, signs, categorical, 1)
    for pieces in (4, 12) if numeric else ():
        if pieces * len(numeric) <= min(len(values) / ROWS_PER_PIECE, MOST_COEFFICIENTS):
            terms = _terms(values, signs, categorical, pieces)
            fit = _least_squares(values, effect, terms)
            if _beats(fit, best, values[:, effect]):
                best, best_terms = fit, terms
    products = _products(values, signs, categorical)
    if 0 < sum(term.shapes.shape[1] for term in products) <= min(len(values) / ROWS_PER_PIECE, MOST_COEFFICIENTS / 8):
        fit = _least_squares(values, effect, best_terms + products)
        if _beats(fit, best, values[:, effect]) and _keeps_signs(fit.model, values, signs):
            best = fit
    return best


def straight_fit(values: np.ndarray, effect: int, signs: dict[int, int], categorical: np.ndarray) -> Fit:
    return _least_squares(values, effect, _terms(values, signs, categorical, 1))


def _terms(values: np.ndarray, signs: dict[int, int], categorical: np.ndarray, pieces: int) -> list[Term]:
    return [
        Term.levels(values, j, sign) if categorical[j] else Term.ramps(values, j, pieces, sign)
        for j, sign in signs.items()
    ]


def _products(values: np.ndarray, signs: dict[int, int], categorical: np.ndarray) -> list[Term]:
    """Each cause times each numeric cause."""
    if len(signs) > 10:
        return []
    lines = _terms(values, dict.fromkeys(sorted(signs, key=lambda j: not categorical[j]), 0), categorical, 1)
    pairs = [(left, right) for left, right in combinations(lines, 2) if not categorical[right.feature]]
    return [Term(left.feature, left.knots, left.shapes, 0, right.curve(np.ones(1))) for left, right in pairs]


def _beats(fit: Fit, simpler: Fit, target: np.ndarray) -> bool:
    return simpler.loss > 1e-14 * target.var() and fit.loss < CLEARLY_BETTER * simpler.loss


def _keeps_signs(model: AdditiveModel, values: np.ndarray, signs: dict[int, int]) -> bool:
    """Bounds cannot hold a product to a sign, so it is tried: each cause from its lowest value to its highest."""
    for j, sign in ((j, sign) for j, sign in signs.items() if sign):
        low, high = values[:500].copy(), values[:500].copy()
        low[:, j], high[:, j] = values[:, j].min(), values[:, j].max()
        if (sign * (model(high) - model(low)) < 0).any():
            return False
    return True


def _least_squares(values: np.ndarray, effect: int, terms: list[Term]) -> Fit:
    target = values[:, effect] - values[:, effect].mean()
    design = np.vstack([np.ones(len(values)), *(term.design(values) for term in terms)])
    lengths = np.sqrt((design**2).sum(axis=1))
    lengths[lengths < 1e-300] = 1.0
    design /= lengths[:, None]
    sizes = [term.shapes.shape[1] for term in terms]
    signs = np.repeat([0, *(term.sign for term in terms)], [1, *sizes])
    gram, moments, errors = design @ design.T, design @ target, np.empty(len(values))
    for fold in range(FOLDS):
        held, truth = np.ascontiguousarray(design[:, fold::FOLDS]), target[fold::FOLDS]
        errors[fold::FOLDS] = truth - _solve(gram - held @ held.T, moments - held @ truth, signs) @ held
    intercept, *parts = np.split(_solve(gram, moments, signs) / lengths, np.cumsum([1, *sizes[:-1]]))
    curves = [(term.curve(part), term.times) for term, part in zip(terms, parts, strict=True)]
    model = AdditiveModel(
        intercept[0] + values[:, effect].mean(),
        [curve for curve, times in curves if times is None],
        [(curve, times) for curve, times in curves if times is not None],
    )
    return Fit(model, errors)


def _solve(gram: np.ndarray, moments: np.ndarray, signs: np.ndarray) -> np.ndarray:
    gram = gram + 1e-10 * np.eye(len(gram))
    coefficients = np.linalg.solve(gram, moments)
    if (coefficients * signs >= 0).all():
        return coefficients
    root, unit = np.linalg.cholesky(gram), np.abs(moments).max()
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return unit * lsq_linear(root.T, solve_triangular(root, moments / unit, lower=True), bounds, method="bvls").x
