"""A comparison in a picture."""

from __future__ import annotations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from iarc_plugin.report import words
from iarc_plugin.report.plots import AFTER, QUIET

TITLES = {
    "valid": "valid\nhigher is better",
    "usable": "usable\nhigher is better",
    "distance": "distance\n1 is a look-up",
    "changed": "features changed\nlower is better",
    "contradiction": "contradiction\nlower is better",
    "ms": "ms a row\nlogarithmic",
    "survive": "survive a refit\nhigher is better",
    "exact": "exact cells\nhigher is better",
    "left": "error left\nlower is better",
    "restored": "restored\nhigher is better",
}
SHARES = ("valid", "usable", "survive", "exact", "restored")


def plot(table: pd.DataFrame) -> Figure:
    titles = {name: title for name, title in TITLES.items() if name in table}
    size = (2 * len(titles), 1 + 0.4 * len(table))
    figure, axes = plt.subplots(1, len(titles), sharey=True, figsize=size, layout="constrained")
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        values = table[name].to_numpy(float)
        lengths = np.nan_to_num(np.log10(1 + 10 * values) if name == "ms" else values)
        bars = ax.barh(range(len(table)), lengths, height=0.6, color=AFTER)
        ax.bar_label(bars, ["-" if np.isnan(value) else words.number(round(value, 2)) for value in values], padding=3)
        ax.set_title(title, size=10, loc="left")
        ax.set(xticks=[], xlim=(0, 1.35 * max(lengths.max(), 1 if name in SHARES else 1e-3)))
        ax.tick_params(left=False)
        ax.spines[["top", "right", "bottom"]].set_visible(False)
        ax.spines["left"].set_color(QUIET)
    axes[0].set_yticks(range(len(table)), map(words.label, table.index), parse_math=False, usetex=False)
    axes[0].invert_yaxis()
    return figure
