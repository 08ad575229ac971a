"""The step for tree models, on which only the split thresholds are worth moving to.

It proposes genes, which the search decodes and scores like any others, so it cannot break a law or a constraint.
"""

from __future__ import annotations

import numpy as np

from iarc_plugin.models.goals import Interval
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.search.cost import change_fees, length_rates
from iarc_plugin.search.genetic import Population
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import Aim
from iarc_plugin.search.space import Space
from iarc_plugin.tables.rows import differs

TRIES = 10  # of the walk, where it is the whole search. Thirty times as many gain 1% of distance.
TRIES_AFTER_EVOLUTION = 2
STRETCHES = np.array([[0.9], [1], [1.05], [1.15], [1.3]])  # The walk does not see effects follow, so it may fall short.
STARTS = 2  # Near accepted rows to walk back from, beside the walk out from the row itself.
TIGHTENINGS = 3  # Further walks for a row whose answer fails in single precision.
_POINTS, _ZOOMS = np.linspace(0, 1, 129)[:, None], 4  # They place the end of the accepted sums to 4 parts in 1e9.


def suffices(space: Space) -> bool:
    """Whether the walk sees the whole problem: one sum to move, one answer to find, and no feature tied to another."""
    query, laws, trees = space.query, space.laws, space.query.aim.scorer.trees
    is_plain = not (laws.mechanisms or laws.orderings or _tied(space).any())
    return trees is not None and len(trees.base) == 1 and query.n == 1 and is_plain


def from_scratch(space: Space, near: Neighbours, fee: float, seed: list[int]) -> np.ndarray:
    """Each row's genes after a walk from the row itself, and from accepted rows near it."""
    inside, fillable = space.bounds.inside, space.gaps & space.free
    neighbours = near.nearest(space.origin[:, 0], STARTS)
    versions = [(inside, space.free)]
    if fillable.any():  # The walk leaves gaps alone, so such a row is tried with them filled as well.
        versions += [(np.where(fillable, neighbours[:, :1], inside), space.free & fillable.any(-1, keepdims=True))]
    walked = [
        _walked(space, rows[:, 0], np.concatenate([rows, neighbours], axis=1), free[:, 0], fee, TRIES, seed)
        for rows, free in versions
    ]
    return np.concatenate([_genes(space, np.zeros(inside.shape), values, inside) for values in walked], axis=1)


def shortened(space: Space, best: Population, fee: float, seed: list[int]) -> np.ndarray:
    """Versions of the best genes, after a walk of the features that are not tied to others."""
    values, free = space.decode(best.genes).values, space.free[:, 0] & ~_tied(space) & ~space.gaps[:, 0]
    rows = np.where(free, space.bounds.inside[:, 0], values[:, 0])
    walked = _walked(space, rows, values, free & (best.loss <= 0), fee, TRIES_AFTER_EVOLUTION, seed)
    return space.scaled(_genes(space, best.genes, walked, values), STRETCHES)


def accepted_sums(aim: Aim, trees: Ensemble, leeway: float = 0.0) -> tuple[float, float]:
    """The least and the most of the sums that meet the aim, for a model with one. They cross if there is none.

    A loss of up to `leeway` counts as meeting it. The link is monotonic, so the best sum is at one end, or where the
    link gives the middle of a range, and from there the loss only rises.
    """
    goal, ends = aim.goal, 2 * trees.reach * np.array([[-1.0], [1.0]])
    sums, outputs = ends, aim.scorer.outputs_at(ends)
    if isinstance(goal, Interval) and outputs.min() < (middle := goal.low / 2 + goal.high / 2) < outputs.max():
        sums, outputs = np.array([[trees.link.inverse(middle)]]), np.array([middle])
    loss = aim.loss(outputs)
    if loss[k := loss.argmin()] > leeway:
        return np.inf, -np.inf
    floor, ceiling = last_accepted(aim, sums[[k, k]], ends, leeway)[:, 0]
    return floor, ceiling


def last_accepted(aim: Aim, inside: np.ndarray, outside: np.ndarray, leeway: float = 0.0) -> np.ndarray:
    """The furthest sums that meet the aim, on the way from each of some that do to others."""
    lines = np.arange(len(inside))
    for _ in range(_ZOOMS):
        points = inside[:, None] + _POINTS * (outside - inside)[:, None]
        missed = aim.loss(aim.scorer.outputs_at(points.reshape(-1, inside.shape[1]))).reshape(len(lines), -1) > leeway
        missed[:, -1] = True
        first = missed.argmax(axis=1).clip(min=1)
        inside, outside = points[lines, first - 1], points[lines, first]
    return inside


def _bands(space: Space, trees: Ensemble, rows: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, weights on the outputs, and the two ends of the weighted sums that are accepted."""
    aim, count = space.query.aim, len(rows)
    if len(trees.base) == 1:
        return np.ones((count, 1)), np.tile(accepted_sums(aim, trees), (count, 1))
    # Of several classes, the one that the answer has reached must keep its lead on the one that the row had.
    before, after, classes = trees.sums(rows), trees.sums(answers), np.eye(len(trees.base))
    reached = classes[after.argmax(axis=1)]
    weights = classes[np.where(reached, -np.inf, before).argmax(axis=1)] - reached
    ceiling = (last_accepted(aim, after, before) * weights).sum(axis=1)
    return weights, np.column_stack([np.full(count, -np.inf), ceiling])


def _walked(
    space: Space, rows: np.ndarray, starts: np.ndarray, free: np.ndarray, fee: float, tries: int, seed: list[int]
) -> np.ndarray:
    """The nearest accepted values that the walk finds from `rows`, in which only the `free` cells move.

    A row for which it finds none gets its first start.
    """
    from iarc_plugin.search import tree_walk  # It imports numba.

    query, normal, trees = space.query, space.normal, space.query.aim.scorer.trees
    assert trees is not None
    bins, width, walked = trees.bins, rows.shape[1], starts[:, 0].copy()
    if not len(waiting := np.flatnonzero(free.any(axis=1) & trees.encoding.knows(rows))):
        return walked
    weights, bands = _bands(space, trees, rows, walked)
    ends, homes, start_bins = trees.safe_ends(query.rows.grid, normal), bins.holding(rows), bins.holding(starts)
    cells, changes_left = _cells(space, trees, rows, free, fee), _changes_left(space, rows)
    nodes = tree_walk.Trees(trees.roots, trees.feature, bins.last_left, trees.children, trees.leaves)
    (cost, change, values), (first, last, found) = np.empty((3, bins.starts[-1])), np.empty((3, width), int)
    memory = tree_walk.Memory(change, np.empty((len(cost), 4), int), *np.empty((2, 2, width), int))
    draws = np.random.default_rng(seed).random((tries, width + len(tree_walk.DRAWS)))
    asked = bands.copy()
    for _ in range(1 + TIGHTENINGS):
        for r in waiting.tolist():
            floor, ceiling = asked[r] - weights[r] @ trees.base
            task = tree_walk.Task(cost, homes[r], first, last, weights[r], floor, ceiling, changes_left[r])
            tree_walk.price(bins.starts, *ends, cells[r], task, values)
            if space.guide:
                _reprice(space, r, bins.starts, cells[r], task.cost, values)
            if tree_walk.walk(nodes, task, start_bins[r], draws, found, memory) < np.inf:
                walked[r] = np.where(found < 0, np.nan, values[found])
        # In single precision an untouched cell may cross a threshold, and the answer must hold even then.
        both = walked[waiting], query.twins(walked[waiting], normal)
        own, twin = ((trees.sums(answers) * weights[waiting]).sum(axis=1) for answers in both)
        floor, ceiling = bands[waiting].T
        fragile = (floor <= own) & (own <= ceiling) & ((twin < floor) | (twin > ceiling))
        if not len(waiting := waiting[fragile]):
            break
        asked[waiting, (twin > ceiling)[fragile].astype(int)] = (own - twin + twin.clip(floor, ceiling))[fragile]
    return walked


def _cells(space: Space, trees: Ensemble, rows: np.ndarray, free: np.ndarray, fee: float) -> np.ndarray:
    """By row, the lines that `tree_walk.price` takes."""
    low = np.where(free, np.maximum(space.bounds.low[:, 0], trees.encoding.first), np.inf)
    high = np.minimum(space.bounds.high[:, 0], trees.encoding.last)
    fees = change_fees(space, fee)[:, 0] * (rows == space.origin[:, 0])  # A cell that has changed already has paid.
    return np.stack([rows, low, high, fees, np.broadcast_to(length_rates(space), space.origin.shape)[:, 0]], axis=1)


def _reprice(
    space: Space, row: int, starts: np.ndarray, cells: np.ndarray, cost: np.ndarray, values: np.ndarray
) -> None:
    """Raise the `cost` of one row's bins to their distance in ranks, and close those that lie against a trend."""
    assert space.guide
    (own, _, _, fees, _), counts = cells, np.diff(starts)
    is_bin = np.arange(counts.max()) < counts[:, None]
    moved = np.tile(own[:, None], counts.max())  # (feature, bin)
    moved[is_bin] = values
    least = fees + space.guide.ranks.distance(own, moved.T) * space.costs
    if space.trends:
        least[space.is_barred(moved.T[None], slice(row, row + 1))[0]] = np.inf
    np.maximum(cost, np.where(own == moved.T, 0.0, least).T[is_bin], out=cost)


def _changes_left(space: Space, rows: np.ndarray) -> list[int]:
    most, width = space.query.limits.max_changes, rows.shape[1]
    return list((most - (most < width) * differs(space.before[:, 0], rows).sum(axis=1)).tolist())


def _tied(space: Space) -> np.ndarray:
    """The features that the walk leaves alone: effects, and all that a formula or a constraint ties together."""
    limits = space.query.limits
    tied = limits.in_conditions
    for group in limits.dummies:
        tied[group] = True
    for law in space.laws.mechanisms:
        if not law.loose:
            tied[[law.effect, *(law.causes if law.exact else ())]] = True
    return tied


def _genes(space: Space, genes: np.ndarray, walked: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The genes that decode to `values`, changed where the walk went elsewhere."""
    return np.where(differs(values, walked[:, None]), walked[:, None] - space.start, genes)
