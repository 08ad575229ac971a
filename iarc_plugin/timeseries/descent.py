"""The search that both masks share: a loss free of the output's scale, and projected gradient descent on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from iarc_plugin.status import EMPTY, FOUND, FULL
from iarc_plugin.timeseries.network import NO_GRADIENTS

GAMES = ("preservation", "deletion")
LOSSES = ("squared", "cross-entropy")
NETWORK_RATE = 0.02
BETAS = 0.7, 0.95  # Adam's memories are short, because a whole run is a few dozen steps.
TIE_BREAK = 1e-5
NEARLY_WHOLE = 0.95


def mean(values: Tensor) -> Tensor:
    """One mean a series."""
    return values.flatten(1).mean(1)


class Game:
    """How far a mask is from its goal: 0 on reaching it, and about 1 for the empty mask, whatever the output's scale.

    Preservation keeps the masked cells and wants the model's answer unchanged. Deletion removes them and wants the
    answer that the model gives with everything removed. Either way, a high mask marks a cell that matters.
    """

    def __init__(self, model: Callable[[Tensor], Tensor], x: Tensor, blank: Tensor, name: str, loss: str) -> None:
        self.model, self.name, self.loss = model, name, loss
        # Removing everything may restore the answer by chance, so two halves help to measure the scale.
        half = (torch.rand(x.shape[1:]) < 0.5).to(x.device)
        with torch.no_grad():
            whole, nothing = model(x), model(blank)
            halves = [model(torch.where(half, x, blank)), model(torch.where(half, blank, x))]
        self.goal, start = (whole, nothing) if name == "preservation" else (nothing, whole)
        reach = torch.stack([(other - self.goal).abs().flatten(1).amax(1) for other in (start, *halves)]).amax(0)
        self.responds = reach > 0
        self.reach = torch.where(self.responds, reach, 1).reshape(-1, *[1] * (whole.ndim - 1))
        scale = torch.maximum(self._distance(start), (self._distance(halves[0]) + self._distance(halves[1])) / 2)
        self.scale = torch.where(scale > 0, scale, 1)
        self.solution = x if name == "preservation" else blank
        self.has_slope = torch.zeros_like(self.responds)

    def kept(self, mask: Tensor) -> Tensor:
        return mask if self.name == "preservation" else 1 - mask

    def first_mask(self, x: Tensor) -> Tensor:
        """The paper starts at a half, but half of a spike may lie under a threshold, where it has no gradient."""
        if self.name == "deletion":
            return torch.full_like(x, 1 - NEARLY_WHOLE)
        half, whole = (self._influence(share * x) for share in (0.5, NEARLY_WHOLE))
        return torch.where((whole > 0.1) & (half < 0.02 * whole), NEARLY_WHOLE, 0.5)

    def error(self, perturbed: Tensor) -> Tensor:
        return self._distance(self.model(perturbed)) / self.scale

    def descent(self, perturbed: Tensor) -> Tensor:
        """A stand-in for `error` to differentiate: the same slope, but steepened where the model has saturated.

        The error is 0 at `solution`, so a convex one is at least steep enough to get there. A confident sigmoid is
        not, and the penalty would empty the mask unopposed.
        """
        point = perturbed.detach().requires_grad_()
        error = self.error(point)
        (slope,) = torch.autograd.grad(error.sum(), point)
        way = point.detach() - self.solution
        steepest = slope.abs().amax((1, 2), keepdim=True)
        self.has_slope |= steepest.flatten() > 0
        direction = torch.where(steepest == 0, way, slope / steepest)
        enough = error.detach()[:, None, None] / (direction * way).abs().sum((1, 2), keepdim=True).clamp(min=1e-6)
        return (perturbed * direction * torch.maximum(steepest, enough)).sum((1, 2))

    def _influence(self, point: Tensor) -> Tensor:
        """Each cell's share in the error's slope, relative to the largest."""
        (slope,) = torch.autograd.grad(self.error(point.requires_grad_()).sum(), point)
        influence = (slope * point.detach()).abs()
        return (influence / influence.amax((1, 2), keepdim=True)).nan_to_num()

    def _distance(self, output: Tensor) -> Tensor:
        if self.loss == "squared":
            return mean(((output - self.goal) / self.reach) ** 2)
        # Cross-entropy less its floor, the goal's own entropy.
        goal = log_probabilities(self.goal)
        return mean(goal.exp() * (goal - log_probabilities(output)))


def log_probabilities(logits: Tensor) -> Tensor:
    """Classes lie on the last axis; a single logit stands for the second of two."""
    return (torch.cat([torch.zeros_like(logits), logits], dim=-1) if logits.shape[-1] == 1 else logits).log_softmax(-1)


@dataclass(frozen=True)
class Mask:
    """A finished mask, and for each cell a number in [0, 1] that orders those which clamping left tied."""

    values: Tensor
    ties: Tensor

    def saliency(self, sharpness: float = 1) -> Tensor:
        """The mask relative to its highest cell, with its odds raised to the power `sharpness`."""
        values = self.values.cpu().double()
        values = values / values.amax((1, 2), keepdim=True).clamp(min=1e-9)
        return torch.lerp((sharpness * values.logit()).sigmoid(), self.ties.cpu().double(), TIE_BREAK)

    def states(self, game: Game) -> list[str]:
        if game.responds.any() and not game.has_slope.any():
            raise ValueError(NO_GRADIENTS)
        cells = self.values.flatten(1)
        empty, full = (cells.amax(1) < 0.05) | ~(game.responds & game.has_slope), cells.amin(1) > 0.5
        return [EMPTY if none else FULL if every else FOUND for none, every in zip(empty, full, strict=True)]


def descend(
    objective: Callable[[Tensor, float], Tensor],
    x: Tensor,
    weights: Sequence[Tensor],
    steps: int,
    rate: float,
    start: Tensor | float = 0.5,
) -> Mask:
    """Minimise `objective(mask, progress)`, one loss a series, over the mask and the network's weights."""
    mask = (torch.zeros_like(x) + start).requires_grad_()
    optimiser = torch.optim.Adam([{"params": [mask]}, {"params": weights, "lr": NETWORK_RATE}], rate, BETAS)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    history, pull = torch.zeros_like(x), torch.zeros_like(x)
    for step in range(steps):
        # Summing over series keeps them independent; each cell's penalty then has a slope near 1.
        loss = objective(mask, step / steps).sum() * x[0].numel()
        slope, *others = torch.autograd.grad(loss, [mask, *weights], materialize_grads=True)
        if not slope.isfinite().all():
            raise ValueError("The model's gradient is NaN or infinite; look for a root, log or norm of zero in it")
        # Without asinh Adam would remember one huge gradient all run long, and the penalty could not undo its step.
        for variable, gradient in zip([mask, *weights], [slope.asinh(), *others], strict=True):
            variable.grad = gradient
        optimiser.step()
        schedule.step()
        history += mask.detach().clamp_(0, 1) / steps
        pull -= slope / steps
    pull = pull.asinh() - pull.asinh().amin((1, 2), keepdim=True)
    return Mask(mask.detach(), 0.2 * history + 0.8 * pull / pull.amax((1, 2), keepdim=True).clamp(min=1e-9))
