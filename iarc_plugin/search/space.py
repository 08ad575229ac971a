"""From genes to lawful rows.

A gene is a change made on purpose: to the value of a feature without causes, or to the residual of one with causes.
Zero leaves the feature alone. Decoding goes from causes to effects, so effects follow and keep their own residual.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.causal import Law, Laws
from iarc_plugin.query import ACTION, CONSEQUENCE, REPAIR, Query
from iarc_plugin.search import ties
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches, ordering_breaches
from iarc_plugin.tables import Normal
from iarc_plugin.tables.rows import differs

COST_A_CHANGE = 0.04  # in standard deviations; without it, answers touch every feature a little
COST_A_SUSPECT = 3.0  # on top, in a row that breaks a formula: one typo is likelier than many cells being wrong
COST_OF_MEDDLING = 0.3  # for steering an effect that its causes already move, which muddies the explanation
COST_A_BROKEN_LAW = 10.0  # for a learned one, once no answer has kept them all


class Decoded(NamedTuple):
    values: np.ndarray
    cost: np.ndarray
    breach: np.ndarray  # above 0 where a law or a constraint could not be kept


@dataclass(frozen=True)
class _Link:
    """A law, and where each row stands to it."""

    law: Law
    expected: np.ndarray  # what the effect's value is in keeping with; NaN where it does not follow its causes


class Space:
    """The candidates of a query's rows, starting from `origin`: the rows with their impossible values repaired."""

    def __init__(
        self, query: Query, origin: np.ndarray, bounds: Bounds, laws: Laws, normal: Normal, quick: bool, lenient: bool
    ) -> None:
        self.quick = quick  # whether the model's shortcut may stand in for it
        self.lenient = lenient  # whether a learned law may be broken, at a cost
        self.query, self.bounds, self.laws, self.normal = query, bounds, laws, normal
        self.limits, self.grid = query.limits, query.rows.grid
        self.before, self.origin = query.rows.values[:, None], origin[:, None]
        self.low, self.high = bounds.low[:, None], bounds.high[:, None]
        self.gaps = np.isnan(self.origin)
        self.has_gaps = bool(self.gaps.any())
        self.rest = bounds.brought_in(origin)[:, None]  # where the genes start from
        self.start = np.where(np.isnan(self.rest), normal.centre + 1e-3 * normal.scale, self.rest)

        table = normal.table
        self.switches = self.gaps | table.categorical | table.binary  # genes that are on or off, not large or small
        self.has_switches = bool(self.switches.any())
        self.free = self.low < self.high
        self.free |= self.gaps & (self.low == self.high)
        self.units = np.where(table.categorical, 0, self.limits.costs / normal.scale)
        self.fees = self.limits.costs * (COST_A_CHANGE + (self.gaps | table.categorical))
        self._rates = self.units * np.where(self.gaps, 0.02, 1.0)  # No filling is much nearer to a gap than another.
        self._anchor = np.where(self.gaps, self.start, self.origin)

        self.broken = np.zeros(self.origin.shape, dtype=bool)
        self._links = [self._link(law) for law in laws.mechanisms]
        self._pairs = list(ties.ordered_pairs(self))
        formulas = [law.effect for law in laws.mechanisms if law.exact]
        self.fees += COST_A_SUSPECT * self.broken[..., formulas].any(axis=-1, keepdims=True)
        self._steerable = not all(law.exact or law.categorical for law in laws.mechanisms)
        self.repaired = differs(self.before, self.origin)
        self.unsettled = differs(self.before, self.rest)  # cells that change even without a gene
        limits, effects = self.limits, [law.effect for law in laws.mechanisms]
        limited = limits.immutable | limits.rising | limits.falling | np.isfinite(limits.low) | np.isfinite(limits.high)
        # Whether the user ties causes together, through a limit on their effect or through a rule.
        self.pinned = bool(limited[effects].any() or limits.rules)

    def genes_of(self, rows: np.ndarray) -> np.ndarray:
        """The genes that come nearest to `rows`, which have no gaps."""
        genes = np.minimum(np.maximum(rows, self.low), self.high) - self.start
        for link in self._links:
            if not (link.law.exact or link.law.categorical):
                genes[..., link.law.effect] -= _shift(link.law.expect(rows), link.expected)
        return np.where(self.free, genes, 0.0)

    def sizes(self, genes: np.ndarray) -> np.ndarray:
        """In standard deviations; a switch counts as one."""
        return np.where(self.switches, genes != 0, np.abs(genes) / self.normal.scale)

    def without(self, features: np.ndarray) -> Space:
        """The same space with no genes for some features of each row."""
        space = copy(self)
        space.free = self.free & ~features
        return space

    def decode(self, genes: np.ndarray) -> Decoded:
        genes = self._allowed(genes)
        touched = genes != 0
        values = self.grid.snap(np.add(genes, self.start, out=np.empty_like(genes)))
        np.minimum(np.maximum(values, self.low, out=values), self.high, out=values)
        np.copyto(values, self.rest, where=~touched)
        for group in self.limits.one_hot:
            ties.keep_one_hot(self, values, genes, group)
        for lesser, greater, strict in self._pairs:
            ties.keep_order(self, values, touched, lesser, greater, strict)
        (breach, excused), shifts = np.zeros((2, *genes.shape[:2])), np.zeros_like(genes)
        breaches = [(link.law.learned, self._obey(link, values, genes, shifts)) for link in self._links]
        breaches += [(True, amount) for _, amount in ordering_breaches(self.laws, values)]
        breaches += [(False, amount) for _, amount in self._limit_breaches(values, touched)]
        for learned, amount in breaches:
            if learned and self.lenient:
                excused += amount > 0
            else:
                breach += amount
        changed = differs(self.origin, values) if self.has_gaps else self.origin != values
        cost = np.subtract(values, self._anchor, out=np.empty_like(values))
        np.abs(cost, out=cost)
        cost *= self._rates
        cost += self.fees
        cost[~changed] = 0.0
        if self._steerable:
            # The causal distance of eq. 8: holding an effect back is a change too, so it saves nothing.
            against = genes * shifts
            cost += (against != 0) * COST_OF_MEDDLING + (against < 0) * np.abs(genes) * (2 * self.units)
        return Decoded(values, cost.sum(axis=-1) + COST_A_BROKEN_LAW * excused, breach)

    def kinds(self, values: np.ndarray, genes: np.ndarray) -> np.ndarray:
        return self._kinds(values, self._allowed(genes) != 0)

    def obstacles(self, genes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each law and constraint by name, with how far each candidate is from keeping it."""
        values = self.decode(genes).values
        yield from law_breaches(self.laws, self.normal.table, values)
        yield from self._limit_breaches(values, self._allowed(genes) != 0)

    def _link(self, law: Law) -> _Link:
        effect, expected = self.origin[..., law.effect], law.expect(self.origin)
        broken = law.breach(effect, expected) > 0
        if not law.categorical:
            expected = np.where(broken, np.nan, expected)
            if broken.any():  # It may have followed a cause whose impossible value is now repaired.
                was, then = self.before[..., law.effect], law.expect(self.before)
                followed = broken & (law.breach(was, then) == 0) & np.isfinite(then)
                expected, broken = np.where(followed, then + (effect - was), expected), broken & ~followed
        self.broken[..., law.effect] = broken
        if broken.any() and not (law.exact or law.categorical):
            # Far from the normal rows a fitted law is a guess: an effect that went along with its causes is no fault.
            inside = law.expect(self.origin.clip(self.normal.low, self.normal.high))
            self.broken[..., law.effect] &= np.abs(effect - law.expect(self.origin)) >= 0.5 * np.abs(effect - inside)
        if law.exact:
            self.free[..., law.effect] &= broken | self.gaps[..., law.effect] | np.isnan(law.expect(self.origin))
        return _Link(law, np.full_like(expected, np.nan) if law.loose and not law.categorical else expected)

    def _obey(self, link: _Link, values: np.ndarray, genes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Set one effect and its shift from its causes, and return by how much its law is still broken."""
        law, j = link.law, link.law.effect
        expected, current = law.expect(values), values[..., j]
        effect = current
        if not law.categorical:
            shift = _shift(expected, link.expected)
            followed = self.origin[..., j] + shift
            if not law.exact:
                followed = np.minimum(np.maximum(followed, self.low[..., j]), self.high[..., j]) + genes[..., j]
            if self.has_gaps:
                shift = np.where(self.gaps[..., j], 0.0, shift)
            shifts[..., j] = shift
            effect = np.where(shift != 0, self.grid.snap(followed, j), current)
        effect = law.mend(effect, expected)
        values[..., j] = np.where((effect == current) | np.isnan(effect), current, self.fitted(effect, j))
        return law.breach(values[..., j], expected)

    def fitted(self, values: np.ndarray, j: int | slice = slice(None)) -> np.ndarray:
        return np.minimum(np.maximum(self.grid.snap(values, j), self.low[..., j]), self.high[..., j])

    def _allowed(self, genes: np.ndarray) -> np.ndarray:
        """Only the genes of free features, and no more than `max_changes` of them: the largest."""
        # Laws work a feature at a time, so each feature's values lie together in memory.
        genes = np.multiply(genes, self.free, out=np.empty((genes.shape[2], *genes.shape[:2])).transpose(1, 2, 0))
        for group in self.limits.one_hot:
            genes[..., group] = genes[..., group].clip(min=0)
        if self.limits.max_changes < genes.shape[-1]:
            genes *= np.argsort(-self.sizes(genes), kind="stable").argsort() < self.limits.max_changes
        return genes

    def _limit_breaches(self, values: np.ndarray, touched: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield from self.limits.joint_breaches(self.before, values)
        if self.limits.max_changes < values.shape[-1]:
            kinds = self._kinds(values, touched)
            count = ((kinds == ACTION) | (kinds == REPAIR)).sum(axis=-1)
            yield f"max_changes={self.limits.max_changes}", (count - self.limits.max_changes).clip(min=0)

    def _kinds(self, values: np.ndarray, touched: np.ndarray) -> np.ndarray:
        changed = differs(self.before, values)
        kinds = np.where(self.broken | self.repaired, REPAIR, ACTION) * changed
        for law in self.laws.mechanisms:
            j = law.effect
            followed = ~self.broken[..., j] & ~touched[..., j] & changed[..., law.causes].any(axis=-1)
            if not law.exact:  # Where it stands only because it had to come into range, it did not just follow.
                followed &= ~(self.bounds.forced[:, None, j] & (values[..., j] == self.rest[..., j]))
            if self.repaired[..., j].any():  # An impossible value is a fault of its own unless its law held.
                followed &= law.breach(self.before[..., j], law.expect(self.before)) == 0
            kinds[..., j][followed & changed[..., j]] = CONSEQUENCE
        for group in self.limits.one_hot:
            switched = (changed & (values == 1))[..., group].any(axis=-1, keepdims=True)
            kinds[..., group] = np.where(
                switched & (changed & (values == 0))[..., group], CONSEQUENCE, kinds[..., group]
            )
        return kinds.astype(np.int8)


def _shift(expected: np.ndarray, before: np.ndarray) -> np.ndarray:
    shift = expected - before
    return np.where(np.isfinite(shift), shift, 0.0)
