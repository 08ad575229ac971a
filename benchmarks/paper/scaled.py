"""Algorithm 1 as it behaves on min-max scaled columns.

Its jitter multiplies each value, so it depends on where a column's zero lies: a tenth of a wine's density is thirty
standard deviations. The paper does not say whether it scales its tables, so it is given both chances.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cells import Cell
from iarc_plugin import CausalModel, PaperIARC

SCALED = "iarc-paper, min-max"
DECIMALS = 8


def on_scaled_columns(cell: Cell, graph: CausalModel, **options: Any) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A function from a row to its answer. Only the zero is moved, since the method is blind to the unit."""
    low = cell.train.min()
    move_back = StandardScaler(with_std=False).set_output(transform="pandas").fit(-low.to_frame().T)
    formulas = {
        effect: re.sub(r"\w+", lambda name: f"({name[0]} + {low[name[0]]})", formula) + f" - {low[effect]}"
        for effect, formula in graph.formulas.items()
    }
    explainer = PaperIARC(make_pipeline(move_back, cell.detector), graph.replace(formulas=formulas), **options)
    explainer.fit((cell.train - low).round(DECIMALS))
    return lambda row: (explainer.explain((row - low).round(DECIMALS)).counterfactuals + low).round(DECIMALS)
