"""The features that only name their rows. No answer changes them, and a saved explainer leaves them out."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.models import Scorer
from iarc_plugin.tables import Limits, Normal

MANY_CATEGORIES = 20  # Up to so many may be jobs or countries, even in a small table.


def unread_ids(scorer: Scorer, normal: Normal) -> np.ndarray:
    """Which features name their rows, and are not read by the model."""
    table, rows = scorer.table, len(scorer.table.sample)
    # Jobs or countries each have more rows than there are of them. Customers and names do not.
    most = min(max(np.sqrt(rows), MANY_CATEGORIES), rows / 2)
    names_rows = normal.serial | (table.categorical & (table.high + 1 > most))
    return names_rows & ~scorer.used_features if names_rows.any() else names_rows


def idle_ids(scorer: Scorer, normal: Normal, laws: Laws, limits: Limits) -> np.ndarray:
    """Those of the `unread_ids` that neither a law nor a constraint reads."""
    if not (ids := unread_ids(scorer, normal)).any():
        return ids
    read = limits.bounded | limits.in_conditions
    read[[j for law in laws.mechanisms for j in (law.effect, *law.causes)]] = True
    read[[j for ordering in laws.orderings for j in ordering.features]] = True
    return ids & ~read
