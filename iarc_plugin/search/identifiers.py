"""The features that only name their rows. No answer changes them, and a saved explainer leaves them out."""

from __future__ import annotations

from copy import copy

import numpy as np

from iarc_plugin.laws import CausalModel, Laws
from iarc_plugin.models import Scorer
from iarc_plugin.tables import Expression, Limits, Normal
from iarc_plugin.tables.ids import LONG, MANY_LABELS, left_out


def unread_ids(scorer: Scorer, normal: Normal) -> np.ndarray:
    """Which features name their rows, and are not read by the model."""
    table, rows = scorer.table, len(scorer.table.sample)
    # Jobs or countries each have more rows than there are of them. Customers and names do not.
    most = min(max(np.sqrt(rows), MANY_LABELS), rows / 2)
    names_rows = normal.serial | normal.ids | (table.categorical & (table.high + 1 > most))
    return names_rows & ~scorer.used_features if names_rows.any() else names_rows


def without_id_numbers(normal: Normal, ids: np.ndarray, stated: CausalModel) -> Normal:
    """The rows from which to learn laws, with gaps for id numbers: a law on one would keep it in a saved file.

    Nor is any learned on dates. Ids in a `stated` law stay, and so do short ones, which may be widths of 1 to 40.
    """
    table = normal.table
    hidden = ids & normal.ids & ~table.categorical & (table.high >= LONG) | table.dates
    hidden[[j for j in left_out(table) if not table.categorical[j]]] = True
    hidden[[table.position(name) for name in stated.graph]] = False
    hidden[[j for ordering in stated.orderings for j in Expression(ordering).on(table).features]] = False
    if hidden.any():
        normal = copy(normal)
        normal.values = np.where(hidden, np.nan, normal.values)
    return normal


def idle_ids(scorer: Scorer, normal: Normal, laws: Laws, limits: Limits) -> np.ndarray:
    """Those of the `unread_ids` that neither a law nor a constraint reads."""
    if not (ids := unread_ids(scorer, normal)).any():
        return ids
    read = limits.bounded | limits.in_conditions
    read[[j for law in laws.mechanisms for j in (law.effect, *law.causes)]] = True
    read[[j for ordering in laws.orderings for j in ordering.features]] = True
    return ids & ~read
