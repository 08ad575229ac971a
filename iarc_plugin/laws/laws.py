"""Fitted laws: what the search, the verification and the reports need to know of a causal model."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from iarc_plugin.laws.model import CausalModel
from iarc_plugin.tables import Table
from iarc_plugin.tables.expressions import BoundExpression


class Law(Protocol):
    """How one effect depends on its causes.

    `values` has any leading shape and the features last. No result may depend, even in its last bit, on what else is
    in the batch. Where a cause or the effect is a gap, the law has nothing to say: it holds.
    """

    effect: int
    causes: list[int]
    learned: bool  # found in the data, not stated by the user
    exact: bool  # a formula: the effect cannot be changed on its own
    loose: bool  # only a limit: the effect stays where it is until the law is broken, rather than follow its causes
    categorical: bool  # the effect is a category or a 0/1 number; never true of a formula, which gives the code itself

    def expect(self, values: np.ndarray) -> np.ndarray:
        """The effect's expected value; for a categorical effect, each category's probability on a last axis.

        NaN where a cause is a gap or an unseen category; infinite where a formula is undefined.
        """

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """0 where the effect is ordinary given its causes; otherwise how far from it, in the effect's spread."""

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The effect where it is ordinary; otherwise a value that is, and still is once rounded.

        That is the nearest such value; a formula's own value; or the likeliest category.
        """

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """How unusual the effect is given its causes, in standard deviations; 0 where the law has nothing to say."""


@dataclass(frozen=True)
class Laws:
    mechanisms: list[Law] = field(default_factory=list)  # causes before their effects
    orderings: list[BoundExpression] = field(default_factory=list)  # learned conditions such as `a <= b`
    notes: list[str] = field(default_factory=list)  # such as a declared sign that the data contradict
    model: CausalModel = field(default_factory=CausalModel)  # what is in force, with the learned parts marked
    as_stated: list[Law] = field(default_factory=list)  # the mechanisms on the stated edges alone

    def stated(self) -> Laws:
        """Without what was learned."""
        return Laws(self.as_stated, [], self.notes, self.model.stated(), self.as_stated)


def breach_in(law: Law, values: np.ndarray) -> np.ndarray:
    """How far whole rows are from keeping a law; 0 where they keep it."""
    return law.breach(values[..., law.effect], law.expect(values))


def signs_of(model: CausalModel, effect: Hashable, table: Table) -> dict[int, int]:
    """The position of each cause of an effect, in order, with the sign of its edge."""
    return dict(sorted((table.position(cause), edge["sign"]) for cause, edge in model.graph.pred[effect].items()))
