"""The ways in which users write down a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import networkx as nx
import pandas as pd

from iarc_plugin.tables.frames import as_frame, find, spelling

Edge = tuple[Hashable, Hashable]
SignedEdge = tuple[Hashable, Hashable, int]

_SIGNS = {"1": 1, "+1": 1, "+": 1, "-1": -1, "-": -1, "0": 0, "": 0, "none": 0, "nan": 0, "<na>": 0}


def read_edges(edges: Any) -> list[SignedEdge]:
    """Read tuples, a cause/effect/sign table, a directed graph, or a DoWhy model."""
    graph = _graph_inside(edges)
    if isinstance(graph, nx.Graph):
        if not graph.is_directed():
            raise TypeError("A causal graph has directed edges: use a networkx.DiGraph")
        edges = graph.edges(data="sign")
    elif hasattr(edges, "columns"):
        edges = _rows_of(as_frame(edges))
    if isinstance(edges, str | bytes | Mapping) or not isinstance(edges, Iterable):
        raise TypeError(
            "Edges are a list of (cause, effect) pairs, a cause/effect/sign DataFrame, a networkx.DiGraph "
            f"or a DoWhy model, not a {type(edges).__name__}"
        )
    return [_read_edge(edge) for edge in edges]


def _graph_inside(source: Any) -> Any:
    if any(kind.__module__.startswith("dowhy.") for kind in type(source).__mro__):
        # `gcm` models show their graph; `dowhy.CausalModel` keeps it two levels down, with unobserved nodes.
        if hasattr(source, "graph"):
            return source.graph
        graph = source._graph._graph
        return graph.subgraph(node for node, observed in graph.nodes(data="observed") if observed != "no")
    return source


def _rows_of(frame: pd.DataFrame) -> Iterable[Any]:
    labels = list(frame.columns)
    wanted = ["cause", "effect", "sign"] if "sign" in map(spelling, labels) else ["cause", "effect"]
    columns = [find(name, labels, "edge table column") for name in wanted]
    return frame[columns].dropna(how="all").itertuples(index=False, name=None)


def _read_edge(edge: Any) -> SignedEdge:
    if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) not in (2, 3):
        raise ValueError(f"An edge is (cause, effect) or (cause, effect, sign), not {edge!r}")
    cause, effect, sign = (*edge, 0)[:3]
    if not all(isinstance(name, Hashable) and pd.notna(name) for name in (cause, effect)):
        raise ValueError(f"The edge {edge!r} needs one column name as its cause and one as its effect")
    if spelling(sign) not in _SIGNS:
        raise ValueError(f"The sign of {cause!r} -> {effect!r} must be 1, -1 or empty, not {sign!r}")
    return cause, effect, _SIGNS[spelling(sign)]
