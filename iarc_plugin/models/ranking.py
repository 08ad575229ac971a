"""The exact nearest points, from a shortlist that rough distances give."""

from __future__ import annotations

import numpy as np

from iarc_plugin.models.compiling import compiled

_MOST_COUNTED = 4  # times the points wanted. Where more are tied, to compare each with each would be slow.


@compiled
def rank_nearest(
    rows: np.ndarray,
    points: np.ndarray,
    rough: np.ndarray,
    minima: np.ndarray,
    radius: np.ndarray,
    nearest: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Sort the points within each row's `radius` into its `nearest` and their `squares`, which start as infinite.

    `rough` holds the squared distances in single precision, and `minima` the least of each group of them. Of `g`
    groups, each has every `g`-th point.
    """
    groups, k = minima.shape[1], nearest.shape[1]
    near_groups, listed = np.empty(groups + 1, np.int64), np.empty(len(points) + 1, np.int64)
    exact = np.empty(len(points))
    for r in range(len(rows)):
        found = count = 0  # The lists grow without a branch, which the processor could not foresee.
        for group in range(groups):
            near_groups[found] = group
            found += minima[r, group] <= radius[r]
        for group in near_groups[:found]:
            for point in range(group, len(points), groups):
                listed[count] = point
                count += rough[r, point] <= radius[r]
        for i in range(count):
            square = 0.0
            for j in range(rows.shape[1]):
                square += (rows[r, j] - points[listed[i], j]) ** 2
            exact[i] = square
        if count > _MOST_COUNTED * k:
            for place in range(k):
                i = int(exact[:count].argmin())
                squares[r, place], nearest[r, place], exact[i] = exact[i], listed[i], np.inf
            continue
        for i in range(count):  # A point's place is the number of points before it.
            place, square = 0, exact[i]
            for other in range(count):
                place += (exact[other] < square) | ((exact[other] == square) & (other < i))
            if place < k:
                squares[r, place], nearest[r, place] = square, listed[i]
