"""The paper's motivating example: in a train of spikes, only the last one's height matters."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

PERIOD, SPIKES = 10, 6
PEAKS = np.arange(SPIKES) * PERIOD + PERIOD // 2


def simulate(count: int, seed: int = 0) -> Tensor:
    """Noisy series whose spikes have height 1, but for a taller last one."""
    random = np.random.default_rng(seed)
    x = random.normal(0, 0.02, (count, PERIOD * SPIKES, 1))
    x[:, PEAKS] += 1
    x[:, PEAKS[-1]] += random.uniform(1, 2, (count, 1))
    return torch.tensor(x, dtype=torch.float32)


def last_height(x: Tensor) -> Tensor:
    """The last spike's height, as long as the rhythm before it is intact. Any spike would do for an earlier one."""
    return x[:, PEAKS[-1], 0] * torch.sigmoid(10 * (x[:, PEAKS[:-1], 0] - 0.6)).prod(1)
