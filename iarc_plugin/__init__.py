"""Say what is wrong with an anomaly, and give the believable, lawful change that makes it normal."""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iarc_plugin.errors import ErrorModel, Proposals
    from iarc_plugin.evaluation import compare
    from iarc_plugin.explainers.base import Explainer
    from iarc_plugin.explainers.iarc import IARC
    from iarc_plugin.explainers.iarc_paper import PaperIARC
    from iarc_plugin.laws import CausalModel
    from iarc_plugin.models import Classifier, Detector, Model, Regressor, Target
    from iarc_plugin.plugins import Method, hookimpl, methods
    from iarc_plugin.results.result import Result
    from iarc_plugin.search.query import Query
    from iarc_plugin.tables import Constraints

# Each name loads on first use, so that a plugin can import `hookimpl` without pandas or scikit-learn.
_HOMES = {
    **{"IARC": "explainers.iarc", "PaperIARC": "explainers.iarc_paper"},
    **dict.fromkeys(["Classifier", "Detector", "Model", "Regressor", "Target"], "models"),
    **dict.fromkeys(["Method", "hookimpl", "methods"], "plugins"),
    **dict.fromkeys(["ErrorModel", "Proposals"], "errors"),
    **{"CausalModel": "laws", "Constraints": "tables", "compare": "evaluation"},
    **{"Explainer": "explainers.base", "Query": "search.query", "Result": "results.result"},
}

__all__ = [
    "IARC",
    "CausalModel",
    "Classifier",
    "Constraints",
    "Detector",
    "ErrorModel",
    "Explainer",
    "Method",
    "Model",
    "PaperIARC",
    "Proposals",
    "Query",
    "Regressor",
    "Result",
    "Target",
    "compare",
    "hookimpl",
    "methods",
]

# `iarc_dice.pth` does this when Python starts, but Python skips that file after `pip install --target`, for one.
with suppress(ImportError):
    import_module("iarc_dice")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'iarc_plugin' has no attribute {name!r}")
    return getattr(import_module(f"iarc_plugin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
