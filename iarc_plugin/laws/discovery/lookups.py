"""Which categories fix which numbers."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from iarc_plugin.laws.discovery.known import Known
from iarc_plugin.laws.lookups import fixed_by
from iarc_plugin.tables import Table

ROWS = 10_000
MOST_TRIED, MOST_PAIRED = 50, 8  # columns of categories, and those of them that are tried in pairs


def find_lookups(rows: np.ndarray, table: Table, known: Known) -> None:
    """Add an edge to `known` from each key to its number."""
    finest = sorted(np.flatnonzero(known.categories).tolist(), key=lambda j: -table.high[j])
    # Where a coarser key will do, as a grade does for its sub-grades, it has more rows to vouch for each number.
    keys = [[j] for j in finest[:MOST_TRIED][::-1]] + [sorted(pair) for pair in combinations(finest[:MOST_PAIRED], 2)]
    for causes in keys:
        for effect in np.flatnonzero(fixed_by(causes, rows[:ROWS], table)).tolist():
            if effect not in known.listed and known.allows_formula(effect, causes):
                known.graph.add_edges_from((cause, effect) for cause in causes)
                known.listed.add(effect)
