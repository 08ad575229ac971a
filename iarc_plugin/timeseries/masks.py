"""Masks over a learned perturbation (Enguehard 2023) and over a fixed one (Crabbé and van der Schaar 2021)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from iarc_plugin.timeseries import perturbations
from iarc_plugin.timeseries.descent import GAMES, LOSSES, Game, Mask, descend, mean
from iarc_plugin.timeseries.explainer import Batch, SeriesExplainer, require_at_least, require_one_of

ERROR_WEIGHT = 5  # Losing the whole answer costs this many full masks.


class ExtremalMask(SeriesExplainer):
    """Learns the smallest mask that explains the output, together with what replaces the other cells.

    >>> x = torch.randn(4, 30, 3)
    >>> ExtremalMask(lambda x: x[:, 10:15, 1]).explain(x).saliency.shape
    (4, 30, 3)

    `perturbation` is "bigru", "gru", "zero", or a module from standardised (1, time, feature) to the same shape,
    of which each series trains a copy. `mask_penalty` and `perturbation_penalty` are the paper's two lambdas.
    `sharpness` pushes undecided cells towards 0 or 1 without changing their order; 1 leaves the mask as learned.
    """

    def __init__(
        self,
        model: Callable[..., Any],
        random_state: int = 0,
        *,
        perturbation: str | nn.Module = "bigru",
        game: str = "preservation",
        loss: str = "squared",
        mask_penalty: float = 1.0,
        perturbation_penalty: float = 1.0,
        steps: int = 25,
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
        require_at_least(1e-9, learning_rate=self.learning_rate)
        require_at_least(1, steps=self.steps, sharpness=self.sharpness)

    def _saliency(self, batch: Batch) -> tuple[Tensor, list[str]]:
        x, blank = batch.x, torch.zeros_like(batch.x)
        game = Game(batch.model, x, blank, self.game, self.loss)
        network = perturbations.learned(self.perturbation, x)

        def objective(mask: Tensor, _: float) -> Tensor:  # Eq. 7.
            stand_in = network(x)
            error = game.descent(perturbations.blend(x, game.kept(mask), stand_in))
            penalty = self.mask_penalty * mean(mask) + self.perturbation_penalty * mean(stand_in.abs())
            return ERROR_WEIGHT * error + penalty

        weights = [weight for weight in network.parameters() if weight.requires_grad]
        mask = descend(objective, x, weights, self.steps, self.learning_rate, game.first_mask(x))
        return mask.saliency(self.sharpness), mask.states(game)


class DynaMask(SeriesExplainer):
    """Learns a mask of a given area over a fixed, local perturbation.

    `perturbation` is "moving-average" or "past-moving-average" over `window` steps a side, or "gaussian-blur" of
    width up to `sigma`. Each share of cells in `areas` is tried; a series gets the smallest whose relative error is
    within `tolerance`, or else the best. `smoothness` penalises a mask that flickers in time.
    """

    def __init__(
        self,
        model: Callable[..., Any],
        random_state: int = 0,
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
        require_at_least(1e-9, sigma=self.sigma, learning_rate=self.learning_rate)
        require_at_least(1, steps=self.steps, window=self.window)
        if not isinstance(self.areas, Sequence) or not self.areas or not all(0 < area < 1 for area in self.areas):
            raise ValueError(f"areas must be a list of shares between 0 and 1, not {self.areas!r}")

    def _saliency(self, batch: Batch) -> tuple[Tensor, list[str]]:
        x = batch.x
        blank = self._perturbed(x, torch.zeros_like(x))
        game = Game(batch.model, x, blank, self.game, self.loss)
        best, least = Mask(torch.zeros_like(x), torch.zeros_like(x)), torch.full_like(game.scale, torch.inf)
        for area in sorted(self.areas):
            mask = self._mask_of_area(area, x, game)
            with torch.no_grad():
                error = game.error(self._perturbed(x, game.kept(mask.values)))
            better = (least > self.tolerance) & (error < least)
            best.values[better], best.ties[better], least[better] = (
                mask.values[better],
                mask.ties[better],
                error[better],
            )
            if (least <= self.tolerance).all():
                break
        return best.saliency(), best.states(game)

    def _perturbed(self, x: Tensor, kept: Tensor) -> Tensor:
        return perturbations.fixed(self.perturbation, x, kept, self.window, self.sigma)

    def _mask_of_area(self, area: float, x: Tensor, game: Game) -> Mask:
        cells = x[0].numel()
        ideal = (torch.arange(cells, device=x.device) >= cells - max(1, round(area * cells))).to(x.dtype)

        def objective(mask: Tensor, progress: float) -> Tensor:
            misfit = mean((mask.flatten(1).sort(stable=True).values - ideal) ** 2)
            flicker = mean(mask.diff(dim=1, prepend=mask[:, :1]).abs())
            error = game.descent(self._perturbed(x, game.kept(mask)))
            # The area's weight starts at 0, so that the model and not chance decides which cells fill it.
            return ERROR_WEIGHT * error + 20 * max(0, progress - 0.2) ** 2 * misfit + self.smoothness * flicker

        return descend(objective, x, [], self.steps, self.learning_rate)
