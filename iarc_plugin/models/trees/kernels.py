"""Compiled loops over the nodes of an ensemble. Numba is slow to import, so only tree models load this file."""

from __future__ import annotations

import numpy as np

from iarc_plugin.models.compiling import compiled


@compiled
def add_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    cut: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` the leaves that each row reaches. `nodes` is working memory, one cell a tree.

    All trees descend a level at a time, so that the processor need not wait for one step to begin the next.
    """
    # Flat, unsigned indices and no branch make the inner loop nearly twice as quick.
    ways, gap, child = np.uint64(children.shape[1]), np.uint64(2), children.ravel()
    for r, row in enumerate(rows):
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        moved = np.uint32(1)
        while moved:
            moved = np.uint32(0)
            for tree in range(len(roots)):
                node = nodes[tree]
                value = row[feature[node]]
                way = np.uint64(value > cut[node]) + gap * np.uint64(value != value)
                nodes[tree] = after = child[ways * node + way]
                moved |= node ^ after
        for output in range(sums.shape[1]):
            total = 0.0
            for tree in range(len(roots)):
                total += leaves[nodes[tree], output]
            sums[r, output] += total
