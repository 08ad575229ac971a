"""The rows that a proof is about.

`fit` takes some values for placeholders or errors, and some decimals for strays. That is a good guess for a search,
but a proof must cover every value that the training table holds.
"""

from __future__ import annotations

from copy import copy

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.query import Query
from iarc_plugin.tables import Normal
from iarc_plugin.tables.grid import finest
from iarc_plugin.tables.rows import differs


def unscreened(normal: Normal) -> Normal:
    """The same scales, over a table with the range and the decimals of all its values."""
    normal, table = copy(normal), copy(normal.table)
    values = np.where(np.isfinite(table.sample.values), table.sample.values, table.low)
    table.low, table.high = np.minimum(table.low, values.min(axis=0)), np.maximum(table.high, values.max(axis=0))
    columns = zip(values.T, table.grid.decimals, table.grid.single, strict=True)
    table._decimals = np.array([finest(*column)[1] for column in columns])
    table.grid = table.grid_for(column.dtype for column in table.features)
    normal.least_possible = np.minimum(normal.least_possible, table.low)
    normal.most_possible = np.maximum(normal.most_possible, table.high)
    normal.table = table
    return normal


def training_answers(query: Query, normal: Normal, laws: Laws) -> np.ndarray:
    """The training rows that meet the goal, as lawful candidates for a query's one row.

    They take over its gaps and its immutable cells, so the model has yet to accept them.
    """
    row, limits, grid = query.rows.values, query.limits, query.rows.grid
    values = normal.table.sample.values[query.aim.accepted]
    held = limits.immutable | np.isnan(row) | ~np.isfinite(values) | (values == row)
    values = np.where(held, row, grid.snap(values).clip(grid.least, grid.most))
    before = np.broadcast_to(row, values.shape)
    breaches = [*limits.breaches(before, values, normal.impossible(before)), *law_breaches(laws, normal.table, values)]
    most_changes = limits.max_changes + len(laws.mechanisms) + len(limits.dummies)  # Consequences are not counted.
    is_lawful = ~np.any([breach > 0 for _, breach in breaches], axis=0)
    return values[is_lawful & (differs(row, values).sum(axis=1) <= most_changes)]
