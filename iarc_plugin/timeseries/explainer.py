"""What every time-series method shares: reading the input, its units, batches, and the result."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from iarc_plugin.status import EMPTY, FOUND, FULL, status_table
from iarc_plugin.timeseries.network import Network, evaluating
from iarc_plugin.timeseries.panel import Panel, read, stacked
from iarc_plugin.timeseries.result import SeriesResult

Self = TypeVar("Self", bound="SeriesExplainer")

REASONS = {
    FOUND: "",
    EMPTY: "no cell matters: the model answers much the same for the perturbed series; try another baseline",
    FULL: "every cell matters, so none stands out",
}


@dataclass(frozen=True)
class Units:
    """For each feature, the value that says nothing and the size of an ordinary change."""

    baseline: np.ndarray
    spread: np.ndarray
    features: pd.Index

    @classmethod
    def of(cls, panel: Panel, baseline: Any = None) -> Units:
        cells = np.concatenate(panel.values)
        if baseline is None:
            # Zero, as in the paper, suits a feature that lies on both sides of it. It is no temperature in kelvin.
            low, median, high = np.quantile(cells, [0.01, 0.5, 0.99], axis=0)
            baseline = np.where((low < 0) & (high > 0), 0, median)
        elif isinstance(baseline, Mapping | pd.Series):
            baseline = pd.Series(baseline).reindex(panel.features)
        baseline = np.asarray(baseline, dtype=float)
        if baseline.shape not in [(), cells.shape[1:]] or not np.isfinite(baseline).all():
            raise ValueError(f"baseline must be one number, or one for each of the features {list(panel.features)}")
        spread = np.sqrt(np.mean((cells - baseline) ** 2, axis=0))
        return cls(baseline + np.zeros_like(spread), np.where(spread > 0, spread, 1), panel.features)


@dataclass(frozen=True)
class Batch:
    """Equally long series in standard units, where 0 is the baseline, and the model as a function of those units."""

    x: Tensor
    model: Callable[[Tensor], Tensor]


class SeriesExplainer(BaseEstimator, ABC):
    """Base of the time-series methods. A subclass says how to find the saliency of one `Batch`.

    `model` is a torch module, or a function, from (series, time, feature) to one output a series or one a step.
    `baseline` is the uninformative value: one number, or one a feature. `batch_size` counts series.
    """

    needs_gradients = True
    units_: Units | None = None

    def __init__(
        self, model: Callable[..., Any], random_state: int = 0, *, baseline: Any = None, batch_size: int | None = None
    ) -> None:
        self.model = model
        self.random_state = random_state
        self.baseline = baseline
        self.batch_size = batch_size

    def __sklearn_clone__(self: Self) -> Self:
        """An unfitted explainer of the same model. scikit-learn's own `clone` would forget what the model learned."""
        return type(self)(**self.get_params(deep=False))

    def fit(self: Self, train: Any, feature_names: Sequence[Hashable] | None = None) -> Self:
        """Take the baseline, spread and order of the features from `train`, not from the series being explained."""
        self.units_ = Units.of(read(train, features=feature_names), self.baseline)
        return self

    def explain(
        self,
        x: Any,
        *,
        target: int | None = None,
        lengths: Sequence[int] | None = None,
        feature_names: Sequence[Hashable] | None = None,
    ) -> SeriesResult:
        """Which cells of each series drove the output. `target` picks one output from the model's last axis."""
        self._check_settings()
        panel = read(x, lengths, self.units_.features if self.units_ and feature_names is None else feature_names)
        units = self.units_ or Units.of(panel, self.baseline)
        if not (isinstance(units.features, pd.RangeIndex) or units.features.equals(panel.features)):
            raise ValueError(f"feature_names differ from those given to fit, {list(units.features)}")
        saliency, states = list(panel.values), np.full(len(panel), "", dtype=object)
        with evaluating(self.model, x, target) as network:
            if self.needs_gradients:
                network.require_gradients(network.tensor(panel.values[0][None]))
            for positions, values in panel.batches(self.batch_size):
                torch.default_generator.manual_seed(self.random_state or 0)
                found, states[positions] = self._saliency(standardised(values, network, units))
                for position, cells in zip(positions, found.detach().cpu().double().numpy(), strict=True):
                    saliency[position] = cells if states[position] == FOUND else np.full_like(cells, np.nan)
        status = status_table(panel.labels, states, [REASONS[state] for state in states])
        if failed := int((states != FOUND).sum()):
            message = f"{failed} of {len(panel)} masks came out empty or full, so their saliency is NaN; see .status"
            warnings.warn(message, stacklevel=2)
        return SeriesResult(type(self).__name__, stacked(saliency), status, panel)

    def _check_settings(self) -> None:
        if self.batch_size is not None:
            require_at_least(1, batch_size=self.batch_size)

    @abstractmethod
    def _saliency(self, batch: Batch) -> tuple[Tensor, list[str]]:
        """Saliency shaped like `batch.x`, and each series' status."""


def require_at_least(least: float, **settings: float) -> None:
    for name, value in settings.items():
        if not value >= least:
            raise ValueError(f"{name} must be at least {least}, not {value!r}")


def require_one_of(choices: Sequence[str], **settings: Any) -> None:
    for name, value in settings.items():
        if value not in choices:
            raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}")


def standardised(values: np.ndarray, network: Network, units: Units) -> Batch:
    baseline, spread = network.tensor(units.baseline), network.tensor(units.spread)
    return Batch(network.tensor((values - units.baseline) / units.spread), lambda x: network(baseline + spread * x))
