"""Saliency as a heat map under the series, and comparisons as bars."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MOST_FEATURES = 12
INK, REPAIRED = "#1c2430", "#1d5fb8"
_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def heat_map(
    figure: Figure,
    series: pd.DataFrame,
    saliency: np.ndarray,
    title: str,
    repaired: np.ndarray | None = None,
    label: str = "repaired",
) -> Figure:
    """One strip for each of the most salient features. `label` names the second curve, `repaired`."""
    totals = np.nan_to_num(saliency).sum(axis=0)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MOST_FEATURES])
    figure.set_size_inches(9, 1.4 + 0.62 * len(shown))
    axes = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for ax, feature in zip(axes, shown, strict=True):
        ax.plot(series.iloc[:, feature].to_numpy(), color=INK, linewidth=1, label="observed")
        if repaired is not None:
            changed = repaired[:, feature] != series.iloc[:, feature].to_numpy()
            ax.plot(np.where(changed, repaired[:, feature], np.nan), ".-", color=REPAIRED, ms=4, label=label)
        extent = (-0.5, len(series) - 0.5, *ax.get_ylim())
        colours = {"cmap": "Oranges", "vmin": 0, "vmax": 1.8}  # Short of the darkest shade, so the curve stays legible.
        image = ax.imshow(saliency[None, :, feature], aspect="auto", extent=extent, **colours)
        name = textwrap.fill(str(series.columns[feature]), 20, max_lines=2, placeholder="...")
        ax.set_ylabel(name, rotation=0, ha="right", va="center", size=9, **_TEXT)
        ax.tick_params(labelsize=7)
        ax.ticklabel_format(axis="y", useOffset=False)
    ticks = np.unique(np.linspace(0, len(series) - 1, 6).round().astype(int))
    moments = [str(moment).replace(" ", "\n", 1) for moment in series.index.to_flat_index()[ticks].astype(str)]
    axes[-1].set_xticks(ticks, moments, size=8, **_TEXT)
    bar = figure.colorbar(image, ax=axes, label="saliency", fraction=0.02, pad=0.01, aspect=8 + 3 * len(shown))
    bar.ax.set_ylim(0, 1)
    if repaired is not None:
        figure.legend(handles=axes[0].lines, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    title += f"; the {len(shown)} most salient of {len(totals)} features" * (len(shown) < len(totals))
    figure.suptitle(textwrap.fill(title, 100, max_lines=2), x=0.01, ha="left", size=11, **_TEXT)
    return figure


def bars(figure: Figure, table: pd.DataFrame) -> Figure:
    """One panel a figure, one bar a method."""
    rows = -(-table.shape[1] // 4)
    figure.set_size_inches(11, rows * (0.9 + 0.35 * len(table)))
    axes = figure.subplots(rows, 4, sharey=True, squeeze=False).ravel()
    for ax, (name, values) in zip(axes, table.items(), strict=False):
        ax.bar_label(ax.barh(range(len(table)), values, color=REPAIRED), fmt="%.3g", size=8, padding=2)
        ax.set_yticks(range(len(table)), map(str, table.index), **_TEXT)
        ax.set_title(str(name).replace("_", " "), size=10, loc="left")
        ax.set(xmargin=0.25, xticks=[], ylim=(len(table) - 0.5, -0.5), frame_on=False)
    for ax in axes[table.shape[1] :]:
        ax.remove()
    return figure
