"""What a mask must achieve, as an error that is free of the scale of the model's output."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

GAMES = ("preservation", "deletion")
LOSSES = ("squared", "cross-entropy")
ERROR_WEIGHT = 3  # Losing the whole answer costs as much as this many full masks.

Function = Callable[[Tensor], Tensor]


def mean(values: Tensor) -> Tensor:
    """One mean a series."""
    return values.flatten(1).mean(1)


def peak(values: Tensor) -> Tensor:
    """The largest size in each series."""
    return values.abs().flatten(1).amax(1)


class Game:
    """How far a mask is from its goal: 0 on reaching it, and about 1 for the empty mask.

    Preservation keeps the masked cells of `x`, takes the others from `blank`, and wants the model's answer unchanged.
    Deletion removes the masked cells and wants the answer for `blank`. Either way, a high mask marks a cell that
    matters. A game of one series can score a whole batch of its perturbed copies.
    """

    def __init__(
        self, model: Function, x: Tensor, blank: Tensor, name: str = "preservation", loss: str = "squared"
    ) -> None:
        self.model, self.x, self.blank, self.name, self.loss = model, x, blank, name, loss
        # Removing everything may restore the answer by chance, so two halves help to measure the scale.
        half = _random_half(x)
        with torch.no_grad():
            self.whole, self.nothing = model(x), model(blank)
            halves = [model(torch.where(half, x, blank)), model(torch.where(half, blank, x))]
        self.goal, start = (self.whole, self.nothing) if name == "preservation" else (self.nothing, self.whole)
        reach = torch.stack([peak(other - self.goal) for other in (start, *halves)]).amax(0)
        self.responds = reach > 0
        self.reach = torch.where(self.responds, reach, 1)
        scale = torch.maximum(self._distance(start), (self._distance(halves[0]) + self._distance(halves[1])) / 2)
        self.scale = torch.where(scale > 0, scale, 1)
        self.error_of_none = self._distance(start) / self.scale

    @property
    def has_classes(self) -> bool:
        """Whether each series has one row of several outputs, as a classifier's has."""
        return self.whole.ndim == 2 and self.whole.shape[1] > 1

    def with_contrast(self, extremes: Tensor | None) -> Game:
        """This game, with another blank for each series that a classifier can hardly tell from its own.

        A quiet series is in the baseline's class because it is quiet, which shows only beside a loud one. So the lowest
        and the highest usual values, the two rows of `extremes`, and a mix of them are tried, for the furthest answer.
        """
        is_quiet = ERROR_WEIGHT * self.error_of_none < 1  # The empty mask costs less than the full one.
        if extremes is None or not self.has_classes or not is_quiet.any():
            return self
        low, high = (bound.expand_as(self.x) for bound in extremes)
        loud = torch.stack([high, low, torch.where(_random_half(self.x), low, high)])
        with torch.no_grad():
            best = torch.stack([peak(self.model(blank) - self.whole) for blank in loud]).argmax(0)
        blank = torch.where(is_quiet[:, None, None], loud[best, range(len(best))], self.blank)
        return Game(self.model, self.x, blank, self.name, self.loss)

    def alone(self, position: int) -> Game:
        """The same game for one of the series."""
        return Game(self.model, self.x[[position]], self.blank[[position]], self.name, self.loss)

    def kept(self, mask: Tensor) -> Tensor:
        """How much of each cell the model sees."""
        return mask if self.name == "preservation" else 1 - mask

    def error(self, perturbed: Tensor) -> Tensor:
        return self._distance(self.model(perturbed)) / self.scale

    def error_of_cells(self, chosen: Tensor) -> Tensor:
        """The error of a mask of booleans. The model sees no blend, so codes and counts stay valid."""
        with torch.no_grad():
            return self.error(torch.where(chosen if self.name == "preservation" else ~chosen, self.x, self.blank))

    def steepened_error(self, perturbed: Tensor) -> Tensor:
        """A stand-in for `error` to differentiate: it has the same slope, but steeper where the model has saturated.

        The full mask has no error, so a convex error is at least steep enough to fall to 0 on the way there. That of
        a confident sigmoid is not, and the penalty would empty the mask unopposed.
        """
        point = perturbed.detach().requires_grad_()
        error = self.error(point)
        (slope,) = torch.autograd.grad(error.sum(), point)
        way = point.detach() - (self.x if self.name == "preservation" else self.blank)
        steepest = peak(slope)[:, None, None]
        direction = torch.where(steepest == 0, way, slope / steepest)
        enough = error.detach()[:, None, None] / (direction * way).abs().sum((1, 2), keepdim=True).clamp(min=1e-6)
        return (perturbed * direction * torch.maximum(steepest, enough)).sum((1, 2))

    def progress(self, perturbed: Tensor) -> Tensor:
        """One number a series, which grows as the outputs move from those of `blank` towards those of `x`.

        `perturbed` may stack several copies of the batch, as Captum does.
        """
        shift = (self.whole - self.nothing).flatten(1)
        direction = torch.where(shift.any(1, keepdim=True), shift.sign(), 1) / self.reach[:, None]
        return (self.model(perturbed).flatten(1) * direction.repeat(len(perturbed) // len(shift), 1)).sum(1)

    def _distance(self, output: Tensor) -> Tensor:
        if self.loss == "squared":
            return mean(((output - self.goal).flatten(1) / self.reach[:, None]) ** 2)
        # This is the cross-entropy less its floor, the goal's own entropy.
        goal = _log_probabilities(self.goal)
        return mean(goal.exp() * (goal - _log_probabilities(output)))


def _random_half(x: Tensor) -> Tensor:
    """Half of the cells of a series: the same half for every series of that shape."""
    return (torch.rand(x.shape[1:], generator=torch.Generator().manual_seed(0)) < 0.5).to(x.device)


def _log_probabilities(logits: Tensor) -> Tensor:
    """Classes lie on the last axis; a single logit stands for the second of two."""
    return (torch.cat([torch.zeros_like(logits), logits], dim=-1) if logits.shape[-1] == 1 else logits).log_softmax(-1)
