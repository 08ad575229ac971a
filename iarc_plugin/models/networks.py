"""PyTorch modules as functions of a table. The user has imported torch if they have one, so this need not."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


def is_network(function: object) -> bool:
    """Whether `function` is a `torch.nn.Module`."""
    return "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module)


def run(network: Any, batch: Any) -> Any:
    """The module's output for a table of numbers, in the dtype and on the device of its weights."""
    torch = sys.modules["torch"]
    like = next(network.parameters(), torch.empty(0))
    # In training mode, dropout would make scores random, and batch norm would learn from the candidates.
    training = [module for module in network.modules() if module.training]
    try:
        for module in training:
            module.training = False
        with torch.no_grad():
            return network(like.new_tensor(np.array(batch, dtype=float, order="C")))
    finally:
        for module in training:
            module.training = True
