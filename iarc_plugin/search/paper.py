"""Algorithm 1 of the paper, line by line, for one row. Distances are in standard deviations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from iarc_plugin.laws import Laws
from iarc_plugin.search.cost import causal_distance
from iarc_plugin.search.genetic import cross, fittest, model_loss
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal

Objective = Callable[[np.ndarray, int], np.ndarray]  # of a population and the generation's number
FIRST_JITTER = 0.1  # Line 2 perturbs the row by this share, whatever the later jitter.
UNDEFINED = 1e6  # The causal distance where a formula has no value.


class Settings(NamedTuple):
    """The parameters of `PaperIARC`, which explains them."""

    alpha: float
    lambda1: float
    lambda2: float
    lambda3: float
    model_weight: float
    model_weight_growth: float
    most_model_weight: float
    jitter: float
    tolerance: float
    generations: int
    population: int
    survivors: int
    neighbours: int
    clusters: int
    stage1: bool
    causal_loss: bool


class Algorithm:
    """What the algorithm knows of the normal rows: their range (eq. 2, 3), density (eq. 4) and clusters (eq. 5)."""

    def __init__(self, settings: Settings, normal: Normal, laws: Laws, seed: int) -> None:
        self.settings, self.normal, self.laws, self.seed = settings, normal, laws, seed
        rows = normal.filled(normal.values)
        widening = settings.alpha * np.abs(rows.mean(axis=0))  # Eq. 2 and 3, with both ends moving outwards.
        self.low, self.high = normal.low - widening, normal.high + widening
        self.tree = KDTree(rows / normal.scale)
        self.k = min(settings.neighbours, len(rows) - 1)
        self.reach = self.tree.query(self.tree.data, [self.k + 1])[0][:, 0]
        clusters = min(settings.clusters, len(np.unique(rows, axis=0)))
        self.centres = KMeans(clusters, random_state=seed % 2**32).fit(self.tree.data).cluster_centers_ * normal.scale

    def run(self, query: Query) -> np.ndarray:
        """The last population, fittest first. As in the paper, nothing says that the model accepts it."""
        settings, row, limits = self.settings, query.rows.values[0], query.limits
        rng = np.random.default_rng(self.seed)
        centre = self.centres[self._distance(self.centres, row).argmin()]

        def returned(population: np.ndarray) -> np.ndarray:
            rounded = np.where(population == row, row, query.rows.grid.snap(population))
            return np.where(limits.immutable, row, rounded.clip(limits.low, limits.high))

        def rejection(population: np.ndarray) -> np.ndarray:
            return model_loss(query, returned(population)[None], np.ones((1, len(population)), bool))[0].clip(min=0)

        def equation_7(population: np.ndarray, generation: int) -> np.ndarray:
            constraint = self._equation_6(population, centre)
            distance = self._distance(population, row)
            return rejection(population) + settings.lambda2 * distance + settings.lambda3 * constraint

        def equation_12(population: np.ndarray, generation: int) -> np.ndarray:
            weight = min(settings.model_weight * settings.model_weight_growth**generation, settings.most_model_weight)
            moves = np.nan_to_num(population - row) / self.normal.scale
            backwards = (moves.clip(min=0) * limits.falling - moves.clip(max=0) * limits.rising).sum(axis=1)
            return weight * rejection(population) + self._equation_11(population, row) + backwards

        def in_range(candidate: np.ndarray) -> bool:
            """Eq. 2 and 3: whether stage 1 has nothing left to do."""
            return not (((candidate < self.low) | (candidate > self.high)) & ~limits.immutable).any()

        def perturbed(population: np.ndarray, share: float) -> np.ndarray:
            """Categories cannot be multiplied, so they are now and then drawn anew instead."""
            drawn = self.normal.filled(self.normal.values[rng.integers(len(self.normal.values), size=len(population))])
            redrawn = np.where(rng.random(population.shape) < share, drawn, population)
            scaled = population * rng.uniform(1 - share, 1 + share, population.shape)
            return np.where(limits.immutable, row, np.where(self.normal.table.categorical, redrawn, scaled))

        def evolve(start: np.ndarray, objective: Objective, done: Callable[[np.ndarray], bool]) -> np.ndarray:
            """Lines 1-8, and again lines 9-15."""
            population, previous = perturbed(start, FIRST_JITTER), np.inf
            for generation in range(settings.generations):
                loss = objective(population, generation)
                ranked = population[fittest(loss[None], len(loss))[0]]
                if done(ranked[0]) or abs(previous - loss.max()) < settings.tolerance:
                    break
                previous = loss.max()
                halves = np.array_split(perturbed(ranked[: settings.survivors], settings.jitter), 2)
                mothers, fathers = (half[None, rng.integers(len(half), size=settings.population)] for half in halves)
                population = cross(mothers, fathers, rng)[0]
            return ranked

        population = np.tile(row, (settings.population, 1))
        if settings.stage1 and not in_range(row):
            population = evolve(population, equation_7, in_range)
        return returned(evolve(population, equation_12, lambda best: False))

    def _moves(self, population: np.ndarray, row: np.ndarray) -> np.ndarray:
        moves = np.nan_to_num(np.abs(population - row)) / self.normal.scale
        return np.where(self.normal.table.categorical, moves > 0, moves)

    def _distance(self, population: np.ndarray, row: np.ndarray) -> np.ndarray:
        return self._moves(population, row).sum(axis=1)

    def _equation_4(self, population: np.ndarray) -> np.ndarray:
        """The density term: one over LOF's local reachability density."""
        points = self.normal.filled(population) / self.normal.scale
        distances, nearest = self.tree.query(points, np.arange(1, self.k + 1))
        return np.maximum(distances, self.reach[nearest]).mean(axis=1)

    def _equation_6(self, population: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """The density term, plus the cluster term of eq. 5: the distance to the centre of the row's own cluster."""
        return self._equation_4(population) + self.settings.lambda1 * self._distance(population, centre)

    def _equation_11(self, population: np.ndarray, row: np.ndarray) -> np.ndarray:
        """An effect is measured from its mechanism's prediction (eq. 8), any other feature from the row."""
        moves = self._moves(population, row)
        for law in self.laws.mechanisms if self.settings.causal_loss else []:
            effect, expected = population[:, law.effect], law.expect(population)
            distance = law.breach if law.categorical else partial(causal_distance, scale=self.normal.scale[law.effect])
            moves[:, law.effect] = np.nan_to_num(distance(effect, expected), posinf=UNDEFINED)
        return moves.sum(axis=1)
