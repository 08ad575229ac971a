"""Which sensor, at which moment, drove a prediction or an alarm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iarc_plugin.timeseries import metrics
    from iarc_plugin.timeseries.attributions import IntegratedGradients, Occlusion
    from iarc_plugin.timeseries.comparison import SeriesComparison, compare_series
    from iarc_plugin.timeseries.explainer import Batch, SeriesExplainer
    from iarc_plugin.timeseries.incidents.result import Incidents
    from iarc_plugin.timeseries.mask_result import MaskResult
    from iarc_plugin.timeseries.masks import DynaMask, ExtremalMask
    from iarc_plugin.timeseries.repair import WindowRepair
    from iarc_plugin.timeseries.result import RepairResult, SeriesResult

# Each name loads on first use, because only the masks need torch.
_HOMES = {
    "Batch": "explainer",
    "DynaMask": "masks",
    "ExtremalMask": "masks",
    "Incidents": "incidents.result",
    "IntegratedGradients": "attributions",
    "MaskResult": "mask_result",
    "Occlusion": "attributions",
    "RepairResult": "result",
    "SeriesComparison": "comparison",
    "SeriesExplainer": "explainer",
    "SeriesResult": "result",
    "WindowRepair": "repair",
    "compare_series": "comparison",
    "metrics": "metrics",
}

__all__ = [
    "Batch",
    "DynaMask",
    "ExtremalMask",
    "Incidents",
    "IntegratedGradients",
    "MaskResult",
    "Occlusion",
    "RepairResult",
    "SeriesComparison",
    "SeriesExplainer",
    "SeriesResult",
    "WindowRepair",
    "compare_series",
    "metrics",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        home = import_module(f"{__name__}.{_HOMES[name]}")
    except ImportError as error:
        raise ImportError(f"{name} needs torch and Captum ({error}); install iarc-plugin[timeseries]") from error
    return home if name == _HOMES[name] else getattr(home, name)


def __dir__() -> list[str]:
    return __all__
