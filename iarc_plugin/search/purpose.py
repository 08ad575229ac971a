"""No change without a purpose."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population


def purposeful(run: Evolution, candidates: Population) -> Population:
    """The candidates without their idle genes: those that leave a valid candidate no worse when they are undone."""
    space, (genes, cost, loss) = run.space, candidates
    pending = loss <= 0
    while pending.any():
        sizes = space.sizes(genes) * pending[..., None]
        if not (most := np.count_nonzero(sizes, axis=-1).max()):
            break
        pending, order = np.zeros_like(pending), np.argsort(-sizes, axis=-1, kind="stable")
        for place in range(most):
            undone = (order[..., place, None] == np.arange(genes.shape[-1])) & (sizes > 0)
            (without,) = run.evaluate(
                np.where(undone, 0.0, genes) * undone.any(axis=-1, keepdims=True), dearest=np.inf, as_given=True
            )
            idle = (without.loss <= loss) & (without.cost <= cost) & undone.any(axis=-1)
            genes = np.where(idle[..., None], without.genes, genes)
            cost, loss = np.where(idle, without.cost, cost), np.where(idle, without.loss, loss)
            pending |= idle
    return Population(genes, cost, loss)
