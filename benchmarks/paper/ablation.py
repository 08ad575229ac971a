"""Algorithm 1 without each of its parts, as a mean over the four tables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.cells import Cell
from benchmarks.paper.setting import Setting
from benchmarks.tables import markdown
from iarc_plugin import CausalModel, compare

FIGURES = ["valid", "usable", "contradiction", "distance", "changed", "ms"]
OPTIONS: dict[str, dict[str, object]] = {
    "iarc-paper": {},
    "iarc-paper, no stage 1": {"stage1": False},
    "iarc-paper, no cluster term": {"lambda1": 0},
    "iarc-paper, no jitter": {"jitter": 0},
    "iarc-paper, no causal loss": {"causal_loss": False},
    "iarc": {},
    "iarc, no laws": {"causal_model": CausalModel([])},
}
WIDTHS = 10
SPOILED_ROWS = 5


def report(setting: Setting) -> Iterator[str]:
    methods = {label: label.partition(",")[0] for label in OPTIONS}
    for title, spoil in (("flagged rows", False), ("rows with one impossible value", True)):
        tables = []
        for cell in setting.cells.values():
            rows = _spoiled(cell).head(SPOILED_ROWS) if spoil else cell.rows.head(setting.rows)
            given = {"options": OPTIONS, "random_state": setting.seed}
            tables.append(compare(cell.detector, cell.train, rows, methods, cell.causal_model, **given).table)
        yield f"## Ablation: {title}\n"
        means = pd.concat(tables).groupby("method", sort=False)[FIGURES].mean()
        # The one huge repair would swamp the contradiction.
        yield markdown(means.drop(columns="contradiction") if spoil else means)


def _spoiled(cell: Cell) -> pd.DataFrame:
    """Stage 1 is for values such as an age of 1000, which these tables lack. Each row gets one, column by column."""
    impossible = cell.train.max() + WIDTHS * (cell.train.max() - cell.train.min())
    rows, columns = np.indices(cell.rows.shape)
    return cell.rows.mask(rows % cell.rows.shape[1] == columns, impossible, axis=1).astype(cell.rows.dtypes)
