"""One row in a picture: before and after against the normal range, and the laws around its changes."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable
from itertools import islice
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from iarc_plugin.laws.drawing import draw
from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.gauges import OVERHANG
from iarc_plugin.report.sentences import sentence
from iarc_plugin.report.steps import Step
from iarc_plugin.report.summary import no_answer
from iarc_plugin.search.query import ACTION, CONSEQUENCE, KINDS, REPAIR

MOST_LINES, LEAST_LINES, MOST_NODES = 14, 6, 14
INK, QUIET, BEFORE, AFTER, RANGE, USUAL = "#1c2430", "#5b6675", "#c2410c", "#1d5fb8", "#e3efe7", "#b3d4bf"
FILLS = {ACTION: "#c9ddf7", REPAIR: "#fbd5bd", CONSEQUENCE: "#e4dcf5"}
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot(findings: Findings, position: int, answer: int | None) -> Figure:
    """The figure for one input row, and for one of its answers if it has any."""
    steps = [] if answer is None else findings.narrator.steps(answer)
    steps.sort(key=lambda step: (step.kind == CONSEQUENCE, -step.size))
    lines = (steps + _context_lines(findings, position, answer, LEAST_LINES - len(steps)))[:MOST_LINES]
    graph, hidden = _nearby_laws(findings, steps)
    layers = [len(layer) for layer in nx.topological_generations(graph)]
    title = _title(findings, position, answer)
    heights = [0.42 * len(lines) + 0.7] + [0.62 * max(layers, default=0) + 0.9] * bool(layers)
    size = max(9.0, 1.7 * len(layers)), sum(heights) + 0.22 * title.count("\n") + 0.5
    figure = plt.figure(figsize=size, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", size=11, color=INK, **PLAIN_TEXT)
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_ranges(panels[0].subplots(), findings, position, answer, lines, len(steps) - MOST_LINES)
    if layers:
        assert answer is not None
        _draw_laws(panels[1].subplots(), findings, answer, graph, hidden)
    return figure


def _title(findings: Findings, position: int, answer: int | None) -> str:
    name = words.clipped(words.label(findings.rows.index[position]), 50)
    verdict, severity, why = findings.verdict(position)
    lines = [f"Row {name}" + f": {verdict}, severity {words.severity(severity)}" * bool(verdict), *filter(None, [why])]
    lines.append(no_answer(findings, position) if answer is None else sentence(findings.narrator.steps(answer)))
    if answer is not None and (caveat := findings.reasons.get(position)):
        lines.append(f"note: {caveat}")
    return "\n".join(textwrap.fill(line, 100, max_lines=3, placeholder=" ...") for line in lines)


def _context_lines(findings: Findings, position: int, answer: int | None, count: int) -> list[Step]:
    """The most unusual of the columns that stay as they are, for context."""
    narrator, normal = findings.narrator, findings.normal
    unusual = np.nan_to_num(np.abs(findings.rows.values[position] - normal.centre) / normal.scale)
    unusual[[not gauge.measures for gauge in narrator.gauges]] = 0
    ranked = [*narrator.suspects(np.array([position]), LEAST_LINES)[0], *np.argsort(-unusual, kind="stable").tolist()]
    skipped = {*np.flatnonzero(normal.serial).tolist(), *([] if answer is None else narrator.changed(answer))}
    return [narrator.unchanged(position, j) for j in dict.fromkeys(ranked) if j not in skipped][: max(count, 0)]


def _draw_ranges(ax: Axes, findings: Findings, position: int, answer: int | None, lines: list[Step], rest: int) -> None:
    for y, step in enumerate(lines):
        gauge, colour = findings.narrator.gauges[step.feature], INK if step.kind or answer is None else QUIET
        values = f" {words.ARROW} ".join(words.clipped(text, 20) for text in (step.before, step.after) if text)
        kind = f"  ({KINDS[step.kind]}{', learned' * step.learned})" if step.kind else ""
        side: dict[str, Any] = {
            "transform": ax.get_yaxis_transform(),
            "va": "center",
            "color": colour,
            "size": 10,
        } | PLAIN_TEXT
        ax.text(-0.01, y, words.clipped(step.name, 28), ha="right", **side)
        ax.text(1.01, y, values + kind, **side)
        if not gauge.measures:
            ax.text(0.5, y, _shares(findings, step, position, answer), ha="center", va="center", size=9, color=QUIET)
            continue
        for ends, fill in (((gauge.low, gauge.high), RANGE), (gauge.usual, USUAL)):
            ax.fill_between([gauge.place(end) or 0 for end in ends], y - 0.17, y + 0.17, color=fill)
        for end, text in dict(zip((gauge.low, gauge.high), gauge.ends, strict=True)).items():
            ax.text(gauge.place(end) or 0, y + 0.24, text, ha="center", va="top", size=7, color=QUIET)
        before, after = findings.narrator.places(step, position, answer)
        if before is not None and after is not None:
            ax.plot([before, after], [y, y], color=INK, linewidth=1)
        if before is not None:
            ax.plot(before, y, "o", color=BEFORE if step.kind else QUIET, markerfacecolor="white", markeredgewidth=1.8)
        if after is not None:
            ax.plot(after, y, "o", color=AFTER)
    if rest > 0:
        ax.text(0.5, len(lines) - 0.1, f"and {words.counted(rest, 'more change')}", ha="center", color=QUIET, size=9)
    ax.set(xlim=(-OVERHANG - 0.04, 1 + OVERHANG + 0.04), ylim=(len(lines) - 0.3, -0.6))
    ax.set_axis_off()
    key: list[Any] = [Patch(color=RANGE, label=f"range of {findings.question.peers} rows")]
    key.append(Patch(color=USUAL, label="middle 90%"))
    if answer is not None:
        key.append(Line2D([], [], ls="", marker="o", color=BEFORE, mfc="white", mew=1.8, label="before"))
        key.append(Line2D([], [], ls="", marker="o", color=AFTER, label="after"))
    ax.figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False, fontsize=9)


def _shares(findings: Findings, step: Step, position: int, answer: int | None) -> str:
    """A category has no range, but it is more or less common."""
    narrator = findings.narrator
    codes = [findings.rows.values[position, step.feature]]
    if step.kind and answer is not None:
        codes.append(findings.answers.values[answer, step.feature])
    if np.isnan(codes).any() or step.name != narrator.gauges[step.feature].name:  # a gap, or a one-hot group
        return ""
    shares = (f"{words.number(100 * narrator.gauges[step.feature].share(code))}%" for code in codes)
    return f" {words.ARROW} ".join(shares) + f" of {findings.question.peers} rows"


def _nearby_laws(findings: Findings, steps: list[Step]) -> tuple[nx.DiGraph, int]:
    """The main changes that have a law, with the columns nearest to them; and how many columns that leaves out."""
    graph, features = findings.laws.model.graph, findings.rows.table.features
    changed = [name for name in (features[step.feature].name for step in steps) if name in graph and graph.degree(name)]
    main = changed[: MOST_NODES // 2]
    layers = islice(nx.bfs_layers(graph.to_undirected(as_view=True), main), 3)
    order = {node: (node not in changed, i) for i, node in enumerate(graph)}
    near = [node for layer in layers for node in sorted(layer, key=order.__getitem__)]
    part = graph.copy()  # Unlike a subgraph view, this keeps one order of nodes in every process.
    part.remove_nodes_from(set(graph) - set(near[:MOST_NODES]))
    return part, len(graph) - len(part)


def _draw_laws(ax: Axes, findings: Findings, answer: int, graph: nx.DiGraph, hidden: int) -> None:
    labels = {gauge.column.name: gauge.name for gauge in findings.narrator.gauges}
    fills: dict[Hashable, str] = {}
    for j in findings.narrator.changed(answer):
        gauge = findings.narrator.gauges[j]
        if (name := gauge.column.name) in graph:
            change = gauge.change(findings.answers.owner[answer], float(findings.answers.values[answer, j]))
            labels[name] = f"{gauge.name}\n" + f" {words.ARROW} ".join(change)
            fills[name] = FILLS[findings.answers.kinds[answer, j]]
    draw(graph, ax, labels, fills)
    key = [Patch(color=fill, label=KINDS[kind]) for kind, fill in FILLS.items() if fill in fills.values()]
    ax.figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    left_out = f" ({words.counted(hidden, 'other column')} not shown)" * bool(hidden)
    ax.set_title(f"The laws around the changes{left_out}", loc="left", size=10, color=QUIET)
