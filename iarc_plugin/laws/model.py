"""A causal model as users state, read, edit and save it."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from iarc_plugin.files import replacing
from iarc_plugin.laws.edges import Edge, SignedEdge, read_edges
from iarc_plugin.tables.expressions import Expression
from iarc_plugin.tables.frames import spelling
from iarc_plugin.tables.table import listed

FORMAT, VERSION = "iarc-causal-model", 1

Formula = str | Callable[..., Any]


class CausalModel:
    """Which columns drive which. The mechanism behind each edge is fitted to the normal rows.

    Parameters
    ----------
    edges : `(cause, effect)` or `(cause, effect, sign)` tuples, a cause/effect/sign DataFrame, a
        `networkx.DiGraph` or a DoWhy model. A sign of 1 or -1 says that the effect rises or falls with the cause.
    formulas : for each computed column, arithmetic as text or a function. A function whose parameters are column
        names gets those columns as arrays; any other gets a DataFrame. A formula implies its edges.
    learn : whether `fit` completes this model with the laws that it finds in the data.
    forbidden : `(cause, effect)` pairs that learning must not add.
    orderings : conditions such as `"low <= high"` that answers keep unless a constraint stands in the way.
    learned, learned_formulas : the edges, and the computed columns, that were found in data rather than stated.

    Attributes
    ----------
    graph : a `networkx.DiGraph` of the columns, whose edges have the attributes `sign` and `learned`.
    formulas, orderings, forbidden, learn : as given. Learning adds to `formulas` and `orderings`.

    A cycle, an edge with both signs, or text that is not arithmetic raises `ValueError`. Column names are checked
    against the table in `fit`. A model is not changed in place: `add`, `remove` and `replace` return copies.

    >>> print(CausalModel([("alcohol", "density", -1)], formulas={"area": "height * length"}))
    Stated:
      area = height * length
      density depends on alcohol (-)
    """

    def __init__(
        self,
        edges: Any = (),
        formulas: Mapping[Any, Formula] | None = None,
        *,
        learn: bool = False,
        forbidden: Any = (),
        orderings: Iterable[str] = (),
        learned: Any = (),
        learned_formulas: Iterable[Hashable] = (),
    ) -> None:
        if not isinstance(formulas, Mapping | None):
            raise TypeError("formulas maps each computed column to its formula, as in {'area': 'height * length'}")
        self.formulas = dict(formulas or {})
        self.learned_formulas = [effect for effect in listed(learned_formulas) if effect in self.formulas]
        self.learn = bool(learn)
        self.forbidden: list[Edge] = [edge[:2] for edge in read_edges(forbidden)]
        self.orderings: list[str] = listed(orderings)
        given = read_edges(edges)
        spelled = {(spelling(cause), effect) for cause, effect, _ in given}  # A formula calls column 0 "0".
        for effect, formula in self.formulas.items():
            given += [(cause, effect, 0) for cause in _named_in(formula) if (spelling(cause), effect) not in spelled]
        self.graph = _graph_of(given, {edge[:2] for edge in read_edges(learned)})
        self.graph.add_nodes_from(self.formulas)
        for cause, effect in self.forbidden:
            if self.graph.has_edge(cause, effect):
                raise ValueError(f"The edge {cause!r} -> {effect!r} is both in the model and forbidden")
        for ordering in self.orderings:
            if not Expression(ordering).is_condition:
                raise ValueError(f"The ordering {ordering!r} is not a condition, such as 'low <= high'")

    @property
    def signed_edges(self) -> list[SignedEdge]:
        """Each edge as `(cause, effect, sign)`; the sign is 0 where none is known."""
        return list(self.graph.edges(data="sign"))

    @property
    def learned_edges(self) -> list[Edge]:
        """The `(cause, effect)` pairs that were found in data rather than stated."""
        return [(cause, effect) for cause, effect, learned in self.graph.edges(data="learned") if learned]

    def is_learned(self, effect: Hashable) -> bool:
        """Whether the column's formula, or else all that is known of its causes, was found in data."""
        if effect in self.formulas:
            return effect in self.learned_formulas
        marks = [learned for *_, learned in self.graph.in_edges(effect, data="learned")]
        return bool(marks) and all(marks)

    def add(self, edges: Any = (), formulas: Mapping[Any, Formula] | None = None) -> CausalModel:
        """A copy with more edges and formulas, given as to the constructor. They count as stated.

        A formula replaces what was known of its column's causes, and a learned law that is in the way is dropped.

        >>> CausalModel([("a", "b")]).add([("b", "c", -1)]).signed_edges
        [('a', 'b', 0), ('b', 'c', -1)]
        """
        added = CausalModel(edges, formulas)
        stated = added.graph.edges
        # What was only learned gives way: an edge the other way round, or a formula without the new cause.
        turned = [(effect, cause) for cause, effect in stated if (effect, cause) in self.learned_edges]
        outdated = [edge[1] for edge in stated if edge[1] in self.learned_formulas and edge not in self.graph.edges]
        rest = self._without([*turned, *self.graph.in_edges(list(added.formulas))], outdated)
        return rest.replace(
            edges=[edge for edge in rest.signed_edges if edge[:2] not in stated] + added.signed_edges,
            formulas=rest.formulas | added.formulas,
            learned=[edge for edge in rest.learned_edges if edge not in stated],
            forbidden=[edge for edge in rest.forbidden if edge not in stated],
        )

    def remove(self, edges: Any = (), effects: Iterable[Hashable] = (), orderings: Iterable[str] = ()) -> CausalModel:
        """A copy with fewer laws. Naming one that the model does not have raises `ValueError`.

        Parameters
        ----------
        edges : `(cause, effect)` pairs. A formula goes with any one of its edges.
        effects : columns that lose their formula and all their causes.
        orderings : conditions, spelled as in `orderings`.
        """
        pairs, effects, orderings = [edge[:2] for edge in read_edges(edges)], listed(effects), listed(orderings)
        missing = [edge for edge in pairs if edge not in self.graph.edges]
        missing += [name for name in effects if name not in self.graph]
        missing += [text for text in orderings if text not in self.orderings]
        if missing:
            raise ValueError(f"The causal model does not have {missing[0]!r}")
        rest = self._without([*pairs, *self.graph.in_edges(effects)], effects)
        return rest.replace(orderings=[text for text in self.orderings if text not in orderings])

    def stated(self) -> CausalModel:
        """A copy without the learned edges and formulas, and without the orderings, which count as learned."""
        return self._without(self.learned_edges, self.learned_formulas).replace(orderings=())

    def replace(self, **arguments: Any) -> CausalModel:
        """A copy with other constructor arguments, such as `learn=True`."""
        return CausalModel(**self._arguments() | arguments)

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph on the matplotlib axes `ax`, or on new ones, and return them. Learned edges are dashed."""
        from iarc_plugin.laws.drawing import draw

        return draw(self.graph, ax)

    def to_json(self) -> str:
        """The model as versioned JSON: its structure, without fitted mechanisms or data.

        A formula that is a function cannot be saved, and raises `ValueError`.

        >>> model = CausalModel(formulas={"area": "height * length"})
        >>> CausalModel.from_json(model.to_json()) == model
        True
        """
        for effect, formula in self.formulas.items():
            if not isinstance(formula, str):
                raise ValueError(f"The formula of {effect!r} is a function; only formulas given as text can be saved")
        content = self._arguments() | {"formulas": list(self.formulas.items())}  # JSON's keys could not be numbers.
        return json.dumps({"format": FORMAT, "version": VERSION, **content}, indent=1, default=np.generic.item)

    @classmethod
    def from_json(cls, text: str | bytes) -> CausalModel:
        """Read what `to_json` wrote. That runs no code; any other text, or a later version, raises `ValueError`."""
        try:
            content = json.loads(text)
            if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
                raise ValueError(f"it is not marked as {FORMAT!r}")
            if (version := content.pop("version", None)) != VERSION:
                raise ValueError(f"it has version {version!r}, and this release reads version {VERSION}")
            arguments = {key: _with_tuples(part) for key, part in content.items()}
            return cls(formulas=dict(arguments.pop("formulas", ())), **arguments)
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"Cannot load the causal model: {error}") from error

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_json` to the file at `path`, replacing any that is there."""
        with replacing(path) as file:
            file.write(self.to_json().encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> CausalModel:
        """Read a file that `save` wrote, as `from_json` does."""
        return cls.from_json(Path(path).read_bytes())

    def __eq__(self, other: object) -> bool:
        def content(model: CausalModel) -> dict[str, Any]:
            return {key: set(part) if isinstance(part, list) else part for key, part in model._arguments().items()}

        return isinstance(other, CausalModel) and content(self) == content(other)

    def __repr__(self) -> str:
        stated: list[str] = []
        learned: list[str] = []
        for effect, formula in self.formulas.items():
            text = formula if isinstance(formula, str) else f"function({', '.join(map(str, self.graph.pred[effect]))})"
            (learned if self.is_learned(effect) else stated).append(f"{effect} = {text}")
        learned += self.orderings
        for effect in self.graph:
            for lines, verb, mark in ((stated, "depends on", False), (learned, "goes with", True)):
                if effect in self.formulas and self.is_learned(effect) == mark:
                    continue  # The formula shows these causes.
                edges = [(cause, edge) for cause, edge in self.graph.pred[effect].items() if edge["learned"] == mark]
                if causes := [f"{cause}{('', ' (+)', ' (-)')[edge['sign']]}" for cause, edge in edges]:
                    lines.append(f"{effect} {verb} {', '.join(causes)}")
        sections = {
            "Stated:": stated,
            "Learned from the data (patterns, not proven causes):": learned,
            "Forbidden:": [f"{cause} -> {effect}" for cause, effect in self.forbidden],
        }
        parts = ["\n  ".join([title, *map(_printable, lines)]) for title, lines in sections.items() if lines]
        return "\n".join([*parts, "The rest is learned by fit."] if self.learn else parts) or "No laws."

    def _arguments(self) -> dict[str, Any]:
        return {
            "edges": self.signed_edges,
            "formulas": self.formulas,
            "learn": self.learn,
            "forbidden": self.forbidden,
            "orderings": self.orderings,
            "learned": self.learned_edges,
            "learned_formulas": self.learned_formulas,
        }

    def _without(self, edges: Iterable[Edge], formulas: Iterable[Hashable]) -> CausalModel:
        gone = set(edges)
        broken = {*formulas, *(effect for _, effect in gone)} & self.formulas.keys()
        # A formula takes along the edges that it brought.
        gone |= {edge for edge in self.learned_edges if edge[1] in broken}
        gone |= set(self.graph.in_edges(list(broken - set(self.learned_formulas))))
        return self.replace(
            edges=[edge for edge in self.signed_edges if edge[:2] not in gone],
            formulas={effect: formula for effect, formula in self.formulas.items() if effect not in broken},
        )


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """The names of the arguments that a function needs."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _printable(line: str) -> str:
    return line if line.isprintable() else repr(line)[1:-1]


def _with_tuples(part: Any) -> Any:
    """JSON has only lists, but a column's name may be a tuple."""
    return tuple(map(_with_tuples, part)) if isinstance(part, list) else part


def _named_in(formula: Formula) -> list[str]:
    """The causes that are plain without a table, where `e` may be a column and a lone parameter a DataFrame."""
    if callable(formula):
        return names if len(names := parameters_of(formula)) > 1 else []
    return [name for name in Expression(formula).names if name not in ("e", "pi")]


def _graph_of(edges: list[SignedEdge], learned: set[Edge]) -> nx.DiGraph:
    graph = nx.DiGraph()
    for cause, effect, sign in edges:
        known = graph.get_edge_data(cause, effect, {"sign": 0})["sign"]
        if sign * known < 0:
            raise ValueError(f"The edge {cause!r} -> {effect!r} is given with both signs")
        graph.add_edge(cause, effect, sign=sign or known, learned=(cause, effect) in learned)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [str(cause) for cause, _ in nx.find_cycle(graph)]
        raise ValueError(f"The causal graph has a cycle: {' -> '.join([*cycle, cycle[0]])}")
    return graph
