"""The package's own explainers, kinds of error and model wrappers, offered through the same hooks as anyone else's."""

from __future__ import annotations

import pkgutil
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from iarc_plugin.plugins import Method, hookimpl

if TYPE_CHECKING:
    from iarc_plugin.models import Model

_SERIES = {
    "extremal-mask": "ExtremalMask",
    "dynamask": "DynaMask",
    "integrated-gradients": "IntegratedGradients",
    "occlusion": "Occlusion",
}


@hookimpl
def iarc_explainers() -> list[Method]:
    """The methods for tables, series and logs. Each is imported only when someone asks for it."""
    return [
        Method("iarc", "iarc_plugin:IARC"),
        Method("iarc-paper", "iarc_plugin:PaperIARC"),
        Method("exact", "iarc_plugin.exact:Exact", by_default=False),
        Method("face", "iarc_plugin.baselines:FACE"),
        Method("window-repair", "iarc_plugin.timeseries:WindowRepair", "repair"),
        *(
            Method(name, f"iarc_plugin.timeseries:{explainer}", "series", "iarc-plugin[timeseries]")
            for name, explainer in _SERIES.items()
        ),
    ]


@hookimpl
def iarc_error_models() -> list[type]:
    """The class in each file of `errors/`, so that a new kind of error is one file."""
    from iarc_plugin import errors

    modules = [import_module(f"{errors.__name__}.{file.name}") for file in pkgutil.iter_modules(errors.__path__)]
    return [kind for kind in errors.ErrorModel.__subclasses__() if sys.modules.get(kind.__module__) in modules]


@hookimpl(trylast=True)
def iarc_wrap_model(model: object) -> Model | None:
    """Models of scikit-learn and PyOD, with a shortcut where there is one. Other plugins are asked first."""
    from iarc_plugin.models.shortcuts import QuickEstimator

    return QuickEstimator(model) if QuickEstimator.wraps(model) else None
