"""How a generation breeds.

An operator takes the `Generation` and a count, and returns that many children for each row, as genes. To add one,
write it here and list it in `OPERATORS`; `benchmarks/operators.py` then shows what it is worth.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iarc_plugin.search import settings
from iarc_plugin.search.genetic import fittest, one_of
from iarc_plugin.search.seeds import Hints
from iarc_plugin.search.space import Space


@dataclass(frozen=True)
class Generation:
    """What an operator may draw on. Arrays hold genes, as (row, candidate, feature)."""

    space: Space
    hints: Hints
    parents: np.ndarray  # the fittest first, each scaled to where it should meet the model's boundary
    best: np.ndarray  # the cheapest valid candidate so far
    near_miss: np.ndarray  # of the cheaper ones, the nearest to being valid
    step: float  # the share of a parent that a mutation moves
    rng: np.random.Generator  # All rows share its draws, so their shape must not depend on the rows.

    def mothers(self, count: int) -> np.ndarray:
        """Parents drawn at random, the fitter ones more often."""
        return self.parents[
            :, (self.rng.random(count) ** settings.SELECTION_PRESSURE * self.parents.shape[1]).astype(int)
        ]


def crossover(now: Generation, count: int) -> np.ndarray:
    """Children on the line through the fittest parent and another: halfway to the other, or as far away from it.

    Both parents lie on the model's boundary, and so such a child does too. A child that took each gene from either
    parent would lie well off it, as the genes of an answer make up for each other.
    """
    mother, others, child = now.parents[:, :1], now.parents[:, 1:], np.arange(count)
    fathers, ways = others[:, child % others.shape[1]], (-1.0) ** (child // others.shape[1])
    children = mother + ways[:, None] * (fathers - mother) / 2
    return np.where(now.space.switches, mother, children * (children * (mother + fathers) > 0))  # No gene turns round.


def nudge(now: Generation, count: int) -> np.ndarray:
    """Mutation: one of a parent's genes grows or shrinks, in turn."""
    mothers = now.mothers(count)
    ways = np.sign(mothers) * (-1.0) ** np.arange(count)[:, None]
    return _traded(now, mothers, ways * one_of((mothers != 0) & ~now.space.switches, now.rng))


def add(now: Generation, count: int) -> np.ndarray:
    """Mutation: a parent gains a gene, likelier one whose probe did well."""
    mothers = now.mothers(count)
    return _traded(now, mothers, now.hints.moves * one_of((mothers == 0) * now.hints.merit, now.rng))


def extend(now: Generation, count: int) -> np.ndarray:
    """The near miss with one more whole move: on a forest's steps, stretching its other genes may overshoot."""
    genes, proven = now.near_miss, now.hints.proven
    luck = now.rng.uniform(settings.LEAST_LUCK, 1, genes.shape[-1])
    odds = ((genes == 0) & (proven != 0)) * now.hints.merit * luck
    chosen = fittest(-odds[:, 0], count)[..., None] == np.arange(genes.shape[-1])
    return np.where(chosen & (odds > 0), proven, genes)


def cut(now: Generation, count: int) -> np.ndarray:
    """The best answer with some genes dropped, or shortened, in turn. It needs no slope, only a yes or a no."""
    chosen = now.rng.random((count, now.best.shape[-1])) < settings.CUT_SHARE
    return np.where(chosen, now.space.scaled(now.best, 1 - now.step) * (np.arange(count)[:, None] % 2), now.best)


# Each operator, and how many children it has in a generation.
OPERATORS: dict[Callable[[Generation, int], np.ndarray], int] = {
    crossover: 8,
    nudge: 10,
    add: 10,
    extend: 3,
    cut: 4,
}


def _traded(now: Generation, mothers: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Move each mother one step, then scale all her genes so that she is no larger than before.

    She lies on the model's boundary, so only a child of about her size can be both valid and cheaper.
    """
    space, query = now.space, now.space.query
    size = space.length(mothers)
    share = now.step * now.rng.uniform(*settings.STEP_SPREAD, (mothers.shape[1], 1))
    steps = np.maximum(share * (size + (size == 0)) * (space.normal.scale / query.limits.costs), query.rows.grid.step)
    children = mothers + np.where(space.switches, moves, np.sign(moves) * steps)
    children *= children * mothers >= 0  # A gene that shrinks stops at zero.
    least, most = settings.RESIZING
    resized = np.maximum(np.fmin(size / space.length(children), most), least)
    return space.scaled(children, resized * (1 - settings.SHRINKAGE * now.step))
