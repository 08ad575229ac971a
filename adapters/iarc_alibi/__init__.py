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


def _registered(name: str) -> str:
    """The name of a class, once Alibi has a reader for it. Saved folders call this function, so it must not move."""
    if name in _HOMES:
        __getattr__(name)
    elif not hasattr(import_module("alibi.saving"), f"_load_{name}"):
        raise ImportError(f"This folder was saved by {name}. Import the module that defines that class first.")
    return name
