"""The parts of a genetic algorithm that both methods and both stages use."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from iarc_plugin.search.query import Query


class Population(NamedTuple):
    """Each row's candidates, and how they fared."""

    genes: np.ndarray
    cost: np.ndarray
    loss: np.ndarray  # 0 or less where the candidate is valid: lawful, and accepted by the model

    @property
    def valid_cost(self) -> np.ndarray:
        return np.where(self.loss <= 0, self.cost, np.inf)

    def take(self, which: np.ndarray) -> Population:
        return Population(*(pick(part, which) for part in self))

    def least(self, objective: np.ndarray) -> Population:
        """Each row's one candidate with the least objective."""
        return self.take(objective.argmin(axis=1)[:, None])

    def only(self, kept: np.ndarray) -> Population:
        """The same, with all other candidates marked as invalid."""
        return self._replace(loss=np.where(kept, self.loss, np.inf))

    def joined(self, *others: Population) -> Population:
        return Population(*(np.concatenate(parts, axis=1) for parts in zip(self, *others, strict=True)))

    def split(self, counts: list[int]) -> list[Population]:
        """The parts that were joined, given how many candidates each had."""
        genes, cost, loss = self
        return [Population(genes[:, a:b], cost[:, a:b], loss[:, a:b]) for a, b in pairwise(accumulate([0, *counts]))]


def pick(population: np.ndarray, which: np.ndarray) -> np.ndarray:
    """For each row, its candidates at `which`."""
    return population[np.arange(len(which))[:, None], which]


def fittest(objective: np.ndarray, count: int) -> np.ndarray:
    """Selection: for each row, the positions of the candidates with the least objective, in order."""
    return objective.argsort(axis=1, kind="stable")[:, :count]


def cross(mothers: np.ndarray, fathers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gene from either parent. All rows share the draws, so a row's fate does not depend on its company."""
    return np.where(rng.random(mothers.shape[1:]) < 0.5, mothers, fathers)


def one_of(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask of one gene of each candidate, likelier where its odds are high; of none where all odds are zero."""
    drawn = odds * rng.random(odds.shape[1:])
    return (drawn == drawn.max(axis=-1, keepdims=True)) & (drawn > 0)


def model_loss(query: Query, values: np.ndarray, wanted: np.ndarray, shortcut: bool = True) -> np.ndarray:
    """The first term of eq. 1, 7 and 12, for the `wanted` candidates of all rows at once; infinite for the others."""
    loss, owner, scorer = np.full(wanted.shape, np.inf), wanted.nonzero()[0], query.aim.scorer
    if len(owner):
        if shortcut or scorer.batch_dependent:
            outputs = scorer.quick_outputs(query.rows, values[wanted], owner)
        else:
            outputs = scorer.outputs(query.rows.changed_to(values[wanted], owner))
        loss[wanted] = query.aim.loss(outputs)
    return loss
