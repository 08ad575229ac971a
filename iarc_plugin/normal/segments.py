"""Small groups of rows that lie far out and share a category, as factories do among homes."""

from __future__ import annotations

import numpy as np
import pandas as pd

LEAST_ROWS, MOST_SHARE = 4, 0.1  # A larger group needs no help to be seen.
MOST_SEGMENTS = 8


def find_segments(rows: np.ndarray, is_label: np.ndarray, is_number: np.ndarray) -> np.ndarray:
    """(row, segment): the categories of which three rows in four lie beyond 99% of the other rows, in some number."""
    ranks = pd.DataFrame(rows[:, is_number]).rank(pct=True)
    found = []
    for labels in rows.T[is_label] if is_number.any() else ():
        _, kind, counts = np.unique(labels, return_inverse=True, return_counts=True)
        size = counts[kind, None]
        is_small = (counts >= LEAST_ROWS) & (counts <= MOST_SHARE * len(rows))
        if not is_small.any():
            continue
        edge = size / len(rows) + 0.01
        shares = pd.concat([ranks <= edge, ranks > 1 - edge], axis=1).groupby(kind).mean()
        far_columns = (shares.to_numpy() >= 0.75).sum(axis=1) * is_small
        found += [(far_columns[k] * counts[k], (kind == k) & (labels >= 0)) for k in np.flatnonzero(far_columns)]
    segments = np.zeros((len(rows), 0), dtype=bool)
    for _, members in sorted(found, key=lambda each: -each[0]):
        if (members & ~segments.any(axis=1)).sum() >= LEAST_ROWS and segments.shape[1] < MOST_SEGMENTS:
            segments = np.column_stack([segments, members & ~segments.any(axis=1)])
    return segments
