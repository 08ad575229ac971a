"""Categories that rule out a zero amount, or demand one: a current loan has a balance, and a paid one has none.

The graph cannot hold these where the category is the cause, or is joined to the amount only through other columns.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from numbers import Real

import numpy as np

from iarc_plugin.laws.discovery.known import Known, written_name
from iarc_plugin.tables import Normal

LEAST_DUE = 15  # rows that would have the combination by chance; that none does has a chance of 3 in 10 million
LEAST_CORRELATION = 0.2
MOST_NORMAL = 0.01  # of the rows due: so few normal ones may have the combination, as unflagged errors
MOST_FLAGGED = 0.25  # With more in the whole table, the combination exists, and only the detector dislikes it.
MOST_EXCLUSIONS = 20


def find_exclusions(normal: Normal, known: Known) -> list[str]:
    """Conditions such as `status != "current" or balance > 0`, the best attested first."""
    table = normal.table
    categories = [j for j in np.flatnonzero(known.categories).tolist() if written_name(table.features[j].name)]
    amounts = [j for j in known.written if table.low[j] == 0 and not table.binary[j]]
    rows = np.asfortranarray(table.sample.values)
    found = [exclusion for j in categories for k in amounts for exclusion in _between(j, k, rows, normal, known)]
    return [text for _, text in sorted(found, reverse=True)[:MOST_EXCLUSIONS]]


def _between(
    category: int, amount: int, every: np.ndarray, normal: Normal, known: Known
) -> Iterator[tuple[float, str]]:
    """Each exclusion between two columns, with the number of rows that chance would have put there."""
    column = normal.table.features[category]
    assert column.categories is not None

    def counts(rows: np.ndarray) -> np.ndarray:
        """For each category, the rows with a zero amount and those with more."""
        both = (rows[:, category] >= 0) & (rows[:, amount] >= 0)
        cells = (2 * rows[:, category] + (rows[:, amount] > 0))[both].astype(int)
        return np.bincount(cells, minlength=2 * int(normal.table.high[category] + 1)).reshape(-1, 2)

    seen = counts(every)
    by_category, by_amount = seen.sum(axis=1, keepdims=True) / max(seen.sum(), 1), seen.sum(axis=0) / max(seen.sum(), 1)
    due = seen.sum() * by_category * by_amount
    # This is the correlation of the category with the zero, given that they never meet.
    is_strong = by_category * by_amount >= LEAST_CORRELATION**2 * (1 - by_category) * (1 - by_amount)
    if not (is_missed := (due >= LEAST_DUE) & is_strong & (seen <= MOST_FLAGGED * due)).any():
        return
    for code, is_positive in np.argwhere(is_missed & (counts(normal.values) <= MOST_NORMAL * due)):
        if label := _written_label(column.categories[code]):
            needed = f"{known.written[amount]} {'<=' if is_positive else '>'} 0"
            yield due[code, is_positive], f"{written_name(column.name)} != {label} or {needed}"


def _written_label(label: Hashable) -> str | None:
    """A category as a condition writes it, if one can."""
    if isinstance(label, str):
        return f'"{label}"' if label.isprintable() and not set(label) & set('"\\') and len(label) < 200 else None
    return f"{float(label):.17g}" if isinstance(label, Real | np.bool_) else None
