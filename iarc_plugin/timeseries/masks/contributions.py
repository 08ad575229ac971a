"""What each cell adds to the model's answer: read from its gradients or, where those show nothing, from trials."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from iarc_plugin.timeseries.masks.game import Function, Game, peak
from iarc_plugin.timeseries.masks.network import require_finite_gradient

NEGLIGIBLE = 0.01  # Of the output's whole range in a game.
MOST_STRETCHES, ORDERS = 256, 4  # Each order is tried both ways, so a series costs about 2,000 predictions.


def value_and_slope(function: Function, point: Tensor) -> tuple[Tensor, Tensor]:
    """One number a series and its gradient, which is zero for a function that has none."""
    point = point.detach().requires_grad_()
    value = function(point)
    if not value.requires_grad:
        return value, torch.zeros_like(point)
    (slope,) = torch.autograd.grad(value.sum(), point, materialize_grads=True)
    require_finite_gradient(slope)
    return value.detach(), slope


def by_gradient(game: Game, share: float) -> Tensor:
    """Each cell's contribution, going by the gradient at `share` of the way from the blank to the series."""
    return value_and_slope(game.progress, torch.lerp(game.blank, game.x, share))[1] * (game.x - game.blank)


def gradients_miss(game: Game, contributions: Tensor) -> Tensor:
    """For each series, whether the answer depends on a feature that has no gradient, such as an embedded code."""
    silent = ~contributions.any(1, keepdim=True)
    if not silent.any():
        return torch.zeros_like(game.responds)
    with torch.no_grad():
        shift = peak(game.model(torch.where(silent, game.blank, game.x)) - game.whole)
    return game.responds & ((shift > NEGLIGIBLE * game.reach) | silent.flatten(1).all(1))


def by_trials(game: Game, seed: int) -> Tensor:
    """Sampled Shapley values for a game of one series: how far the error falls when a cell joins the mask.

    Cells join in random orders. In a long series they join as short stretches, cut at other steps for each order.
    """
    _, steps, features = game.x.shape
    length = min(steps, math.ceil(steps * features / MOST_STRETCHES))
    random, total = torch.Generator().manual_seed(seed), torch.zeros_like(game.x)
    for order in range(ORDERS):
        piece = (torch.arange(steps) + order * length // ORDERS) // length
        count = (int(piece[-1]) + 1) * features
        turn = torch.randperm(count, generator=random).view(-1, features)[piece].to(game.x.device)
        for joins in (turn, count - 1 - turn):
            # The root of a squared error is linear in an additive model, which then needs only one order.
            errors = errors_of_first(game, joins, torch.arange(count + 1)).clamp(min=0).sqrt()
            total -= errors.diff()[joins]
    return torch.where(game.x == game.blank, 0, total)


def errors_of_first(game: Game, turns: Tensor, counts: Tensor) -> Tensor:
    """For a game of one series and each of `counts`, the error of the mask of the cells whose turn comes before it."""
    parts = counts.to(turns.device).split(MOST_STRETCHES + 1)
    return torch.cat([game.error_of_cells(turns < part[:, None, None]) for part in parts])


def ranks(values: Tensor) -> Tensor:
    """Each cell's place in its series, with 0 for the highest value."""
    return values.flatten(1).argsort(dim=1, descending=True, stable=True).argsort(1).view_as(values)
