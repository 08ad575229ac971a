"""Columns that are computed from others, up to rounding."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from iarc_plugin.laws.discovery.equations import Equation, Terms
from iarc_plugin.laws.discovery.known import Known, shuffled
from iarc_plugin.laws.discovery.optional_terms import OptionalTerms
from iarc_plugin.laws.discovery.selection import standardised, tamed
from iarc_plugin.laws.formulas import GROSS
from iarc_plugin.tables import Expression, Normal
from iarc_plugin.tables.expressions import MOST_CHARACTERS, BoundExpression

SEARCH_ROWS, CHECK_ROWS = 500, 3000
MOST_RELATIONS = 300
MOST_SUSPECTS = 50  # for sums and for products, beside all that are predicted exactly
MOST_MIXED_COLUMNS, LEAST_MIXED_ROWS = 50, 80
LEAST_ROWS = 20
SHARES = (0.5, 0.9, 0.98)  # Errors are read at these quantiles, since a few rows may break an identity unflagged.
# Errors, as shares of the effect's spread:
NEAR_EXACT, TYPICAL_ERROR = 0.01, 1e-3  # An identity stays within the first, and in half the rows within the second.
ROUNDED, ROUNDED_AND_LONG = 0.15, 0.03  # These pass too if rounding explains them, for a plain and a longer formula.
EXACT, ARITHMETIC = 1e-4, 1e-5  # The first excuses a long formula with odd numbers; the second is no error at all.
SHORT = 6.5  # the `Equation.length` up to which odd numbers need no excuse
LEEWAY, BARE_LEEWAY = 1.5, 3  # times the error of rounding; more for a formula without numbers, which fit nothing
HALF_A_STEP = 0.51  # with a little to spare
# Costs, in the unit of `Equation.length`. Where nothing else decides, the later column is the computed one.
COST_IF_INEXACT, COST_IF_OFF_GRID, COST_IF_EARLIER = 2, 10, 0.3


@np.errstate(all="ignore")
def find_identities(rows: np.ndarray, normal: Normal, known: Known) -> dict[int, str]:
    """Each new formula by its effect. They are added to `known`."""
    written = {
        j: text for j, text in known.written.items() if normal.high[j] > normal.low[j] and j not in known.one_hot
    }
    if len(written) < 2:
        return {}
    checker = _Checker(rows[:CHECK_ROWS], normal, OptionalTerms(normal.table, known))
    found: dict[int, str] = {}
    can_mix = len(written) <= MOST_MIXED_COLUMNS and len(rows) >= LEAST_MIXED_ROWS
    plain = [Terms(rows[:SEARCH_ROWS], written, "sum"), Terms(rows[:SEARCH_ROWS], written, "product")]
    mixed = [Terms(rows[:SEARCH_ROWS], written, "mixed")] if can_mix else []
    suspects = _suspects(rows[:CHECK_ROWS], list(written))
    for libraries, rivals in ((plain, mixed), (mixed, [])):
        # Identities that share columns hide each other, so the search is repeated around those found.
        targets = [j for j in suspects if j not in known.formulas]
        while targets and checker.relations < MOST_RELATIONS:
            candidates = [candidate for terms in libraries for candidate in checker.search(terms, targets, known)]
            # A product may only resemble a sum with a product in it, such as `postage + count * price`.
            effects = sorted({equation.effect for _, equation, _ in candidates})
            candidates += [candidate for terms in rivals for candidate in checker.search(terms, effects, known)]
            before = len(found)
            # A column that may not change is the computed one only where no other reading is left.
            candidates.sort(key=lambda candidate: (candidate[1].effect in known.fixed, candidate[0]))
            for _, equation, formula in candidates:
                if known.allows_formula(equation.effect, equation.causes):
                    known.add_formula(equation.effect, sorted(equation.causes), formula)
                    found[equation.effect] = equation.text
            involved = {j for _, equation, _ in candidates for j in (equation.effect, *equation.causes)}
            targets = sorted(involved & written.keys() - known.formulas.keys()) if len(found) > before else []
    return found


def _suspects(rows: np.ndarray, features: list[int]) -> list[int]:
    """The features to start from: in a wide table, those that all others predict best, as a sum or as a product."""
    if len(features) <= 2 * MOST_SUSPECTS:
        return features
    chosen = np.zeros(len(features), dtype=bool)
    for columns in (rows[:, features], np.log(np.abs(rows[:, features]))):
        unit = standardised(tamed(columns))
        unexplained = 1 / np.linalg.inv(unit.T @ unit + 1e-9 * np.eye(len(features))).diagonal()
        unexplained[~unit.any(axis=0)] = 1
        chosen |= unexplained <= max(np.sort(unexplained)[MOST_SUSPECTS], NEAR_EXACT**2 / 4)
    return np.array(features)[chosen].tolist()


class _Checker:
    """Checks equations on more rows than they were found on, and says which way round each is best read."""

    def __init__(self, rows: np.ndarray, normal: Normal, optional_terms: OptionalTerms) -> None:
        self.rows, self.table, self.optional_terms, self.relations = rows, normal.table, optional_terms, 0
        self.scratch = rows.copy(order="F")
        self.apart = shuffled(rows[:SEARCH_ROWS])
        self.jitter = np.random.default_rng(0).uniform(-0.5, 0.5, rows.shape) * self.table.grid.step
        self.ranks = standardised(rankdata(normal.filled(rows[:SEARCH_ROWS]), axis=0))

    def search(self, terms: Terms, targets: list[int], known: Known) -> list[tuple[float, Equation, BoundExpression]]:
        candidates, seen = [], set()
        for effect in targets:
            relation = terms.relation(effect, known.descendants(effect))
            if not relation or frozenset(relation) in seen or self.relations >= MOST_RELATIONS:
                continue
            seen.add(frozenset(relation))
            self.relations += 1
            for equation in terms.equations(relation):
                is_usable = not self.table.binary[equation.effect] and len(equation.text) <= MOST_CHARACTERS
                if is_usable and (whole := self.optional_terms.completed(equation)):
                    formula = Expression(whole.text).on(self.table)
                    cost = self._cost(whole, formula)
                    candidates += [(cost, whole, formula)] if np.isfinite(cost) else []
        return candidates

    def _cost(self, equation: Equation, formula: BoundExpression) -> float:
        """Low for a short formula whose causes can vary freely; infinite for one that does not hold."""
        j, causes = equation.effect, sorted(equation.causes)
        expected = formula(self.rows)
        present = ~np.isnan(self.rows[:, [j, *causes]]).any(axis=1) | np.isfinite(expected - self.rows[:, j])
        effect, expected = self.rows[present, j], expected[present]
        if len(effect) < LEAST_ROWS or (effect != np.median(effect)).sum() < LEAST_ROWS / 2:
            return np.inf
        misses = np.abs(effect - expected)
        errors, spreads = np.quantile([misses, np.abs(effect - np.median(effect))], SHARES, axis=1).T
        spreads = np.where(spreads > 0, spreads, NEAR_EXACT * spreads[-1])
        if not (np.isfinite(misses).all() and self._holds(equation, formula, errors, spreads)):
            return np.inf
        # A computed column is off by its own rounding alone: `share = part / whole`, not `part = share * whole`.
        slack = ARITHMETIC * spreads[-1]
        largest = misses[misses <= GROSS * errors[-1] + slack].max()
        cost = equation.length + COST_IF_INEXACT * (largest > HALF_A_STEP * self.table.grid.step[j] + slack)
        cost += self._dependence_of_causes(j, causes, formula, largest + slack)
        return cost + COST_IF_EARLIER * np.mean(np.array(causes) > j)

    def _holds(self, equation: Equation, formula: BoundExpression, errors: np.ndarray, spreads: np.ndarray) -> bool:
        """Whether the errors are those of an identity. They, and the effect's spreads, are given at `SHARES`."""
        causes = sorted(equation.causes)
        leeway = BARE_LEEWAY if equation.length == len(causes) > 1 else LEEWAY
        rounding = leeway * self._rounding_noise(equation.effect, causes, formula, errors[-1])
        limit = NEAR_EXACT
        if equation.is_round and errors[-1] <= rounding:
            limit = ROUNDED if equation.length <= len(causes) + 1 else ROUNDED_AND_LONG
        is_short = equation.is_round or equation.length <= SHORT or errors[-1] <= EXACT * spreads[-1]
        return is_short and errors[0] <= max(rounding, TYPICAL_ERROR * spreads[0]) and (errors < limit * spreads).all()

    def _rounding_noise(self, effect: int, causes: list[int], formula: BoundExpression, error: float) -> float:
        """The error that rounding can explain.

        A column whose rounding alone would give far more than the `error` seen is not rounded but exact, as a count is.
        """
        expected, moves = formula(self.rows), [self.jitter[:, effect]]
        for j in causes:
            self.scratch[:, j] += self.jitter[:, j]
            moves.append(np.nan_to_num(formula(self.scratch) - expected))
            self.scratch[:, j] = self.rows[:, j]
        possible = np.quantile(np.abs(moves), SHARES[-1], axis=1) <= LEEWAY * error
        return np.quantile(np.abs(np.array(moves)[possible].sum(axis=0)), SHARES[-1])

    def _dependence_of_causes(
        self, effect: int, causes: list[int], formula: BoundExpression, tolerance: float
    ) -> float:
        """How far the causes are from varying freely.

        With the columns shuffled apart, `height * length` is still a whole number, but `area / length` is not.
        """
        free = formula(self.apart)
        free = free[~np.isnan(self.apart[:, causes]).any(axis=1) | np.isfinite(free)]
        off_grid = ~(np.abs(self.table.grid.snap(free, effect) - free) <= 1.1 * tolerance)
        outside = (free < self.table.low[effect]) | (free > self.table.high[effect])
        related = np.abs(self.ranks[:, causes].T @ self.ranks[:, causes] - np.eye(len(causes))).max()
        return (COST_IF_OFF_GRID * off_grid.sum() + outside.sum()) / max(len(free), 1) + related
