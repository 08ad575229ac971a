"""Any registered time-series method, as an Alibi explainer."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from typing import Any

from alibi.api.interfaces import Explanation, FitMixin, default_meta

from iarc_alibi import version1
from iarc_alibi.explanation import explanation_of
from iarc_alibi.saving import VersionedExplainer
from iarc_plugin.plugins import methods
from iarc_plugin.status import FOUND
from iarc_plugin.tables.frames import find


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

    def _rebuild(self, saved: Any, predictor: Any) -> None:
        (arguments, learned), method = version1.series_settings(saved), saved.explainer
        MaskExplainer.__init__(self, predictor, **arguments)
        if not isinstance(method, version1.Attributes):  # A plugin's method is kept as it was saved.
            self.explainer, self.predictor = method, predictor
        vars(self.explainer).update(learned)
