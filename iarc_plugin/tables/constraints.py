"""What the user allows to change."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from iarc_plugin.tables.expressions import Expression
from iarc_plugin.tables.table import listed


@dataclass(frozen=True)
class Constraints:
    """Hard rules that every answer obeys, consequences included.

    Parameters
    ----------
    immutable : columns that never change.
    ranges : for a numeric column `(low, high)`, with None for an open end; for a categorical one, a list of
        categories. A value that starts outside is brought in, unless it is immutable.
    increase_only, decrease_only : columns that move one way, unless their value is impossible.
    max_changes : the most actions and repairs in one answer; consequences are free.
    rules : conditions such as `"low <= high"`.
    one_hot : groups of columns of which exactly one is set.
    costs : how many times dearer than usual it is to change a column.
    forbidden_moves : for a categorical column, the `(from, to)` pairs that no answer takes.
    mutable : columns that advice may change although they are protected, as age and sex are, or records of the past.

    >>> Constraints(immutable=["sex"], ranges={"age": (18, 90)}, max_changes=3).max_changes
    3
    """

    immutable: Sequence[Hashable] = ()
    ranges: Mapping[Any, Any] = field(default_factory=dict)
    increase_only: Sequence[Hashable] = ()
    decrease_only: Sequence[Hashable] = ()
    max_changes: int | None = None
    rules: Sequence[str] = ()
    one_hot: Sequence[Sequence[Hashable]] = ()
    costs: Mapping[Any, float] = field(default_factory=dict)
    forbidden_moves: Mapping[Any, Sequence[tuple[Any, Any]]] = field(default_factory=dict)
    mutable: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        for name in ("immutable", "mutable", "increase_only", "decrease_only", "rules", "one_hot"):
            object.__setattr__(self, name, listed(getattr(self, name)))
        for name in ("ranges", "costs", "forbidden_moves"):
            object.__setattr__(self, name, dict(getattr(self, name) or {}))
        object.__setattr__(self, "forbidden_moves", {name: list(moves) for name, moves in self.forbidden_moves.items()})
        for name, moves in self.forbidden_moves.items():
            if not all(isinstance(move, tuple | list) and len(move) == 2 for move in moves):
                raise ValueError(f"The forbidden moves of {name!r} are a list of (from, to) pairs, not {moves!r}")
        if both := [name for name in self.mutable if name in self.immutable]:
            raise ValueError(f"Column {both[0]!r} cannot be both mutable and immutable")
        if self.max_changes is not None and not (isinstance(self.max_changes, Integral) and self.max_changes >= 1):
            raise ValueError(f"max_changes must be a whole number of 1 or more, not {self.max_changes!r}")
        for column, cost in self.costs.items():
            if not (isinstance(cost, Real) and 0 < cost < math.inf):
                raise ValueError(f"The cost of {column!r} must be a positive number, not {cost!r}")
        for rule in self.rules:
            if not Expression(rule).is_condition:
                raise ValueError(f"The rule {rule!r} is not a condition, such as 'low <= high'")
        if any(isinstance(group, str) or len(group) < 2 for group in self.one_hot):
            raise ValueError("one_hot is a list of groups, each a list of two or more columns")
