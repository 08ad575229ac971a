"""Decoding: from genes to rows.

A gene is a change made on purpose: to the value of a feature without causes, or to the residual of one with causes.
Zero leaves the feature alone. Decoding goes from causes to effects, so effects follow and keep their own residual.
"""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.laws.propagation import Link, propagate
from iarc_plugin.search import ties
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.query import Query
from iarc_plugin.search.settings import BLAMED_COST
from iarc_plugin.search.trends import Guide
from iarc_plugin.tables import Normal
from iarc_plugin.tables.grid import clipped

OFF_CENTRE = 1e-3  # in standard deviations. A gap's gene starts here, so that filling it with the centre is not zero.


class Decoded(NamedTuple):
    """Candidates as rows."""

    values: np.ndarray
    touched: np.ndarray  # the cells that have a gene
    shifts: np.ndarray  # how far each effect was moved by its causes
    breaches: list[np.ndarray]  # for each mechanism, how far the candidate is from keeping it


class Space:
    """The candidates of a query's rows, starting from `origin`: the rows as stage 1 left them."""

    def __init__(
        self, query: Query, origin: np.ndarray, bounds: Bounds, laws: Laws, normal: Normal, guide: Guide | None = None
    ) -> None:
        self.query, self.origin, self.bounds, self.laws, self.normal = query, origin[:, None], bounds, laws, normal
        self.before, self.grid = query.rows.values[:, None], query.rows.grid
        self.gaps = np.isnan(self.origin)
        self.guide, self.trends = guide, guide.trends if guide else None
        self.costs = query.limits.costs * guide.costs if guide else query.limits.costs
        if query.blamed is not None:  # A feature that the user has made dearer stays so.
            self.costs = self.costs * np.where(query.blamed[:, None] & (self.costs <= self.costs.min()), BLAMED_COST, 1)
        self.start = np.where(self.gaps, normal.centre + OFF_CENTRE * normal.scale, bounds.inside)  # of each gene
        self.switches = self.gaps | normal.table.discrete  # genes that are only on or off
        self._has_switches = self.switches.any()
        self.links = [Link.of(law, self.origin, self.before) for law in laws.mechanisms]
        self.free = bounds.free
        for link in self.links:
            if link.law.exact:  # A formula that holds leaves its effect no choice.
                self.free[..., link.law.effect] &= np.isnan(link.expected)
        self._ties: list[ties.Dummies | ties.Order] = [
            *ties.dummies(query.limits),
            *ties.orders(query.limits, laws, normal),
        ]

    def decode(self, genes: np.ndarray) -> Decoded:
        """The rows that `genes` stand for: rounded, within bounds, and with their effects moved."""
        genes, bounds, grid = self.allowed(genes), self.bounds, self.grid
        touched = genes != 0
        values = grid.snap(np.add(genes, self.start, out=np.empty_like(genes)))
        np.minimum(np.maximum(values, bounds.low, out=values), bounds.high, out=values)
        np.copyto(values, bounds.inside, where=~touched)
        for tie in self._ties:
            tie.keep(values, touched, bounds, grid)
        return Decoded(values, touched, *propagate(self.links, values, bounds.low, bounds.high, grid, genes))

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """The genes that come nearest to `rows`, which have no gaps."""
        genes = clipped(rows, self.bounds.low, self.bounds.high) - self.start
        for link in self.links:
            if not link.law.exact:
                genes[..., link.law.effect] -= link.shift(link.law.expect(rows))
        return np.where(self.free, genes, 0.0)

    def sizes(self, genes: np.ndarray) -> np.ndarray:
        """In standard deviations; a switch counts as one."""
        return np.where(self.switches, genes != 0, np.abs(genes) / self.normal.scale)

    def length(self, genes: np.ndarray) -> np.ndarray:
        """The sizes of all a candidate's genes together, weighted by their costs."""
        return (self.sizes(genes) * self.costs).sum(axis=-1, keepdims=True)

    def scaled(self, genes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
        """`share` of each gene that has a size."""
        return np.where(self.switches, genes, genes * share) if self._has_switches else genes * share

    def without(self, features: np.ndarray) -> Space:
        """The same space with no genes for some features of each row."""
        space = copy(self)
        space.free = self.free & ~features
        return space

    def ladder(self, count: int) -> np.ndarray:
        """(row, rung, feature): each feature's genes that go ever further along its trend."""
        assert self.guide and self.trends
        rungs = self.trends.ladder(self.start, self.bounds.low, self.bounds.high, self.guide.ranks, count)
        return np.where(self.free, rungs - self.start, 0.0)

    def is_barred(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Which cells of the candidates of some `rows` would not gain by their trends. A gap may get any value."""
        assert self.trends
        return (self.trends.gain(self.start[rows], values) <= 0) & ~self.gaps[rows]

    def allowed(self, genes: np.ndarray) -> np.ndarray:
        """Only the genes of free features that follow any trends, and no more than `max_changes`: the largest."""
        rows, count, width = genes.shape
        limits = self.query.limits
        # Laws work a feature at a time, so each feature's values lie together in memory.
        genes = np.multiply(genes, self.free, out=np.empty((width, rows, count)).transpose(1, 2, 0))
        for group in limits.one_hot:  # A column is cleared only by setting another.
            genes[..., group] = genes[..., group].clip(min=0)
        if self.trends:
            genes *= ~self.is_barred(clipped(self.start + genes, self.bounds.low, self.bounds.high))
        if limits.max_changes < width:
            genes *= np.argsort(-self.sizes(genes), kind="stable").argsort() < limits.max_changes
        return genes
