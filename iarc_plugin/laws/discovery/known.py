"""What is settled so far, by the user or by an earlier step of learning."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Hashable, Iterable

import networkx as nx
import numpy as np

from iarc_plugin.laws.formulas import bind
from iarc_plugin.laws.model import CausalModel
from iarc_plugin.tables import Table


class Known:
    """The graph and the formulas so far, over the positions of the features."""

    def __init__(self, model: CausalModel, table: Table, fixed: np.ndarray | None, ids: np.ndarray | None) -> None:
        position = {column.name: j for j, column in enumerate(table.features)}
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(position.values())
        self.graph.add_edges_from((position[cause], position[effect]) for cause, effect in model.graph.edges)
        self.forbidden = {(position[cause], position[effect]) for cause, effect in model.forbidden}
        self.formulas: dict[int, Callable[[np.ndarray], np.ndarray]] = {
            position[name]: bind(model, name, table) for name in model.formulas
        }
        self.fixed = set() if fixed is None else set(np.flatnonzero(fixed).tolist())
        self.categories = table.categorical if ids is None else table.categorical & ~ids  # those that laws may read
        self.listed: set[int] = set()  # the numbers that categories fix
        self.one_hot = {int(j) for group in (*table.one_hot, *table.at_most_one) for j in group}
        # The numeric features that a formula can name, as it would write them.
        texts = {j: written_name(name) for name, j in position.items() if not table.categorical[j]}
        self.written = {j: text for j, text in texts.items() if text}

    def descendants(self, feature: int) -> list[int]:
        return list(nx.descendants(self.graph, feature))

    def allows_formula(self, effect: int, causes: Iterable[int]) -> bool:
        causes = set(causes)
        return (
            effect not in self.formulas
            and causes >= set(self.graph.pred[effect])
            and not any((cause, effect) in self.forbidden for cause in causes)
            and causes.isdisjoint(self.descendants(effect))
        )

    def add_formula(self, effect: int, causes: Iterable[int], formula: Callable[[np.ndarray], np.ndarray]) -> None:
        self.graph.add_edges_from((cause, effect) for cause in causes)
        self.formulas[effect] = formula


def written_name(name: Hashable) -> str | None:
    """A column's name as a formula writes it, if one can."""
    text = str(name)
    if "`" in text or not isinstance(name, str | int):
        return None
    return text if text.isidentifier() and text.isascii() and not keyword.iskeyword(text) else f"`{text}`"


def shuffled(rows: np.ndarray) -> np.ndarray:
    """The same columns, made independent of each other."""
    return np.random.default_rng(0).permuted(rows, axis=0)
