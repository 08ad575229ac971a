"""Compiled loops over the nodes of an ensemble. Numba is slow to import, so only tree models load this file."""

from __future__ import annotations

import numpy as np

from iarc_plugin.compiling import compiled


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
    for r in range(len(rows)):
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        moving = True
        while moving:
            moving = False
            for tree in range(len(roots)):
                node = nodes[tree]
                value = rows[r, feature[node]]
                nodes[tree] = children[node, np.uint32(value > cut[node]) + np.uint32(2 * (value != value))]
                moving |= nodes[tree] != node
        for output in range(sums.shape[1]):
            total = 0.0
            for tree in range(len(roots)):
                total += leaves[nodes[tree], output]
            sums[r, output] += total
