"""Yes/no columns that together stand for one category."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

LEAST_MISSING_CLASHES = 7  # Independent columns with so many clashes due have none in under 1 of 1,000 tables.
_SEPARATOR = re.compile(r"[_=:.\s]")

Groups = list[np.ndarray]


def find_groups(names: list[Hashable], values: np.ndarray, yes_no: np.ndarray) -> tuple[Groups, Groups]:
    """The groups of `yes_no` features of which each row sets exactly one, and those of which it sets at most one.

    Rare flags may never meet by chance, so a group needs more evidence than that. Either its names share a stem, as
    those from `pd.get_dummies` do; or its columns are neighbours that cover every row, or that chance would have
    brought together many times.
    """
    is_set, left, groups = np.asfortranarray(values == 1), yes_no.copy(), []

    def covers(group: np.ndarray) -> bool:
        return bool(is_set[:, group].any(axis=1).all())

    def keep(group: np.ndarray) -> None:
        groups.append(group)
        left[group] = False

    for start in range(len(names)):
        if len(run := _run_from(start, is_set, left)) > 1 and covers(run):
            keep(run)
    for namesakes in _namesakes(names, left):
        if left[namesakes].all() and is_set[:, namesakes].sum(axis=1).max() <= 1:
            keep(namesakes)
    for start in range(len(names)):
        if len(run := _run_from(start, is_set, left)) > 1 and _avoid_each_other(is_set[:, run]):
            keep(run)
    return [group for group in groups if covers(group)], [group for group in groups if not covers(group)]


def _run_from(start: int, is_set: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The neighbouring columns from `start` on, up to the first that is set beside an earlier one."""
    end, taken = start, np.zeros(len(is_set), dtype=bool)
    while end < len(left) and left[end] and not (taken & is_set[:, end]).any():
        end, taken = end + 1, taken | is_set[:, end]
    return np.arange(start, end)


def _namesakes(names: list[Hashable], among: np.ndarray) -> Iterator[np.ndarray]:
    """The columns that share each stem, shortest stem first: "home", and then "home_type"."""
    sharing = defaultdict(list)
    for j in np.flatnonzero(among):
        for separator in _SEPARATOR.finditer(name := str(names[j])):
            sharing[name[: separator.end()]].append(j)
    return (np.array(sharing[stem]) for stem in sorted(sharing, key=len) if len(sharing[stem]) > 1)


def _avoid_each_other(is_set: np.ndarray) -> bool:
    """Whether the columns would have clashed many times, had they been independent."""
    counts = is_set.sum(axis=0, dtype=float)
    return bool((counts.sum() ** 2 - (counts**2).sum()) / 2 / len(is_set) >= LEAST_MISSING_CLASHES)
