"""A log's scores with its incidents, and one incident close up. The horizontal axis counts steps."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iarc_plugin.report.words import clipped, label

MOST_SENSORS, MOST_LABELS, TICKS = 6, 20, 6
WIDE_RANGE = 20  # Scores that span more than this factor get a logarithmic axis.
INK, EXPECTED, ALARM, QUIET = "#1c2430", "#1d5fb8", "#d9731a", "#9aa3ad"
_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def timeline(
    figure: Figure, times: pd.Index, scores: pd.DataFrame, threshold: float, incidents: pd.DataFrame, title: str
) -> Figure:
    """`scores` are indexed by step, and `incidents` has the columns start, end and cause."""
    figure.set_size_inches(11, 3.6)
    ax = figure.subplots()
    _draw_scores(ax, scores, threshold)
    is_roomy = incidents["cause"].notna().sum() <= MOST_LABELS
    for number, start, end, cause in incidents.itertuples():
        ax.axvspan(start - 0.5, end + 0.5, color=QUIET if cause is None else ALARM, alpha=0.3, linewidth=1)
        if is_roomy and cause is not None:
            place: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "rotation": 90, "ha": "right", "va": "top"}
            ax.text(start, 0.98, f"{number}: {clipped(label(cause), 20)}", size=8, **place, **_TEXT)
    return _finished(figure, ax, times, slice(0, len(times)), title)


def close_up(
    figure: Figure,
    times: pd.Index,
    scores: pd.DataFrame,
    threshold: float,
    curves: list[pd.DataFrame],
    span: slice,
    title: str,
) -> Figure:
    """`curves` are the readings, the expected ones, and the band's low and high edge, all indexed by step."""
    readings, expected, low, high = (curve.iloc[:, :MOST_SENSORS] for curve in curves)
    shown = slice(readings.index[0], readings.index[-1] + 1)
    figure.set_size_inches(9, 2.4 + readings.shape[1])
    *axes, last = figure.subplots(readings.shape[1] + 1, sharex=True)
    for ax, sensor in zip(axes, readings, strict=True):
        ax.fill_between(low.index, low[sensor], high[sensor], color=EXPECTED, alpha=0.2, linewidth=0)
        ax.plot(readings[sensor], color=INK, linewidth=1)
        ax.plot(expected[sensor], ".-", color=EXPECTED, linewidth=1, markersize=3)
        ax.set_ylabel(clipped(label(sensor), 20), rotation=0, ha="right", va="center", size=9, **_TEXT)
        ax.ticklabel_format(axis="y", useOffset=False)
    _draw_scores(last, scores, threshold)
    for ax in figure.axes:
        ax.axvspan(span.start - 0.5, span.stop - 0.5, color=ALARM, alpha=0.12, linewidth=0)
    return _finished(figure, last, times, shown, title)


def _draw_scores(ax: Axes, scores: pd.DataFrame, threshold: float) -> None:
    repaired = scores["repaired_score"]
    ax.plot(scores["score"], color=INK, linewidth=0.8, label="as logged")
    ax.plot(repaired.where(repaired != scores["score"]), color=EXPECTED, linewidth=0.8, label="expected")
    ax.axhline(threshold, color=ALARM, linestyle="--", linewidth=1, label="threshold")
    ax.set_ylabel("score", rotation=0, ha="right", va="center", size=9)
    if scores.min(axis=None) > 0 and scores["score"].max() > WIDE_RANGE * threshold > 0:
        ax.set_yscale("log")


def _finished(figure: Figure, ax: Axes, times: pd.Index, shown: slice, title: str) -> Figure:
    ticks = np.unique(np.linspace(shown.start, shown.stop - 1, TICKS).round().astype(int))
    ax.set_xticks(ticks, [label(moment).replace(" ", "\n", 1) for moment in times[ticks]], **_TEXT)
    ax.set_xlim(shown.start - 0.5, shown.stop - 0.5)
    for each in figure.axes:
        each.tick_params(labelsize=8)
    figure.legend(handles=ax.lines, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.suptitle(textwrap.fill(title, 110, max_lines=3), x=0.01, ha="left", size=10, **_TEXT)
    return figure
