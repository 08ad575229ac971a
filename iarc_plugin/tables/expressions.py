"""Formulas and rules: arithmetic on columns, and nothing else."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import Table

MOST_CHARACTERS = 5_000
MOST_DEPTH = 200

Cells = Mapping[str, Any]
Evaluator = Callable[[Cells], Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.float_power},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not, ast.Invert: np.logical_not},
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: lambda a, b: np.isclose(a, b, 1e-12, 0), ast.NotEq: lambda a, b: ~np.isclose(a, b, 1e-12, 0)},
}
_UNARY = "abs sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh floor ceil sign"
_FUNCTIONS: dict[str, tuple[Callable[..., Any], range]] = {  # each with the numbers of arguments that it takes
    **{name: (getattr(np, name), range(1, 2)) for name in _UNARY.split()},
    **dict.fromkeys(("min", "minimum"), (lambda *values: reduce(np.minimum, values), range(2, 100))),
    **dict.fromkeys(("max", "maximum"), (lambda *values: reduce(np.maximum, values), range(2, 100))),
    **{"pow": (np.float_power, range(2, 3)), "hypot": (np.hypot, range(2, 3)), "arctan2": (np.arctan2, range(2, 3))},
    **{"where": (np.where, range(3, 4)), "clip": (np.clip, range(3, 4))},
    "round": (lambda value, decimals=0.0: np.rint(value * 10**decimals) / 10**decimals, range(1, 3)),
}
_CONSTANTS = {"pi": np.pi, "e": np.e}
_NOT_PYTHON = re.compile(r"""`([^`]*)`|"[^"]*"|'[^']*'|[&|]""")  # Strings are matched so as to be left alone.


class Expression:
    """A parsed formula or rule. Python's parser reads it; only the nodes listed here are ever evaluated.

    >>> Expression("`unit price` * count").names
    ['unit price', 'count']
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
            raise ValueError(f"A formula or rule is a string of at most {MOST_CHARACTERS:,} characters")
        self.text = text
        self.names: list[str] = []
        self.labels: list[tuple[str, str]] = []  # the categories that it names, each after its column
        self._quoted: dict[str, str] = {}
        self._source = _NOT_PYTHON.sub(self._as_python, text).strip()
        try:
            self.tree = tree = ast.parse(self._source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            advice = "Write == to compare." if re.search(r"[^=<>!]=[^=]", text) else "Odd column names go in backticks."
            raise ValueError(f"Cannot read {text[:200]!r}: {getattr(error, 'msg', error)}. {advice}") from error
        self._evaluate = self._compile(tree, 0)
        self._comparisons = [
            (self._compile(left, 0), _COMPARISONS[type(op)], self._compile(right, 0))
            for left, op, right in _required_comparisons(tree)
        ]
        self.order: tuple[bool, bool] | None = None  # for `a < b` and its kin: whether a is the lesser, and strictly
        match tree:
            case ast.Compare(ast.Name(), [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [ast.Name()]):
                self.order = (isinstance(op, ast.Lt | ast.LtE), isinstance(op, ast.Lt | ast.Gt))
        is_negation = isinstance(getattr(tree, "op", None), ast.Not | ast.Invert)
        self.is_condition = is_negation or isinstance(tree, ast.Compare | ast.BoolOp)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text,)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __call__(self, cells: Cells) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._evaluate({**_CONSTANTS, **cells})

    def shortfall(self, cells: Cells) -> np.ndarray:
        """For a condition that fails: how far apart the sides of its failing comparisons are, or else 1."""
        cells, total = {**_CONSTANTS, **cells}, np.zeros(())
        with np.errstate(all="ignore"):
            for left, test, right in self._comparisons:
                a, b = left(cells), right(cells)
                total = total + np.where(test(a, b), 0.0, np.fmax(np.abs(a - b) / (np.abs(a) + np.abs(b)), 1e-9))
        return np.where(total > 0, total, 1.0)

    def in_words(self, called: Callable[[str], str] = repr) -> str:
        """A condition as a phrase, with each column as it is `called`.

        >>> Expression("low <= high").in_words(), Expression("abs(z - 0.61 * y) <= 0.4").in_words(str)
        ("the rule that 'low' is at most 'high'", 'the usual proportion of z to y')
        """
        names = list(map(called, self.names))
        if self.order and len(names) == 2:
            is_lesser, is_strict = self.order
            relation = [["at least", "above"], ["at most", "below"]][is_lesser][is_strict]
            return f"the rule that {names[0]} is {relation} {names[1]}"
        match self.tree:
            case ast.Compare(ast.Call(ast.Name("abs")), [ast.LtE()], [ast.Constant()]) if len(names) == 2:
                return f"the usual proportion of {names[0]} to {names[1]}"
        return f"the rule {self.text!r}"

    def on(self, table: Table) -> BoundExpression:
        """The expression with its names resolved to a table's features."""
        return BoundExpression(self, table)

    def name_of(self, alias: str) -> str:
        """The column that a name in the `tree` stands for."""
        return self._quoted.get(alias, alias)

    def _as_python(self, match: re.Match[str]) -> str:
        """As in pandas, backticks quote a name, and `&` and `|` bind like `and` and `or`."""
        if match[1] is None:
            return {"&": " and ", "|": " or "}.get(match[0], match[0])
        alias = f"_quoted_{len(self._quoted)}_"
        self._quoted[alias] = match[1]
        return f" {alias} "

    def _compile(self, node: ast.expr, depth: int) -> Evaluator:
        def apply(function: Callable[..., Any], *arguments: ast.expr) -> Evaluator:
            parts = [self._compile(argument, depth + 1) for argument in arguments]
            return lambda cells: function(*[part(cells) for part in parts])

        if depth > MOST_DEPTH:
            raise ValueError(f"{self.text[:60]!r} nests more than {MOST_DEPTH} operations")
        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                constant = np.float64(number)
                return lambda cells: constant
            case ast.Name(id=alias):
                return self._column(alias, as_number=True)
            case ast.UnaryOp(op=op, operand=operand):
                return apply(_as_number(_OPERATORS[type(op)]), operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], left, right)
            case ast.BoolOp(op=op, values=values):
                return apply(_as_number(lambda *truths: reduce(_OPERATORS[type(op)], truths)), *values)
            case ast.Compare(ast.Name(id=alias), [ast.Eq() | ast.NotEq() as op], [ast.Constant(value=str() as label)]):
                column, equal = self._column(alias, as_number=False), isinstance(op, ast.Eq)
                self.labels.append((self.name_of(alias), label))
                return lambda cells: 1.0 * ((column(cells) == label) == equal)
            case ast.Compare(left=left, ops=ops, comparators=rights) if all(type(op) in _COMPARISONS for op in ops):
                tests = [_COMPARISONS[type(op)] for op in ops]

                def chain(*sides: Any) -> Any:
                    return reduce(np.logical_and, [test(*sides[i : i + 2]) for i, test in enumerate(tests)])

                return apply(_as_number(chain), left, *rights)
            case ast.Call(ast.Name(id=name), args, []) if name in _FUNCTIONS and len(args) in _FUNCTIONS[name][1]:
                return apply(_FUNCTIONS[name][0], *args)
        part = ast.get_source_segment(self._source, node) or ""
        raise ValueError(f"{part[:60]!r} is not arithmetic on columns, in {self.text[:200]!r}")

    def _column(self, alias: str, as_number: bool) -> Evaluator:
        name = self.name_of(alias)
        if name not in self.names:
            self.names.append(name)
        return (lambda cells: np.asarray(cells[name], dtype=float)) if as_number else operator.itemgetter(name)


class BoundExpression:
    """An expression over the arrays of one table."""

    def __init__(self, expression: Expression, table: Table) -> None:
        self.expression = expression
        columns: list[Hashable] = [name for name in expression.names if name not in _CONSTANTS or name in table.names]
        try:
            self.features = [table.position(name) for name in columns]
            self._columns = [(str(n), j, table.features[j]) for n, j in zip(columns, self.features, strict=True)]
            for name, label in expression.labels:
                categories = table.features[table.position(name)].categories
                spelled = find(label, [] if categories is None else list(categories), f"{name!r} category")
                if spelled != label:
                    raise ValueError(f"The category {label!r} is spelled {spelled!r} in the table")
            self(table.sample.values[:20])
        except ValueError as error:
            raise ValueError(f"In {expression.text!r}: {error}") from error

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The expression's value for each row of `values`, whose last axis is the features."""
        result = self.expression(self._cells(values))
        return result if self.features else np.broadcast_to(result, values.shape[:-1])

    def breach(self, values: np.ndarray) -> np.ndarray:
        """0 where a condition holds or has a gap to judge; otherwise more, the further it is from holding."""
        broken = (self(values) == 0) & ~np.isnan(values[..., self.features]).any(axis=-1)
        return np.where(broken, self.expression.shortfall(self._cells(values)), 0.0) if broken.any() else 0.0 * broken

    def _cells(self, values: np.ndarray) -> Cells:
        return {name: column.decode(values[..., j]) for name, j, column in self._columns}


def _required_comparisons(node: ast.expr) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """The comparisons of numbers that must all hold for a condition to."""
    match node:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _required_comparisons(part)
        case ast.Compare(left, ops, rights) if not isinstance(getattr(rights[0], "value", 0), str):
            yield from zip([left, *rights], ops, rights, strict=False)


def _as_number(function: Callable[..., Any]) -> Callable[..., Any]:
    """Truth as 0 or 1, so that conditions can be added up."""
    return lambda *arguments: 1.0 * function(*arguments)
