"""Captum's integrated gradients and occlusion, as baselines with the masks' interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from iarc_plugin.status import EMPTY, FOUND
from iarc_plugin.timeseries.explainer import Batch, SeriesExplainer, require_at_least
from iarc_plugin.timeseries.panel import STEPS_PER_BATCH


class IntegratedGradients(SeriesExplainer):
    """The size of each cell's gradient, integrated over `steps` points from the baseline to the series."""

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

    def _saliency(self, batch: Batch) -> tuple[Tensor, list[str]]:
        from captum import attr

        require_at_least(2, steps=self.steps)
        method = attr.IntegratedGradients(_evidence(batch))
        return _scaled(method.attribute(batch.x, n_steps=self.steps, internal_batch_size=_copies(batch) * len(batch.x)))


class Occlusion(SeriesExplainer):
    """How much the output moves when `window` steps of one feature are set to the baseline. Needs no gradients."""

    needs_gradients = False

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

    def _saliency(self, batch: Batch) -> tuple[Tensor, list[str]]:
        from captum import attr

        require_at_least(1, window=self.window)
        shape = (min(self.window, batch.x.shape[1]), 1)
        method = attr.Occlusion(_evidence(batch))
        return _scaled(method.attribute(batch.x, sliding_window_shapes=shape, perturbations_per_eval=_copies(batch)))


def _evidence(batch: Batch) -> Callable[[Tensor], Tensor]:
    """Captum explains one number a series: here, the output's progress from the baseline's answer to the series'."""
    with torch.no_grad():
        shift = (batch.model(batch.x) - batch.model(torch.zeros_like(batch.x))).flatten(1)
    direction = torch.where(shift.any(1, keepdim=True), shift.sign(), 1)
    # Captum stacks whole copies of the batch.
    return lambda x: (batch.model(x).flatten(1) * direction.repeat(len(x) // len(batch.x), 1)).sum(1)


def _copies(batch: Batch) -> int:
    return max(1, STEPS_PER_BATCH // batch.x[..., 0].numel())


def _scaled(attributions: Tensor) -> tuple[Tensor, list[str]]:
    if not attributions.isfinite().all():
        raise ValueError("The model's gradient is NaN or infinite")
    peaks = attributions.abs().amax((1, 2), keepdim=True)
    return attributions.abs() / peaks, [FOUND if peak > 0 else EMPTY for peak in peaks]
