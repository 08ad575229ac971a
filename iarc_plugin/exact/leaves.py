"""The leaves that one row can reach within a budget, and the choices that lead to each."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from iarc_plugin.exact.choices import Choices
from iarc_plugin.exact.program import MOST_ENTRIES, TooLarge
from iarc_plugin.models.trees.ensemble import GAP, LEFT, RIGHT, Ensemble


class Leaf(NamedTuple):
    """A row reaches the node if, in each feature of the box, its choice is from the first to just before the second."""

    node: int
    box: dict[int, tuple[int, int]]


def reachable(trees: Ensemble, choices: list[Choices], budget: float, deadline: float) -> Iterator[list[Leaf]]:
    """For each tree, the leaves to which the way costs no more than the budget."""
    edges, gaps = np.zeros(len(trees.cut), dtype=int), [bool(np.isnan(own.low[0])) for own in choices]
    for j, own in enumerate(choices):
        at = trees.feature == j
        edges[at] = own.low.searchsorted(trees.cut[at], "right")  # the first choice that goes right

    @cache
    def cheapest(j: int, start: int, stop: int) -> float:
        return float(choices[j].cost[start:stop].min())

    count, least = 0, sum(own.cost.min() for own in choices)
    for root in trees.roots.tolist():
        leaves, pending = [], [(Leaf(root, {}), least)]
        while pending:
            (node, box), cost = pending.pop()
            j, edge, children = int(trees.feature[node]), int(edges[node]), trees.children[node].tolist()
            start, stop = box.get(j, (0, len(choices[j].cost)))
            if children[LEFT] == node:
                leaves.append(Leaf(node, box))
                count += 1 + len(box)
                if count > MOST_ENTRIES or time.monotonic() > deadline:
                    raise TooLarge
            elif gaps[j] or not start < edge < stop:
                pending.append((Leaf(children[GAP if gaps[j] else LEFT if edge >= stop else RIGHT], box), cost))
            else:
                for way, span in ((LEFT, (start, edge)), (RIGHT, (edge, stop))):
                    if (then := cost + cheapest(j, *span) - cheapest(j, start, stop)) <= budget:
                        pending.append((Leaf(children[way], box | {j: span}), then))
        yield leaves
