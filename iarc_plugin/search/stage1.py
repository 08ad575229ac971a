"""Stage 1, back into range: an impossible value such as age 1000 obeys no law, so it is replaced first."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.query import Query
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.genetic import fittest, losses, pick
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.solving import cause_that_fits

CANDIDATES = 12


def repaired(query: Query, cells: np.ndarray, bounds: Bounds, laws: Laws, near: Neighbours, quick: bool) -> np.ndarray:
    """The rows with new values in `cells`.

    The candidates come from the normal rows that are nearest in the other features, which stands in for the density
    and cluster terms of eq. 4-6: such values lie where the row's own cluster is dense.
    """
    normal, grid, values = near.normal, query.rows.grid, query.rows.values
    rows = np.flatnonzero(cells.any(axis=1))
    if not len(rows):
        return values
    cells, before = cells[rows, None], values[rows, None]
    low, high = bounds.low[rows, None], bounds.high[rows, None]
    donors = np.stack(
        [near.nearest_ignoring(values[row], gone[0], CANDIDATES) for row, gone in zip(rows, cells, strict=True)]
    )

    def fitted(candidates: np.ndarray) -> np.ndarray:
        return np.where(cells, np.minimum(np.maximum(grid.snap(candidates), low), high), before)

    candidates = fitted(donors)
    for law in laws.mechanisms:
        for cause in law.causes:
            if cells[..., cause].any() and not (law.categorical or normal.table.categorical[cause]):
                broken = law.breach(candidates[..., law.effect], law.expect(candidates)) > 0
                solved = cause_that_fits(law, cause, candidates, normal)
                candidates[..., cause] = np.where(broken & ~cells[..., law.effect], solved, candidates[..., cause])
        candidates = fitted(candidates)
        candidates[..., law.effect] = law.mend(candidates[..., law.effect], law.expect(candidates))
        candidates = fitted(candidates)

    breaches = [*query.limits.joint_breaches(before, candidates), *law_breaches(laws, normal.table, candidates)]
    breach = sum(amount for _, amount in breaches)
    loss = losses(query.take(rows), candidates, np.ones(candidates.shape[:2], dtype=bool), quick)
    distance = np.where(cells, np.abs(candidates - np.clip(before, low, high)) / normal.scale, 0.0).sum(axis=-1)
    origin = values.copy()
    origin[rows] = pick(candidates, fittest(1e6 * (loss.clip(min=0) + breach) + distance, 1))[:, 0]
    return origin
