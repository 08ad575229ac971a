"""How far the answers are from the best possible, in cases where a convex solver knows it.

python -m benchmarks.optimum        # needs cvxpy
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from benchmarks.tables import markdown
from iarc_plugin import IARC, CausalModel, Detector

ROWS, FLAGGED = 4000, 40


def linear_network(width: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, CausalModel]:
    """Correlated causes, and a third as many effects, each an exact sum of two. Rows are `causes @ spread`."""
    count = width - width // 3
    causes = rng.normal(size=(ROWS, count)) @ (np.eye(count) + rng.normal(size=(count, count)) / count**0.5 / 2)
    spread, formulas = np.eye(count, width), {}
    for effect in range(count, width):
        pair, weights = rng.choice(count, 2, replace=False), rng.choice([-1.0, 0.5, 1.0], 2)
        spread[pair, effect] = weights
        formulas[f"x{effect}"] = " + ".join(f"{w} * x{j}" for j, w in zip(pair, weights, strict=True))
    return pd.DataFrame(causes @ spread).add_prefix("x"), spread, CausalModel(formulas=formulas)


def detectors(table: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, Any]]:
    """Each scores a row by a norm of `(row - mean) @ matrix`."""
    variances, axes = np.linalg.eigh(np.cov(table.T))
    yield "Mahalanobis", axes[:, variances > 1e-9] / np.sqrt(variances[variances > 1e-9]), 2
    yield "largest z-score", np.diag(1 / table.std(axis=0)), np.inf
    yield "one projection", rng.normal(size=(table.shape[1], 1)), 1


def gaps(table: pd.DataFrame, spread: np.ndarray, laws: CausalModel, matrix: np.ndarray, norm: Any) -> np.ndarray:
    """Our distance over the least possible one, for each flagged row."""
    mean = table.mean().to_numpy()
    score: Callable[[Any], Any] = lambda rows: np.linalg.norm((rows.to_numpy() - mean) @ matrix, norm, axis=1)  # noqa: E731
    threshold = np.quantile(score(table), 0.95)
    rows, scale = table[score(table) > threshold].head(FLAGGED), table[score(table) <= threshold].std().to_numpy()
    result = IARC(Detector(score, threshold), laws, progress=False, prefer="nearest").fit(table).explain(rows)
    ours = np.full(len(rows), np.nan)
    ours[result.positions] = (np.abs(result.counterfactuals - rows.to_numpy()[result.positions]) / scale).sum(axis=1)

    row, move = cp.Parameter(table.shape[1]), cp.Variable(len(spread)) @ spread
    inside = [row + move >= table.min().to_numpy(), row + move <= table.max().to_numpy()]
    normal = cp.norm((row + move - mean) @ matrix, norm) <= threshold
    problem = cp.Problem(cp.Minimize(cp.norm1(cp.multiply(move, 1 / scale))), [normal, *inside])
    least = []
    for row.value in rows.to_numpy():
        least.append(problem.solve(solver=cp.CLARABEL))
    return ours / least


def main() -> None:
    lines = {}
    for width in (5, 12, 40):
        rng = np.random.default_rng(width)
        table, spread, laws = linear_network(width, rng)
        for name, matrix, norm in detectors(table.to_numpy(), rng):
            excess = 100 * (gaps(table, spread, laws, matrix, norm) - 1)
            quantiles = np.nanpercentile(excess, [50, 90])
            figures = (np.isfinite(excess).mean(), quantiles[0], np.nanmean(excess), quantiles[1])
            lines[f"{name}, {width} columns"] = figures
    columns = ["answered", "median gap, %", "mean gap, %", "90th percentile, %"]
    print(markdown(pd.DataFrame.from_dict(lines, orient="index", columns=columns).round(1)))


if __name__ == "__main__":
    main()
