"""IARC beside NICE and DiCE on the 18 cells, in one run: `python -m benchmarks.tables DATA`."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import iarc_plugin
from benchmarks.cells import Cell, cells
from benchmarks.rivals import CONTENDERS, Meter, contender
from iarc_plugin.evaluation import Judge, figures
from iarc_plugin.evaluation.comparison import TIMES
from iarc_plugin.evaluation.run import timed

DICE_ROWS = 10
ROWS_ALONE = 5
DISTANCE, FIT = "distance / NICE's", "slowest fit, s"  # These two are upper limits, and the others lower ones.
SPEED, SPEED_ALONE, DICE_SPEED = "times NICE's speed", "times NICE's speed, one row", "times the fastest DiCE's speed"
WITH_GRAPH = {"usable": 0.99, "worst usable": 0.95, FIT: 1}
TARGETS: dict[str, dict[str, float]] = {
    "iarc": WITH_GRAPH | {SPEED: 12, SPEED_ALONE: 1},
    "iarc-nearest": WITH_GRAPH | {DISTANCE: 0.6, SPEED: 20, SPEED_ALONE: 1.5, DICE_SPEED: 130},
    "iarc-no-graph": {"usable": 0.97, "worst usable": 0.85, FIT: 3},
    "iarc-black-box": WITH_GRAPH,
}


def measure(cell: Cell, judge: Judge, method: str, seed: int) -> dict[str, float]:
    meter, is_dice = Meter(cell.detector), method.startswith("dice-")
    rows = cell.rows.head(DICE_ROWS) if is_dice else cell.rows
    gc.collect()
    explain, fit_ms = timed(contender(method), cell, meter, seed)
    if not is_dice:  # DiCE takes its rows one at a time, and too slowly for a first call to matter.
        explain(rows.tail(1))
    meter.calls = meter.rows = 0
    answers, ms = timed(explain, rows)
    cost = {"ms": ms / len(rows), "calls": meter.calls / len(rows), "scored": meter.rows / len(rows)}
    alone = [] if is_dice else [rows.iloc[[position]] for position in range(min(ROWS_ALONE, len(rows)))]
    one_row_ms = np.mean([timed(explain, row)[1] for row in alone] or cost["ms"])
    return {**figures(judge.score(rows, answers)), **cost, "one_row_ms": one_row_ms, "fit_ms": fit_ms}


def warm_up(cell: Cell, methods: list[str]) -> None:
    """Imports and first calls belong to no cell."""
    for method in methods:
        contender(method)(cell, Meter(cell.detector), 0)(cell.rows.head(1))


def run(chosen: Iterator[Cell], methods: list[str], seed: int) -> pd.DataFrame:
    results: dict[tuple[str, str], dict[str, float]] = {}
    for cell in chosen:
        if not results:
            warm_up(cell, methods)
        judge = Judge(cell.detector, cell.train, cell.causal_model)
        results |= {(cell.name, method): measure(cell, judge, method, seed) for method in methods}
        print(f"{cell.name}: {len(cell.rows)} rows", file=sys.stderr, flush=True)
    if not results:
        raise SystemExit("No cell has such a name")
    return pd.DataFrame(results).T.rename_axis(["cell", "method"])


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna()).mean()))


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Means over the cells: geometric for distance and times, arithmetic for the rest."""
    means = {name: geometric_mean if name in ("distance", *TIMES) else "mean" for name in results}
    by_method = results.groupby("method", sort=False)
    table = by_method.agg(means)
    table.insert(2, "worst usable", by_method["usable"].min())
    return table


def targets(results: pd.DataFrame) -> pd.DataFrame:
    """Each target that the methods of this run allow to be checked. Ratios are geometric means over the cells."""
    by_method = {method: part.droplevel("method") for method, part in results.groupby("method", sort=False)}
    nice = by_method.get("nice")
    dice = [part["ms"] for method, part in by_method.items() if method.startswith("dice-")]
    lines = []
    for method, own in by_method.items():
        found = {"usable": own["usable"].mean(), "worst usable": own["usable"].min(), FIT: own["fit_ms"].max() / 1e3}
        if nice is not None:
            found[DISTANCE] = geometric_mean(own["distance"] / nice["distance"])
            found[SPEED] = geometric_mean(nice["ms"] / own["ms"])
            found[SPEED_ALONE] = geometric_mean(nice["one_row_ms"] / own["one_row_ms"])
        if dice:
            found[DICE_SPEED] = geometric_mean(pd.concat(dice, axis=1).min(axis=1) / own["ms"])  # the fastest a cell
        for figure, goal in TARGETS.get(method, {}).items():
            if (value := found.get(figure)) is not None:
                side, met = ("<=", value <= goal) if figure in (DISTANCE, FIT) else (">=", value >= goal)
                lines.append((method, figure, value, f"{side} {goal}", "yes" if met else "NO"))
    return pd.DataFrame(lines, columns=["method", "figure", "measured", "target", "met"]).set_index("method")


def markdown(table: pd.DataFrame) -> str:
    def text(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        decimals = 0 if value >= 100 else 1 if value >= 10 else 3 if 0.99 < value < 1 else 2
        return "-" if np.isnan(value) else f"{value:,.{decimals}f}"

    flat = table.reset_index()
    lines = [[text(cell) for cell in line] for line in [flat.columns, *flat.itertuples(index=False)]]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines) + "\n"


def main() -> None:
    known = list(dict.fromkeys([*CONTENDERS, *iarc_plugin.methods("table")]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--cells", nargs="+", default=[], help="tables, detectors or cells: wine lof page300/svm")
    parser.add_argument("--methods", nargs="+", default=list(CONTENDERS), choices=known)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the samples, the forests and the methods")
    parser.add_argument("--held-out", action="store_true", help="five tables that nothing is tuned on, instead")
    parser.add_argument("--csv", type=Path, help="where to save each cell's figures")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        chosen = {seed: cells(arguments.data, arguments.cells, seed, arguments.held_out) for seed in arguments.seeds}
        runs = {seed: run(chosen[seed], arguments.methods, seed) for seed in chosen}
    results = pd.concat(runs, names=["seed"])
    if arguments.csv:
        results.to_csv(arguments.csv)
    by_seed = {f"seed {seed}": targets(part)["measured"].to_numpy() for seed, part in runs.items() if len(runs) > 1}
    print(*map(markdown, (results, summary(results), targets(results).assign(**by_seed))), sep="\n")


if __name__ == "__main__":
    main()
