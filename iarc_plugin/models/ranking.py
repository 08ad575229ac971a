"""The exact nearest points, from a shortlist that rough distances give."""

from __future__ import annotations

import numpy as np

from iarc_plugin.models.compiling import compiled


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
    groups, last = minima.shape[1], nearest.shape[1] - 1
    for r in range(len(rows)):
        for group in range(groups):
            if not minima[r, group] <= radius[r]:
                continue
            for point in range(group, len(points), groups):
                if not rough[r, point] <= radius[r]:
                    continue
                square = 0.0
                for j in range(rows.shape[1]):
                    square += (rows[r, j] - points[point, j]) ** 2
                place = last
                if square < squares[r, place]:
                    while place > 0 and square < squares[r, place - 1]:
                        squares[r, place], nearest[r, place] = squares[r, place - 1], nearest[r, place - 1]
                        place -= 1
                    squares[r, place], nearest[r, place] = square, point
