"""Masks over a learned perturbation (Enguehard 2023) and over a fixed one (Crabbé and van der Schaar 2021)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from iarc_plugin.report.status import EMPTY, FOUND, FULL
from iarc_plugin.timeseries.masks import perturbations
from iarc_plugin.timeseries.masks.classes import deciding_cells, missing_cells
from iarc_plugin.timeseries.masks.contributions import (
    by_gradient,
    by_trials,
    errors_of_first,
    gradients_miss,
    ranks,
)
from iarc_plugin.timeseries.masks.descent import descend
from iarc_plugin.timeseries.masks.explainer import Batch, Saliency, SeriesExplainer, require_at_least, require_one_of
from iarc_plugin.timeseries.masks.game import ERROR_WEIGHT, GAMES, LOSSES, Game, mean, peak
from iarc_plugin.timeseries.masks.patterns import Patterns
from iarc_plugin.timeseries.panel import Panel

HALF, NEARLY_WHOLE = 0.5, 0.95
NOTABLE, VANISHED = 0.1, 0.02  # Of the largest contribution in a series; of a cell's own contribution when whole.
FAINT = 0.05  # A mask with no cell above this is empty.
TIE_BREAK = 1e-5  # Small enough to change nothing but the order of equal cells.
MASK_SIZES = 64  # How many sizes of mask are tried where there are no gradients.
FIT_WEIGHT, AREA_WEIGHT = 5, 20  # DynaMask's weights on the error and on missing its area.
AREA_DELAY = 0.2  # The area counts only after this share of the run, so that the model, not chance, fills it.
TINY = 1e-9


class ExtremalMask(SeriesExplainer):
    """Learns the smallest mask that explains the output, over a replacement that is learned from the series.

    Parameters
    ----------
    perturbation : what replaces a masked cell. "patterns" is what the cell's repeats in time and its peers read, as
        learned in `fit`, and otherwise the baseline. "zero" is the baseline. "bigru" and "gru" are the paper's
        networks, which are trained with the mask, as is a module from standardised (1, time, feature) to that shape.
    game : "preservation" keeps few cells and the same output; "deletion" removes few and loses it.
    loss : "squared", or "cross-entropy" for logits.
    mask_penalty, perturbation_penalty : the paper's two lambdas. The second holds a network near the baseline.
    steps, learning_rate : of Adam, whose rate decays to 0. A step costs one pass through the model.
    sharpness : pushes undecided cells towards 0 or 1 without changing their order; 1 leaves the mask as learned.

    The other parameters are those of `SeriesExplainer`.

    Examples
    --------
    >>> x = torch.randn(4, 30, 3, generator=torch.Generator().manual_seed(0))
    >>> result = ExtremalMask(lambda x: x[:, 10:15, 1]).explain(x)
    >>> result.sensors.idxmax(axis=1).tolist()
    [1, 1, 1, 1]
    """

    def __init__(
        self,
        model: Any,
        random_state: int | None = 0,
        *,
        perturbation: str | nn.Module = "patterns",
        game: str = "preservation",
        loss: str = "squared",
        mask_penalty: float = 1.0,
        perturbation_penalty: float = 1.0,
        steps: int = 14,
        learning_rate: float = 0.3,
        sharpness: float = 6.0,
        baseline: Any = None,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(model, random_state, baseline=baseline, batch_size=batch_size)
        self.perturbation = perturbation
        self.game = game
        self.loss = loss
        self.mask_penalty = mask_penalty
        self.perturbation_penalty = perturbation_penalty
        self.steps = steps
        self.learning_rate = learning_rate
        self.sharpness = sharpness

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.perturbation, nn.Module):
            require_one_of(perturbations.LEARNED, perturbation=self.perturbation)
        require_one_of(GAMES, game=self.game)
        require_one_of(LOSSES, loss=self.loss)
        require_at_least(0, mask_penalty=self.mask_penalty, perturbation_penalty=self.perturbation_penalty)
        require_at_least(TINY, learning_rate=self.learning_rate)
        require_at_least(1, steps=self.steps, sharpness=self.sharpness)

    def _learn(self, standard: Panel) -> Patterns | None:
        return Patterns.learn(standard.values) if self.perturbation == "patterns" else None

    def _saliency(self, batch: Batch) -> Saliency:
        x, blank = batch.x, torch.zeros_like(batch.x)
        if self.perturbation == "patterns" and batch.patterns:
            blank = perturbations.from_patterns(batch.patterns, batch.model, x)
        game = Game(batch.model, x, blank, self.game, self.loss).with_contrast(batch.extremes)
        halved, whole = by_gradient(game, HALF), by_gradient(game, NEARLY_WHOLE)
        mask, order, replacement = torch.zeros_like(x), ranks(halved + whole), game.blank.clone()

        needs_trials = gradients_miss(game, halved.abs() + whole.abs())
        if (game.responds & ~needs_trials).any():
            mask, replacement = self._descend(game, self._first_mask(halved, whole))
            if game.has_classes:
                mask, order = self._hold_the_class(game, mask, order)
        for position in torch.where(needs_trials)[0].tolist():
            alone = game.alone(position)
            order[position], replacement[position] = ranks(by_trials(alone, batch.seed))[0], game.blank[position]
            mask[position] = order[position] < self._best_size(alone, order[position])
        return Saliency(_sharpened(mask, order, self.sharpness), _states(mask, game), replacement)

    def _first_mask(self, halved: Tensor, whole: Tensor) -> Tensor:
        """The paper starts at a half, but half of a spike may lie under a threshold, where it has no gradient."""
        if self.game == "deletion":
            return torch.full_like(whole, 1 - NEARLY_WHOLE)
        halved, whole = (cells.abs() / peak(cells)[:, None, None].clamp(min=TINY) for cells in (halved, whole))
        return torch.where((whole > NOTABLE) & (halved < VANISHED * whole), NEARLY_WHOLE, HALF).to(whole)

    def _descend(self, game: Game, start: Tensor) -> tuple[Tensor, Tensor]:
        """The mask that minimises eq. 7, and the replacement that goes with it."""
        network = perturbations.joint_network(self.perturbation, game.x)
        weights = [] if network is None else [weight for weight in network.parameters() if weight.requires_grad]

        def replacement() -> Tensor:
            return game.blank if network is None else network(game.x)

        def objective(mask: Tensor, _: float) -> Tensor:
            stand_in = replacement()
            error = game.steepened_error(perturbations.blend(game.x, game.kept(mask), stand_in))
            penalty = self.mask_penalty * mean(mask) + self.perturbation_penalty * mean(stand_in.abs())
            return ERROR_WEIGHT * error + penalty

        return descend(objective, start, self.steps, self.learning_rate, weights), replacement().detach().clone()

    def _hold_the_class(self, game: Game, mask: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        """Raise the cells that the top class needs to the top of the mask, and put those that decide it first."""
        top = peak(mask)[:, None, None]
        is_decided, needed, by_lead = deciding_cells(game)
        if self.game == "preservation":
            needed |= missing_cells(game, needed | (mask > HALF * top))
        return torch.where(needed, top, mask), torch.where(is_decided[:, None, None], by_lead, order)

    def _best_size(self, game: Game, order: Tensor) -> Tensor:
        """For a game of one series: the number of cells, taken in this order, that minimises eq. 6."""
        sizes = torch.logspace(0, math.log10(order.numel()), MASK_SIZES, device=order.device).round().unique()
        sizes = torch.cat([sizes.new_zeros(1), sizes[:-1]])  # The full mask has no error, but it would say nothing.
        costs = ERROR_WEIGHT * errors_of_first(game, order, sizes) + self.mask_penalty * sizes / order.numel()
        return sizes[costs.argmin()]


class DynaMask(SeriesExplainer):
    """Learns a mask of a given area over a fixed, local perturbation.

    Parameters
    ----------
    perturbation : "gaussian-blur" of width up to `sigma`, or "moving-average" or "past-moving-average" over `window`
        steps a side.
    areas : the shares of cells to try. A series gets the smallest whose relative error is within `tolerance`, or else
        the best.
    smoothness : the penalty on a mask that flickers in time.
    steps, learning_rate : of Adam, for each area.

    The other parameters are those of `ExtremalMask`.
    """

    def __init__(
        self,
        model: Any,
        random_state: int | None = 0,
        *,
        perturbation: str = "gaussian-blur",
        game: str = "preservation",
        loss: str = "squared",
        areas: Sequence[float] = (0.02, 0.05, 0.15, 0.35),
        tolerance: float = 0.05,
        window: int = 5,
        sigma: float = 2.0,
        smoothness: float = 0.1,
        steps: int = 40,
        learning_rate: float = 0.1,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(model, random_state, batch_size=batch_size)
        self.perturbation = perturbation
        self.game = game
        self.loss = loss
        self.areas = areas
        self.tolerance = tolerance
        self.window = window
        self.sigma = sigma
        self.smoothness = smoothness
        self.steps = steps
        self.learning_rate = learning_rate

    def _check_settings(self) -> None:
        super()._check_settings()
        require_one_of(perturbations.FIXED, perturbation=self.perturbation)
        require_one_of(GAMES, game=self.game)
        require_one_of(LOSSES, loss=self.loss)
        require_at_least(0, tolerance=self.tolerance, smoothness=self.smoothness)
        require_at_least(TINY, sigma=self.sigma, learning_rate=self.learning_rate)
        require_at_least(1, steps=self.steps, window=self.window)
        if not isinstance(self.areas, Sequence) or not self.areas or not all(0 < area < 1 for area in self.areas):
            raise ValueError(f"areas must be a list of shares between 0 and 1, not {self.areas!r}")

    def _saliency(self, batch: Batch) -> Saliency:
        x = batch.x
        game = Game(batch.model, x, self._perturbed(x, torch.zeros_like(x)), self.game, self.loss)
        halved, whole = by_gradient(game, HALF), by_gradient(game, NEARLY_WHOLE)
        order, needs_trials = ranks(halved + whole), gradients_miss(game, halved.abs() + whole.abs())
        for position in torch.where(needs_trials)[0].tolist():
            order[position] = ranks(by_trials(game.alone(position), batch.seed))[0]

        best, least = torch.zeros_like(x), torch.full_like(game.scale, torch.inf)
        for area in sorted(self.areas):
            size = max(1, round(area * x[0].numel()))
            mask = (order < size).to(x)
            if (by_descent := game.responds & ~needs_trials).any():
                mask[by_descent] = self._descend(game, size, order)[by_descent]
            with torch.no_grad():
                error = game.error(self._perturbed(x, game.kept(mask)))
            better = (least > self.tolerance) & (error < least)
            best[better], least[better] = mask[better], error[better]
            if (least <= self.tolerance).all():
                break
        return Saliency(_sharpened(best, order), _states(best, game), game.blank)

    def _perturbed(self, x: Tensor, kept: Tensor) -> Tensor:
        return perturbations.fixed(self.perturbation, x, kept, self.window, self.sigma)

    def _descend(self, game: Game, size: int, order: Tensor) -> Tensor:
        """The best mask of about `size` cells. Of cells that it holds equally, those first in `order` fill the area."""
        x, by_order = game.x, order.flatten(1).argsort(1)
        ideal = (torch.arange(x[0].numel(), device=x.device) < size).to(x)

        def objective(mask: Tensor, progress: float) -> Tensor:
            misfit = mean((mask.flatten(1).gather(1, by_order).sort(descending=True, stable=True).values - ideal) ** 2)
            flicker = mean(mask.diff(dim=1, prepend=mask[:, :1]).abs())
            error = game.steepened_error(self._perturbed(x, game.kept(mask)))
            area_weight = AREA_WEIGHT * max(0, progress - AREA_DELAY) ** 2
            return FIT_WEIGHT * error + area_weight * misfit + self.smoothness * flicker

        return descend(objective, torch.full_like(x, HALF), self.steps, self.learning_rate)


def _sharpened(mask: Tensor, order: Tensor, sharpness: float = 1) -> Tensor:
    """The mask relative to its highest cell, with its odds raised to the power `sharpness` and its ties in `order`."""
    mask, order = mask.cpu().double(), order.cpu().double()
    mask = mask / peak(mask)[:, None, None].clamp(min=TINY)
    return torch.lerp((sharpness * mask.logit()).sigmoid(), 1 - (order + 1) / order[0].numel(), TIE_BREAK)


def _states(mask: Tensor, game: Game) -> list[str]:
    empty, full = (peak(mask) < FAINT) | ~game.responds, mask.flatten(1).amin(1) > HALF
    return [EMPTY if none else FULL if every else FOUND for none, every in zip(empty, full, strict=True)]
