"""Which sensor, at which moment, drove a prediction or an alarm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iarc_plugin.timeseries import metrics
    from iarc_plugin.timeseries.comparison import SeriesComparison, compare_series
    from iarc_plugin.timeseries.incidents.repair import WindowRepair
    from iarc_plugin.timeseries.incidents.result import Incidents
    from iarc_plugin.timeseries.masks.attributions import IntegratedGradients, Occlusion
    from iarc_plugin.timeseries.masks.explainer import Batch, SeriesExplainer
    from iarc_plugin.timeseries.masks.learned import DynaMask, ExtremalMask
    from iarc_plugin.timeseries.masks.result import MaskResult
    from iarc_plugin.timeseries.result import RepairResult, SeriesResult

# Each name loads on first use, because only the masks need torch.
_HOMES = {
    "Batch": "masks.explainer",
    "DynaMask": "masks.learned",
    "ExtremalMask": "masks.learned",
    "Incidents": "incidents.result",
    "IntegratedGradients": "masks.attributions",
    "MaskResult": "masks.result",
    "Occlusion": "masks.attributions",
    "RepairResult": "result",
    "SeriesComparison": "comparison",
    "SeriesExplainer": "masks.explainer",
    "SeriesResult": "result",
    "WindowRepair": "incidents.repair",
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
