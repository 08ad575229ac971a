"""The features that only name their rows. No answer changes them, and a saved explainer leaves them out."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.models import Scorer
from iarc_plugin.normality import FaultCheck
from iarc_plugin.tables import Limits, Normal
from iarc_plugin.tables.roles import MOSTLY_DISTINCT

MANY_CATEGORIES = 20  # Up to so many may be jobs or countries, even in a small table.


def idle_ids(scorer: Scorer, normal: Normal, laws: Laws, limits: Limits) -> np.ndarray:
    """Which features name their rows, and are read by neither the model, a law nor a constraint."""
    table, rows = scorer.table, len(scorer.table.sample)
    # Jobs or countries each have more rows than there are of them. Customers and names do not.
    most = min(max(np.sqrt(rows), MANY_CATEGORIES), rows / 2)
    if isinstance(scorer.model, FaultCheck):  # It learns something of any category that recurs.
        most = MOSTLY_DISTINCT * rows
    names_rows = normal.serial | (table.categorical & (table.high + 1 > most))
    if not names_rows.any():
        return names_rows
    read = scorer.used_features | limits.bounded | limits.in_conditions
    read[[j for law in laws.mechanisms for j in (law.effect, *law.causes)]] = True
    read[[j for ordering in laws.orderings for j in ordering.features]] = True
    return names_rows & ~read
