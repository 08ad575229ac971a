"""From a causal model and the normal rows to laws."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np

from iarc_plugin.laws.categorical import CategoricalLaw
from iarc_plugin.laws.clocks import ClockLaw
from iarc_plugin.laws.discovery import discover
from iarc_plugin.laws.doubts import doubts
from iarc_plugin.laws.formulas import FormulaLaw, bind
from iarc_plugin.laws.laws import Law, Laws, signs_of
from iarc_plugin.laws.lookups import Lookup, fixed_by
from iarc_plugin.laws.model import CausalModel
from iarc_plugin.laws.numeric import ORDINARY_SHARE, NumericLaw
from iarc_plugin.laws.regression import complete
from iarc_plugin.tables import Expression, Normal, Table

LEAST_ROWS = 10
HARDLY_NORMAL, MOSTLY_NORMAL = 0.1, 0.5  # of the training rows that have a value
COMMON = 7  # rows with one value, as an hour has in a week
MOST_RULED_OUT = 0.1  # of the normal rows, by all learned laws together: else a wide table would have no lawful row


def check_model(causal_model: Any, table: Table) -> CausalModel:
    """The model in the table's own column names, with every edge that its formulas imply; or a clear error."""
    if causal_model is None:
        return CausalModel(learn=True)
    try:
        model = causal_model if isinstance(causal_model, CausalModel) else CausalModel(causal_model)
    except TypeError as error:
        raise TypeError(f"causal_model must be a CausalModel or its edges. {error}") from error

    def named(name: Hashable) -> Hashable:
        return table.features[table.position(name)].name

    edges = [(named(cause), named(effect), sign) for cause, effect, sign in model.signed_edges]
    for effect in model.formulas:
        edges += [(table.features[j].name, named(effect), 0) for j in bind(model, effect, table).features]
    for cause, effect, sign in edges:
        for column in (table.features[table.position(name)] for name in (cause, effect) if sign):
            if column.categories is not None and not column.ordered and len(column.categories) > 2:
                raise ValueError(f"The edge {cause!r} -> {effect!r} has a sign, but {column.name!r} has no order")
    for ordering in model.orderings:
        Expression(ordering).on(table)
    return model.replace(
        edges=edges,
        formulas={named(effect): formula for effect, formula in model.formulas.items()},
        forbidden=[(named(cause), named(effect)) for cause, effect in model.forbidden],
        learned=[(named(cause), named(effect)) for cause, effect in model.learned_edges],
        learned_formulas=[named(effect) for effect in model.learned_formulas],
    )


def fit_laws(
    causal_model: Any,
    normal: Normal,
    random_state: int = 0,
    fixed: np.ndarray | None = None,
    ids: np.ndarray | None = None,
) -> Laws:
    """Fit a mechanism for each effect. With no model, or one with `learn=True`, the laws are first learned.

    `fixed` marks the features that may not change. Learning makes them causes rather than effects. `ids` marks
    those that name their rows. No law is learned on such categories, or a saved explainer would keep every name.
    """
    model = check_model(causal_model, normal.table)
    if not (model.learn or model.graph or model.orderings):
        return Laws(model=model)
    rows = np.asfortranarray(np.random.default_rng(random_state).permutation(normal.values))
    if model.learn:
        model = discover(model, rows, normal, fixed, ids)
    stated = model.stated()
    as_stated = _fit_all(stated, rows, normal, {})
    unchanged = {name: law for name, law in as_stated.items() if model.graph.pred[name] == stated.graph.pred[name]}
    mechanisms = _fit_all(model, rows, normal, unchanged)
    orderings = [Expression(text).on(normal.table) for text in model.orderings]
    notes = list(doubts(stated, as_stated, normal))
    return Laws(list(mechanisms.values()), orderings, notes, model.replace(learn=False), list(as_stated.values()))


def _fit_all(model: CausalModel, rows: np.ndarray, normal: Normal, fitted: dict[Hashable, Law]) -> dict[Hashable, Law]:
    """Each effect's law, causes first. Those in `fitted` are taken as they are."""
    position = normal.table.position
    learned = sum(map(model.is_learned, model.graph))
    learned_share = max(ORDINARY_SHARE, 1 - MOST_RULED_OUT / max(learned, 1))
    laws = {}
    for name in nx.lexicographical_topological_sort(model.graph, key=position):
        law, is_learned = fitted.get(name), model.is_learned(name)
        if law is None and name in model.formulas:
            law = FormulaLaw.fit(position(name), bind(model, name, normal.table), is_learned, normal)
        elif law is None and (signs := signs_of(model, name, normal.table)):
            share = learned_share if is_learned else ORDINARY_SHARE
            law = _fit_mechanism(position(name), signs, is_learned, rows, normal, share)
        if law is not None:
            laws[name] = law
    return laws


def _fit_mechanism(
    effect: int, signs: dict[int, int], learned: bool, rows: np.ndarray, normal: Normal, share: float
) -> Law | None:
    table, discrete = normal.table, normal.table.discrete[effect]
    if not any(signs.values()) and fixed_by(list(signs), rows, table)[effect]:
        return NumericLaw.without_noise(effect, list(signs), learned, Lookup.fit(effect, list(signs), table), normal)
    if discrete:
        rows = _with_flagged_values(rows, effect, normal, is_cause=False)
    elif not learned:
        for cause in (j for j in signs if not table.categorical[j]):
            rows = _with_flagged_values(rows, cause, normal, is_cause=True)
    rows = complete(rows, [effect, *signs])
    if len(rows) < LEAST_ROWS:
        return None
    if discrete:
        return CategoricalLaw.fit(effect, signs, learned, rows, normal, share)
    clocks = normal.clocks.among([*signs, effect])
    law = NumericLaw.fit(effect, signs, learned, clocks.unwound(rows), normal, share)
    return ClockLaw(**vars(law), clocks=clocks) if clocks.features else law


def _with_flagged_values(rows: np.ndarray, feature: int, normal: Normal, is_cause: bool) -> np.ndarray:
    """Normal rows cannot show where a value belongs if it is mostly flagged, so all its rows take part.

    That holds for an effect's categories, and for common values within a cause's range, such as a peak's hour.
    """
    every, column = normal.table.sample.values, np.sort(rows[:, feature])
    values, total = np.unique(every[np.isfinite(every[:, feature]), feature], return_counts=True)
    normal_share = (column.searchsorted(values, side="right") - column.searchsorted(values)) / total
    flagged = normal_share < (MOSTLY_NORMAL if is_cause else HARDLY_NORMAL)
    if is_cause:
        flagged &= (total >= COMMON) & (values > normal.low[feature]) & (values < normal.high[feature])
    if not flagged.any():
        return rows
    kept, added = ~np.isin(rows[:, feature], values[flagged]), np.isin(every[:, feature], values[flagged])
    both = np.vstack([rows[kept], every[added]])
    return np.random.default_rng(0).permutation(np.where(np.isfinite(both), both, np.nan))
