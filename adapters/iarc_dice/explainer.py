"""Any registered tabular method, as a DiCE explainer."""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partialmethod
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.data_interfaces.private_data_interface import PrivateData
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from iarc_dice.examples import Batch, Examples, changed
from iarc_dice.inputs import coded_columns, declared_ranges, scoring_model, training_table
from iarc_dice.private import declared_costs, stand_in
from iarc_dice.recheck import DiceHost
from iarc_hosts.classes import predicted_classes
from iarc_plugin import Constraints, Explainer, Result, Target, methods
from iarc_plugin.files import replacing
from iarc_plugin.results.result import findings_of, hosted
from iarc_plugin.tables import as_frame
from iarc_plugin.tables.frames import find, spelling
from iarc_plugin.tables.table import listed

# These tune DiCE's own searches. They are let through, so that a script can switch by `method` alone.
_OTHER_METHODS_OPTIONS = {
    *("algorithm", "categorical_penalty", "diversity_loss_type", "diversity_weight", "init_near_query_instance"),
    *("initialization", "learning_rate", "limit_steps_ls", "loss_converge_maxiter", "loss_diff_thres", "max_iter"),
    *("maxiterations", "min_iter", "optimizer", "project_iter", "proximity_weight", "sample_size"),
    *("sparsity_weight", "thresh", "tie_random", "yloss_type"),
}


# A weight of 0 makes a change free. The core wants a positive cost, so it gets this share of the least other weight.
_NEARLY_FREE = 1e-3


class _Default(float):
    """A default of DiCE's, which can be told from the same number given by the user."""


_EVEN_ODDS = _Default(0.5)


class DiceIARC(ExplainerBase):
    """What `dice_ml.Dice(data, model, method=name)` becomes. It is fitted at once.

    Parameters
    ----------
    data_interface : a `dice_ml.Data`, public or private.
    model_interface : a `dice_ml.Model` around a detector, a classifier, a regressor or a network. With None, a row
        is flagged where one of its cells looks wrong beside the training rows.
    method : the name of a registered tabular method.
    ignore : columns that reach the model untouched.
    train : the training rows, in place of those in `data_interface`, whose unrounded numbers have only seven digits.
    options : the method's own keywords, such as `prefer`, `causal_model`, `constraints` and `random_state`.

    Attributes
    ----------
    explainer : the fitted method.
    final_cfs_df, final_cfs, cfs_preds : as in DiCE's own methods, the answers for the last row that was explained: as a
        table, as an array, and their outcomes as one column. They are None if it has none.
    """

    _last: Examples | None = None

    def __init__(
        self,
        data_interface: Any,
        model_interface: Any,
        method: str = "iarc",
        ignore: Iterable[Hashable] = (),
        train: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(data_interface, model_interface)
        self.model = model_interface  # DiCE does not set it if it is None.
        data = data_interface
        self.predicted_outcome_name = f"{data.outcome_name}_pred"
        self._declared_ranges, self._declared_costs = declared_ranges(data), {}
        model = None if model_interface is None else scoring_model(self.model)
        if train is not None:
            train = as_frame(train, data.feature_names)[data.feature_names]
        elif isinstance(data, PrivateData):
            train, laws = stand_in(data, options.get("causal_model"))
            options["causal_model"], self._declared_costs = laws, declared_costs(data)
            # Drawn rows do not show what is normal. Advice needs only the model's trends.
            if method == "iarc" and (model is None or model.kind == "detector"):
                options.setdefault("prefer", "nearest")
            # A formula may lead beyond the range of its column, and then so do the drawn rows.
            self._declared_ranges = {n: data.permitted_range[n] for n in data.feature_names if n in laws.formulas}
        else:
            train = training_table(data)
        train = train.round(getattr(data, "continuous_features_precision", None) or {})
        categorical, ids = coded_columns(data, train)
        self.explainer: Explainer = methods("table")[method].load()(model, **options)
        self.explainer.fit(train, categorical=categorical, ignore=ids + listed(ignore))

    @staticmethod
    def running(method: str) -> type[DiceIARC]:
        """`Dice` takes on the class that `decide` returns, and does not tell it the method's name."""

        class Running(DiceIARC):
            def __init__(self, data_interface: Any, model_interface: Any, **options: Any) -> None:
                self.__class__ = DiceIARC  # type: ignore[assignment]  # A local class could not be pickled.
                DiceIARC.__init__(self, data_interface, model_interface, method, **options)

        return Running

    def generate_counterfactuals(
        self,
        query_instances: Any,
        total_CFs: int,
        desired_class: Any = "opposite",
        desired_range: Any = None,
        permitted_range: Mapping[str, Any] | None = None,
        features_to_vary: Any = "all",
        stopping_threshold: float = _EVEN_ODDS,
        posthoc_sparsity_param: float | None = 0.1,
        posthoc_sparsity_algorithm: str = "linear",
        verbose: bool = False,
        feature_weights: Any = "inverse_mad",
        random_seed: int | None = None,
        **kwargs: Any,
    ) -> CounterfactualExplanations:
        """Up to `total_CFs` verified answers for each row, with DiCE's arguments and in DiCE's objects.

        All rows are searched at once, and a row without an answer raises nothing: its examples have a `status` and a
        `reason`. The settings of DiCE's own searches are accepted and have no effect. The `result` attribute of what
        is returned is the full `Result`.
        """
        if unknown := kwargs.keys() - _OTHER_METHODS_OPTIONS:
            raise TypeError(f"generate_counterfactuals() got an unexpected keyword argument {min(unknown)!r}")
        every = _means_all(features_to_vary)
        free = self.data_interface.feature_names if every else listed(features_to_vary)
        self._validate_counterfactual_configuration(
            *(query_instances, total_CFs, desired_class, desired_range, permitted_range, free),
            *(stopping_threshold, posthoc_sparsity_param, posthoc_sparsity_algorithm),
        )
        target = desired_range if desired_range is not None else self._target(desired_class, stopping_threshold)
        constraints = self._constraints(free, permitted_range, feature_weights)
        constraints = constraints if every else replace(constraints, mutable=free)
        result = self.explainer.explain(
            self._rows(query_instances),
            total_CFs,
            target,
            constraints,
            margin=self._margin(stopping_threshold),
            random_state=random_seed,
            # DiCE's methods also answer a row that is in the desired class or range already.
            include_normal=desired_range is not None or target.label is not None,
        )
        hosted(result, DiceHost(self.data_interface, self.model))
        explanations = CounterfactualExplanations(self._examples(result, target))
        explanations.result = result
        self._last = next(reversed(explanations.cf_examples_list), None)
        return explanations

    @property
    def final_cfs_df(self) -> pd.DataFrame | None:
        """The last row's answers, with the outcome column."""
        return None if self._last is None else self._last.final_cfs_df

    @property
    def final_cfs(self) -> np.ndarray | None:
        """The last row's answers, without the outcome."""
        answers = self.final_cfs_df
        return None if answers is None else answers.drop(columns=self.data_interface.outcome_name).to_numpy()

    @property
    def cfs_preds(self) -> np.ndarray | None:
        """The model's prediction for each of the last row's answers."""
        answers = self.final_cfs_df
        return None if answers is None else answers[[self.data_interface.outcome_name]].to_numpy()

    def serialize_explainer(self, path: str | PathLike[str]) -> None:
        """Write DiCE's pickle, whole or not at all."""
        with replacing(path) as file:
            pickle.dump(self, file)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}  # The rows of the last call are no part of a saved explainer.

    # DiCE's own default would reach `generate_counterfactuals` as if the user had given it.
    local_feature_importance = partialmethod(ExplainerBase.local_feature_importance, stopping_threshold=_EVEN_ODDS)
    global_feature_importance = partialmethod(ExplainerBase.global_feature_importance, stopping_threshold=_EVEN_ODDS)

    def feature_importance(
        self,
        query_instances: Any,
        cf_examples_list: list[Any] | None = None,
        total_CFs: int = 10,
        local_importance: bool = True,
        global_importance: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> CounterfactualExplanations:
        """The share of answers that change each feature, for each row and over all rows.

        The arguments are DiCE's. Unlike DiCE's own count, this one does not take a gap for a change. Protected
        columns may change too, or a model that leans on them would seem not to.
        """
        if cf_examples_list is None:
            if not args[3:] and _means_all(kwargs.get("features_to_vary")):
                kwargs["features_to_vary"] = self.data_interface.feature_names
            found = self.generate_counterfactuals(query_instances, total_CFs, *args, **kwargs)
            cf_examples_list = found.cf_examples_list
        names = self.data_interface.feature_names
        changes = [_changes(examples, names) for examples in cf_examples_list]

        def shares(cells: np.ndarray) -> dict[str, float]:
            return dict(zip(names, (cells.sum(axis=0) / max(len(cells), 1)).tolist(), strict=True))

        explanations = CounterfactualExplanations(
            cf_examples_list,
            local_importance=list(map(shares, changes)) if local_importance else None,
            summary_importance=shares(np.vstack(changes)) if global_importance else None,
        )
        explanations.result = getattr(next(iter(cf_examples_list), None), "result", None)
        return explanations

    def _generate_counterfactuals(self, query_instance: Any, total_CFs: int, *args: Any, **kwargs: Any) -> Examples:
        return self.generate_counterfactuals(query_instance, total_CFs, *args, **kwargs).cf_examples_list[0]

    def _find_features_having_missing_values(self, data: Any) -> list[str]:
        """DiCE refuses the features named here. Whether a gap will do is for the model to say."""
        return []

    def _rows(self, query: Any) -> Any:
        if isinstance(query, list | tuple) and query and isinstance(query[0], pd.DataFrame):
            query = pd.concat(query)
        data = self.data_interface
        known = set(map(spelling, data.feature_names))
        for name in as_frame(query, data.feature_names).columns:
            if name == data.outcome_name:
                raise ValueError(f"Target {name} present in query instance")
            if spelling(name) not in known:
                raise ValueError(f"Feature {name} not present in training data!")
        return query

    def _margin(self, stopping_threshold: float) -> float | None:
        """Even odds mean the model's own boundary. For a detector, a stricter threshold means further inside."""
        is_margin = self.explainer.kind_ == "detector" or stopping_threshold == _EVEN_ODDS
        if isinstance(stopping_threshold, _Default) or not is_margin:
            return None
        return max(abs(2 * stopping_threshold - 1), self.explainer.margin or 0)

    def _target(self, desired_class: Any, stopping_threshold: float) -> Target:
        classes = self.explainer.classes_
        desired_class = int(desired_class) if isinstance(desired_class, Integral) else desired_class
        code = self.infer_target_cfs_class(desired_class, 0, len(classes))  # Raises DiCE's errors.
        # With two classes, DiCE also reads a low threshold as a ceiling on the other class.
        least = max(stopping_threshold, 1 - stopping_threshold) if len(classes) == 2 else stopping_threshold
        label = None if desired_class == "opposite" else classes[code]
        return Target(label) if least == _EVEN_ODDS or self.explainer.kind_ == "detector" else Target(label, least)

    def _constraints(self, free: list[str], permitted_range: Mapping[str, Any] | None, weights: Any) -> Constraints:
        data = self.data_interface
        ranges = dict(permitted_range or {})
        for name in ranges.keys() & set(data.categorical_feature_names):
            ranges[name] = [str(label) for label in listed(ranges[name])]  # DiCE knows categories as text.
        data.check_features_to_vary(free)
        data.check_permitted_range(ranges)
        costs = _costs(weights) if isinstance(weights, Mapping) else self._declared_costs
        ignored = [name for name, role in self.explainer.roles_.items() if role in ("ignored", "date")]
        return Constraints(
            immutable=[name for name in data.feature_names if name not in free],
            ranges={name: list(allowed) for name, allowed in (self._declared_ranges | ranges).items()},
            costs={name: cost for name, cost in costs.items() if name not in ignored},
        )

    def _examples(self, result: Result, target: Any) -> list[Examples]:
        scorer, data = self.explainer.scorer_, self.data_interface
        findings = findings_of(result)
        if self.explainer.kind_ == "regressor":
            batch = Batch(result, data.outcome_name, findings.row_scores, findings.answers.scores)
            return [Examples(batch, position, data, None, list(target)) for position in range(len(findings.rows))]
        classes, (before, after) = pd.Index(self.explainer.classes_), predicted_classes(scorer, result)
        if target.label is not None:
            wanted = np.full(len(before), self.explainer.classes_.index(target.label))
        else:
            wanted = np.zeros_like(before) if self.explainer.kind_ == "detector" else (before < 1).astype(int)
        batch = Batch(result, data.outcome_name, _outcomes(before, classes), _outcomes(after, classes))
        return [Examples(batch, position, data, label, None) for position, label in enumerate(classes[wanted].tolist())]


def _means_all(features_to_vary: Any) -> bool:
    return features_to_vary is None or (isinstance(features_to_vary, str) and features_to_vary == "all")


def _costs(weights: Mapping[str, float]) -> dict[str, float]:
    least = min([1, *(weight for weight in weights.values() if weight > 0)])
    return {name: weight or _NEARLY_FREE * least for name, weight in weights.items()}


def _outcomes(codes: np.ndarray, classes: pd.Index) -> np.ndarray:
    """Each row's class, or a gap where the model failed."""
    return classes[codes].where(codes >= 0).to_numpy()


def _changes(examples: Any, names: list[str]) -> np.ndarray:
    answers = examples.final_cfs_df if examples.final_cfs_df_sparse is None else examples.final_cfs_df_sparse
    if answers is None or not len(answers):
        return np.empty((0, len(names)), bool)
    return changed(examples.test_instance_df, answers[[find(name, list(answers)) for name in names]])
