"""Several answers that really differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from iarc_plugin.search import settings
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population, fittest, one_of, pick
from iarc_plugin.search.purpose import lengthened, purposeful, tiny_steps
from iarc_plugin.search.settings import FIRST
from iarc_plugin.search.singles import singles
from iarc_plugin.search.space import Space
from iarc_plugin.tables.rows import differs


def several(run: Evolution, seed: int) -> Population:
    """Each row's `n` answers in order of cost, and the attempt's spares behind them."""
    space, wanted = run.space, run.space.query.n
    if (count := wanted + run.attempt.spares) == 1:
        return _best_advice(run, run.best, seed) if space.guide else run.best
    # A probe is an answer in its own right if the row needed its gene.
    probes = run.probed.only(run.unchanged.loss > 0)
    candidates = run.best.joined(*_other_runs(run, seed), probes, *_variants(run, count))
    candidates = candidates.take(fittest(candidates.valid_cost, settings.SHORTLIST * count + space.origin.shape[-1]))
    if space.guide:
        return _shortest_first(run, candidates, count, seed)
    chosen = _most_different(space, candidates, count)
    return chosen.take(fittest(np.where(np.arange(count) < wanted, chosen.valid_cost, np.inf), count))


def _best_advice(run: Evolution, best: Population, seed: int) -> Population:
    """An answer that only works with a tiny step rests on a quirk of the model, so that feature is given up."""
    best = lengthened(run, purposeful(run, best))
    if not (tiny := tiny_steps(run.space, best)).any():
        return best
    resting = tiny.sum(axis=-1, keepdims=True) == 0
    again = Evolution(run.space.without(tiny | resting), run.near, run.attempt, [seed, 0]).run()
    other = _actionable(again, purposeful(again, again.best))
    return best.joined(other).take(((other.loss <= 0) & ~resting[..., 0]).astype(int))


def _actionable(run: Evolution, candidates: Population) -> Population:
    """The candidates with their tiny steps made longer. Where that fails, they are invalid."""
    candidates = lengthened(run, candidates)
    return candidates.only(tiny_steps(run.space, candidates).sum(axis=-1) == 0)


def _shortest_first(run: Evolution, candidates: Population, count: int, seed: int) -> Population:
    """Advice: the best answer, those that change one column, and then others. They are offered by their length."""
    space, candidates = run.space, purposeful(run, candidates)
    first = _best_advice(run, candidates.least(candidates.valid_cost), seed)
    if space.trends:
        short = _actionable(run, singles(run))
        short = short.take(fittest(short.valid_cost, count))
        is_near = short.cost <= np.maximum(settings.DEAREST_SINGLE * first.cost, short.cost[:, :1])
        first = first.joined(short.only(is_near & (first.loss <= 0)))
    chosen = _most_different(space, first.joined(_actionable(run, candidates)), count)
    is_offered = (np.arange(count) < space.query.n) & (chosen.loss <= 0)
    lengths = np.where(is_offered, np.count_nonzero(chosen.genes, axis=-1), np.inf)
    return chosen.take(np.lexsort((chosen.valid_cost * is_offered, lengths)))


def _other_runs(first: Evolution, seed: int) -> Iterator[Population]:
    """The answers of further runs, each without the feature that the last answer leaned on most."""
    space, last = first.space, first.best.genes
    attempt = replace(first.attempt, generations=FIRST.generations, scouts=FIRST.scouts, solves=FIRST.solves)
    banned, tried = np.zeros((2, *last.shape), dtype=bool)
    lacking = np.full((len(last), 1, 1), space.query.n - 1)
    for run in range(1, min(space.query.n + 1, settings.MOST_RUNS) + 1):
        sizes = space.sizes(last) * (~tried & (lacking > 0))
        leading = (np.arange(sizes.shape[-1]) == sizes.argmax(axis=-1, keepdims=True)) & (sizes > 0)
        if not leading.any():
            return
        resting = ~leading.any(axis=-1, keepdims=True)  # These rows sit this run out.
        best = Evolution(space.without(banned | leading | resting), first.near, attempt, [seed, run]).run().best
        worked = (best.loss <= 0)[..., None] & ~resting
        yield best.only(worked[..., 0])
        banned, tried, lacking = banned | (leading & worked), tried | leading, lacking - worked
        last = np.where(worked, best.genes, last)


def _variants(run: Evolution, count: int) -> list[Population]:
    """Ways to go further than the best answer, for rows that have fewer distinct ones than were asked for."""
    space, best, rng, size = run.space, run.best.genes, run.rng, settings.VARIANTS * count
    further = space.scaled(best, 1 + np.geomspace(*settings.VARIANT_GROWTH, size)[:, None])
    donors = space.encode(np.broadcast_to(run.near.drawn(size, rng), further.shape))
    towards = np.where(space.switches, donors, best + rng.random((size, 1)) * (donors - best))
    changed = (best != 0) | differs(space.before, space.bounds.inside)
    one_more = one_of((towards != best) * (run.hints.merit + settings.LEAST_MERIT), rng)
    variants = [further, np.where(changed, towards, 0.0), np.where(one_more, towards, best)]
    return run.evaluate(always=np.concatenate(variants, axis=1))


def _most_different(space: Space, candidates: Population, count: int) -> Population:
    """The first valid candidate, then each time the first of those that differ most clearly from all chosen so far."""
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
        padded = contains & ~equals & (moves >= pick(moves, choice) - settings.SAME_SIZE).all(axis=-1)
        degrees = [apart == 0, padded, apart < settings.LEAST_APART, equals, contains]  # of likeness, the highest first
        likeness = np.select(degrees, [np.inf, *range(len(degrees) - 1, 0, -1)], 0)
        sameness = np.maximum(sameness, likeness)
    return candidates.take(np.hstack(chosen)).only(np.hstack(fresh))
