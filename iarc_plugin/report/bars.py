"""The blame as bars, for one row or for a whole queue."""

from __future__ import annotations

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.plots import AFTER, BEFORE, INK, PLAIN_TEXT, QUIET

MOST_BARS = 12
STORY_COLOURS, OTHERS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"], "#b8bfc9"


def of_row(findings: Findings, position: int) -> Figure:
    """The cells that move the model most, either way."""
    blame, gauges = findings.attribution.of_all[position], findings.verdicts.gauges
    shown = sorted(_largest(np.abs(blame)), key=lambda j: -blame[j])
    name = words.clipped(words.label(findings.rows.index[position]), 50)
    title = textwrap.fill(f"Row {name}: {findings.verdict(position).why or findings.question.met}", 95, max_lines=3)
    ax = _axes([f"{gauges[j].name} = {gauges[j].cell(position)}" for j in shown], title)
    ax.barh(range(len(shown)), blame[shown], color=[BEFORE if blame[j] > 0 else AFTER for j in shown])
    ax.axvline(0, color=QUIET, linewidth=0.8)
    unit = {"detector": "anomaly score", "classifier": "log odds", "regressor": "prediction"}[findings.question.kind]
    ax.set_xlabel(f"blame, in units of the {unit}" if findings.question.has_model else "blame, in standard deviations")
    return ax.figure  # type: ignore[return-value]


def of_queue(findings: Findings) -> Figure:
    """Each alert counts once, however strong it is, and is shared out among the columns by its blame."""
    blame, story_of, stories = (
        findings.attribution.of_alerts.clip(min=0),
        findings.stories.of_row,
        findings.stories.told,
    )
    shares = blame / (blame.sum(axis=1, keepdims=True) + 1e-300)
    shown = _largest(shares.sum(axis=0))
    title = f"What {words.counted(int((story_of >= 0).sum()), 'row')} are blamed on"
    ax, left = _axes([findings.verdicts.gauges[j].name for j in shown], title, len(stories[:6])), np.zeros(len(shown))
    parts = [
        (story_of == n, f"story {n}, {s.why}", c) for n, (s, c) in enumerate(zip(stories, STORY_COLOURS, strict=False))
    ]
    for members, label, colour in [*parts, (story_of >= len(parts), "smaller stories", OTHERS)]:
        if members.any():
            widths = shares[members][:, shown].sum(axis=0)
            ax.barh(range(len(shown)), widths, left=left, color=colour, label=textwrap.shorten(label, 100))
            left = left + widths
    ax.set_xlabel("rows")
    for text in ax.figure.legend(loc="outside lower left", frameon=False, fontsize=9).get_texts() if stories else ():
        text.update(PLAIN_TEXT)
    return ax.figure  # type: ignore[return-value]


def _largest(sizes: np.ndarray) -> list[int]:
    return [j for j in np.argsort(-sizes, kind="stable")[:MOST_BARS].tolist() if sizes[j] > 0]


def _axes(labels: list[str], title: str, legend_lines: int = 0) -> Axes:
    figure = plt.figure(figsize=(9, 0.32 * len(labels) + 0.2 * legend_lines + 1.6), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", size=11, color=INK, **PLAIN_TEXT)
    ax = figure.subplots()
    ax.set_yticks(range(len(labels)), [words.clipped(label, 45) for label in labels], **PLAIN_TEXT)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return ax
