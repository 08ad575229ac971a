"""Formulas, rules and one-hot groups as linear conditions. Anything else is refused by name."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.laws.formulas import FormulaLaw
from iarc_plugin.tables import Limits, Table
from iarc_plugin.tables.expressions import BoundExpression


class Condition(NamedTuple):
    """`factors` times the features lies from `low` to `high`; if it is `strict`, short of `high`."""

    factors: np.ndarray
    low: float
    high: float
    strict: bool = False


class _NotLinear(Exception):
    """An expression is more than a weighted sum of numeric columns."""


def conditions(laws: Laws, limits: Limits) -> list[Condition]:
    """All that ties features to each other. It raises a ValueError that names the first that is not linear."""
    table, found = limits.table, []
    features = np.eye(len(table.features)) if laws.mechanisms or limits.one_hot or limits.at_most_one else np.empty(0)
    for law in laws.mechanisms:
        try:
            if not (isinstance(law, FormulaLaw) and isinstance(law.formula, BoundExpression) and law.codes is None):
                raise _NotLinear
            *factors, constant = _terms(law.formula.expression.tree, law.formula, table)
        except _NotLinear:
            raise ValueError(
                f"The exact method keeps only linear formulas that are written as text, and the law of "
                f"{table.features[law.effect].name!r} is not one. Leave it out, or use the method 'iarc'."
            ) from None
        leeway = law.tolerance + law.noise * max(abs(table.low[law.effect]), abs(table.high[law.effect]))
        found.append(Condition(features[law.effect] - factors, constant - leeway, constant + leeway))
    for rule in limits.rules:
        try:
            found += _comparisons(rule.expression.tree, rule, table)
        except _NotLinear:
            raise ValueError(
                f"The exact method keeps only rules that compare linear sums of numbers, and "
                f"{rule.expression.text!r} is not one. Leave it out, or use the method 'iarc'."
            ) from None
    for least, groups in ((1, limits.one_hot), (0, limits.at_most_one)):
        found += [Condition(features[group].sum(axis=0), least, 1) for group in groups]
    return found


def _comparisons(node: ast.expr, rule: BoundExpression, table: Table) -> Iterator[Condition]:
    match node:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _comparisons(part, rule, table)
        case ast.Compare(first, tests, others) if not any(isinstance(test, ast.NotEq) for test in tests):
            for test, (left, right) in zip(tests, pairwise([first, *others]), strict=True):
                terms = _terms(left, rule, table) - _terms(right, rule, table)
                terms = -terms if isinstance(test, ast.Gt | ast.GtE) else terms
                low = -terms[-1] if isinstance(test, ast.Eq) else -np.inf
                yield Condition(terms[:-1], low, -terms[-1], strict=isinstance(test, ast.Lt | ast.Gt))
        case _:
            raise _NotLinear


def _terms(node: ast.expr, bound: BoundExpression, table: Table) -> np.ndarray:
    """The factor of each feature, and then the constant."""
    terms = np.zeros(len(table.features) + 1)
    match node:
        case ast.Constant(value=int() | float() as number):
            terms[-1] = number
            return terms
        case ast.Name(id=alias) if (name := bound.expression.name_of(alias)) not in ("pi", "e") or name in table.names:
            if not table.categorical[j := table.position(name)]:
                terms[j] = 1
                return terms
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _terms(operand, bound, table) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, operation, right):
            a, b = _terms(left, bound, table), _terms(right, bound, table)
            if isinstance(operation, ast.Add | ast.Sub):
                return a + b if isinstance(operation, ast.Add) else a - b
            if isinstance(operation, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return a * b[-1] if a[:-1].any() else b * a[-1]
            if isinstance(operation, ast.Div) and b[-1] and not b[:-1].any():
                return a / b[-1]
    raise _NotLinear
