"""From training rows, which may have faults of their own, to an examiner."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.normality.diagnosis import Examiner
from iarc_plugin.normality.learning import ROWS_A_COMPONENT
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.spellings import misspelt
from iarc_plugin.normality.testimony import UNUSUAL, Testimony
from iarc_plugin.tables import Normal
from iarc_plugin.tables.screening import is_counter, stragglers

FAR_SHARE = 0.75  # of a category's cells in a column, that lie outside the middle 90% of the normal rows


def fit_examiner(every: np.ndarray, accepted: np.ndarray, normal: Normal, laws: Laws, seed: int) -> Examiner:
    """`every` holds the training rows in their own order, and `accepted` marks those that the detector passes."""
    table, testimony = normal.table, Testimony(laws, normal)
    every = table.screened(every)
    numbers = np.flatnonzero(~table.categorical).tolist()
    # A far value that keeps a firm law, such as a short daily peak, is no error.
    vouched = ((surprises := testimony.surprises(every)) <= UNUSUAL) @ testimony.members
    vouched &= ~((surprises > UNUSUAL) @ testimony.members)
    counters = np.zeros(len(table.features), dtype=bool)
    for j in numbers:
        counters[j] = is_counter(every[:, j])
        every[stragglers(every[:, j]) & ~vouched[:, j], j] = np.nan
    for j, column in enumerate(table.features):
        if column.categories is not None:
            every[misspelt(every[:, j], list(column.categories)), j] = np.nan
    for law in testimony.laws:  # What a stated law or a formula rests on is measured, however evenly it is spaced.
        counters[[law.effect, *law.causes]] &= law.learned and not law.exact
    accepted = accepted | _in_flagged_segment(every, accepted, normal)
    model = NormalModel(normal, every, every[accepted], counters, seed)
    return Examiner(model, testimony, laws)


def _in_flagged_segment(every: np.ndarray, accepted: np.ndarray, normal: Normal) -> np.ndarray:
    """Which rows have a category that is mostly flagged and far out, as factories are among homes.

    Only they can show its habits. But a category that is far out in one column alone may have that in the wrong unit.
    """
    found, table = np.zeros(len(every), dtype=bool), normal.table
    for column in every.T[table.categorical]:
        codes, kind, counts = np.unique(column, return_inverse=True, return_counts=True)
        for code in codes[(counts >= ROWS_A_COMPONENT) & (np.bincount(kind, accepted) < counts / 2) & (codes >= 0)]:
            own = every[column == code]
            is_far = ((own < normal.usual[0]) | (own > normal.usual[1])).mean(axis=0) > FAR_SHARE
            found |= (column == code) & (np.count_nonzero(is_far & ~table.discrete) > 1)
    return found
