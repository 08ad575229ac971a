"""Constraints, resolved against a table."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np

from iarc_plugin.tables.constraints import Constraints
from iarc_plugin.tables.expressions import Expression
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.rows import differs
from iarc_plugin.tables.table import Table, listed


class Limits:
    """One or more `Constraints` as arrays over the features. All of them hold at once."""

    def __init__(self, table: Table, *constraints: Constraints | None) -> None:
        self.table = table
        width = len(table.features)
        self.immutable, self.rising, self.falling = np.zeros((3, width), dtype=bool)
        self.mutable = np.zeros(width, dtype=bool)  # the features that the user has freed
        self.protected = np.zeros(width, dtype=bool)  # those that are immutable only by default
        self.low, self.high = np.full(width, -np.inf), np.full(width, np.inf)
        self.categories: dict[int, np.ndarray] = {}  # the codes that a feature may have
        self.forbidden: list[tuple[int, int, int]] = []  # feature, from, to
        self.costs = np.ones(width)
        self.max_changes = width
        self.one_hot = list(table.one_hot)  # groups of which exactly one feature is set
        self.at_most_one = list(table.at_most_one)  # groups that may also have none set
        self.rules = [Expression(rule).on(table) for given in constraints if given for rule in given.rules]
        for given in constraints:
            if given is not None:
                self._add(given)

    def protecting(self, features: np.ndarray) -> Limits:
        """The same limits with some features held, unless the user has freed them."""
        limits = copy(self)
        limits.protected = self.unless_freed(features) & ~self.immutable
        limits.immutable = self.immutable | limits.protected
        return limits

    def unless_freed(self, features: np.ndarray) -> np.ndarray:
        """Those of the features that the user has not freed. A group of dummies counts as one."""
        features, freed = features.copy(), self.mutable.copy()
        for group in self.dummies:
            features[group], freed[group] = features[group].any(), freed[group].any()
        return features & ~freed

    @property
    def dummies(self) -> list[np.ndarray]:
        """The groups of features that stand for one category, of either kind."""
        return self.one_hot + self.at_most_one

    @property
    def bounded(self) -> np.ndarray:
        """Which features have a declared interval, or move only one way."""
        return self.rising | self.falling | np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def in_conditions(self) -> np.ndarray:
        """Which features have a constraint that no interval expresses: a rule, or a limit on their categories."""
        named = np.zeros(len(self.costs), dtype=bool)
        named[[*self.categories, *(j for j, _, _ in self.forbidden)]] = True
        named[[j for rule in self.rules for j in rule.features]] = True
        return named

    def breaches(self, before: np.ndarray, after: np.ndarray, impossible: np.ndarray) -> Iterator[tuple[str, Any]]:
        """Each kind of constraint, and which rows of `after` break it."""
        changed = differs(before, after)
        yield "an immutable column", (changed & self.immutable).any(axis=-1)
        yield "a range", (((after < self.low) | (after > self.high)) & ~self.immutable).any(axis=-1)
        backwards = ((after < before) & self.rising) | ((after > before) & self.falling)
        yield "a one-way column", (backwards & ~impossible).any(axis=-1)
        yield from self.joint_breaches(before, after)

    def joint_breaches(self, before: np.ndarray, after: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """The constraints that clipping each feature to an interval cannot keep, and by how much each is broken."""
        names = self.table.feature_names
        for j, codes in self.categories.items():
            if not self.immutable[j]:
                yield f"the range of {names[j]!r}", ~np.isin(after[..., j], codes) & ~np.isnan(after[..., j])
        for j, old, new in self.forbidden:
            yield f"a forbidden move of {names[j]!r}", (before[..., j] == old) & (after[..., j] == new)
        for rule in self.rules:
            yield f"the rule {rule.expression.text!r}", rule.breach(after)
        for group in self.one_hot:
            yield f"the one-hot group of {names[group[0]]!r}", np.abs(after[..., group].sum(axis=-1) - 1) > 0
        for group in self.at_most_one:
            yield f"the one-hot group of {names[group[0]]!r}", (after[..., group] == 1).sum(axis=-1) > 1

    def _add(self, given: Constraints) -> None:
        if not isinstance(given, Constraints):
            raise TypeError(f"constraints must be a Constraints, not a {type(given).__name__}")
        table = self.table
        for mask, names in ((self.immutable, given.immutable), (self.mutable, given.mutable)):
            found = {find(name, table.names) for name in names}
            mask |= [name in found for name in table.feature_names]
        for direction, names in ((self.rising, given.increase_only), (self.falling, given.decrease_only)):
            for j in self._positions(names):
                if not table.features[j].ordered:
                    raise ValueError(f"Column {table.features[j].name!r} has no order, so it cannot be one-way")
                direction[j] = True
        for name, allowed in given.ranges.items():
            j = table.position(name)
            (self._add_categories if table.categorical[j] else self._add_interval)(j, allowed)
        for name, moves in given.forbidden_moves.items():
            j = table.position(name)
            if not table.categorical[j]:
                raise ValueError(f"Column {name!r} is not categorical, so it has no moves to forbid")
            self.forbidden += [(j, self._code(j, old), self._code(j, new)) for old, new in moves]
        self.costs[self._positions(given.costs)] = list(given.costs.values())
        self.max_changes = min(self.max_changes, given.max_changes or self.max_changes)
        for names in given.one_hot:
            group = np.array(self._positions(names))
            if (table.low[group] < 0).any() or (table.high[group] > 1).any():
                raise ValueError(f"The one-hot group {list(names)} has a column with values other than 0 and 1")
            self.one_hot = [other for other in self.one_hot if not np.isin(other, group).any()] + [group]
            self.at_most_one = [other for other in self.at_most_one if not np.isin(other, group).any()]

    def _add_interval(self, j: int, interval: Any) -> None:
        name = self.table.features[j].name
        try:
            low, high = (np.nan if end is None else float(end) for end in interval)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The range of numeric column {name!r} must be (low, high), not {interval!r}") from error
        self.low[j], self.high[j] = np.fmax(self.low[j], low), np.fmin(self.high[j], high)
        if self.low[j] > self.high[j]:
            raise ValueError(f"The range of {name!r} is empty: from {self.low[j]:g} to {self.high[j]:g}")

    def _add_categories(self, j: int, allowed: Any) -> None:
        column = self.table.features[j]
        codes = np.array([self._code(j, label) for label in listed(allowed)])
        if isinstance(allowed, tuple) and len(allowed) == 2 and column.ordered:
            codes = np.arange(codes[0], codes[1] + 1)
        self.categories[j] = np.intersect1d(codes, self.categories.get(j, codes))
        if not len(self.categories[j]):
            raise ValueError(f"The range of {column.name!r} allows no category")

    def _code(self, j: int, label: Any) -> int:
        column = self.table.features[j]
        assert column.categories is not None
        labels = list(column.categories)
        return labels.index(find(label, labels, f"{column.name!r} category"))

    def _positions(self, names: Iterable[Hashable]) -> list[int]:
        return [self.table.position(name) for name in names]
