"""The categories and days that hold more than their share of some alerts."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import bdtrc

LEAST_SHARE, LEAST_ODDS_RATIO = 0.1, 3
CHANCE = 1e-4  # that any label of a column is so common among the alerts by luck


def over_represented(labels: pd.Series, expected: pd.Series) -> pd.Series:
    """The shares of the `labels` that are far commoner than `expected`, the commonest first."""
    counts = labels.value_counts()
    count, usual = counts.to_numpy(), expected.reindex(counts.index).to_numpy(float)
    share = count / len(labels)
    is_far = (count >= LEAST_SHARE * len(labels)) & (share * (1 - usual) >= LEAST_ODDS_RATIO * usual * (1 - share))
    kept = is_far & (bdtrc(count - 1, len(labels), usual) * len(expected) < CHANCE)  # the binomial's upper tail
    return pd.Series(share[kept], counts.index[kept], name=labels.name)


def expected_shares(queue: pd.Series, others: pd.Series) -> pd.Series:
    """Each label's share of the `others`. If these lack most of the queue's labels, as with new days, equal shares."""
    counts = others.value_counts()
    if counts.reindex(queue.dropna()).eq(0).mean() > 0.5:
        counts = queue.value_counts()
        return (counts > 0) / np.count_nonzero(counts)
    return (counts + 1) / (len(others) + 1)


def most_over_represented(cells: pd.DataFrame, expected: dict[Hashable, pd.Series]) -> list[pd.Series]:
    """For each column that has any, its over-represented labels. The column that says most comes first."""
    found = [over_represented(cells[column], shares) for column, shares in expected.items()]

    def divergence(shares: pd.Series) -> float:
        return float((shares * np.log(shares / expected[shares.name].reindex(shares.index).to_numpy())).sum())

    return sorted((shares for shares in found if len(shares)), key=divergence, reverse=True)
