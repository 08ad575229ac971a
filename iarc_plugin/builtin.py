"""The package's own explainers and model wrappers, offered through the same hooks as anyone else's."""

from __future__ import annotations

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


@hookimpl(trylast=True)
def iarc_wrap_model(model: object) -> Model | None:
    """Models of scikit-learn and PyOD, with a shortcut where there is one. Other plugins are asked first."""
    from iarc_plugin.models.shortcuts import QuickEstimator

    return QuickEstimator(model) if QuickEstimator.wraps(model) else None
