"""The form in which each library's trees are read: as they split on the final model's own inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iarc_plugin.models.trees.links import Link


class UnreadSetting(ValueError):
    """A setting makes a model more than a sum of leaves. The message names it."""


@dataclass(frozen=True)
class Tree:
    """Arrays by node, with the root first."""

    input: np.ndarray
    cut: np.ndarray  # Inputs up to it go left, when compared in double precision.
    left: np.ndarray  # negative at a leaf
    right: np.ndarray
    gap_goes_left: np.ndarray
    leaves: np.ndarray  # (node, output)
    sets: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by node, in place of a cut: the codes that go left
    blank: np.ndarray | float = np.nan  # an input that counts as a gap


@dataclass(frozen=True)
class Step:
    """What a model does to its input before the trees see it, as a transformer."""

    transform: Callable[[Any], Any]


@dataclass(frozen=True)
class Dump:
    """A model's trees, and what it makes of their sum."""

    trees: list[Tree]
    link: Link
    margins: Callable[[Any], np.ndarray] | None = None  # the sum with its base, from a model that has a base
    steps: tuple[Any, ...] = ()  # transformers inside the model
    absent_is_gap: bool = False  # whether that is how it reads the zeros of a sparse matrix
    adds_in_single: bool = False  # whether it adds its leaves in single precision


def in_single_precision(cuts: np.ndarray) -> np.ndarray:
    """The greatest doubles that are still no more than the cuts once they are rounded to single precision."""
    with np.errstate(over="ignore"):
        below = cuts.astype(np.float32)
        below = np.where(below > cuts, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
