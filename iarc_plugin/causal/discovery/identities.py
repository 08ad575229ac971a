"""Columns that are computed from others, up to rounding."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from iarc_plugin.causal.discovery.equations import Equation, Terms
from iarc_plugin.causal.discovery.known import Known, shuffled
from iarc_plugin.causal.discovery.selection import standardised, tamed
from iarc_plugin.causal.formulas import GROSS
from iarc_plugin.tables import Expression, Normal
from iarc_plugin.tables.expressions import MOST_CHARACTERS, BoundExpression

SEARCH_ROWS, CHECK_ROWS = 500, 3000
MOST_RELATIONS = 300
MOST_SUSPECTS = 50  # for sums and for products, beside all that are predicted exactly
MOST_MIXED_COLUMNS, LEAST_MIXED_ROWS = 50, 80
NEAR_EXACT = 0.01  # An error this small beside the effect's spread makes an identity,
ROUNDED = 0.15  # and so does this one, if the formula is plain and rounding explains it.
TYPICAL_ERROR = 1e-3  # Half the rows are off by less than this, or by no more than rounding explains.
SHARES = (0.5, 0.9, 0.98)  # A few rows may break an identity: not every anomaly gets flagged.


@np.errstate(all="ignore")
def find_identities(rows: np.ndarray, normal: Normal, known: Known) -> dict[int, str]:
    """Each new formula by its effect. They are added to `known`."""
    written = {
        j: text for j, text in known.written.items() if normal.high[j] > normal.low[j] and j not in known.one_hot
    }
    if len(written) < 2:
        return {}
    judge = _Judge(rows[:CHECK_ROWS], normal)
    found: dict[int, str] = {}
    can_mix = len(written) <= MOST_MIXED_COLUMNS and len(rows) >= LEAST_MIXED_ROWS
    plain = [Terms(rows[:SEARCH_ROWS], written, "sum"), Terms(rows[:SEARCH_ROWS], written, "product")]
    mixed = [Terms(rows[:SEARCH_ROWS], written, "mixed")] if can_mix else []
    suspects = _suspects(rows[:CHECK_ROWS], list(written))
    for libraries, rivals in ((plain, mixed), (mixed, [])):
        # Identities that share columns hide each other, so the search is repeated around those found.
        targets = [j for j in suspects if j not in known.formulas]
        while targets and judge.relations < MOST_RELATIONS:
            candidates = [candidate for terms in libraries for candidate in judge.search(terms, targets, known)]
            # A product may only resemble a sum with a product in it, such as `postage + count * price`.
            effects = sorted({equation.effect for _, equation, _ in candidates})
            candidates += [candidate for terms in rivals for candidate in judge.search(terms, effects, known)]
            before = len(found)
            # A column that may not change is the computed one only where no other reading is left.
            candidates.sort(key=lambda candidate: (candidate[1].effect in known.fixed, candidate[0]))
            for _, equation, formula in candidates:
                if known.allows_formula(equation.effect, equation.causes):
                    known.add_formula(equation.effect, sorted(equation.causes), formula)
                    found[equation.effect] = equation.text
            involved = {j for _, equation, _ in candidates for j in (equation.effect, *equation.causes)}
            targets = sorted(involved - set(known.formulas)) if len(found) > before else []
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


class _Judge:
    """Checks equations on more rows than they were found on, and says which way round each is best read."""

    def __init__(self, rows: np.ndarray, normal: Normal) -> None:
        self.rows, self.table, self.relations = rows, normal.table, 0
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
                if not self.table.binary[equation.effect] and len(equation.text) <= MOST_CHARACTERS:
                    formula = Expression(equation.text).on(self.table)
                    cost = self._cost(equation, formula)
                    candidates += [(cost, equation, formula)] if np.isfinite(cost) else []
        return candidates

    def _cost(self, equation: Equation, formula: BoundExpression) -> float:
        """Low for a short formula whose causes can vary freely; infinite for one that does not hold."""
        j, causes = equation.effect, sorted(equation.causes)
        present = ~np.isnan(self.rows[:, [j, *causes]]).any(axis=1)
        effect, expected = self.rows[present, j], formula(self.rows)[present]
        if len(effect) < 20 or (effect != np.median(effect)).sum() < 10 or not np.isfinite(expected).all():
            return np.inf
        misses = np.abs(effect - expected)
        errors = np.quantile(misses, SHARES)
        spreads = np.quantile(np.abs(effect - np.median(effect)), SHARES)
        spreads = np.where(spreads > 0, spreads, 0.01 * spreads[-1])
        noise = self._rounding_noise(j, causes, formula, errors[-1])
        leeway = 3 if equation.length == len(causes) > 1 else 1.5  # Fitted numbers can mimic a tight dependency.
        is_rounding = equation.is_round and errors[-1] <= leeway * noise
        is_short = equation.is_round or equation.length <= 6.5 or errors[-1] <= 1e-4 * spreads[-1]
        is_plain = equation.length <= len(causes) + 1
        limit = NEAR_EXACT if not is_rounding else ROUNDED if is_plain else ROUNDED / 5
        is_mostly_kept = errors[0] <= max(leeway * noise, TYPICAL_ERROR * spreads[0])
        if not (is_short and is_mostly_kept and (errors < limit * spreads).all()):
            return np.inf
        # A computed column is off by its own rounding alone: `share = part / whole`, not `part = share * whole`.
        slack = 1e-5 * spreads[-1]
        largest = misses[misses <= GROSS * errors[-1] + slack].max()
        inexact = largest > 0.51 * self.table.grid.step[j] + slack
        # Where nothing else decides, the later column is the computed one.
        earlier = np.mean(np.array(causes) > j)
        return equation.length + 2 * inexact + self._strain(j, causes, formula, largest + slack) + 0.3 * earlier

    def _rounding_noise(self, effect: int, causes: list[int], formula: BoundExpression, error: float) -> float:
        """The error that rounding can explain.

        A column whose rounding alone would give far more than the `error` seen is not rounded but exact, as a count is.
        """
        expected, moves = formula(self.rows), [self.jitter[:, effect]]
        for j in causes:
            self.scratch[:, j] += self.jitter[:, j]
            moves.append(np.nan_to_num(formula(self.scratch) - expected))
            self.scratch[:, j] = self.rows[:, j]
        possible = np.quantile(np.abs(moves), SHARES[-1], axis=1) <= 1.5 * error
        return np.quantile(np.abs(np.array(moves)[possible].sum(axis=0)), SHARES[-1])

    def _strain(self, effect: int, causes: list[int], formula: BoundExpression, tolerance: float) -> float:
        """How far the causes are from varying freely. Then `height * length` is whole, but `area / length` is not."""
        free = formula(self.apart)[~np.isnan(self.apart[:, causes]).any(axis=1)]
        off_grid = ~(np.abs(self.table.grid.snap(free, effect) - free) <= 1.1 * tolerance)
        outside = (free < self.table.low[effect]) | (free > self.table.high[effect])
        related = np.abs(self.ranks[:, causes].T @ self.ranks[:, causes] - np.eye(len(causes))).max()
        return (10 * off_grid.sum() + outside.sum()) / max(len(free), 1) + related
