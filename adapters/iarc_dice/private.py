"""DiCE's private `Data`, which declares ranges and categories and has no rows."""

from __future__ import annotations

import warnings
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from iarc_plugin import CausalModel
from iarc_plugin.laws import check_model
from iarc_plugin.laws.formulas import bind
from iarc_plugin.tables import Table

ROWS = 2000


def stand_in(data: Any, causal_model: Any) -> tuple[pd.DataFrame, CausalModel]:
    """Rows drawn from the declared ranges, and the laws that need no real rows: the stated formulas and orderings."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: _drawn(data, name, random) for name in data.feature_names})
    if causal_model is None:
        return rows, CausalModel([])
    table = Table(rows, data.categorical_feature_names)
    laws = check_model(causal_model, table)
    if unfitted := [name for name, causes in laws.graph.pred.items() if causes and name not in laws.formulas]:
        message = f"Private data has no rows to fit the laws of {unfitted} to, so they are left out; give formulas"
        warnings.warn(message, stacklevel=2)
    laws = laws.remove(effects=unfitted).replace(learn=False)
    for effect in (name for name in nx.topological_sort(laws.graph) if name in laws.formulas):
        formula = bind(laws, effect, table)
        cells = pd.Series(formula(table.read(rows).values))
        rows[effect] = _as_declared(data, effect, cells) if effect in data.continuous_feature_names else cells
        table = Table(rows, data.categorical_feature_names)
    return rows, laws


def declared_costs(data: Any) -> dict[str, float]:
    """DiCE measures a change by the declared `mad`. Drawn rows have a quarter of their range in its place."""
    widths = {name: np.ptp(data.permitted_range[name]) for name in data.continuous_feature_names}
    return {name: width / 4 / data.mad[name] for name, width in widths.items() if width and data.mad.get(name, 0) > 0}


def _drawn(data: Any, name: str, random: np.random.Generator) -> Any:
    """Evenly spread values in a random order, so that both ends and every category occur."""
    declared = data.permitted_range[name]
    if name in data.categorical_feature_names:
        return random.permutation(np.resize(np.array(declared, dtype=object), ROWS))
    return _as_declared(data, name, pd.Series(random.permutation(np.linspace(declared[0], declared[1], ROWS))))


def _as_declared(data: Any, name: str, values: pd.Series) -> pd.Series:
    """DiCE takes a feature for whole unless it is declared as `["float", decimals]`."""
    declared = data.type_and_precision[name]
    if not isinstance(declared, str):
        return values.round(declared[1])
    whole = declared == "int" and not np.mod(data.permitted_range[name], 1).any() and np.isfinite(values).all()
    return values.round().astype(int) if whole else values
