"""What every time-series method shares: reading the input, its units, batches, and the result."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from iarc_plugin.report.status import EMPTY, FOUND, FULL, status_table
from iarc_plugin.timeseries.inputs import bridged, readings, windows
from iarc_plugin.timeseries.masks.network import Network, evaluating
from iarc_plugin.timeseries.masks.patterns import Patterns
from iarc_plugin.timeseries.masks.result import MaskResult
from iarc_plugin.timeseries.panel import Panel, read, stacked

Self = TypeVar("Self", bound="SeriesExplainer")

REASONS = {
    EMPTY: "no cell matters: the model answers much the same for the perturbed series; try another baseline",
    FULL: "every cell matters, so none stands out",
}
GAPS = "gaps in {count} of its cells were bridged for the model, and have no saliency; for padding, pass lengths="


@dataclass(frozen=True)
class Units:
    """For each feature, the value that says nothing and the size of an ordinary change.

    `extremes` has two rows: each feature's lowest and highest usual value, unless the user chose the baseline.
    """

    baseline: np.ndarray
    spread: np.ndarray
    features: pd.Index
    extremes: np.ndarray | None = None

    @classmethod
    def of(cls, panel: Panel, baseline: Any = None) -> Units:
        cells, extremes = readings(panel), None
        if baseline is None:
            # Zero, as in the paper, suits a feature that lies on both sides of it. It is no temperature in kelvin.
            low, high = extremes = np.nanquantile(cells, [0.01, 0.99], axis=0, method="nearest")
            baseline = np.where((low < 0) & (high > 0), 0, np.nanmedian(cells, axis=0))
        elif isinstance(baseline, Mapping | pd.Series):
            baseline = pd.Series(baseline).reindex(panel.features)
        baseline = np.asarray(baseline, dtype=float)
        if baseline.shape not in [(), cells.shape[1:]] or not np.isfinite(baseline).all():
            raise ValueError(f"baseline must be one number, or one for each of the features {list(panel.features)}")
        spread = np.sqrt(np.nanmean((cells - baseline) ** 2, axis=0))
        return cls(baseline + np.zeros_like(spread), np.where(spread > 0, spread, 1), panel.features, extremes)

    @property
    def unit(self) -> np.ndarray:
        """The power of two nearest to the spread. Scaling by it is exact, so a code of 3 never comes back as 2.999."""
        return 2 ** np.log2(self.spread).round()

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Values in standard units, where 0 is the baseline."""
        return (values - self.baseline) / self.unit

    def standardised(self, panel: Panel) -> Panel:
        """The series without gaps, and in standard units."""
        return replace(panel, values=[self.standard(bridged(series, self.baseline)) for series in panel.values])


@dataclass(frozen=True)
class Batch:
    """What a `SeriesExplainer` is asked to explain at one time.

    Attributes
    ----------
    x : equally long series, as (series, time, feature). They are in standard units, where 0 is the baseline.
    model : the user's model, as a function of those units.
    seed : for whatever is drawn at random.
    patterns : what the training series have in common, for a method that learns it.
    extremes : each feature's lowest and highest usual value, unless the user chose the baseline.
    """

    x: Tensor
    model: Callable[[Tensor], Tensor]
    seed: int = 0
    patterns: Patterns | None = None
    extremes: Tensor | None = None


class Saliency(NamedTuple):
    """A method's answer for one `Batch`. The tensors are shaped like its `x`."""

    values: Tensor
    states: list[str]
    replacement: Tensor


class SeriesExplainer(BaseEstimator, ABC):
    """Base of the time-series methods. A subclass says how to find the saliency of one `Batch`.

    Parameters
    ----------
    model : maps (series, time, feature) to one output a series, or one a step. It is a torch module, a function of a
        tensor or of an array, a `Classifier`, `Regressor` or `Detector`, or a fitted scikit-learn model.
    random_state : the seed. With None, each call draws another.
    baseline : the value that says nothing: one number, or one a feature. Left out, it is zero for a feature that lies
        on both sides of zero, and the median for any other.
    batch_size : the most series that the model gets at once.
    """

    needs_gradients = False
    units_: Units | None = None
    patterns_: Patterns | None = None

    def __init__(
        self, model: Any, random_state: int | None = 0, *, baseline: Any = None, batch_size: int | None = None
    ) -> None:
        self.model = model
        self.random_state = random_state
        self.baseline = baseline
        self.batch_size = batch_size

    def __sklearn_clone__(self: Self) -> Self:
        """An unfitted explainer of the same model. scikit-learn's own `clone` would forget what the model learned."""
        return type(self)(**self.get_params(deep=False))

    def fit(self: Self, train: Any, feature_names: Sequence[Hashable] | None = None) -> Self:
        """Learn what is usual from `train`, and not from the series being explained. The model is not called.

        `train` takes every form that `explain` does, and may be one long log with gaps. `feature_names` names the
        columns of an array, or picks and orders those of a DataFrame. Returns the explainer itself.
        """
        self._check_settings()
        panel = read(train, features=feature_names)
        self.units_ = Units.of(panel, self.baseline)
        self.patterns_ = self._learn(self.units_.standardised(panel))
        return self

    def explain(
        self,
        x: Any,
        *,
        target: int | None = None,
        lengths: Sequence[int] | None = None,
        feature_names: Sequence[Hashable] | None = None,
        window: int | None = None,
    ) -> MaskResult:
        """Find which cells of each series drove the model's output.

        Parameters
        ----------
        x : one series (time, feature); a stack, list or dict of them; or a DataFrame indexed by (series, time).
        target : the one output to explain, on the model's last axis. Left out, all are explained together.
        lengths : the true length of each series, if `x` is padded.
        feature_names : as in `fit`.
        window : cuts a long log into windows of this many steps, each of which is explained as a series.

        A series whose mask comes out empty or full gets NaN saliency and a reason in `status`, with a warning.
        """
        self._check_settings()
        panel = read(x, lengths, self.units_.features if self.units_ and feature_names is None else feature_names)
        units = self.units_ or Units.of(panel, self.baseline)
        if not (isinstance(units.features, pd.RangeIndex) or units.features.equals(panel.features)):
            raise ValueError(f"feature_names differ from those given to fit, {list(units.features)}")
        patterns = self.patterns_ if self.units_ else self._learn(units.standardised(panel))
        panel = panel if window is None else windows(panel, window)
        standard = units.standardised(panel)
        seed = int(np.random.default_rng().integers(2**31)) if self.random_state is None else int(self.random_state)
        saliency, replacement, states = list(panel.values), list(panel.values), [FOUND] * len(panel)
        with evaluating(self.model, x, target, self.batch_size) as network:
            # Whatever mixes the series of a batch shows best on the one that is furthest from the baseline.
            sample = units.baseline + units.unit * max(standard.values, key=lambda series: series.var())
            network = network.tried_on(sample.astype(panel.dtype))
            network.require_independence(sample, units.baseline)
            model = _in_units(network, units)
            extremes = None if units.extremes is None else network.tensor(units.standard(units.extremes))
            for positions, values in standard.batches(self.batch_size):
                torch.default_generator.manual_seed(seed)
                found = self._saliency(Batch(network.tensor(values), model, seed, patterns, extremes))
                for position, cells, state, stand_in in zip(positions, *found, strict=True):
                    cells = np.where(np.isnan(panel.values[position]), 0, _array(cells))
                    saliency[position] = cells if state == FOUND else np.full_like(cells, np.nan)
                    replacement[position], states[position] = units.baseline + units.unit * _array(stand_in), state
        if failed := sum(state != FOUND for state in states):
            message = f"{failed} of {len(panel)} masks came out empty or full, so their saliency is NaN; see .status"
            warnings.warn(message, stacklevel=2)
        status = status_table(panel.labels, states, list(map(_reason, states, panel.values)))
        return MaskResult(type(self).__name__, stacked(saliency), status, panel, stacked(replacement))

    def _check_settings(self) -> None:
        if self.batch_size is not None:
            require_at_least(1, batch_size=self.batch_size)

    def _learn(self, standard: Panel) -> Patterns | None:
        """What the method needs to know of the training series, beyond their units."""
        return None

    @abstractmethod
    def _saliency(self, batch: Batch) -> Saliency: ...


def require_at_least(least: float, **settings: float) -> None:
    for name, value in settings.items():
        if not value >= least:
            raise ValueError(f"{name} must be at least {least}, not {value!r}")


def require_one_of(choices: Sequence[str], **settings: Any) -> None:
    for name, value in settings.items():
        if value not in choices:
            raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}")


def _in_units(network: Network, units: Units) -> Callable[[Tensor], Tensor]:
    baseline, unit = network.tensor(units.baseline), network.tensor(units.unit)
    return lambda x: network(baseline + unit * x)


def _array(cells: Tensor) -> np.ndarray:
    return cells.detach().cpu().double().numpy()


def _reason(state: str, series: np.ndarray) -> str:
    gaps = np.isnan(series).sum()
    return REASONS.get(state, GAPS.format(count=gaps) if gaps else "")
