"""The training rows that share a row's category, where that category explains much of a number."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.tables import Normal

LEAST_PEERS = 20
LEAST_EXPLAINED = 0.25  # of the variance of a number's ranks
TAIL = 0.05


class Peers(NamedTuple):
    """The middle 90% of a number, by the codes of the categorical `feature`."""

    feature: int
    ranges: dict[float, tuple[float, float]]


def peers_of(number: int, normal: Normal, rows: np.ndarray, labels: Collection[int]) -> Peers | None:
    """Those of the `rows`, by the one of the `labels` that explains most. Flagged training rows are peers too."""
    sample = normal.table.screened(normal.table.sample.values)
    sample = sample[~np.isnan(sample[:, number])]
    ranks = pd.Series(sample[:, number]).rank()

    def explained(label: int) -> float:
        groups = ranks.groupby(sample[:, label])
        means = groups.transform("mean").where(groups.transform("size") >= LEAST_PEERS, ranks.mean())
        return means.var() / (ranks.var() or 1.0)

    shares = {label: explained(label) for label in labels}
    if not any(share >= LEAST_EXPLAINED for share in shares.values()):
        return None
    label, ranges = max(shares, key=shares.__getitem__), {}
    for code in np.unique(rows[:, label]).tolist():
        if len(cells := sample[sample[:, label] == code, number]) >= LEAST_PEERS:
            low, high = np.quantile(cells, [TAIL, 1 - TAIL], method="midpoint")  # not one row's value
            ranges[code] = float(low), float(high)
    return Peers(label, ranges)
