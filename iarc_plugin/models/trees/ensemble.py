"""The one form of all tree models."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from iarc_plugin.models.encoding import Encoding
from iarc_plugin.models.trees.bins import Bins, Ends
from iarc_plugin.models.trees.links import Link
from iarc_plugin.tables import Grid, Normal

LEFT, RIGHT, GAP = range(3)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A model's output is `link(base + the leaves that the row reaches)`. Arrays are by node, over all trees.

    Every split compares one feature, in the table's own units, with a cut. A split on a set of categories is a few
    such splits on their codes, so two nodes may share a child. A leaf is its own child.
    """

    roots: np.ndarray
    feature: np.ndarray
    cut: np.ndarray  # Values up to it go left.
    children: np.ndarray  # (node, way): LEFT, RIGHT, and the one of them that a GAP takes
    leaves: np.ndarray  # (node, output); two classes need only one output
    base: np.ndarray
    link: Link
    encoding: Encoding  # It tells for which rows the splits are known to hold.
    adds_in_single: bool = False  # whether the model adds its leaves in single precision
    has_plain_steps: bool = False  # whether the transformers are of kinds that can do no more than the encoding says
    _safe_ends: dict[object, Ends] = field(default_factory=dict, repr=False)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """What the model's `predict` would return for rows of features."""
        self.encoding.check(values)
        return self.link(self.sums(values))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """By row and output, the base and the leaves."""
        from iarc_plugin.models.trees.kernels import add_leaves

        rows, sums = np.array(values, dtype=float, order="C"), self.base + np.zeros((len(values), 1))
        add_leaves(rows, self.roots, self.feature, self.cut, self.children, self.leaves, self.roots.copy(), sums)
        return sums

    @cached_property
    def is_split(self) -> np.ndarray:
        """Which nodes are not leaves."""
        return np.asarray(self.children[:, LEFT] != np.arange(len(self.cut)))

    @cached_property
    def thresholds(self) -> list[np.ndarray]:
        """For each feature, its distinct cuts in order."""
        real = self.is_split & np.isfinite(self.cut)
        feature, cut = self.feature[real], self.cut[real]
        return [np.unique(cut[feature == j]) for j in range(len(self.encoding.first))]

    @cached_property
    def bins(self) -> Bins:
        """The stretches between the `thresholds`."""
        return Bins.of(self.thresholds, self.feature, self.cut)

    @cached_property
    def reach(self) -> float:
        """No sum is further from zero than this."""
        return float(np.abs(self.base).max() + len(self.roots) * np.abs(self.leaves).max())

    def safe_ends(self, grid: Grid, normal: Normal) -> Ends:
        """`Bins.safe_ends`, kept for the few grids that rows come in."""
        key = grid.single.tobytes(), grid.decimals.tobytes(), tuple(grid.occurring)
        if key not in self._safe_ends:
            self._safe_ends[key] = self.bins.safe_ends(grid, normal)
        return self._safe_ends[key]
