"""A picture of a causal graph, with causes to the left of their effects."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, FAINT, PAPER = "#1f2933", "#8793a0", "#f1f3f5"
MOST_NODES = 300
WIDTH, HEIGHT = 2.3, 0.75  # inches for each node
_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9, "color": INK, "parse_math": False}


def draw(
    graph: nx.DiGraph,
    ax: Axes | None = None,
    labels: Mapping[Hashable, str] | None = None,
    colours: Mapping[Hashable, str] | None = None,
) -> Axes:
    """Draw the graph. Learned edges are dashed, and a sign stands beside its edge.

    `labels` replaces the text of some nodes. `colours` fills some.
    """
    if len(graph) > MOST_NODES:
        raise ValueError(f"A picture of {len(graph):,} columns is unreadable; the limit is {MOST_NODES}. Print it.")
    colours = colours or {}
    layers = _layers(graph)
    width, height = max(len(layers), 1), max(map(len, layers), default=1)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(max(WIDTH * width, 4), HEIGHT * height + 0.8), layout="constrained")
    places = {node: (x, (len(layer) - 1) / 2 - y) for x, layer in enumerate(layers) for y, node in enumerate(layer)}
    boxes = {}
    for node, place in places.items():
        box = {"boxstyle": "round,pad=0.4", "facecolor": colours.get(node, PAPER), "edgecolor": FAINT}
        text = _wrapped((labels or {}).get(node, str(node)))
        boxes[node] = ax.text(*place, text, bbox=box, zorder=3, **_TEXT).get_bbox_patch()
    for cause, effect, edge in graph.edges(data=True):
        start, end = places[cause], places[effect]
        bend = _bend(start, end, layers)
        style = {
            "arrowstyle": "-|>",
            "color": INK if cause in colours and effect in colours else FAINT,
            "linestyle": "--" if edge.get("learned") else "-",
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[cause],
            "patchB": boxes[effect],
        }
        arrow = ax.annotate("", end, start, arrowprops=style, zorder=4, in_layout=False).arrow_patch
        if sign := edge.get("sign"):
            disc = {"boxstyle": "circle,pad=0.05", "facecolor": "white", "edgecolor": "none"}
            mark = "+" if sign > 0 else "\N{MINUS SIGN}"
            ax.annotate(mark, (0, 0), xycoords=partial(_along, arrow), bbox=disc, zorder=5, in_layout=False, **_TEXT)
    if any(learned for *_, learned in graph.edges(data="learned")):
        ax.text(0.5, 0, "dashed: learned, not proven cause", transform=ax.transAxes, ha="center", color=FAINT, size=8)
    if not graph:
        ax.text(0, 0, "No laws", ha="center", color=FAINT)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(-height / 2 - 0.3, height / 2))
    ax.set_axis_off()
    return ax


def _layers(graph: nx.DiGraph) -> list[list[Hashable]]:
    """The nodes by depth, each near its neighbours so that few edges cross."""
    depth = {node: x for x, layer in enumerate(nx.topological_generations(graph)) for node in layer}
    for node in graph:
        if not graph.pred[node] and graph.succ[node]:
            depth[node] = min(depth[effect] for effect in graph.succ[node]) - 1
    layers = [[node for node in graph if depth[node] == x] for x in sorted(set(depth.values()))]
    heights = {node: y - len(layer) / 2 for layer in layers for y, node in enumerate(layer)}
    for layer in (layers + layers[::-1]) * 2:
        layer.sort(key=lambda node: np.mean([heights[other] for other in nx.all_neighbors(graph, node)] or [np.inf]))
        heights |= {node: y - len(layer) / 2 for y, node in enumerate(layer)}
    return layers


def _bend(start: tuple[int, float], end: tuple[int, float], layers: list[list[Hashable]]) -> float:
    """The slightest curve that passes between the boxes of the layers on its way."""

    def clearance(bend: float) -> float:
        room = 0.35
        for x in range(start[0] + 1, end[0]):
            t = (x - start[0]) / (end[0] - start[0])
            y = start[1] + t * (end[1] - start[1]) - 2 * t * (1 - t) * bend * (end[0] - start[0]) * WIDTH / HEIGHT
            room = min(room, np.abs(np.arange(len(layers[x])) - (len(layers[x]) - 1) / 2 - y).min())
        return room

    return max(sorted(np.linspace(-0.3, 0.3, 21), key=abs), key=clearance)


def _along(arrow: Any, renderer: Any) -> Any:
    """From the origin to a point on the arrow's curve, wherever that is drawn."""
    from matplotlib.transforms import Affine2D

    start, control, end = arrow.get_transform().transform(arrow.get_path().vertices[:3])
    return Affine2D().translate(*(0.16 * start + 0.48 * control + 0.36 * end))


def _wrapped(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, 24, max_lines=2, placeholder="\N{HORIZONTAL ELLIPSIS}") for line in text.splitlines()
    )
