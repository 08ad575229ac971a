"""IARC as Alibi explainers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iarc_alibi.explainer import IARCExplainer
    from iarc_alibi.series import MaskExplainer

# Each name loads on first use, so that listing the plugins does not import Alibi.
_HOMES = {"IARCExplainer": "explainer", "MaskExplainer": "series"}

__all__ = ["IARCExplainer", "MaskExplainer"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'iarc_alibi' has no attribute {name!r}")
    try:
        return getattr(import_module(f"iarc_alibi.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        extras = "alibi,timeseries" if name == "MaskExplainer" else "alibi"
        raise ModuleNotFoundError(f"{name} cannot be loaded ({error}); install iarc-plugin[{extras}]") from error
