"""Several answers that really differ."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search.genetic import fittest, pick
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.space import Space
from iarc_plugin.search.stage2 import Evolution, Population
from iarc_plugin.tables.rows import differs

MOST_RUNS = 8
APART = 0.25  # in standard deviations; answers nearer than this to each other are much the same


def alternatives(first: Evolution, near: Neighbours, seed: int, count: int) -> Population:
    """Answers from further runs, each without the feature that the last one leaned on most, and their variants."""
    space, operators = first.space, first.operators
    found, last = [first.best], first.best.genes
    banned, tried = np.zeros((2, *last.shape), dtype=bool)
    lacking = np.full((len(last), 1, 1), count - 1)
    for run in range(1, min(count + 1, MOST_RUNS) + 1):
        sizes = space.sizes(last) * (~tried & (lacking > 0))
        leading = (np.arange(sizes.shape[-1]) == sizes.argmax(axis=-1, keepdims=True)) & (sizes > 0)
        if not leading.any():
            break
        idle = ~leading.any(axis=-1, keepdims=True)
        best = Evolution(space.without(banned | leading | idle), near, [seed, run], thorough=False).run().best
        worked = (best.loss <= 0)[..., None] & ~idle
        found.append(best._replace(loss=np.where(worked[..., 0], best.loss, np.inf)))
        banned, tried, lacking = banned | (leading & worked), tried | leading, lacking - worked
        last = np.where(worked, best.genes, last)
    # A seed with one gene is an answer in its own right if the row needed that gene.
    seeds = first.seeds
    lone = ((seeds.genes != 0).sum(axis=-1) == 1) & (seeds.loss[:, :1] > 0)
    found.append(seeds._replace(loss=np.where(lone, seeds.loss, np.inf)))
    variants = [operators.variants(first.best.genes, 1 + count), operators.padded(first.best.genes)]
    return Population.joined(*found, first.evaluate(np.concatenate(variants, axis=1), slack=np.inf))


def most_different(space: Space, candidates: Population, count: int) -> Population:
    """The cheapest candidate, then each time the cheapest of those that differ most clearly from all chosen so far."""
    candidates = candidates.take(fittest(candidates.valid_cost, 40 + 20 * count + space.origin.shape[-1]))
    values, cost = space.decode(candidates.genes).values, candidates.valid_cost
    changed, filled = differs(space.before, values), space.normal.filled(values)
    moves = space.sizes(filled - space.normal.filled(space.origin))
    sameness = np.where(cost < np.inf, 0.0, np.inf)
    chosen, fresh = [], []
    for _ in range(count):
        choice = sameness.argmin(axis=1)[:, None]
        chosen.append(choice)
        fresh.append(pick(sameness, choice) < np.inf)
        apart = space.sizes(filled - pick(filled, choice)).sum(axis=-1)
        contains = (changed >= pick(changed, choice)).all(axis=-1)
        equals = (changed == pick(changed, choice)).all(axis=-1)
        padded = contains & ~equals & (moves >= pick(moves, choice) - 0.05).all(axis=-1)
        likeness = np.select([apart == 0, padded, apart < APART, equals, contains], [np.inf, 4, 3, 2, 1], 0)
        sameness = np.maximum(sameness, likeness)
    picked = candidates.take(np.hstack(chosen))
    return picked._replace(loss=np.where(np.hstack(fresh), picked.loss, np.inf))
