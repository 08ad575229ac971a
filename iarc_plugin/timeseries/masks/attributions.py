"""Captum's integrated gradients and occlusion, as baselines with the masks' interface."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from iarc_plugin.report.status import EMPTY, FOUND
from iarc_plugin.timeseries.masks.contributions import by_trials, gradients_miss
from iarc_plugin.timeseries.masks.explainer import Batch, Saliency, SeriesExplainer, require_at_least
from iarc_plugin.timeseries.masks.game import Game, peak
from iarc_plugin.timeseries.masks.network import require_finite_gradient
from iarc_plugin.timeseries.panel import STEPS_PER_BATCH

NO_GRADIENTS = (
    "The model gives no gradients for a feature that matters, as with an embedded code, a threshold, or a model that "
    "is not torch from end to end. ExtremalMask, DynaMask and Occlusion need none"
)


class IntegratedGradients(SeriesExplainer):
    """The size of each cell's gradient, integrated from the baseline to the series. The work is Captum's.

    Parameters
    ----------
    steps : the number of points on that path.

    The other parameters are those of `SeriesExplainer`. The model must give a gradient for each feature that matters.
    """

    needs_gradients = True

    def __init__(
        self,
        model: Any,
        random_state: int | None = 0,
        *,
        steps: int = 50,
        baseline: Any = None,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(model, random_state, baseline=baseline, batch_size=batch_size)
        self.steps = steps

    def _check_settings(self) -> None:
        super()._check_settings()
        require_at_least(2, steps=self.steps)

    def _saliency(self, batch: Batch) -> Saliency:
        from captum import attr

        game = Game(batch.model, batch.x, torch.zeros_like(batch.x))
        if not game.progress(batch.x.clone().requires_grad_()).requires_grad:
            raise ValueError(NO_GRADIENTS)
        points = _copies(batch) * len(batch.x)
        # The term that adds nothing spares Captum's error for a model whose gradient never reaches its input.
        method = attr.IntegratedGradients(lambda x: game.progress(x) + 0 * x.sum((1, 2)))
        attributions = method.attribute(batch.x, n_steps=self.steps, internal_batch_size=points)
        require_finite_gradient(attributions)
        if gradients_miss(game, attributions).any():
            raise ValueError(NO_GRADIENTS)
        return _scaled(attributions, game)


class Occlusion(SeriesExplainer):
    """How much the output moves when a few steps of one feature are set to the baseline. The work is Captum's.

    It needs no gradients, and one prediction a cell. Where no such removal alone moves the output, as in a forest
    that is sure of its answer, cells are removed in random orders instead, which gives their Shapley values.

    Parameters
    ----------
    window : the number of steps that are removed at a time.

    The other parameters are those of `SeriesExplainer`.
    """

    def __init__(
        self,
        model: Any,
        random_state: int | None = 0,
        *,
        window: int = 1,
        baseline: Any = None,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(model, random_state, baseline=baseline, batch_size=batch_size)
        self.window = window

    def _check_settings(self) -> None:
        super()._check_settings()
        require_at_least(1, window=self.window)

    def _saliency(self, batch: Batch) -> Saliency:
        from captum import attr

        game = Game(batch.model, batch.x, torch.zeros_like(batch.x)).with_contrast(batch.extremes)
        shape = (min(self.window, batch.x.shape[1]), 1)
        attributions = attr.Occlusion(game.progress).attribute(
            batch.x, shape, baselines=game.blank, perturbations_per_eval=_copies(batch)
        )
        for position in torch.where(game.responds & (peak(attributions) == 0))[0].tolist():
            attributions[position] = by_trials(game.alone(position), batch.seed)[0]
        return _scaled(attributions, game)


def _copies(batch: Batch) -> int:
    return max(1, STEPS_PER_BATCH // batch.x[..., 0].numel())


def _scaled(attributions: Tensor, game: Game) -> Saliency:
    peaks = peak(attributions)
    states = [FOUND if size > 0 else EMPTY for size in peaks]
    return Saliency(attributions.abs() / peaks[:, None, None], states, game.blank)
