"""Columns that measure one thing, such as an item's length and its width, and so stay in proportion.

The graph may join two such columns only through others, and then an answer could keep every law and still pull them
apart. So each such pair gets a condition of its own.
"""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws.discovery.known import Known
from iarc_plugin.laws.discovery.selection import standardised, tamed
from iarc_plugin.laws.discovery.writing import round_number, sum_text
from iarc_plugin.laws.regression import Relation, complete, regress
from iarc_plugin.tables import Normal

ROWS, LEAST_ROWS = 3000, 100
LEAST_CORRELATION = 0.95
MOST_PAIRS = 20
SHARE_WITHIN = 0.995  # of the normal rows
LONGEST_TAIL = 3  # that percentile of the errors over their 90th; with more, some rows are of another kind
PRECISION = 0.02  # of the written numbers, as a share of the band


def find_proportions(rows: np.ndarray, normal: Normal, known: Known) -> list[str]:
    """Conditions such as `abs(width - 0.8 * length) <= 0.3`, for pairs of columns that lie close to a line."""
    features = np.array([j for j in known.written if not (normal.table.binary[j] or j in normal.clocks.features)], int)
    unit = standardised(tamed(rows[:ROWS, features]))
    strength = np.abs(np.triu(unit.T @ unit, 1))
    close = np.argwhere(strength >= LEAST_CORRELATION)
    pairs = features[close[np.argsort(-strength[tuple(close.T)], kind="stable")]].tolist()
    # A pair that a law joins already, with no other column in it, needs no second one.
    pairs = [(a, b) for a, b in pairs if set(known.graph.pred[a]) != {b} and set(known.graph.pred[b]) != {a}]
    conditions = (_condition(rows[:, [a, b]], known.written[a], known.written[b]) for a, b in pairs[:MOST_PAIRS])
    return [condition for condition in conditions if condition]


def _condition(pair: np.ndarray, first: str, second: str) -> str | None:
    """The band that holds the second column near a line in the first, unless a curve would fit better."""
    pair = complete(tamed(pair), [0, 1])
    if len(pair) < LEAST_ROWS or not np.ptp(pair, axis=0).all():
        return None
    if regress(pair, Relation(1, {0: 0}, np.zeros(2, bool), may_bend=True, may_be_sharp=False)).size > 1:
        return None
    x, y = pair.T
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    usual, widest = np.quantile(np.abs(y - y.mean() - slope * (x - x.mean())), (0.9, SHARE_WITHIN), method="higher")
    if not 1e-6 * y.std() < widest <= LONGEST_TAIL * usual:
        return None
    slope = round_number(slope, PRECISION * widest / x.std())
    constant = round_number(np.mean(y - slope * x), PRECISION * widest)
    band = np.quantile(np.abs(y - slope * x - constant), SHARE_WITHIN, method="higher")
    return f"abs({sum_text(-constant, [1, -slope], [second, first])}) <= {1.005 * band:.3g}"  # rounded up
