"""Any registered time-series method, as an Alibi explainer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import is_dataclass
from typing import Any, ClassVar

from alibi.api.interfaces import Explanation, FitMixin, default_meta

from iarc_alibi import version1
from iarc_alibi.explanation import explanation_of
from iarc_alibi.saving import VersionedExplainer
from iarc_plugin.plugins import methods
from iarc_plugin.report.status import FOUND
from iarc_plugin.saving.values import why_not_plain
from iarc_plugin.tables.frames import find
from iarc_plugin.timeseries.masks.explainer import Units
from iarc_plugin.timeseries.masks.patterns import Patterns

# What the methods learn in `fit`. These classes hold only arrays, and are saved as those.
_RECORDS = {"units_": Units, "patterns_": Patterns}


class MaskExplainer(VersionedExplainer, FitMixin):
    """Saliency over (series, time, feature), by Alibi's conventions.

    Parameters
    ----------
    predictor : a torch module or function, from (series, time, feature) to one output a series or one a step.
    method : the name of a registered time-series method.
    feature_names : the names of the last axis.
    options : the method's own keywords, such as `random_state` and `game`.

    Attributes
    ----------
    explainer : the method.
    """

    _rebuilt: ClassVar = {"meta", "feature_names", "explainer"}

    def __init__(
        self,
        predictor: Callable[..., Any],
        method: str = "extremal-mask",
        feature_names: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> None:
        offered = methods("series")
        method = str(find(method, list(offered), "time-series method"))
        super().__init__(meta=default_meta() | {"type": ["whitebox"], "explanations": ["local"]})
        shown = {
            name: value if isinstance(value, str | int | float) else repr(value) for name, value in options.items()
        }
        self.meta["params"].update(method=method, **shown)
        self.feature_names = feature_names
        self.explainer = offered[method].load()(predictor, **options)

    @property
    def predictor(self) -> Any:
        """The model that is explained."""
        return self.explainer.model

    @predictor.setter
    def predictor(self, predictor: Any) -> None:
        self.explainer = copy(self.explainer)
        self.explainer.model = predictor

    def fit(self, X: Any) -> MaskExplainer:
        """Optional: let the method learn from training series, rather than from those that it explains."""
        self.explainer.fit(X, feature_names=self.feature_names)
        return self

    def explain(
        self, X: Any, target: int | None = None, lengths: Sequence[int] | None = None, **options: Any
    ) -> Explanation:
        """Which cells of each series of `X` drove the output.

        `target` picks one output from the model's last axis, and `lengths` are those of padded series. Other
        keywords go to the method's `explain`.

        The explanation's `attributions` is a list of one array, as in Alibi's `IntegratedGradients`, and its `result`
        attribute is the full result.
        """
        result = self.explainer.explain(X, target=target, lengths=lengths, feature_names=self.feature_names, **options)
        arrays = {"saliency": result.saliency, "attributions": [result.saliency], "target": target}
        return explanation_of(result, self.meta, result.to_dict() | arrays, (result.status["status"] == FOUND).all())

    def reset_predictor(self, predictor: Any) -> None:
        """Explain another model, with the same settings and units."""
        self.predictor = predictor

    def _arguments(self) -> dict[str, Any]:
        method, shown = self.explainer, self.meta["params"]
        arguments = {name: getattr(method, name, value) for name, value in shown.items()}
        if hasattr(method, "get_params"):  # An option may have been set since.
            current, defaults = method.get_params(deep=False), inspect.signature(type(method)).parameters
            arguments |= {k: v for k, v in current.items() if k in defaults and v is not defaults[k].default}
        arguments.pop("model", None)
        return arguments | {"method": shown["method"], "feature_names": self.feature_names}

    def _learned(self) -> dict[str, Any]:
        learned = {name: value for name, value in vars(self.explainer).items() if name.endswith("_")}
        learned |= {name: vars(learned[name]) for name in _RECORDS if is_dataclass(learned.get(name))}
        for name, value in learned.items():
            if problem := why_not_plain(value):
                raise ValueError(f"The {name} of {type(self.explainer).__name__} cannot be saved. {problem}.")
        return learned

    @staticmethod
    def _read_learned(plain: dict[str, Any]) -> dict[str, Any]:
        return plain | {name: record(**plain[name]) for name, record in _RECORDS.items() if plain.get(name)}

    def _rebuild(self, predictor: Any, arguments: dict[str, Any], learned: dict[str, Any]) -> None:
        MaskExplainer.__init__(self, predictor, **arguments)
        vars(self.explainer).update(learned)

    def _rebuild_version1(self, saved: Any, predictor: Any, given: dict[str, Any]) -> None:
        (arguments, learned), method = version1.series_settings(saved), saved.explainer
        self._rebuild(predictor, arguments | given, learned)
        if not isinstance(method, version1.Attributes):  # A plugin's method is kept as it was saved.
            self.explainer, self.predictor = method, predictor
