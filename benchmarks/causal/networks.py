"""Simulated causal networks, in which faults can be planted."""

from __future__ import annotations

from collections.abc import Callable

import networkx as nx
import numpy as np
import pandas as pd

CURVES: list[Callable[[np.ndarray], np.ndarray]] = [
    lambda x: np.tanh(1.5 * x),
    lambda x: 0.5 * x**2,
    lambda x: np.sin(1.5 * x),
    lambda x: np.logaddexp(0, 2 * x),
    lambda x: x + 0.15 * x**3,
    np.abs,
]
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
    "laplace": lambda rng, n: rng.laplace(scale=0.5**0.5, size=n),
}


class Network:
    """A random graph with about 1.5 edges a column. Columns have a spread near 1, and come in no telling order."""

    def __init__(self, width: int, curved: bool, seed: int, noise: str = "normal") -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.noise, self.order = NOISES[noise], [f"x{j}" for j in rng.permutation(width)]
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(sorted(self.order))
        for place, effect in enumerate(self.order):
            for cause in rng.choice(place, min(place, rng.choice(4, p=[0.1, 0.35, 0.35, 0.2])), replace=False):
                curve = CURVES[rng.integers(len(CURVES))] if curved else np.positive
                weight = rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
                self.graph.add_edge(self.order[cause], effect, curve=curve, weight=weight)
        self.noisiness = {name: rng.uniform(0.25, 0.6) if self.graph.pred[name] else 1.0 for name in self.order}
        self.units: dict[str, tuple[float, float]] = {}
        self.sample(5000)

    def sample(self, rows: int, shifts: pd.DataFrame | None = None) -> pd.DataFrame:
        """`shifts` are added to the columns before their effects are computed."""
        data: dict[str, np.ndarray] = {}
        for name in self.order:
            parts = [edge["weight"] * edge["curve"](data[cause]) for cause, edge in self.graph.pred[name].items()]
            signal = sum(parts, np.zeros(rows))
            centre, spread = self.units.setdefault(name, (signal.mean(), signal.std() or 1.0))
            noisiness = self.noisiness[name]
            data[name] = (signal - centre) / spread * (1 - noisiness**2) ** 0.5 + noisiness * self.noise(self.rng, rows)
            data[name] += 0 if shifts is None else shifts[name].to_numpy()
        return pd.DataFrame(data)[list(self.graph)].round(4)

    def faulty(self, rows: int, spreads: bool) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows with one column off by 3 to 6 spreads, and that column. Its effects follow if the fault `spreads`."""
        culprits, names = self.rng.integers(len(self.order), size=rows), np.array(list(self.graph))
        sizes = self.rng.choice([-1, 1], rows) * self.rng.uniform(3, 6, rows)
        shifts = pd.DataFrame(np.eye(len(names))[culprits] * sizes[:, None], columns=names).round(4)
        return self.sample(rows, shifts) if spreads else self.sample(rows) + shifts, names[culprits]
