"""The pluggy hooks, and the registry of everything that the `iarc` entry-point group offers."""

from __future__ import annotations

import pkgutil
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal

import pluggy

MethodKind = Literal["table", "series", "repair"]

hookspec = pluggy.HookspecMarker("iarc")
hookimpl = pluggy.HookimplMarker("iarc")


@dataclass(frozen=True)
class Method:
    """An explainer on offer.

    Parameters
    ----------
    name : what `compare`, DiCE and Alibi call it.
    explainer : its class, or "module:Class" to put off the import until someone asks for it.
    kind : whether it explains rows of a "table", a model's output for a "series", or alarms on a log ("repair").
    extra : what to `pip install` when that import fails.
    by_default : whether `compare` runs it when it is given no `methods`.
    """

    name: str
    explainer: str | Callable[..., Any]
    kind: MethodKind = "table"
    extra: str | None = None
    by_default: bool = True

    def load(self) -> Callable[..., Any]:
        """The explainer's class."""
        if not isinstance(self.explainer, str):
            return self.explainer
        try:
            return pkgutil.resolve_name(self.explainer)
        except ImportError as error:
            advice = f"; install {self.extra}" if self.extra else ""
            raise ImportError(f"The method {self.name!r} cannot be loaded ({error}){advice}") from error


class Hooks:
    """What a plugin may implement."""

    @hookspec
    def iarc_explainers(self) -> Iterable[Method]:  # type: ignore[empty-body]
        """Offer explainers by name."""

    @hookspec
    def iarc_error_models(self) -> Iterable[type]:  # type: ignore[empty-body]
        """Offer kinds of recording error, as subclasses of `ErrorModel`."""

    @hookspec(firstresult=True)
    def iarc_wrap_model(self, model: object) -> Any:
        """Return a `Model` that scores with `model`, or None to leave it to another plugin."""


@cache
def manager() -> pluggy.PluginManager:
    """All installed plugins, loaded on first use."""
    plugins = pluggy.PluginManager("iarc")
    plugins.add_hookspecs(Hooks)
    for entry in entry_points(group="iarc"):
        try:
            plugins.register(entry.load(), entry.name)
        except Exception as error:  # One broken package must not take the others down.
            warnings.warn(f"The iarc plugin {entry.name!r} was skipped: {error!r}", stacklevel=2)
    return plugins


def error_models() -> list[Any]:
    """The class of every registered kind of error, in an order that does not depend on the plugins' own."""
    return sorted((kind for offer in manager().hook.iarc_error_models() for kind in offer), key=lambda kind: kind.name)


def methods(kind: MethodKind | None = None) -> dict[str, Method]:
    """Every registered explainer by name, or only those of one `kind`.

    >>> methods("table")["iarc"].load().__name__
    'IARC'
    """
    offers = manager().hook.iarc_explainers()
    return {method.name: method for offer in offers for method in offer if kind in (None, method.kind)}
