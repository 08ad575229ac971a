"""Any registered tabular method, as an Alibi explainer."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from alibi.api.defaults import DEFAULT_META_CF
from alibi.api.interfaces import Explanation, FitMixin
from scipy.sparse import issparse

from iarc_alibi import version1
from iarc_alibi.explanation import explanation_data, explanation_of
from iarc_alibi.layout import Layout
from iarc_alibi.saving import VersionedExplainer
from iarc_hosts.models import Fed
from iarc_plugin import CausalModel, Constraints, Model, Target, methods
from iarc_plugin.models import wrap
from iarc_plugin.result import findings_of
from iarc_plugin.status import FOUND
from iarc_plugin.tables import as_frame
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import listed

# How `Counterfactual` and `CounterfactualProto` descend. A method without these settings ignores them.
GRADIENT_SETTINGS = {
    *("max_iter", "max_iterations", "early_stop", "lam_init", "max_lam_steps", "learning_rate_init", "eps", "init"),
    *("decay", "debug", "sess", "write_dir", "kappa", "beta", "gamma", "theta", "c_init", "c_steps", "clip"),
    *("update_num_grad", "use_kdtree"),
}


class IARCExplainer(VersionedExplainer, FitMixin):
    """Counterfactuals by Alibi's conventions. After `fit`, `explainer_` is the fitted method.

    Parameters
    ----------
    predictor : a function that returns class probabilities or values, a fitted detector or model, or a `Detector`.
    shape : as in `Counterfactual`; optional, since `fit` sees the data.
    feature_names : the names by which `causal_model`, `constraints` and the results know the features.
    category_map : for each categorical feature's position, the names of its categories.
    cat_vars : for each categorical feature's first column, the number of its categories.
    ohe : whether categories are one-hot columns rather than codes.
    feature_range : `(min, max)`, each a number or one for each feature.
    target_class : "other", or the position of a class. A detector has two, 0 for normal, and "other" means that.
    target_proba : the least probability of the target class, though never more than `1 - tol`.
    method : a registered tabular method. Other keywords, such as `random_state` and `margin`, go to it.
    """

    def __init__(
        self,
        predictor: Any,
        shape: Sequence[int] | None = None,
        *,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        feature_names: Sequence[Hashable] | None = None,
        category_map: Mapping[int, Sequence[Any]] | None = None,
        cat_vars: Mapping[int, int] | None = None,
        ohe: bool = False,
        feature_range: Any = None,
        target_class: str | int = "other",
        target_proba: float = 0.0,
        tol: float = 0.05,
        method: str = "iarc",
        **options: Any,
    ) -> None:
        if not (target_class == "other" or isinstance(target_class, Integral)):
            raise ValueError(f"target_class is 'other' or the position of a class, not {target_class!r}")
        if not all(isinstance(j, Integral) for j in (*(category_map or ()), *(cat_vars or ()))):
            raise ValueError("The keys of category_map and cat_vars are positions, as in Alibi, not names")
        super().__init__(meta=deepcopy(DEFAULT_META_CF) | {"type": ["blackbox"]})
        self.meta["params"].update(
            shape=shape,
            feature_names=None if feature_names is None else list(feature_names),
            category_map=category_map and {int(j): list(labels) for j, labels in category_map.items()},
            cat_vars=cat_vars and {int(j): int(count) for j, count in cat_vars.items()},
            ohe=ohe,
            feature_range=feature_range,
            target_class=target_class,
            target_proba=target_proba,
            tol=tol,
            method=find(method, list(methods("table")), "method"),
        )
        self.predictor, self.causal_model, self.constraints = predictor, causal_model, constraints
        self.options = options
        self._training: tuple[Any, list[Hashable], list[Hashable]] | None = None

    def fit(
        self, X: Any, y: Any = None, categorical: Iterable[Hashable] = (), ignore: Iterable[Hashable] = ()
    ) -> IARCExplainer:
        """Learn from the training rows: an array, or a table if the predictor takes one. `y` is not used."""
        self._fit(self.predictor, (deepcopy(X), listed(categorical), listed(ignore)))
        return self

    def explain(self, X: Any, n: int = 1, target: Any = None, constraints: Constraints | None = None) -> Explanation:
        """Up to `n` answers for each row. The explanation's `result` attribute is the full `Result`.

        `target` is `(low, high)` for a regressor; a class or a `Target` overrides `target_class`.
        """
        result = self._fitted().explain(self._rows(X), n, self._target() if target is None else target, constraints)
        rows = findings_of(result).answer_rows
        answers = self._layout.array(rows) if self._arrays else rows.as_trained()
        no_gaps = (result.status["status"] == FOUND).all() and not np.isnan(rows.values).any()
        only_numbers = self._arrays and answers.dtype != object and (no_gaps or not len(answers))
        return explanation_of(result, self.meta, explanation_data(self.explainer_, result, answers), only_numbers)

    def root_causes(self, X: Any) -> pd.DataFrame:
        """How much each feature of each row is to blame."""
        return self._fitted().root_causes(self._rows(X))

    def reset_predictor(self, predictor: Any) -> None:
        """Which rows are normal depends on the predictor, so a fitted explainer is fitted again."""
        if self._training is not None:
            self._fit(predictor, self._training)
        self.predictor = predictor

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the training rows to a folder. As in Alibi, the predictor is left out."""
        bare = copy(self)
        if self._training is not None:
            bare.options = self.options | {"random_state": self.explainer_.seed_}
            del bare.explainer_
        VersionedExplainer.save(bare, path)

    def _rebuild(self, saved: Any, predictor: Any) -> None:
        arguments, training = version1.tabular_settings(saved)
        IARCExplainer.__init__(self, predictor, **arguments)
        if training is not None:
            self._fit(predictor, training)

    def _fit(self, predictor: Any, training: tuple[Any, list[Hashable], list[Hashable]]) -> None:
        train, categorical, ignore = training
        params, model = self.meta["params"], wrap(predictor)
        arrays = _is_array(train)
        if arrays:
            array = _as_array(train)
            layout = Layout(array, *(params[key] for key in ("feature_names", "category_map", "cat_vars", "ohe")))
            train = layout.frame(array)
            # An estimator finds its own inputs in a table of plain columns, and is searched faster that way.
            if layout.coded or type(model).batch is Model.batch:
                model = Fed(model, layout.array)
        else:
            names = list(as_frame(train).columns)
            layout = Layout(np.empty((0, len(names))), names, None, None, False)
            coded = [names[j] for j in params["category_map"] or params["cat_vars"] or ()]
            categorical = categorical if params["ohe"] else categorical + coded
        if params["shape"] is not None and tuple(params["shape"][1:]) != (layout.width,):
            raise ValueError(f"shape is {params['shape']}, but X has {layout.width} columns")
        constraints = self._constraints(layout, categorical + ignore, as_frame(train))
        method = methods("table")[params["method"]].load()
        known = inspect.signature(method).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
        options = {k: v for k, v in self.options.items() if takes_any or k in known or k not in GRADIENT_SETTINGS}
        explainer = method(model, causal_model=self.causal_model, constraints=constraints, **options)
        self.explainer_ = explainer.fit(train, categorical=categorical, ignore=ignore)
        self._training, self._layout, self._arrays = training, layout, arrays

    def _constraints(self, layout: Layout, unranged: list[Hashable], train: pd.DataFrame) -> Constraints:
        own, feature_range = self.constraints or Constraints(), self.meta["params"]["feature_range"]
        if not isinstance(own, Constraints):
            raise TypeError(f"constraints must be a Constraints, not a {type(own).__name__}")
        ranges = {} if feature_range is None else layout.ranges(feature_range)
        ranges = {
            name: ends for name, ends in ranges.items() if name not in unranged and train[name].dtype.kind in "iuf"
        }
        for name in ranges.keys() & own.ranges.keys():  # Both must hold.
            ends = np.array([ranges[name], own.ranges[name]], dtype=float)
            ranges[name] = np.fmax(*ends[:, 0]), np.fmin(*ends[:, 1])
        # A change of category costs one deviation, also where it is spelled as a change to two columns.
        costs = {name: max(train[name].std(), 0.01) / 2 for group in layout.groups for name in group}
        one_hot = [*own.one_hot, *layout.groups]
        return replace(own, ranges={**own.ranges, **ranges}, one_hot=one_hot, costs={**costs, **own.costs})

    def _fitted(self) -> Any:
        if self._training is None:
            raise ValueError("This IARCExplainer is not fitted yet. Call `fit(X_train)` first.")
        return self.explainer_

    def _rows(self, X: Any) -> Any:
        if not self._arrays:
            return X
        if _is_array(X):
            return self._layout.frame(_as_array(X))
        frame = as_frame(X)
        if not self._layout.coded:
            return frame
        ordered = frame[[find(name, list(frame)) for name in self._layout.names]]
        return self._layout.frame(ordered.to_numpy()).set_axis(frame.index)

    def _target(self) -> Target | None:
        scorer, params = self.explainer_.scorer_, self.meta["params"]
        if scorer.kind == "regressor":
            return None
        code = params["target_class"]
        if code != "other" and code not in range(len(scorer.classes)):
            raise ValueError(f"target_class is {code}, but the predictor has {len(scorer.classes)} classes")
        label = None if code == "other" else scorer.classes[code]
        return Target(label, min(params["target_proba"], 1 - params["tol"]))


def _is_array(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not any(isinstance(line, Mapping | pd.Series) for line in X[:1])
    return isinstance(X, np.ndarray) or issparse(X)


def _as_array(X: Any) -> np.ndarray:
    return np.atleast_2d(X.toarray() if issparse(X) else np.asarray(X))
