"""Which sensor, at which moment, drove a prediction or an alarm."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(f"The time-series methods need torch ({error}); install iarc-plugin[timeseries]") from error

from iarc_plugin.timeseries import metrics
from iarc_plugin.timeseries.attributions import IntegratedGradients, Occlusion
from iarc_plugin.timeseries.comparison import SeriesComparison, compare_series
from iarc_plugin.timeseries.explainer import Batch, SeriesExplainer
from iarc_plugin.timeseries.masks import DynaMask, ExtremalMask
from iarc_plugin.timeseries.repair import WindowRepair
from iarc_plugin.timeseries.result import RepairResult, SeriesResult

__all__ = [
    "Batch",
    "DynaMask",
    "ExtremalMask",
    "IntegratedGradients",
    "Occlusion",
    "RepairResult",
    "SeriesComparison",
    "SeriesExplainer",
    "SeriesResult",
    "WindowRepair",
    "compare_series",
    "metrics",
]
