"""Reads the pickle of a version-1 folder into plain settings.

The pickle names classes of ours as they stood when it was written. None is looked up by that name, so all may move.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import dill

from iarc_plugin import CausalModel, Constraints

FILE = "explainer.dill"

_CLASSES = {
    "iarc_alibi.explainer": ["IARCExplainer"],
    "iarc_alibi.layout": ["Field", "Layout"],
    "iarc_alibi.series": ["MaskExplainer"],
    "iarc_plugin.causal.model": ["CausalModel"],
    "iarc_plugin.tables.constraints": ["Constraints"],
    "iarc_plugin.timeseries.attributions": ["IntegratedGradients", "Occlusion"],
    "iarc_plugin.timeseries.explainer": ["Units"],
    "iarc_plugin.timeseries.masks": ["DynaMask", "ExtremalMask"],
}


class Attributes:
    """Stands in for an object of one of those classes, and holds only its attributes."""


class _Unpickler(dill.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return Attributes if name in _CLASSES.get(module, ()) else super().find_class(module, name)


def name(folder: Path) -> str:
    """The class that saved the folder."""
    meta = dill.loads((folder / "meta.dill").read_bytes())
    if (version := meta.get("format_version")) != 1:
        raise ValueError(f"{folder} has format version {version}, but the files of version 1")
    return str(meta["name"])


def read(folder: Path) -> Any:
    """The saved explainer. What the user supplied, such as rows, functions and subclasses, comes back as it was."""
    with (folder / FILE).open("rb") as file:
        return _Unpickler(file, ignore=True).load()


def tabular_settings(saved: Any) -> tuple[dict[str, Any], Any]:
    """The arguments of an `IARCExplainer`, and those of its `fit` if it was fitted."""
    laws, limits = saved.causal_model, saved.constraints
    arguments = {
        "causal_model": _causal_model(laws) if isinstance(laws, Attributes) else laws,
        "constraints": Constraints(**vars(limits)) if isinstance(limits, Attributes) else limits,
    }
    return saved.meta["params"] | saved.options | arguments, saved._training


def series_settings(saved: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of a `MaskExplainer`, and what its method had learned, since the series are not saved."""
    from iarc_plugin.timeseries.masks.explainer import Units

    # The metadata say which options the user gave, but hold only the text of those that are not numbers.
    arguments = {name: getattr(saved.explainer, name, shown) for name, shown in saved.meta["params"].items()}
    arguments |= {"method": saved.meta["params"]["method"], "feature_names": saved.feature_names}
    learned = {name: value for name, value in vars(saved.explainer).items() if name.endswith("_")}
    if isinstance(learned.get("units_"), Attributes):
        learned["units_"] = Units(**vars(learned["units_"]))
    return arguments, learned


def _causal_model(saved: Any) -> CausalModel:
    edges = saved.graph.edges(data=True)
    return CausalModel(
        [(cause, effect, edge["sign"]) for cause, effect, edge in edges],
        saved.formulas,
        learn=saved.learn,
        forbidden=saved.forbidden,
        orderings=saved.orderings,
        learned=[(cause, effect) for cause, effect, edge in edges if edge["learned"]],
        learned_formulas=saved.learned_formulas,
    )
