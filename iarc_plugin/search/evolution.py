"""The genetic algorithm of stage 2 (Algorithm 1, lines 9-15): seed, evolve, polish."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search import seeds, settings, tree_steps
from iarc_plugin.search.breaches import total_breach
from iarc_plugin.search.cost import Cost
from iarc_plugin.search.genetic import Population, fittest, model_loss
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.operators import OPERATORS, Generation, within_resizing
from iarc_plugin.search.settings import Attempt
from iarc_plugin.search.solving import compensated, needs_solving
from iarc_plugin.search.space import Space
from iarc_plugin.tables.grid import clipped

LEAST_BREACH = 1e-6  # An unlawful candidate is never valid, however little it misses by.


def fitness(population: Population, price: np.ndarray) -> np.ndarray:
    """Eq. 12: the cost, plus the model's loss times its price, the paper's lambda. Less is fitter."""
    rate = np.where(population.loss > 0, settings.MISS_RATE, settings.SURPLUS_RATE)
    return population.cost + rate * price * population.loss


class Evolution:
    """One run for all rows of a space. `best` is each row's cheapest valid candidate so far, and is never lost."""

    def __init__(self, space: Space, near: Neighbours, attempt: Attempt, seed: list[int]) -> None:
        self.space, self.near, self.attempt, self.cost = space, near, attempt, Cost(space, attempt.fee)
        self.rng, self._seed = np.random.default_rng(seed), seed
        self._solves = needs_solving(space) or bool(attempt.solves and space.laws.mechanisms)
        nothing = np.full(space.origin.shape[:-1], np.inf)
        self.best = Population(np.zeros(space.origin.shape), nothing, nothing)

    def run(self) -> Evolution:
        """Seed, evolve and polish. On a tree model the walk between its thresholds follows, or does it all."""
        space, fee = self.space, self.attempt.fee
        if (
            self.attempt.shortcut
            and not (self.attempt.scouts or self.attempt.believable)
            and tree_steps.suffices(space)
        ):
            (self.population,) = self.evaluate(always=tree_steps.from_scratch(space, self.near, fee, self._seed))
            return self
        self.population = self.evolve(self.seed())
        later = np.random.default_rng(self.rng.integers(2**32))
        self.polish()
        if space.query.aim.scorer.trees is not None:
            self.evaluate(tree_steps.shortened(space, self.best, fee, self._seed))
        self.rng = later  # How many draws the polish used depends on the other rows.
        return self

    def seed(self) -> Population:
        """The row as it is, each feature moved alone, and other rows; then blends of the moves that did best."""
        space = self.space
        donors = seeds.Donors.of(space, self.near, self.attempt.scouts, self.rng)
        probes = seeds.Probes.of(space, donors)
        self.unchanged, self.probed, *others = self.evaluate(
            probes.genes(), seeds.whole_rows(space, donors), seeds.culprits(space), always=np.zeros(space.origin.shape)
        )
        self.hints = hints = seeds.Hints.of(space, probes, self.probed, self.unchanged)
        shortened = space.scaled(self.best.genes, np.array(settings.SEED_SHARES)[:, None])
        blends = self.evaluate(seeds.blends(space, hints, self.unchanged.loss), shortened)
        return self.unchanged.joined(self.probed, *others, *blends)

    def evolve(self, population: Population) -> Population:
        """Select the fittest, breed, and score all their children in one call of the model; return the last ones."""
        space = self.space
        price = _price_between(self.unchanged, self.best, otherwise=settings.USUAL_PRICE)
        generations = self.attempt.generations
        if space.query.aim.scorer.trees is None:  # On trees, the walk sorts out a wide table at less cost.
            generations += max(0, round(2 * np.log2(space.origin.shape[-1] / settings.NARROW_WIDTH)))
        for step in settings.FIRST_STEP * settings.COOLING ** (np.arange(generations) / (generations - 1)):
            useful = (population.loss <= 0) | (population.loss < self.unchanged.loss)
            parents = population.take(fittest(np.where(useful, fitness(population, price), np.inf), settings.PARENTS))
            scaled = self._on_boundary(parents, price)
            now = Generation(space, self.hints, scaled, step, self.rng)
            children = np.concatenate([operator(now, count) for operator, count in OPERATORS.items()], axis=1)
            # The fittest parent, a little shorter and a little longer, shows the price of loss at the boundary.
            either_side = space.scaled(scaled[:, :1], 1 + step * settings.PRICE_SPAN * np.array([[-1], [1]]))
            sides, offspring = self.evaluate(children, always=either_side)
            shorter, longer = sides.split([1, 1])
            local = _price_between(shorter, longer, otherwise=price)
            price = np.sqrt(price * clipped(local, price / settings.PRICE_JUMP, price * settings.PRICE_JUMP))
            population = parents.joined(sides, offspring)
        return population

    def polish(self) -> None:
        """Shorten the best answer as a whole and gene by gene, and again for as long as that pays."""
        space, paying = self.space, np.ones(self.best.cost.shape, dtype=bool)
        shares = np.array(settings.POLISH_SHARES)[:, None]
        for trim in settings.TRIMS:
            genes, cost, _ = self.best
            sizes = space.sizes(genes)[:, 0]
            smallest = fittest(np.where(sizes > 0, sizes, np.inf), settings.POLISHED_GENES)
            alone = smallest[..., None] == np.arange(genes.shape[-1])
            candidates = [
                space.scaled(genes, shares),
                np.where(alone, space.scaled(genes, trim), genes),
                genes * ~alone,
            ]
            self.evaluate(np.concatenate(candidates, axis=1) * paying[..., None], dearest=1)
            paying &= self.best.cost < settings.WORTHWHILE * cost
            if not paying.any():
                return

    def evaluate(
        self,
        *broods: np.ndarray,
        always: np.ndarray | None = None,
        dearest: float = settings.DEAREST_SCORED,
        as_given: bool = False,
    ) -> list[Population]:
        """Decode and score each brood of genes, all in one call of the model, and keep the best.

        Only candidates that cost less than `dearest` times the best are scored. The brood `always` is scored in full,
        and returned first. Candidates that are `as_given` gain no gene to make up for a broken law.
        """
        space, law_price = self.space, self.attempt.law_price
        broods = broods if always is None else (always, *broods)
        genes = np.concatenate(broods, axis=1)
        if self._solves and not as_given:
            # It draws only where some row needs it, so it gets a generator of its own.
            genes = compensated(space, genes, law_price, np.random.default_rng(self.rng.integers(2**32)))
        if space.trends:  # A gene that is barred would only mislead the operators.
            genes = space.allowed(genes)
        decoded = space.decode(genes)
        breach, fine = total_breach(space, decoded, law_price)
        cost = self.cost(decoded) + fine
        wanted = (cost < self.best.cost * dearest) & genes.any(axis=-1)
        if always is not None:
            wanted[:, : always.shape[1]] = True
        if self.attempt.believable and space.query.implausibility and wanted.any():
            cost[wanted] += space.query.implausibility(decoded.values[wanted])
        loss = self._loss(decoded.values, wanted)
        scored = Population(genes, cost, np.where(breach > 0, np.maximum(loss, 0) + breach + LEAST_BREACH, loss))
        rivals = self.best.joined(scored.least(scored.valid_cost))
        self.best = rivals.least(rivals.valid_cost)
        return scored.split([brood.shape[1] for brood in broods])

    def _loss(self, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        query = self.space.query
        loss = model_loss(query, values, wanted, self.attempt.shortcut)
        if self.attempt.shortcut:
            return loss
        # Verification will ask about single precision too, where rounding may break a tie of ranks.
        twins = query.twins(values, self.space.normal)
        return np.where(loss <= 0, np.maximum(loss, model_loss(query, twins, loss <= 0, shortcut=False)), loss)

    def _on_boundary(self, parents: Population, price: np.ndarray) -> np.ndarray:
        """Their genes, scaled to where the price says that their loss is zero."""
        share = 1 + price * parents.loss / np.maximum(parents.cost - self.unchanged.cost, 0)
        return self.space.scaled(parents.genes, within_resizing(share)[..., None])


def _price_between(near: Population, far: Population, otherwise: np.ndarray | float) -> np.ndarray:
    """What it costs to lower the loss by one, on the way from one candidate to another."""
    price = (far.cost - near.cost) / (near.loss - far.loss)
    return np.where((price > 0) & (price < np.inf), price, otherwise)
