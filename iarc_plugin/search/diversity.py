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
    """Candidates from further runs, each without the feature that the last answer leaned on most."""
    space, operators = first.space, first.operators
    found = [first.best, *first.runners_up]
    last = first.best.genes
    banned, tried = np.zeros((2, *last.shape), dtype=bool)
    for run in range(1, min(count, MOST_RUNS + 1)):
        sizes = space.sizes(last) * ~tried
        leading = (np.arange(sizes.shape[-1]) == sizes.argmax(axis=-1, keepdims=True)) & (sizes > 0)
        if not leading.any():
            break
        idle = ~leading.any(axis=-1, keepdims=True)
        other = Evolution(space.without(banned | leading | idle), near, [seed, run], False, first.keep).run()
        found += [part._replace(loss=np.where(idle[..., 0], np.inf, part.loss)) for part in other.runners_up]
        worked = (other.best.loss <= 0)[..., None] & ~idle
        banned, tried, last = banned | (leading & worked), tried | leading, np.where(worked, other.best.genes, last)
    return Population.joined(*found, first.evaluate(operators.variants(first.best.genes), slack=np.inf))


def most_different(space: Space, candidates: Population, count: int) -> Population:
    """The cheapest candidate, then each time the cheapest of those that differ most clearly from all chosen so far."""
    candidates = candidates.take(fittest(candidates.valid_cost, 40 + 20 * count + space.origin.shape[-1]))
    values, cost = space.decode(candidates.genes).values, candidates.valid_cost
    changed, filled = differs(space.before, values), space.normal.filled(values)
    sameness = np.where(cost < np.inf, 0.0, np.inf)
    chosen, fresh = [], []
    for _ in range(count):
        choice = sameness.argmin(axis=1)[:, None]
        chosen.append(choice)
        fresh.append(pick(sameness, choice) < np.inf)
        apart = space.sizes(filled - pick(filled, choice)).sum(axis=-1)
        contains = (changed >= pick(changed, choice)).all(axis=-1)
        equals = (changed == pick(changed, choice)).all(axis=-1)
        likeness = np.select([apart == 0, apart < APART, equals, contains], [np.inf, 3, 2, 1], 0)
        sameness = np.maximum(sameness, likeness)
    picked = candidates.take(np.hstack(chosen))
    return picked._replace(loss=np.where(np.hstack(fresh), picked.loss, np.inf))
