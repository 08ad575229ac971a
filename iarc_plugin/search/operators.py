"""How a generation breeds.

An operator takes the `Generation` and a count, and returns that many children for each row, as genes. To add one,
write it here and list it in `OPERATORS`; `benchmarks/operators.py` then shows what it is worth.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iarc_plugin.search import settings
from iarc_plugin.search.genetic import one_of
from iarc_plugin.search.seeds import Hints
from iarc_plugin.search.space import Space


@dataclass(frozen=True)
class Generation:
    """What an operator may draw on. Arrays hold genes, as (row, candidate, feature)."""

    space: Space
    hints: Hints
    parents: np.ndarray  # the fittest first, each scaled to where it should meet the model's boundary
    step: float  # about the share of a parent that a child changes
    rng: np.random.Generator  # All rows share its draws, so their shape must not depend on the rows.

    def mothers(self, count: int) -> np.ndarray:
        """Parents drawn at random, the fitter ones more often."""
        places = self.rng.random(count) ** settings.SELECTION_PRESSURE * self.parents.shape[1]
        return self.parents[:, places.astype(int)]

    def steps(self, count: int) -> np.ndarray:
        """A step for each child, so that siblings differ."""
        return self.step * self.rng.uniform(*settings.STEP_SPREAD, (count, 1))


def crossover(now: Generation, count: int) -> np.ndarray:
    """Children on the line through a mother and a father. It is the only way for a candidate to gain a gene.

    The fittest parent is crossed with each other parent twice: halfway to him, and as far away from him. The remaining
    fathers are probes, each of which has one gene that the mother lacks, and is scaled to her length.
    """
    space, fittest, others = now.space, now.parents[:, :1], now.parents[:, 1:]
    children = [_on_line(space, fittest, others, share) for share in (0.5, -0.5)]

    remaining = count - 2 * others.shape[1]
    mothers, steps = now.mothers(remaining), now.steps(remaining)
    probes = now.hints.moves * one_of((mothers == 0) * now.hints.merit, now.rng)
    probes = space.scaled(probes, _length_or_one(space, mothers) / _length_or_one(space, probes))
    return np.concatenate([*children, _on_line(space, mothers, probes, steps / (1 + steps))], axis=1)


def mutation(now: Generation, count: int) -> np.ndarray:
    """One of a parent's genes grows or shrinks, and her other genes make up for that.

    She lies on the model's boundary, so only a child of about her length can be both valid and cheaper.
    """
    space, mothers = now.space, now.mothers(count)
    length, grows = space.length(mothers), np.arange(count)[:, None] % 2 == 0
    chosen = one_of((mothers != 0) & ~(space.switches & grows), now.rng)  # A switch can only be turned off.
    steps = np.maximum(now.steps(count) * length * space.normal.scale / space.costs, space.grid.step)
    sizes = np.maximum(np.abs(mothers) + np.where(grows, steps, -steps), 0)
    children = np.where(chosen, np.copysign(sizes, mothers) * ~space.switches, mothers)

    of_switches = space.length(children * space.switches)  # Scaling leaves this part of the length as it is.
    share = (length - of_switches) / (space.length(children) - of_switches)
    return space.scaled(children, within_resizing(share) * (1 - settings.SHRINKAGE * now.step))


# Each operator, and how many children it has in a generation.
OPERATORS: dict[Callable[[Generation, int], np.ndarray], int] = {crossover: 23, mutation: 12}


def within_resizing(share: np.ndarray) -> np.ndarray:
    """The share by which a candidate may be scaled. NaN counts as the most."""
    least, most = settings.RESIZING
    return np.maximum(np.fmin(share, most), least)


def _on_line(space: Space, mothers: np.ndarray, fathers: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """The genes that lie `share` of the way from each mother to each father.

    Both lie near the model's boundary, and so such a child does too. A child that took each gene from either parent
    would lie well off it, as the genes of an answer make up for each other.
    """
    numbers = mothers + share * (fathers - mothers)
    numbers *= numbers * (mothers + fathers) > 0  # A gene that shrinks stops at zero.
    # A switch has no halfway. The child keeps its mother's, and on the way to its father it gains his.
    return np.where(space.switches, np.where((mothers == 0) & (share > 0), fathers, mothers), numbers)


def _length_or_one(space: Space, genes: np.ndarray) -> np.ndarray:
    """Their length; for a candidate with no genes, one standard deviation."""
    length = space.length(genes)
    return np.where(length > 0, length, 1.0)
