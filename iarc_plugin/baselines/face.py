"""FACE (Poyiadzi et al., 2020), in its KDE variant."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import logit, logsumexp
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import gen_batches

from iarc_plugin.explainers.base import Explainer
from iarc_plugin.laws import CausalModel
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Constraints

KERNELS = 1_000  # The density is estimated from this many rows.
MOST_CATEGORIES = 50
SPARE_ANSWERS = 20  # With the row's immutable and ignored cells, the model may reject a training row.
FAR = 1e6  # standard deviations


class FACE(Explainer):
    """Answers with the training row at the end of the cheapest path through dense regions.

    Training rows are the nodes of a graph, in standard deviations. An edge costs its length times the negative log
    density at its midpoint. The IARC paper runs it with `radius=0.5, confidence=0.75, density=0.001`.

    Parameters
    ----------
    radius : the longest edge (epsilon). Anomalies lie far from every row, so by default there is no such limit.
    confidence : the least chance of acceptance of an answer (t_p), as `Query.chance` gives it.
    density : the least density at an answer (t_d), as a share of that at the densest training row.
    neighbours : how many of its nearest nodes each node joins, which bounds the graph.
    nodes : the most training rows in the graph; of more, a seeded sample is taken.

    The other arguments are those of `Explainer`.
    """

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
        *,
        radius: float = np.inf,
        confidence: float = 0.5,
        density: float = 0.0,
        neighbours: int = 10,
        nodes: int = 5_000,
    ) -> None:
        super().__init__(detector, causal_model, constraints, random_state, n_jobs, margin, progress)
        self.radius = radius
        self.confidence = confidence
        self.density = density
        self.neighbours = neighbours
        self.nodes = nodes

    def learn(self) -> None:
        """Build the graph of training rows."""
        self._check_options()
        values, categorical = self.table_.sample.values, self.table_.categorical
        self._members = np.random.default_rng(self.seed_).permutation(len(values))[: self.nodes]
        self._one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MOST_CATEGORIES, sparse_output=False)
        if categorical.any():
            self._one_hot.fit(self.normal_.filled(values)[:, categorical])
        self._points = points = self._embed(values[self._members])
        self._bandwidth = min(len(points), KERNELS) ** (-1 / (points.shape[1] + 4))  # Scott's rule
        log_density = self._log_density(points)
        self._peak = log_density.max()
        self._dense = np.exp(log_density - self._peak) >= self.density
        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(points) - 1), algorithm="brute").fit(points)
        near = search.kneighbors_graph()
        start, end = sparse.triu(near + near.T).nonzero()
        costs = np.concatenate([self._costs(points[start[b]], points[end[b]]) for b in gen_batches(len(end), KERNELS)])
        self._graph = sparse.csr_matrix((costs, (start, end)), shape=near.shape)

    def propose(self, query: Query) -> pd.DataFrame:
        """The allowed training rows at the ends of the cheapest paths from the row."""
        before, limits = query.rows.values, query.limits
        values = self.table_.sample.values[self._members]
        values = np.where(limits.immutable | ~np.isfinite(values), before, values)
        confident = query.aim.sample_loss[self._members] <= min(0, -logit(self.confidence) / 3)
        breaches = limits.breaches(before, values, self.normal_.impossible(before))
        allowed = self._dense & confident & ~np.any([breach > 0 for _, breach in breaches], axis=0)

        # The row also joins its nearest allowed nodes, or a cluster of anomalies would cut it off.
        point = self._embed(before)
        order = np.argsort(np.linalg.norm(self._points - point, axis=1), kind="stable")
        joined = np.union1d(order[: self.neighbours], order[allowed[order]][: self.neighbours])
        size = len(self._points)
        first_steps = sparse.csr_matrix((self._costs(point, self._points[joined]), (0 * joined, joined)), (1, size))
        graph = sparse.vstack([self._graph, first_steps], format="csr")
        graph.resize(size + 1, size + 1)
        paths = np.where(allowed, dijkstra(graph, directed=False, indices=size)[:size], np.inf)

        ends = np.argsort(paths, kind="stable")[: query.n + SPARE_ANSWERS]
        ends = ends[np.isfinite(paths[ends])]
        return query.rows.changed_to(values[ends], 0 * ends).as_trained().drop_duplicates()

    def _embed(self, values: np.ndarray) -> np.ndarray:
        """Points between which a standard deviation, or a change of category, is one apart."""
        normal, categorical = self.normal_, self.table_.categorical
        values = normal.filled(values)
        numbers = np.clip((values - normal.centre) / normal.scale, -FAR, FAR)[:, ~categorical]
        if not categorical.any():
            return numbers
        return np.hstack([numbers, self._one_hot.transform(values[:, categorical]) / np.sqrt(2)])

    def _log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        squares = euclidean_distances(points, self._points[:KERNELS], squared=True)
        return logsumexp(squares / (-2 * self._bandwidth**2), axis=1)

    def _costs(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Infinite beyond the radius. Never 0, which in a sparse graph is no edge."""
        lengths = np.linalg.norm(end - start, axis=1)
        rarity = 1 + np.maximum(self._peak - self._log_density((start + end) / 2), 0)
        return np.where(lengths <= self.radius, rarity * lengths + 1e-12, np.inf)

    def _check_options(self) -> None:
        if not (isinstance(self.radius, Real) and self.radius > 0):
            raise ValueError(f"radius is a positive number of standard deviations, not {self.radius!r}")
        for name in ("confidence", "density"):
            if not (isinstance(share := getattr(self, name), Real) and 0 <= float(share) <= 1):
                raise ValueError(f"{name} lies from 0 to 1, not at {share!r}")
        for name, least in (("neighbours", 1), ("nodes", 2)):
            if not (isinstance(count := getattr(self, name), Integral) and int(count) >= least):
                raise ValueError(f"{name} is a whole number of {least} or more, not {count!r}")
