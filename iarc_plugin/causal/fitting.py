"""From a causal model and the normal rows to laws."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from iarc_plugin.causal.categorical import CategoricalLaw
from iarc_plugin.causal.discovery import discover
from iarc_plugin.causal.formulas import FormulaLaw, bind
from iarc_plugin.causal.laws import Law, Laws
from iarc_plugin.causal.model import CausalModel
from iarc_plugin.causal.numeric import ORDINARY_SHARE, NumericLaw
from iarc_plugin.causal.regression import straight_fit
from iarc_plugin.tables import Expression, Normal, Table

LEAST_ROWS = 10
HARDLY_NORMAL = 0.1  # of the training rows that have a category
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
    for effect, formula in model.formulas.items():
        causes = bind(formula, effect, table, list(model.graph.pred[effect])).features
        edges += [(table.features[j].name, named(effect), 0) for j in causes]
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


def fit_laws(causal_model: Any, normal: Normal, random_state: int = 0, fixed: np.ndarray | None = None) -> Laws:
    """Fit a mechanism for each effect. With no model, or one with `learn=True`, the laws are first learned.

    `fixed` marks the features that may not change. Learning makes them causes rather than effects.
    """
    model = check_model(causal_model, normal.table)
    rows = np.asfortranarray(np.random.default_rng(random_state).permutation(normal.values))
    if model.learn:
        model = discover(model, rows, normal, fixed)
    notes: list[str] = []
    stated = model.stated()
    as_stated = _fit_all(stated, rows, normal, notes, {})
    unchanged = {name: law for name, law in as_stated.items() if model.graph.pred[name] == stated.graph.pred[name]}
    mechanisms = _fit_all(model, rows, normal, [], unchanged)
    orderings = [Expression(text).on(normal.table) for text in model.orderings]
    return Laws(list(mechanisms.values()), orderings, notes, model.replace(learn=False), list(as_stated.values()))


def _fit_all(
    model: CausalModel, rows: np.ndarray, normal: Normal, notes: list[str], fitted: dict[Hashable, Law]
) -> dict[Hashable, Law]:
    """Each effect's law, causes first."""
    position = {column.name: j for j, column in enumerate(normal.table.features)}
    effects = nx.lexicographical_topological_sort(model.graph, key=position.get)
    laws = {name: fitted.get(name) or _fit_one(model, name, position, rows, normal, notes) for name in effects}
    return {name: law for name, law in laws.items() if law is not None}


def _fit_one(
    model: CausalModel, name: Hashable, position: dict, rows: np.ndarray, normal: Normal, notes: list[str]
) -> Law | None:
    table, effect, causes = normal.table, position[name], model.graph.pred[name]
    if name in model.formulas:
        formula = bind(model.formulas[name], name, table, list(causes))
        law = FormulaLaw.fit(effect, formula, model.is_learned(name), normal)
        notes += _doubts(law, normal)
        return law
    if not causes:
        return None
    signs = dict(sorted((position[c], edge["sign"]) for c, edge in causes.items()))
    discrete = table.categorical[effect] or table.binary[effect]
    rows = _with_flagged_categories(rows, effect, table) if discrete else rows
    gaps = np.isnan(rows[:, [effect, *signs]]).any(axis=1)
    rows = rows[~gaps] if gaps.any() else rows
    if len(rows) < LEAST_ROWS:
        notes.append(f"{name!r} has no law: only {len(rows)} normal rows have it together with all its causes.")
        return None
    notes += _contradictions(effect, signs, rows, table)
    kind = CategoricalLaw if discrete else NumericLaw
    learned = model.is_learned(name)
    share = (
        max(ORDINARY_SHARE, 1 - MOST_RULED_OUT / sum(map(model.is_learned, model.graph))) if learned else ORDINARY_SHARE
    )
    return kind.fit(effect, signs, learned, rows, normal, share)


def _with_flagged_categories(rows: np.ndarray, effect: int, table: Table) -> np.ndarray:
    """Normal rows cannot show where a category belongs if it is nearly always flagged, so all its rows take part."""
    every = table.sample.values
    bins = np.arange(table.high[effect] + 2)
    kept, total = (np.histogram(part[:, effect], bins)[0] for part in (rows, every))
    flagged = np.flatnonzero(kept < HARDLY_NORMAL * total)
    if not len(flagged):
        return rows
    both = np.vstack([rows[~np.isin(rows[:, effect], flagged)], every[np.isin(every[:, effect], flagged)]])
    return np.random.default_rng(0).permutation(np.where(np.isfinite(both), both, np.nan))


def _doubts(law: FormulaLaw, normal: Normal) -> Iterator[str]:
    name = normal.table.features[law.effect].name
    effect, expected = normal.values[:, law.effect], law.expect(normal.values)
    above, below = effect > expected + 0.1 * law.scale, effect < expected - 0.1 * law.scale
    is_biased = abs(above.mean() - below.mean()) > 0.25 and law.tolerance > 0.3 * law.scale  # Noise errs both ways.
    if law.tolerance > law.scale or is_biased:
        yield f"The formula of {name!r} hardly fits: normal rows are off by up to {law.tolerance:.3g}."
    if broken := np.count_nonzero(law.breach(effect, expected)):
        yield f"{broken:,} of the normal rows break the formula of {name!r} grossly; they do not widen its tolerance."


def _contradictions(effect: int, signs: dict[int, int], rows: np.ndarray, table: Table) -> Iterator[str]:
    """The declared signs that the data go clearly against, with the other causes held fixed."""
    for cause in (j for j, sign in signs.items() if sign):
        others = {j: 0 for j in signs if j != cause}
        x, y = (
            straight_fit(rows, j, others, table.categorical).errors if others else rows[:, j] - rows[:, j].mean()
            for j in (cause, effect)
        )
        correlation = x @ y / (np.sqrt((x @ x) * (y @ y)) or 1.0)
        if correlation * signs[cause] < -2 / np.sqrt(len(rows)):
            yield (
                f"The data contradict the sign of {table.features[cause].name!r} -> {table.features[effect].name!r}: "
                f"declared {signs[cause]:+d}, but r = {correlation:+.2f}. The mechanism keeps the declared sign."
            )
