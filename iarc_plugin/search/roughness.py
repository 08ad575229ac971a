"""How far a classifier is from linear near its boundary. The rougher it is, the more retraining moves that boundary."""

from __future__ import annotations

import numpy as np

from iarc_plugin.models import Goal, Scorer
from iarc_plugin.models.quiet import quietly

PLACES, FEW_PLACES = 300, 20  # few, where each costs a call of the model
STRIDE = 0.4  # of the way to another row
SURE = 6.0  # log odds. A forest that is quite sure has endless ones.


def roughness(scorer: Scorer, goal: Goal, dummies: list[np.ndarray], seed: int) -> float:
    """The root mean square of second differences of the log odds, over small parallelograms near the boundary."""
    sample, rng, sample_loss = scorer.table.sample, np.random.default_rng(seed), goal.loss(scorer.sample_outputs)
    refused, accepted = np.flatnonzero(sample_loss > 0), np.flatnonzero(sample_loss <= 0)
    if not (len(refused) and len(accepted)):
        return 0.0

    def draws(count: int) -> np.ndarray:
        """Uniform, and the same for all the dummies of one category."""
        drawn = rng.random((count, sample.values.shape[1]))
        for group in dummies:
            drawn[:, group] = drawn[:, group[:1]]
        return drawn

    def loss(values: np.ndarray) -> np.ndarray:
        with quietly():
            return goal.loss(scorer.quick_outputs(sample, values, owner)).clip(-SURE, SURE)

    count = 2 * (FEW_PLACES if scorer.batch_dependent and scorer.shortcut is None else PLACES)
    owner = rng.choice(refused, count)
    start = np.where(draws(count) < 0.5, sample.values[owner], sample.values[rng.choice(accepted, count)])
    start_loss = loss(start)
    near = np.argsort(np.abs(start_loss).round(6), kind="stable")[: count // 2]
    start, start_loss, owner = start[near], start_loss[near], owner[near]

    other, shares = rng.choice(sample.values, len(near)), draws(len(near))
    slides = ~scorer.table.discrete & np.isfinite(start) & np.isfinite(other)
    end = np.where(draws(len(near)) < STRIDE / 2, other, start)
    end = np.where(slides, sample.grid.snap(start + STRIDE * (other - start)), end)
    left = np.where(slides, sample.grid.snap(start + shares * (end - start)), np.where(shares < 0.5, start, end))
    right = np.where(slides, sample.grid.snap(start + end - left), np.where(shares < 0.5, end, start))
    bends = (start_loss + loss(end) - loss(left) - loss(right)) / 2
    return round(float(np.sqrt(np.mean(np.nan_to_num(bends) ** 2))), 2)
