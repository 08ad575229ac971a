"""From splits on a model's inputs to splits on the table's features."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from iarc_plugin.models.encoding import Encoding, Transform, rows_of
from iarc_plugin.models.trees.dumps import Dump, Tree
from iarc_plugin.models.trees.ensemble import GAP, LEFT, RIGHT, Ensemble
from iarc_plugin.tables import Table

_LAST_BITS = 1e-12


def translated(dump: Dump, encoding: Encoding, transform: Transform, table: Table) -> Ensemble:
    """The ensemble of a dump, with no base yet."""
    roots, nodes = _joined(dump.trees)
    splits, feature = np.flatnonzero(nodes.left >= 0), encoding.source[nodes.input]
    listed = np.isin(nodes.input[splits], encoding.listed)
    on_codes = np.isin(splits, list(nodes.sets)) & ~listed

    def child(at: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.where(_goes_left(nodes, at, inputs), nodes.left[at], nodes.right[at])

    children = np.arange(len(feature))[:, None].repeat(3, axis=1)
    children[splits, GAP] = child(splits, encoding.at_gap[nodes.input[splits]])
    graph = _Graph(feature, np.full(len(feature), np.inf), children)

    # A straight line moves the cut, and turns the sides round if it falls.
    at = splits[~listed & ~on_codes]
    slope, offset = encoding.slope[nodes.input[at]], encoding.offset[nodes.input[at]]
    sides = np.column_stack([nodes.left[at], nodes.right[at]])
    children[at, :GAP] = np.where(slope[:, None] < 0, sides[:, ::-1], sides)
    children[at[slope == 0], LEFT] = child(at, offset)[slope == 0]
    at, slope, offset = at[slope != 0], slope[slope != 0], offset[slope != 0]
    graph.cut[at] = (nodes.cut[at] - offset) / slope
    if (moved := (slope != 1) | (offset != 0)).any():
        graph.cut[at[moved]] = _corrected(graph.cut[at[moved]], nodes, at[moved], encoding, transform, table)

    # A number that counts as a gap is cut out of its side.
    blank = (np.asarray(nodes.blank)[at] - offset) / slope
    for j in np.unique(feature[at[np.isfinite(blank)]]).tolist():
        value = table.grid.snap(blank, j) if moved[feature[at] == j].any() else blank
        hit = (feature[at] == j) & np.isclose(value, blank, _LAST_BITS, _LAST_BITS)
        graph.cut_out(at[hit], value[hit], child(at[hit], np.full(hit.sum(), np.nan)))

    # The levels of a listed feature fall into runs that go the same way.
    for at in _alike(nodes, splits[listed]):
        j, levels = feature[at[0]], encoding.levels[nodes.input[at[0]]]
        levels = levels[: int(encoding.last[j] - encoding.first[j]) + 1]
        left = _goes_left(nodes, at[:1].repeat(len(levels)), levels)
        ends = np.flatnonzero(np.diff(left))
        targets = [np.where(left[end], nodes.left[at], nodes.right[at]) for end in (*ends, -1)]
        graph.branch(at, encoding.first[j] + ends + 0.5, targets)

    # A booster that takes a column of numbers for categories cuts off their decimals.
    for at in _alike(nodes, splits[on_codes]):
        if (encoding.slope[nodes.input[at[0]]], encoding.offset[nodes.input[at[0]]]) != (1, 0):
            raise ValueError("The model reads a column of scaled numbers as categories")
        codes = np.array(nodes.sets[at[0]], dtype=float)
        edges = np.setxor1d(codes, codes + 1)  # where a run of codes begins, and where it has ended
        targets = [(nodes.left if k % 2 else nodes.right)[at] for k in range(len(edges) + 1)]
        graph.branch(at, np.nextafter(edges, -np.inf), targets)

    feature, cut, children = graph.arrays()
    leaves = np.zeros((len(cut), nodes.leaves.shape[1]))
    leaves[np.flatnonzero(nodes.left < 0)] = nodes.leaves[nodes.left < 0]
    base = np.zeros(leaves.shape[1])
    parts = roots.astype(np.uint32), feature, cut, children, leaves, base
    return Ensemble(*parts, dump.link, encoding, dump.adds_in_single)


class _Graph:
    """The nodes of an ensemble in the making. Where one cut cannot stand for a split, further nodes are added."""

    def __init__(self, feature: np.ndarray, cut: np.ndarray, children: np.ndarray) -> None:
        self.feature, self.cut, self.children = feature, cut, children
        self._parts, self._count = [(feature, cut, children)], len(feature)

    def branch(self, at: np.ndarray, cuts: np.ndarray, targets: list[np.ndarray]) -> None:
        """Make the nodes `at` send the values between each two neighbouring cuts to their own targets."""
        if len(cuts):
            self.cut[at], self.children[at, LEFT], self.children[at, RIGHT] = self._halves(at, cuts, targets)
        else:
            self.children[at, LEFT] = self.children[at, RIGHT] = targets[0]

    def cut_out(self, at: np.ndarray, value: np.ndarray, target: np.ndarray) -> None:
        """Make each node send one value to a target of its own."""
        side = np.where(value <= self.cut[at], LEFT, RIGHT)
        others = self.children[at, side]
        beyond = self._added(at, value, target, others)
        self.children[at, side] = self._added(at, np.nextafter(value, -np.inf), others, beyond)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        feature, cut, children = (np.concatenate(part) for part in zip(*self._parts, strict=True))
        return feature.astype(np.uint32), cut, children.astype(np.uint32)

    def _halves(
        self, at: np.ndarray, cuts: np.ndarray, targets: list[np.ndarray]
    ) -> tuple[float, np.ndarray, np.ndarray]:
        middle = len(cuts) // 2
        halves = (cuts[:middle], targets[: middle + 1]), (cuts[middle + 1 :], targets[middle + 1 :])
        left, right = (self._added(at, *self._halves(at, *half)) if len(half[0]) else half[1][0] for half in halves)
        return cuts[middle], left, right

    def _added(self, at: np.ndarray, cut: np.ndarray | float, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        # No gap comes here, as the node `at` sends it straight to its child.
        self._parts.append((self.feature[at], cut + np.zeros(len(at)), np.column_stack([left, right, left])))
        self._count += len(at)
        return np.arange(self._count - len(at), self._count)


def _joined(trees: list[Tree]) -> tuple[np.ndarray, Tree]:
    """The roots, and all nodes under one numbering."""
    sizes = [len(tree.cut) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    names = ("input", "cut", "left", "right", "gap_goes_left", "leaves")
    arrays: dict[str, Any] = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in names}
    nodes = Tree(**arrays)
    return roots, replace(
        nodes,
        input=np.where(nodes.left < 0, 0, nodes.input),
        left=np.where(nodes.left < 0, -1, nodes.left + roots.repeat(sizes)),
        right=nodes.right + roots.repeat(sizes),
        sets={int(root + n): codes for root, tree in zip(roots, trees, strict=True) for n, codes in tree.sets.items()},
        blank=np.concatenate([tree.blank + np.zeros(len(tree.cut)) for tree in trees]),
    )


def _goes_left(nodes: Tree, at: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Where each of the nodes `at` sends its input."""
    left = inputs <= nodes.cut[at]
    for k, node in enumerate(at.tolist() if nodes.sets else ()):
        if node in nodes.sets:
            left[k] = inputs[k] in nodes.sets[node]
    return np.where(np.isnan(inputs) | (inputs == np.asarray(nodes.blank)[at]), nodes.gap_goes_left[at], left)


def _alike(nodes: Tree, at: np.ndarray) -> list[np.ndarray]:
    """The nodes in groups that make the same test."""
    groups = defaultdict(list)
    tests = zip(nodes.input[at].tolist(), nodes.cut[at].tolist(), nodes.gap_goes_left[at].tolist(), strict=True)
    for node, test in zip(at.tolist(), tests, strict=True):
        groups[test, nodes.sets.get(node)].append(node)
    return [np.array(group) for group in groups.values()]


def _corrected(
    cuts: np.ndarray, nodes: Tree, at: np.ndarray, encoding: Encoding, transform: Transform, table: Table
) -> np.ndarray:
    """The cuts, each on the side of its nearest values that the transformers' own arithmetic puts it.

    A booster cuts at a training value, or halfway between two, so the last bit decides for values that do occur.
    """
    inputs, nearby = nodes.input[at], {}
    feature, grid = encoding.source[inputs], table.grid
    for j in np.unique(feature).tolist():
        own, seen = cuts[(feature == j) & np.isfinite(cuts)], np.unique(table.sample.values[:, j])
        near = np.r_[grid.snap(own.clip(table.low[j], table.high[j]), j), table.low[j]]
        near = np.r_[near, seen.take(seen.searchsorted(own)[:, None] - [0, 1], mode="clip").ravel()]
        nearby[j] = np.unique(near[np.isfinite(near)])
    values = np.tile(table.low, (max(map(len, nearby.values())), 1))
    for j, own in nearby.items():
        values[: len(own), j] = own
    transformed, cuts = transform(rows_of(table, values)), cuts.copy()
    for i in np.unique(inputs).tolist():
        own, which = nearby[encoding.source[i]], inputs == i
        made = transformed[: len(own), i]
        own, made = own[~np.isnan(made)], made[~np.isnan(made)]
        cut = nodes.cut[at[which]]
        below = made.searchsorted(cut, "right") if encoding.slope[i] > 0 else (-made).searchsorted(-cut, "left")
        ends = np.r_[-np.inf, own, np.inf]
        cuts[which] = cuts[which].clip(ends[below], np.nextafter(ends[below + 1], -np.inf))
    return cuts
