"""Projected gradient descent on a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from iarc_plugin.timeseries.masks.network import require_finite_gradient

NETWORK_RATE = 0.02  # Adam's rate for a network that is trained together with the mask.
BETAS = 0.7, 0.95  # Adam's memories are short, because a whole run is a few dozen steps.


def descend(
    objective: Callable[[Tensor, float], Tensor], start: Tensor, steps: int, rate: float, weights: Sequence[Tensor] = ()
) -> Tensor:
    """The mask that minimises `objective(mask, progress)`, which is one loss a series. `weights` are trained too."""
    mask = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([{"params": [mask]}, {"params": weights, "lr": NETWORK_RATE}], rate, BETAS)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps):
        # Summing over series keeps them independent; each cell's penalty then has a slope near 1.
        loss = objective(mask, step / steps).sum() * mask[0].numel()
        slope, *others = torch.autograd.grad(loss, [mask, *weights], materialize_grads=True)
        require_finite_gradient(slope)
        # Without asinh Adam would remember one huge gradient all run long, and the penalty could not undo its step.
        for variable, gradient in zip([mask, *weights], [slope.asinh(), *others], strict=True):
            variable.grad = gradient
        optimiser.step()
        schedule.step()
        mask.detach().clamp_(0, 1)
    return mask.detach()
