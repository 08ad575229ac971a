"""What each operator of the search is worth: `python -m benchmarks.operators DATA`.

Each is left out in turn, and the answers are compared with those of the whole search.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.cells import GRAPHS, Cell, cells
from benchmarks.tables import geometric_mean, markdown
from iarc_plugin import IARC, CausalModel, Constraints
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.operators import OPERATORS

ROWS = 30
WIDTHS = (40, 80)


def cases(data: Path, seed: int) -> Iterator[tuple[str, IARC, pd.DataFrame]]:
    """The kind of each table, an explainer that is fitted to it, and rows to explain."""

    def case(kind: str, cell: Cell, limits: Constraints | None = None) -> tuple[str, IARC, pd.DataFrame]:
        explainer = IARC(cell.detector, cell.causal_model, limits, random_state=seed, progress=False, prefer="nearest")
        return kind, explainer.fit(cell.train), cell.rows.head(ROWS)

    for cell in cells(data, GRAPHS, seed):
        yield case("narrow", cell)
        effects = {effect for _, effect, _ in cell.causal_model.signed_edges}
        first, second, *_ = (name for name in cell.train if name not in effects)
        yield case("constrained", cell, Constraints(immutable=[first], increase_only=[second], max_changes=3))

    rng, no_laws = np.random.default_rng(seed), CausalModel([])
    for width in WIDTHS:
        mixing = np.eye(width) + rng.normal(size=(width, width)) / width**0.5
        frame = pd.DataFrame(rng.standard_t(6, (1000, width)) @ mixing).round(3).add_prefix("x")
        for detector in ("forest", "svm"):
            yield case("wide", Cell.of(f"{width} numbers", frame, no_laws, detector, seed))

    credit = pd.read_csv(data / "german_credit.csv")
    frame, risk = credit.iloc[:, :-1], credit.iloc[:, -1]
    numbers = (StandardScaler(), make_column_selector(dtype_include="number"))
    model = make_pipeline(make_column_transformer(numbers, remainder=OneHotEncoder()), LogisticRegression()).fit(
        frame, risk
    )
    yield case("categories", Cell("credit", model, frame, frame.sample(ROWS, random_state=seed), no_laws))


def distances(explainer: IARC, rows: pd.DataFrame) -> np.ndarray:
    """Each answer's L1 distance in standard deviations, where another category counts as one; NaN for no answer."""
    result, table, found = explainer.explain(rows), explainer.table_, np.full(len(rows), np.nan)
    moves = np.abs(table.read(result.counterfactuals).values - table.read(rows).values[result.positions])
    found[result.positions] = np.where(table.categorical, moves > 0, moves / explainer.normal_.scale).sum(axis=1)
    return found


def omissions() -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    for left_out in list(OPERATORS):
        others = {operator: count for operator, count in OPERATORS.items() if operator is not left_out}
        yield left_out.__name__, patch.dict(OPERATORS, others, clear=True)
        more = {operator: count + OPERATORS[left_out] // len(others) for operator, count in others.items()}
        yield f"{left_out.__name__}, with as many children", patch.dict(OPERATORS, more, clear=True)
    yield "the generations", patch.object(Evolution, "evolve", lambda run, population: population)
    yield "the polish", patch.object(Evolution, "polish", lambda run: None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the samples, the forests and the search")
    arguments = parser.parse_args()
    lines = []
    for kind, explainer, rows in (case for seed in arguments.seeds for case in cases(arguments.data, seed)):
        whole = distances(explainer, rows)
        for name, omission in omissions():
            with omission:
                without = distances(explainer, rows)
            both = np.isfinite(whole + without)
            lost = np.isnan(without).sum() - np.isnan(whole).sum()
            lines.append((name, kind, without[both].sum() / whole[both].sum(), lost))
    results = pd.DataFrame(lines, columns=["without", "kind", "ratio", "lost"])
    ratios = results.pivot_table("ratio", "without", "kind", aggfunc=geometric_mean, sort=False)
    print(markdown((100 * (ratios - 1)).assign(**{"answers lost": results.groupby("without")["lost"].sum()})))


if __name__ == "__main__":
    main()
