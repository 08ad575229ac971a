"""The hidden Markov model of Crabbé and van der Schaar, whose salient cells are known."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.timeseries.networks import Recurrent, trained

MEANS = np.array([[0.1, 1.6, 0.5], [-0.1, -0.4, -1.5]])
TRAINING_SERIES = 800


def simulate(count: int = 1000, steps: int = 200, seed: int = 0) -> tuple[Tensor, Tensor, np.ndarray]:
    """Series, a label for each step, and which cells decided the labels."""
    random = np.random.default_rng(seed)
    states = np.empty((count, steps), dtype=int)
    state, stay = random.integers(2, size=count), np.zeros(count)
    for step in range(steps):
        states[:, step] = state
        stay = (stay + 1) * state
        state = (random.random(count) < np.where(state, 0.95 - stay / 500, 0.05)).astype(int)
    x = random.normal(MEANS[states], np.sqrt(0.8))
    salient = np.arange(3) == states[..., None] + 1
    labels = random.random(states.shape) < 1 / (1 + np.exp(-2 * (x * salient).sum(-1)))
    return torch.tensor(x, dtype=torch.float32), torch.tensor(labels, dtype=torch.long), salient


def experiment(count: int, cache: Path | None, seed: int = 0) -> tuple[nn.Module, Tensor, Tensor, np.ndarray]:
    """The trained classifier, its training series, `count` held-out series and their salient cells."""
    x, labels, salient = simulate(seed=seed)
    model = trained(
        lambda: Recurrent(3, every_step=True),
        x[:TRAINING_SERIES],
        labels[:TRAINING_SERIES],
        epochs=10,
        rate=0.005,
        seed=seed,
        cache=cache and cache / f"hmm-{seed}.pt",
    )
    held_out = slice(TRAINING_SERIES, TRAINING_SERIES + count)
    return model, x[:TRAINING_SERIES], x[held_out], salient[held_out]
