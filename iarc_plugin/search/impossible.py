"""The least of stage 1: an impossible value such as age 1000 obeys no law, so it is replaced first."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Laws, breach_in
from iarc_plugin.laws.inverse import cause_that_fits
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.genetic import model_loss, pick
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import Query
from iarc_plugin.search.settings import STAND_INS
from iarc_plugin.tables.grid import clipped


def repaired(query: Query, values: np.ndarray, laws: Laws, held: np.ndarray, near: Neighbours) -> np.ndarray:
    """The rows `values` with new values for their impossible cells, other than those that are immutable or `held`.

    The candidates come from the normal rows that are nearest in the other features, which stands in for the density
    and cluster terms of eq. 4-6: such values lie where the row's own cluster is dense.
    """
    normal, grid = near.normal, query.rows.grid
    if not (impossible := normal.impossible(values)).any():
        return values
    bounds = Bounds.of(query, values, normal, held, tidied=impossible)
    faulty = impossible & (bounds.inside[:, 0] != values)
    if not len(rows := np.flatnonzero(faulty.any(axis=1))):
        return values
    cells, before, low, high = faulty[rows, None], values[rows, None], bounds.low[rows], bounds.high[rows]
    donors = np.stack([near.nearest_ignoring(values[row], faulty[row], STAND_INS) for row in rows])

    def confined(candidates: np.ndarray) -> np.ndarray:
        """The rows with only their impossible cells replaced, rounded and within bounds."""
        return np.where(cells, clipped(grid.snap(candidates), low, high), before)

    candidates = confined(donors)
    for law in laws.mechanisms:
        for cause in law.causes:
            if cells[..., cause].any() and not (law.categorical or normal.table.categorical[cause]):
                broken = breach_in(law, candidates) > 0
                solved = cause_that_fits(law, cause, candidates, normal)
                candidates[..., cause] = np.where(broken & ~cells[..., law.effect], solved, candidates[..., cause])
        candidates = confined(candidates)
        candidates[..., law.effect] = law.mend(candidates[..., law.effect], law.expect(candidates))
        candidates = confined(candidates)

    breaches = [*query.limits.joint_breaches(before, candidates), *law_breaches(laws, normal.table, candidates)]
    breach = sum(amount for _, amount in breaches)
    loss = model_loss(query.take(rows), candidates, np.ones(candidates.shape[:2], dtype=bool))
    distance = np.where(cells, np.abs(candidates - np.clip(before, low, high)) / normal.scale, 0.0).sum(axis=-1)
    origin = values.copy()
    origin[rows] = pick(candidates, np.lexsort((distance, loss.clip(min=0) + breach))[:, :1])[:, 0]
    return origin
