"""No change without a purpose."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search.breaches import total_breach
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population
from iarc_plugin.search.space import Space
from iarc_plugin.tables.ranks import SPAN

LEAST_STEP = 0.1  # in standard deviations, or as far in ranks. A person cannot act on less.
STRETCHES = (1, 1.5, 2.5)  # least steps. A tree model may like the first of these less than the value before it.


def purposeful(run: Evolution, candidates: Population) -> Population:
    """The candidates without their idle genes.

    Undoing such a gene leaves a valid candidate no worse or, if the gene is a tiny step, still valid.
    """
    space, (genes, cost, loss) = run.space, candidates
    pending = loss <= 0
    while pending.any():
        sizes = space.sizes(genes) * pending[..., None]
        if not (most := np.count_nonzero(sizes, axis=-1).max()):
            break
        pending, order = np.zeros_like(pending), np.argsort(-sizes, axis=-1, kind="stable")
        is_tiny = tiny_steps(space, Population(genes, cost, loss))
        for place in range(most):
            undone = (order[..., place, None] == np.arange(genes.shape[-1])) & (sizes > 0)
            (without,) = run.evaluate(
                np.where(undone, 0.0, genes) * undone.any(axis=-1, keepdims=True), dearest=np.inf, as_given=True
            )
            tolerated = np.where((undone & is_tiny).any(axis=-1), 0.0, loss)
            idle = (without.loss <= tolerated) & (without.cost <= cost) & undone.any(axis=-1)
            genes = np.where(idle[..., None], without.genes, genes)
            cost, loss = np.where(idle, without.cost, cost), np.where(idle, without.loss, loss)
            pending |= idle
    return Population(genes, cost, loss)


def lengthened(run: Evolution, candidates: Population) -> Population:
    """The candidates with their tiny steps made longer, wherever they then do as well."""
    space, (genes, cost, loss) = run.space, candidates
    is_tiny = tiny_steps(space, candidates)
    if not is_tiny.any():
        return candidates
    steps, has_tiny = np.sign(genes) * _least_steps(space, genes), is_tiny.sum(axis=-1, keepdims=True) > 0
    tries = [genes, *(np.where(is_tiny, stretch * steps, genes) for stretch in STRETCHES)]
    given, *longer = run.evaluate(*(tried * has_tiny for tried in tries), dearest=np.inf, as_given=True)
    for tried in reversed(longer):
        is_lawful = total_breach(space, space.decode(tried.genes), run.attempt.law_price)[0] == 0
        is_long = ~tiny_steps(space, tried._replace(loss=loss)).any(axis=-1)  # A bound may cut the step short.
        works = has_tiny[..., 0] & is_lawful & is_long & (tried.loss <= given.loss.clip(min=0))
        genes = np.where(works[..., None], tried.genes, genes)
        cost = np.where(works, candidates.cost + tried.cost - given.cost, cost)
    return Population(genes, cost, loss)


def tiny_steps(space: Space, candidates: Population) -> np.ndarray:
    """The genes of valid candidates that move a number by less than the least step, as far as it can be written."""
    genes, _, loss = candidates
    least = space.grid.snap(space.start + np.sign(genes) * _least_steps(space, genes))
    moved = space.grid.snap(space.start + genes).clip(space.bounds.low, space.bounds.high)
    return (genes != 0) & (np.abs(moved - space.start) < np.abs(least - space.start)) & (loss <= 0)[..., None]


def _least_steps(space: Space, genes: np.ndarray) -> np.ndarray:
    """The length of the least step in each gene's direction; 0 for a switch."""
    assert space.guide
    ranks = space.guide.ranks
    reached = ranks.of(space.start) + np.sign(genes) * LEAST_STEP / SPAN
    by_rank = np.where((reached > 0) & (reached < 1), np.abs(ranks.values_at(reached) - space.start), np.inf)
    return np.where(space.switches, 0.0, np.fmin(by_rank, LEAST_STEP * space.normal.scale))
