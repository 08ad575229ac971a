"""One row's question as an integer program.

Each feature has a ladder of binaries, one for each threshold within reach, which say that its value lies above it.
Each tree has a share for each leaf within reach. The shares add up to one, and the ladders rule out all leaves but one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from iarc_plugin.exact.choices import Choices
from iarc_plugin.exact.leaves import Leaf, reachable
from iarc_plugin.exact.linear import Condition, conditions
from iarc_plugin.exact.program import Program
from iarc_plugin.laws import Laws
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal
from iarc_plugin.tables.rows import differs

# Both are in standard deviations. The solver's own tolerance is 1e-6.
_FINEST_STEP = 1e-4  # A finer grid counts as none, and the answer is rounded afterwards.
_CAUTION = 1e-5


class Ladder(NamedTuple):
    """A feature's choices, merged where no leaf within reach tells them apart."""

    starts: np.ndarray  # each rung's first choice, and at the end the number of choices
    above: np.ndarray  # for each of those, the variable that says that the feature has that choice or a later one
    rungs: Choices

    def weighted(self, weights: np.ndarray) -> list[tuple[Any, Any]]:
        """Terms that add up to the weight of the chosen rung."""
        return [(self.above[:-1], weights), (self.above[1:], -weights)]


@dataclass
class Formulation:
    """The program for a query's one row, among the answers that cost no more than the `budget`.

    Without `cautious`, every answer is one of its points, so that its bound is a proof. With it, points keep clear of
    each edge, so that they are still answers once they are rounded.
    """

    query: Query
    normal: Normal
    laws: Laws
    trees: Ensemble
    choices: list[Choices]
    accepted: list[Condition]  # on the sums of the trees
    budget: float
    cautious: bool
    program: Program

    def __post_init__(self) -> None:
        (self.row,), limits, program = self.query.rows.values, self.query.limits, self.program
        self.room = _CAUTION * self.cautious
        # A law or a rule says nothing of a gap.
        ties = [tie for tie in conditions(self.laws, limits) if not np.isnan(self.row[tie.factors != 0]).any()]
        tied = {j for tie in ties for j in np.flatnonzero(tie.factors).tolist()}
        forest = list(reachable(self.trees, self.choices, self.budget, program.deadline))
        edges: list[set[int]] = [set() for _ in self.row]
        for j, span in (side for leaves in forest for leaf in leaves for side in leaf.box.items()):
            edges[j].update(span)
        self.ladders = [self._ladder(j, own, is_priced=j not in tied) for j, own in enumerate(edges)]
        self.moves = {j: self._move(j) for j in sorted(tied)}
        self._require_accepted(forest, np.concatenate([self._shares(leaves) for leaves in forest]))
        for tie in ties:
            self._require(tie)
        if limits.max_changes < len(self.row):
            program.require(*(term for j in range(len(self.row)) for term in self._counted(j)), high=limits.max_changes)
        program.require((np.flatnonzero(program.cost), np.extract(program.cost, program.cost)), high=self.budget)

    def values_at(self, point: np.ndarray) -> np.ndarray:
        """The row that a point of the program stands for."""
        values, grid = self.row.copy(), self.query.rows.grid
        for j, (starts, above, rungs) in enumerate(self.ladders):
            rung = int(point[above].round().sum()) - 1
            if not differs(rungs.low[rung], self.row[j]):
                continue
            if j in self.moves:
                moved = grid.snap(self.row[j] + point[self.moves[j]] * self.normal.scale[j], j)
                values[j] = moved.clip(rungs.low[rung], rungs.high[rung])
            else:
                own = self.choices[j].take(np.arange(starts[rung], starts[rung + 1]))
                values[j] = self.row[j].clip(own.low, own.high)[own.cost.argmin()]
        return values

    def _ladder(self, j: int, edges: set[int], is_priced: bool) -> Ladder:
        program, (low, high, cost) = self.program, self.choices[j]
        own = np.flatnonzero(~differs(low, self.row[j]))
        starts = np.array(sorted({0, len(cost), *edges, *own, *(own + 1)}))
        rungs = Choices(low[starts[:-1]], high[starts[1:] - 1], np.minimum.reduceat(cost, starts[:-1]))
        above = program.variables(len(starts), whole=True, cost=np.diff(np.r_[0, rungs.cost, 0]) * is_priced)
        program.require((above[[0, -1]], [1, -1]), low=1)  # The first is always set, and the last never.
        for rung in range(len(starts) - 1):
            program.require((above[rung : rung + 2], [1, -1]), low=0)
        return Ladder(starts, above, rungs)

    def _move(self, j: int) -> int:
        """A variable for the change of a feature that is tied to others, in standard deviations, and its price."""
        program, ladder, own, scale = self.program, self.ladders[j], self.row[j], self.normal.scale[j]
        low, high, step = (ladder.rungs.low - own) / scale, (ladder.rungs.high - own) / scale, self._step(j)
        if not step:
            room = np.minimum(self.room + self.cautious * self.query.rows.grid.step[j] / scale, (high - low) / 2)
            low, high = low + room, high - room
        (move,), (size,) = (
            program.variables(1, low[0], high[-1]),
            program.variables(1, 0, np.inf, cost=self.query.limits.costs[j]),
        )
        program.require((move, -1), *ladder.weighted(low), high=0)
        program.require((move, -1), *ladder.weighted(high), low=0)
        program.require((size, -1), *ladder.weighted(np.abs(np.clip(0, low, high))), high=0)
        for sign in (1, -1):
            program.require((size, 1), (move, sign), low=0)
        if step:  # The cell's own value may lie between two steps.
            off_grid = own / step - np.rint(own / step)
            steps = program.variables(
                1, np.floor(low[0] * scale / step) - 1, np.ceil(high[-1] * scale / step) + 1, True
            )
            changed = ladder.weighted(off_grid * (ladder.rungs.low != own))
            program.require((move, scale / step), (steps, -1), *changed, low=0, high=0)
        return int(move)

    def _step(self, j: int) -> float:
        step = 1.0 if self.normal.table.categorical[j] else self.query.rows.grid.step[j]
        return step if step >= _FINEST_STEP * self.normal.scale[j] else 0.0

    def _shares(self, leaves: list[Leaf]) -> np.ndarray:
        """The variables of one tree. A threshold rules out all its leaves on the other side, not just its node's."""
        program, shares = self.program, self.program.variables(len(leaves))
        program.require((shares, 1), low=1, high=1)
        for j in sorted({j for leaf in leaves for j in leaf.box}):
            starts, above, _ = self.ladders[j]
            first, last = starts.searchsorted([leaf.box.get(j, (0, starts[-1])) for leaf in leaves]).T
            for rung in np.unique(first[first > 0]):
                program.require((shares[first >= rung], 1), (above[rung], -1), high=0)
            for rung in np.unique(last[last < len(starts) - 1]):
                program.require((shares[last <= rung], 1), (above[rung], 1), high=1)
        return shares

    def _require_accepted(self, forest: list[list[Leaf]], shares: np.ndarray) -> None:
        leaves = self.trees.leaves[[leaf.node for leaves in forest for leaf in leaves]]
        for factors, low, high, _ in self.accepted:
            values, base = leaves @ factors, self.trees.base @ factors
            unit = np.abs(values).max() or 1.0
            low, high = (low - base) / unit + self.room, (high - base) / unit - self.room
            self.program.require((shares, values / unit), low=low, high=high)

    def _require(self, tie: Condition) -> None:
        features = np.flatnonzero(tie.factors).tolist()
        factors, own = tie.factors[features], self.row[features]
        low, high = tie.low - factors @ own, tie.high - factors @ own
        # On a grid, a sum with whole factors that stays short of a value of the grid misses it by a whole step.
        if tie.strict and (step := min(map(self._step, features), default=0.0)):
            wholes = np.r_[factors, own / step, tie.high / step]
            high -= step / 2 * np.allclose(wholes, wholes.round(), 0, _CAUTION)
        factors = factors * self.normal.scale[features]
        unit = np.abs(factors).max(initial=0.0) or 1.0
        moves = np.array([self.moves[j] for j in features], dtype=int)
        self.program.require((moves, factors / unit), low=low / unit, high=high / unit - self.room * (low == -np.inf))

    def _counted(self, j: int) -> list[tuple[Any, Any]]:
        """Terms that add up to one if the change of a feature counts against `max_changes`."""
        leaders = leaders_of(j, self.query, self.laws)
        if not leaders:
            return self._changed(j, 1)
        counts = self.program.variables(1)
        self.program.require(
            (counts, 1), *self._changed(j, -1), *(t for k in leaders for t in self._changed(k, 1)), low=0
        )
        return [(counts, 1)]

    def _changed(self, j: int, factor: float) -> list[tuple[Any, Any]]:
        return self.ladders[j].weighted(factor * differs(self.ladders[j].rungs.low, self.row[j]))


def leaders_of(j: int, query: Query, laws: Laws) -> list[int]:
    """The features whose change makes that of feature `j` a consequence, in a query's one row."""
    row, limits = query.rows.values, query.limits
    kept = [law for law in laws.mechanisms if law.effect == j and not law.breach(row[:, j], law.expect(row)).any()]
    groups = [group for group in (*limits.one_hot, *limits.at_most_one) if j in group and row[0, j] == 1]
    return [cause for law in kept for cause in law.causes] + [k for group in groups for k in group if row[0, k] == 0]
