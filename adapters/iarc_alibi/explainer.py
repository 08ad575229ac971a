"""Any registered tabular method, as an Alibi explainer."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from alibi.api.defaults import DEFAULT_META_CF
from alibi.api.interfaces import Explanation, FitMixin
from scipy.sparse import issparse

from iarc_alibi import version1
from iarc_alibi.explanation import explanation_data, explanation_of
from iarc_alibi.layout import Layout
from iarc_alibi.saving import VersionedExplainer
from iarc_hosts.recheck import ShapedInput, TableInput
from iarc_plugin import CausalModel, Constraints, Target, methods
from iarc_plugin.explainers.base import restore_lessons, saved_lessons, saved_table
from iarc_plugin.report.status import FOUND
from iarc_plugin.results.result import findings_of, hosted
from iarc_plugin.saving.training import SavedTable
from iarc_plugin.tables import Table, Unreadable, as_frame
from iarc_plugin.tables.checked import LenientTable
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import listed

# How `Counterfactual` and `CounterfactualProto` descend. A method without these settings ignores them.
GRADIENT_SETTINGS = {
    *("max_iter", "max_iterations", "early_stop", "lam_init", "max_lam_steps", "learning_rate_init", "eps", "init"),
    *("decay", "debug", "sess", "write_dir", "kappa", "beta", "gamma", "theta", "c_init", "c_steps", "clip"),
    *("update_num_grad", "use_kdtree"),
}
# The further arguments of `CounterfactualProto`, which all tune its prototypes or its printing.
PROTOTYPE_SETTINGS = {
    *("ae_model", "enc_model", "trustscore_kwargs", "d_type", "w", "disc_perc", "standardize_cat_vars", "smooth"),
    *("center", "update_feature_range", "k", "k_type", "threshold", "verbose", "print_every", "log_every"),
}


class Training(NamedTuple):
    """What is kept of `fit`'s rows, to fit again for another predictor."""

    table: Table
    blank: np.ndarray | None  # If they were an array: one of that shape and dtype, with no rows.


class IARCExplainer(VersionedExplainer, FitMixin):
    """Counterfactuals by Alibi's conventions.

    Parameters
    ----------
    predictor : a function that returns class probabilities or values, a fitted detector or model, or a `Detector`.
        Alibi's names for it, `predict_fn` and `predict`, work too. Left out, a row is flagged where one of its
        cells looks wrong beside the training rows.
    shape : as in `Counterfactual`; optional, since `fit` sees the data.
    causal_model : the laws to keep. Left out, they are learned from the data.
    constraints : what may change, and how.
    feature_names : the names by which `causal_model`, `constraints` and the results know the features.
    category_map : for each categorical feature's position, the names of its categories.
    cat_vars : for each categorical feature's first column, the number of its categories.
    ohe : whether categories are one-hot columns rather than codes.
    feature_range : `(min, max)`, each a number or one for each feature.
    distance_fn : "l1", which is also the only one that Alibi has.
    target_class : "other", "same", or the position of a class. A detector has two, 0 for normal, and "other" means 0.
    target_proba : the least probability of the target class. Left out, the class need only win; for "same" it is 1.
    tol : the probability asked for is never more than `1 - tol`.
    method : the name of a registered tabular method.
    options : the method's own keywords, such as `prefer` and `random_state`. Those of Alibi's searches are ignored.

    Attributes
    ----------
    explainer_ : the fitted method.
    """

    explainer_: Any
    _rebuilt: ClassVar = {
        *("meta", "predictor", "causal_model", "constraints", "options", "explainer_"),
        *("_training", "_layout", "_arrays", "_host", "_fitted_with"),
    }

    def __init__(
        self,
        predictor: Any = None,
        shape: Sequence[int] | None = None,
        *,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        feature_names: Sequence[Hashable] | None = None,
        category_map: Mapping[int, Sequence[Any]] | None = None,
        cat_vars: Mapping[int, int] | None = None,
        ohe: bool = False,
        feature_range: Any = None,
        distance_fn: str = "l1",
        target_class: str | int = "other",
        target_proba: float | None = None,
        tol: float = 0.05,
        method: str = "iarc",
        **options: Any,
    ) -> None:
        predictor = options.pop("predict_fn", options.pop("predict", predictor))
        if distance_fn != "l1":
            raise ValueError(f"distance_fn can only be 'l1', as in Alibi, not {distance_fn!r}")
        if not (target_class in ("other", "same") or isinstance(target_class, Integral)):
            raise ValueError(f"target_class is 'other', 'same' or the position of a class, not {target_class!r}")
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
        self.options = {name: value for name, value in options.items() if name not in PROTOTYPE_SETTINGS}
        self._training: Training | None = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        categorical: Iterable[Hashable] = (),
        ignore: Iterable[Hashable] = (),
        **tuning: Any,
    ) -> IARCExplainer:
        """Learn from the training rows `X`: an array, or a table if the predictor takes one.

        `categorical` names numeric columns that are codes; `ignore` names columns to pass to the predictor untouched.
        `y` and the `tuning` keywords of `CounterfactualProto` are not used.
        """
        _check_tuning(tuning)
        self._fit(self.predictor, self._read_training(X, listed(categorical), listed(ignore)))
        return self

    def explain(
        self,
        X: Any,
        n: int = 1,
        target: Any = None,
        constraints: Constraints | None = None,
        *,
        target_class: str | int | Sequence[int] | None = None,
        **tuning: Any,
    ) -> Explanation:
        """Up to `n` verified answers for each row of `X`. The explanation's `result` attribute is the full `Result`.

        `target` is `(low, high)` for a regressor; a class or a `Target` overrides `target_class`.
        `constraints` hold for this call, beside the explainer's own, and `target_class` replaces the explainer's own.
        The `tuning` keywords of `CounterfactualProto` are not used.
        """
        _check_tuning(tuning)
        explainer = self._fitted()
        target_class = self.meta["params"]["target_class"] if target_class is None else _one_class(target_class)
        # Alibi's methods also answer a row that is in the target class already.
        include_normal = target is None and target_class != "other"
        target = self._target(target_class) if target is None else target
        result = explainer.explain(self._rows(X), n, target, constraints, include_normal=include_normal)
        rows = findings_of(hosted(result, self._host)).answer_rows
        answers = self._layout.array(rows) if self._arrays else rows.as_trained()
        no_gaps = (result.status["status"] == FOUND).all() and not np.isnan(rows.values).any()
        no_gaps &= np.isfinite(result.status["severity"]).all()
        only_numbers = self._arrays and answers.dtype != object and (no_gaps or not len(answers))
        return explanation_of(result, self.meta, explanation_data(self.explainer_, result, answers), only_numbers)

    def teach(self, X: Any, decisions: Any) -> IARCExplainer:
        """Learn from a reviewer's decisions on the rows `X`, as `IARC.teach` does."""
        self._fitted().teach(self._rows(X), decisions)
        return self

    def root_causes(self, X: Any) -> pd.DataFrame:
        """How much each cell of `X` is to blame: high where it broke, low where it only followed a cause that did."""
        return self._fitted().root_causes(self._rows(X))

    def reset_predictor(self, predictor: Any) -> None:
        """Explain another predictor. Which rows are normal depends on it, so a fitted explainer is fitted again."""
        if self._training is not None:
            self._fit(predictor, self._training)
        self.predictor = predictor

    def _arguments(self) -> dict[str, Any]:
        arguments = self.meta["params"] | self.options
        arguments |= {"causal_model": self.causal_model, "constraints": self.constraints}
        has_drawn_seed = self._training is not None and self.options.get("random_state", 0) is None
        return arguments | {"random_state": self.explainer_.seed_} if has_drawn_seed else arguments

    def _learned(self) -> Any:
        if self._training is None:
            return None
        explainer = self._fitted()
        return {"table": saved_table(explainer), "blank": self._training.blank, "lessons": saved_lessons(explainer)}

    @staticmethod
    def _read_learned(plain: Any) -> tuple[Training, Any] | None:
        return plain and (Training(SavedTable(plain["table"]), plain["blank"]), plain.get("lessons"))

    def _rebuild(self, predictor: Any, arguments: dict[str, Any], learned: tuple[Training, Any] | None) -> None:
        IARCExplainer.__init__(self, predictor, **arguments)
        if learned is not None:
            self._fit(predictor, learned[0])
            restore_lessons(self.explainer_, learned[1])

    def _rebuild_version1(self, saved: Any, predictor: Any, given: dict[str, Any]) -> None:
        arguments, training = version1.tabular_settings(saved)
        IARCExplainer.__init__(self, predictor, **arguments | given)
        if training is not None:
            self._fit(predictor, self._read_training(*training))

    def _read_training(self, X: Any, categorical: list[Hashable], ignore: list[Hashable]) -> Training:
        params, read = self.meta["params"], LenientTable if self.predictor is None else Table
        if _is_array(X):
            array = np.atleast_2d(_as_array(X))
            frame = self._layout_of(array).frame(array)
            _check_codes(frame)
            return Training(read(frame, categorical, ignore), array[:0].copy())
        names = list(as_frame(X).columns)
        coded = [names[j] for j in params["category_map"] or params["cat_vars"] or ()]
        return Training(read(X, categorical if params["ohe"] else categorical + coded, ignore), None)

    def _layout_of(self, array: np.ndarray) -> Layout:
        params = self.meta["params"]
        return Layout(array, *(params[key] for key in ("feature_names", "category_map", "cat_vars", "ohe")))

    def _fit(self, predictor: Any, training: Training) -> None:
        (table, blank), params = training, self.meta["params"]
        host: TableInput | ShapedInput
        if blank is None:
            layout, host = Layout(np.empty((0, len(table.names))), table.names, None, None, False), TableInput()
        else:
            layout = self._layout_of(blank)
            host = ShapedInput(layout.array, layout.is_plain)
        if params["shape"] is not None and tuple(params["shape"][1:]) != layout.shape:
            raise ValueError(f"shape is {params['shape']}, but X has {' x '.join(map(str, layout.shape))} columns")
        model, constraints = None if predictor is None else host.model(predictor), self._constraints(layout, table)
        method = methods("table")[params["method"]].load()
        known = inspect.signature(method).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
        options = {k: v for k, v in self.options.items() if takes_any or k in known or k not in GRADIENT_SETTINGS}
        explainer = method(model, causal_model=self.causal_model, constraints=constraints, **options)
        taught = saved_lessons(self.explainer_) if training is self._training else None
        self.explainer_ = explainer.fit(table)
        restore_lessons(explainer, taught)
        self._training, self._layout, self._arrays, self._host = training, layout, blank is not None, host
        self._fitted_with = self.causal_model, self.constraints

    def _constraints(self, layout: Layout, table: Table) -> Constraints:
        own, feature_range = self.constraints or Constraints(), self.meta["params"]["feature_range"]
        if not isinstance(own, Constraints):
            raise TypeError(f"constraints must be a Constraints, not a {type(own).__name__}")
        ranges = {} if feature_range is None else layout.ranges(feature_range)
        numbers = {c.name for c in table.features if c.role != "categorical" and c.dtype.kind in "iuf"}
        ranges = {name: ends for name, ends in ranges.items() if name in numbers}
        for name in ranges.keys() & own.ranges.keys():  # Both must hold.
            ends = np.array([ranges[name], own.ranges[name]], dtype=float)
            ranges[name] = np.fmax(*ends[:, 0]), np.fmin(*ends[:, 1])
        # A change of category costs one deviation, also where it is spelled as a change to two columns.
        spreads = {name: pd.Series(table.sample.column(name)).std() for group in layout.groups for name in group}
        costs = {name: max(spread, 0.01) / 2 for name, spread in spreads.items()}
        one_hot = [*own.one_hot, *layout.groups]
        return replace(own, ranges={**own.ranges, **ranges}, one_hot=one_hot, costs={**costs, **own.costs})

    def _fitted(self) -> Any:
        if self._training is None:
            raise ValueError("This IARCExplainer is not fitted yet. Call `fit(X_train)` first.")
        laws, limits = self._fitted_with
        if self.causal_model is not laws or self.constraints is not limits:  # They were replaced after `fit`.
            self._fit(self.predictor, self._training)
        return self.explainer_

    def _rows(self, X: Any) -> Any:
        if not self._arrays:
            return X
        if _is_array(X):
            return self._layout.frame(_as_array(X))
        frame = as_frame(X)
        if self._layout.is_plain:
            return frame
        ordered = frame[[find(name, list(frame)) for name in self._layout.names]]
        return self._layout.frame(ordered.to_numpy()).set_axis(frame.index)

    def _target(self, target_class: str | int) -> Target | None:
        classes, params = self.explainer_.classes_, self.meta["params"]
        if self.explainer_.kind_ == "regressor":
            return None
        if target_class not in ("other", "same", *range(len(classes))):
            raise ValueError(f"target_class is {target_class!r}, but the predictor has {len(classes)} classes")
        label = None if isinstance(target_class, str) else classes[target_class]
        same = target_class == "same"
        if not (same or params["target_proba"]):
            return Target(label)
        return Target(label, min(params["target_proba"] or 1, 1 - params["tol"]), same)


def _check_tuning(tuning: dict[str, Any]) -> None:
    if unknown := tuning.keys() - PROTOTYPE_SETTINGS:
        raise TypeError(f"IARCExplainer got an unexpected keyword argument {min(unknown)!r}")


def _check_codes(train: pd.DataFrame) -> None:
    """An unknown code in the training rows means that the categories were declared wrongly."""
    for _, cells in train.select_dtypes("category").items():
        if isinstance(last := cells.cat.categories[-1], Unreadable):
            raise ValueError(f"In the training rows, {last}")


def _one_class(target_class: Any) -> str | int:
    """`CounterfactualProto` takes a list of classes."""
    if len(classes := np.ravel(target_class).tolist()) != 1:
        raise ValueError(f"target_class names one class, or is 'other', not {target_class!r}")
    return classes[0]


def _is_array(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not any(isinstance(line, Mapping | pd.Series) for line in X[:1])
    return isinstance(X, np.ndarray) or issparse(X)


def _as_array(X: Any) -> np.ndarray:
    return X.toarray() if issparse(X) else np.asarray(X)
