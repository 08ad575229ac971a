"""The parts of the genetic algorithm that both variants and both stages use."""

from __future__ import annotations

import numpy as np

from iarc_plugin.query import Query


def pick(population: np.ndarray, which: np.ndarray) -> np.ndarray:
    """For each row, its candidates at `which`."""
    return population[np.arange(len(which))[:, None], which]


def fittest(objective: np.ndarray, count: int) -> np.ndarray:
    """For each row, the positions of the candidates with the least objective, in order."""
    return objective.argsort(axis=1, kind="stable")[:, :count]


def cross(mothers: np.ndarray, fathers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gene from either parent. All rows share the draws, so a row's fate does not depend on its company."""
    return np.where(rng.random(mothers.shape[1:]) < 0.5, mothers, fathers)


def losses(query: Query, values: np.ndarray, wanted: np.ndarray, quick: bool = True) -> np.ndarray:
    """The model's loss for the `wanted` candidates of all rows, in one call; infinite for the others."""
    loss, owner, scorer = np.full(wanted.shape, np.inf), wanted.nonzero()[0], query.aim.scorer
    if len(owner):
        if quick:
            outputs = scorer.quick_outputs(query.rows, values[wanted], owner)
        else:
            outputs = scorer.outputs(query.rows.changed_to(values[wanted], owner))
        loss[wanted] = query.aim.loss(outputs)
    return loss
