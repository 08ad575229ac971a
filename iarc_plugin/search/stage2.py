"""Stage 2, causal: evolve lawful candidates along the model's boundary, towards the least cost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.search.genetic import fittest, losses
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.operators import Operators
from iarc_plugin.search.solving import settled
from iarc_plugin.search.space import Space

GENERATIONS = 4
THOROUGH_GENERATIONS = 16
MOST_POLISHES = 6
PARENTS = 5
FIRST_STEP, LAST_STEP = 0.5, 0.1
DOUBT = 0.8  # How much a candidate's fitness suffers for being far from the boundary, where it is only a guess.
SLACK = 1.03  # A candidate dearer than this times the best answer is never scored.
LADDER = np.array([1.0, 0.6, 0.3])[:, None]


class Population(NamedTuple):
    genes: np.ndarray
    cost: np.ndarray
    loss: np.ndarray  # 0 or less: accepted by the model, and lawful

    def take(self, which: np.ndarray) -> Population:
        rows = np.arange(len(which))[:, None]
        return Population(self.genes[rows, which], self.cost[rows, which], self.loss[rows, which])

    def joined(self, *others: Population) -> Population:
        return Population(*(np.concatenate(parts, axis=1) for parts in zip(self, *others, strict=True)))

    @property
    def valid_cost(self) -> np.ndarray:
        return np.where(self.loss <= 0, self.cost, np.inf)


class Evolution:
    """One run for all rows of a space. It keeps each row's cheapest valid candidate, whatever else it tries."""

    def __init__(self, space: Space, near: Neighbours, seed: list[int], thorough: bool) -> None:
        self.space, self.thorough = space, thorough
        self.operators = Operators(space, near, np.random.default_rng(seed), thorough)
        nothing = np.full(space.origin.shape[:2], np.inf)
        self.best = Population(np.zeros(space.origin.shape), nothing, nothing)

    def run(self) -> Evolution:
        operators = self.operators
        self.seeds = seeds = self.evaluate(operators.seeds(), first=True)
        operators.learn(seeds.cost, seeds.loss)
        start = seeds.take(np.zeros((len(seeds.cost), 1), dtype=int))
        reach = np.full(start.cost.shape, 0.7)  # the share of the best answer that might be spared
        blends = self.evaluate(np.concatenate([operators.blends(start.loss), self._shrunk(reach)], axis=1))
        population = seeds.joined(blends)

        # The price of loss is the paper's lambda: what it costs, near this row, to lower the loss by one.
        price = (self.best.cost - start.cost) / (start.loss - self.best.loss)
        price = np.where(price > 0, price, 10.0)
        reach *= 0.6
        generations = THOROUGH_GENERATIONS if self.thorough else GENERATIONS
        generations += max(0, round(2 * np.log2(seeds.genes.shape[-1] / 12)))  # Wide tables have more to sort out.
        for step in FIRST_STEP * (LAST_STEP / FIRST_STEP) ** (np.arange(generations) / (generations - 1)):
            fitness = population.cost + price * (population.loss + DOUBT * np.abs(population.loss))
            useless = (population.loss > 0) & ~(population.loss < start.loss)
            parents = population.take(fittest(np.where(useless, np.inf, fitness), PARENTS))
            # Scaled to where the price says that they meet the boundary.
            share = 1 + price * parents.loss / np.maximum(parents.cost - start.cost, 1e-9)
            bred = operators.scaled(parents.genes, np.fmin(share, 1.6).clip(min=0.5)[..., None])
            either_side = operators.scaled(bred[:, :1], 1 + step * np.array([[-0.3], [0.3]]))
            genes = [either_side, self._shrunk(reach), bred[:, :1], operators.children(bred, step)]
            cheaper_misses = (population.loss > 0) & (population.cost < self.best.cost)
            near_miss = population.take(fittest(np.where(cheaper_misses, population.loss, np.inf), 1))
            genes += [operators.pruned(self.best.genes, step), operators.extended(near_miss.genes)]
            children = self.evaluate(np.concatenate(genes, axis=1), always=2)
            cost, loss = children.cost, children.loss
            local = (cost[:, 1:2] - cost[:, :1]) / (loss[:, :1] - loss[:, 1:2])
            price = np.where((local > 0) & (local < np.inf), np.sqrt(price * local.clip(price / 9, price * 9)), price)
            reach = np.where(loss[:, 2:3] <= 0, np.minimum(1.5 * reach, 0.7), 0.4 * reach)
            population = parents.joined(children)

        self._polish(reach)
        self.closest = population.take(fittest(population.loss, 1))
        return self

    def evaluate(
        self, genes: np.ndarray, slack: float | None = None, always: int = 0, first: bool = False
    ) -> Population:
        """Decode and score, in one model call, the candidates that could matter. The first `always` all do."""
        if self.space.pinned or (self.thorough and self.space.laws.mechanisms):
            genes = settled(self.space, genes)
        values, cost, breach = self.space.decode(genes)
        wanted = cost < self.best.cost * (slack or SLACK)
        wanted[:, :always] = True
        wanted &= genes.any(axis=-1)  # The row as it is needs scoring only once.
        wanted[:, 0] |= first
        loss = losses(self.space.query, values, wanted, self.space.quick)
        population = Population(genes, cost, np.where(breach > 0, loss.clip(min=0) + breach + 1e-6, loss))
        cheapest = population.take(population.valid_cost.argmin(axis=1)[:, None])
        better = (cheapest.loss <= 0) & (cheapest.cost < self.best.cost)
        self.best = Population(
            np.where(better[..., None], cheapest.genes, self.best.genes),
            np.where(better, cheapest.cost, self.best.cost),
            np.where(better, cheapest.loss, self.best.loss),
        )
        return population

    def _polish(self, reach: np.ndarray) -> None:
        """Shrink the best answer as a whole and gene by gene, and again for as long as that pays."""
        paying = np.ones(reach.shape, dtype=bool)
        for turn in range(MOST_POLISHES):
            before = self.best
            ladder = self.operators.scaled(before.genes, 1 - reach[..., None] * np.linspace(0.15, 1.2, 6)[:, None])
            genes = np.concatenate([ladder, self.operators.trimmed(before.genes, (0.7, 0.4, 0.85)[turn % 3])], axis=1)
            self.evaluate(genes * paying[..., None], slack=1.0)
            paying &= self.best.cost < 0.97 * before.cost
            if not paying.any():
                break

    def _shrunk(self, reach: np.ndarray) -> np.ndarray:
        return self.operators.scaled(self.best.genes, 1 - reach[..., None] * LADDER)
