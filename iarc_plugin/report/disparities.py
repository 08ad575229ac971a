"""The groups of `Result.by` side by side."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from iarc_plugin.report import words
from iarc_plugin.report.plots import AFTER, INK, PLAIN_TEXT

MOST_GROUPS = 30


def plot(groups: pd.DataFrame, name: str) -> Figure:
    """Each group's share answered and its mean cost, with their intervals. Of many groups, the largest are drawn."""
    shown = groups.iloc[np.sort(np.argsort(-groups["rows"].to_numpy(), kind="stable")[:MOST_GROUPS])]
    figure = plt.figure(figsize=(9, 0.32 * len(shown) + 1.6), layout="constrained")
    some = f" (the {len(shown)} largest of {len(groups):,} groups)" * (len(shown) < len(groups))
    figure.suptitle(f"Answers by {name}, with 95% intervals{some}", x=0.01, ha="left", size=11, color=INK, **PLAIN_TEXT)
    answered, cost = figure.subplots(1, 2, sharey=True)
    places = range(len(shown))
    for ax, column, title in ((answered, "answered", "share with an answer"), (cost, "cost", "mean cost of an answer")):
        ax.hlines(places, shown[f"{column}_low"], shown[f"{column}_high"], color=AFTER)
        ax.plot(shown[column], places, "o", color=AFTER)
        ax.set_xlabel(title)
        ax.spines[["top", "right"]].set_visible(False)
    labels = [f"{_label(group)} ({words.counted(count, 'row')})" for group, count in shown["rows"].items()]
    answered.set_yticks(places, labels, **PLAIN_TEXT)
    answered.set(xlim=(0, 1.03), ylim=(max(len(shown), 1) - 0.5, -0.5))
    answered.xaxis.set_major_formatter(PercentFormatter(1))
    cost.set_xlim(left=0)
    return figure


def _label(group: Any) -> str:
    if isinstance(group, pd.Interval) and group.closed == "both":
        return " to ".join(words.pair(group.left, group.right))
    return words.clipped(words.label(group), 35)
