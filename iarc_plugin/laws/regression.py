"""Additive models of a number: straight unless curves, cycles or products are clearly better on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear

from iarc_plugin.laws.patterns import find_period, has_pattern
from iarc_plugin.tables.columns import UNSEEN
from iarc_plugin.tables.screening import is_counter

FOLDS = 5
CLEARLY_BETTER = 0.85  # as a share of the simpler model's held-out squared error
BETTER = 0.95  # the same, where a test has shown already that the errors have a pattern
SMOOTH_PIECES, FINE_PIECES = (4, 12), (32, 96, 288)  # The last follows a day in steps of five minutes.
ROWS_PER_PIECE, ROWS_PER_FINE_PIECE = 25, 5
MOST_FACTORS, MOST_PRODUCTS = 10, 50  # causes whose products are tried, and coefficients of those products
MOST_COEFFICIENTS = 500
MOST_LEVELS = 200
LARGEST_EXPONENT = 300  # Its power can be squared without overflow.
REACH = 1e4  # How many widths of its range a curve's straight tails run on.


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise-linear function of one feature. A look-up by category is one too."""

    feature: int
    knots: np.ndarray
    heights: np.ndarray
    period: float | None = None  # after which the curve repeats
    least: float | None = None  # If given, the curve is one of the logarithm, and this value stands in for zero.

    def __call__(self, values: np.ndarray) -> np.ndarray:
        column = values[..., self.feature]
        if self.least is not None:
            column = np.log(np.where(column <= 0, self.least, column))
        return np.interp(_phase(column, self.period), self.knots, self.heights)


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Evaluated cell by cell, without matrix products, whose last bit would depend on the batch."""

    intercept: float
    curves: list[Curve]
    products: list[tuple[Curve, Curve]]
    logarithmic: bool = False  # whether the sum is the effect's logarithm, so that the causes multiply

    def __call__(self, values: np.ndarray) -> np.ndarray:
        total = self.curves[0](values) + self.intercept
        for curve in self.curves[1:]:
            total += curve(values)
        for left, right in self.products:
            total += left(values) * right(values)
        return np.exp(np.minimum(total, LARGEST_EXPONENT)) if self.logarithmic else total


@dataclass(frozen=True, eq=False)
class Term:
    """A family of curves of one feature: `shapes` has a row for each knot and a column for each coefficient."""

    feature: int
    knots: np.ndarray
    shapes: np.ndarray
    sign: int = 0
    times: Curve | None = None
    period: float | None = None

    @classmethod
    def smooth(cls, values: np.ndarray, feature: int, pieces: int, sign: int = 0) -> Term:
        """Knots crowd towards the ends, where quantiles lie far apart."""
        column = values[:, feature]
        shares = (1 - np.cos(np.pi * np.arange(1, pieces) / pieces)) / 2
        edge = min(ROWS_PER_PIECE / len(column), 0.5)
        bends = np.quantile(column, np.clip(shares, edge, 1 - edge), method="higher") if pieces > 1 else shares
        return cls.ramps(column, feature, bends, sign)

    @classmethod
    def fine(cls, values: np.ndarray, feature: int, pieces: int, sign: int = 0, period: float | None = None) -> Term:
        """Knots at even quantiles; a feature with few values, such as the hour, gets a knot at each."""
        column = _phase(values[:, feature], period)
        if len(bends := np.unique(column)) > pieces:
            bends = np.quantile(column, np.arange(1, pieces) / pieces, method="higher")
        return replace(cls.ramps(column, feature, bends, sign), period=period)

    @classmethod
    def ramps(cls, column: np.ndarray, feature: int, bends: np.ndarray, sign: int) -> Term:
        """One slope for each piece, so that a sign is a bound on the coefficients."""
        low, high = column.min(), column.max()
        inner, reach = np.unique(bends[(bends > low) & (bends < high)]), REACH * (high - low or 1.0)
        knots = np.array([low - reach, low, *inner, high + reach])
        starts, ends = np.array([-np.inf, *inner]), np.array([*inner, np.inf])
        shapes = np.clip(knots[:, None], starts, ends) - np.clip(column.mean(), starts, ends)
        return cls(feature, knots, shapes, sign)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.shapes.shape[1]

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
        piece, along = np.divmod(Curve(self.feature, self.knots, np.arange(len(self.knots)), self.period)(values), 1)
        shapes, piece = np.nan_to_num(self.shapes.T), piece.astype(int)
        columns = shapes.take(piece, axis=1) + along * np.diff(shapes).take(piece, axis=1)
        return columns if self.times is None else columns * self.times(values)

    def curve(self, coefficients: np.ndarray) -> Curve:
        return Curve(self.feature, self.knots, (self.shapes * coefficients).sum(axis=1), self.period)


@dataclass(frozen=True, eq=False)
class Fit:
    model: AdditiveModel
    errors: np.ndarray  # held out, one for each row
    terms: list[Term]

    @property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def loss(self) -> float:
        return float(np.mean(self.errors**2))


class Relation(NamedTuple):
    """What is to be fitted."""

    effect: int
    signs: dict[int, int]  # each cause, with 0 for no sign
    categorical: np.ndarray  # for each feature
    may_bend: bool  # whether curves are tried
    may_be_sharp: bool  # whether fine and repeating curves are tried, which takes time

    @property
    def numeric_causes(self) -> list[int]:
        return [j for j in self.signs if not self.categorical[j]]


def complete(values: np.ndarray, features: list[int]) -> np.ndarray:
    """The rows that have no gap in these features."""
    gaps = np.isnan(values[:, features]).any(axis=1)
    return values[~gaps] if gaps.any() else values


def regress(values: np.ndarray, relation: Relation) -> Fit:
    """The simplest good model of the effect, on rows without gaps."""
    (effect, signs, categorical, may_bend, may_be_sharp), numeric = relation, relation.numeric_causes
    best, target = straight_fit(values, effect, signs, categorical), values[:, effect]
    for pieces in SMOOTH_PIECES if numeric and may_bend else ():
        if pieces * len(numeric) <= min(len(values) / ROWS_PER_PIECE, MOST_COEFFICIENTS):
            fit = _least_squares(values, effect, _terms(values, signs, categorical, pieces))
            best = fit if _beats(fit, best, target) else best
    for cause in numeric if may_be_sharp else ():
        best = _sharpened(best, values, effect, cause, signs[cause])
    products = _products(values, signs, categorical)
    if 0 < sum(term.size for term in products) <= min(len(values) / ROWS_PER_PIECE, MOST_PRODUCTS):
        fit = _least_squares(values, effect, best.terms + products)
        if _beats(fit, best, target) and _keeps_signs(fit.model, values, signs):
            best = fit
    return best


def regress_logarithms(values: np.ndarray, relation: Relation) -> Fit:
    """As `regress`, for a positive effect whose causes multiply, as an item's sizes do in its weight."""
    logged = [j for j in (relation.effect, *relation.numeric_causes) if values[:, j].min() > 0]
    logs = values.copy(order="F")
    logs[:, logged] = np.log(values[:, logged])
    fit = regress(logs, relation)

    def of_logarithm(curve: Curve) -> Curve:
        return replace(curve, least=values[:, curve.feature].min()) if curve.feature in logged else curve

    products = [(of_logarithm(left), of_logarithm(right)) for left, right in fit.model.products]
    model = AdditiveModel(fit.model.intercept, list(map(of_logarithm, fit.model.curves)), products, logarithmic=True)
    return Fit(model, -values[:, relation.effect] * np.expm1(np.minimum(-fit.errors, LARGEST_EXPONENT / 2)), fit.terms)


def _sharpened(best: Fit, values: np.ndarray, effect: int, cause: int, sign: int) -> Fit:
    """The fit with a finer or a repeating curve of one cause, if that is a clock or a smooth curve misses much."""
    if not (has_pattern(values[:, cause], best.errors) or is_counter(values[:, cause])):
        return best
    others = [term for term in best.terms if term.feature != cause]
    shapes: list[tuple[list[Term], float | None]] = [(others, None)]
    is_like_a_clock = is_counter(np.unique(values[:, cause]))
    if is_like_a_clock and not sign and (period := find_period(values[:, cause], best.errors)):
        # A cycle, on top of a trend, also holds beyond the training rows, so it is tried first.
        shapes.insert(0, ([*others, Term.smooth(values, cause, 1)], period))
    for rest, period in shapes:
        room = min(len(values) / ROWS_PER_FINE_PIECE, MOST_COEFFICIENTS - sum(term.size for term in rest))
        for pieces in FINE_PIECES:
            if (fine := Term.fine(values, cause, pieces, sign, period)).size > room:
                break
            fit = _least_squares(values, effect, [*rest, fine])
            best = fit if _beats(fit, best, values[:, effect], BETTER) else best
            if not has_pattern(values[:, cause], best.errors):
                return best
    return best


def _phase(column: np.ndarray, period: float | None) -> np.ndarray:
    if period is None:
        return column
    with np.errstate(invalid="ignore"):
        return np.round(column / period % 1, 9) % 1  # Without rounding, the same hour would differ from day to day.


def straight_fit(values: np.ndarray, effect: int, signs: dict[int, int], categorical: np.ndarray) -> Fit:
    return _least_squares(values, effect, _terms(values, signs, categorical, 1))


def _terms(values: np.ndarray, signs: dict[int, int], categorical: np.ndarray, pieces: int) -> list[Term]:
    return [
        Term.levels(values, j, sign) if categorical[j] else Term.smooth(values, j, pieces, sign)
        for j, sign in signs.items()
    ]


def _products(values: np.ndarray, signs: dict[int, int], categorical: np.ndarray) -> list[Term]:
    """Each cause times each numeric cause."""
    if len(signs) > MOST_FACTORS:
        return []
    lines = _terms(values, dict.fromkeys(sorted(signs, key=lambda j: not categorical[j]), 0), categorical, 1)
    pairs = [(left, right) for left, right in combinations(lines, 2) if not categorical[right.feature]]
    return [Term(left.feature, left.knots, left.shapes, 0, right.curve(np.ones(1))) for left, right in pairs]


def _beats(fit: Fit, simpler: Fit, target: np.ndarray, share: float = CLEARLY_BETTER) -> bool:
    return simpler.loss > 1e-14 * target.var() and fit.loss < share * simpler.loss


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
    sizes = [term.size for term in terms]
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
    return Fit(model, errors, terms)


def _solve(gram: np.ndarray, moments: np.ndarray, signs: np.ndarray) -> np.ndarray:
    gram = gram + 1e-10 * np.eye(len(gram))
    coefficients = np.linalg.solve(gram, moments)
    if (coefficients * signs >= 0).all():
        return coefficients
    root, unit = np.linalg.cholesky(gram), np.abs(moments).max()
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return unit * lsq_linear(root.T, solve_triangular(root, moments / unit, lower=True), bounds, method="bvls").x
