"""What the experiments share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmarks.cells import GRAPHS, Cell, read_table
from benchmarks.paper.scaled import SCALED, on_scaled_columns
from iarc_plugin import CausalModel, compare
from iarc_plugin.evaluation import Comparison

OURS = ["iarc", "iarc-paper", SCALED]
# Section 3.1.3. The paper's DiCE follows gradients, which a detector lacks; the genetic one has the same loss.
PAPER_OPTIONS = {
    "dice-genetic": {"proximity_weight": 0.5, "diversity_weight": 1.0},
    "face": {"radius": 0.5, "confidence": 0.75, "density": 0.001},
    "wachter": {"time_limit": 300},  # It always ends, but takes its time.
}


@dataclass(frozen=True)
class Setting:
    data: Path
    detector: str
    rows: int
    wachter_rows: int
    time_limit: float
    seed: int

    @cached_property
    def cells(self) -> dict[str, Cell]:
        return {n: Cell.of(n, read_table(self.data, n), graph, self.detector, self.seed) for n, graph in GRAPHS.items()}

    def compare(self, cell: Cell, rows: pd.DataFrame, labels: Iterable[str], graph: CausalModel) -> Comparison:
        """With the paper's parameters for the baselines."""
        scaled = on_scaled_columns(cell, graph, random_state=self.seed)
        variants = {SCALED: scaled, "face, own defaults": "face"}
        methods = {label: variants.get(label, label) for label in labels}
        options = {label: given for label, given in PAPER_OPTIONS.items() if label in methods}
        limits = {"time_limit": self.time_limit, "random_state": self.seed}
        return compare(cell.detector, cell.train, rows, methods, graph, options=options, **limits)
