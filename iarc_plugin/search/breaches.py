"""Constraints: which laws and limits a candidate breaks, by name, and by how much."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from iarc_plugin.laws import Laws, breach_in
from iarc_plugin.search.labels import kinds
from iarc_plugin.search.query import ACTION, REPAIR
from iarc_plugin.search.space import Decoded, Space
from iarc_plugin.tables import Table


def law_breaches(laws: Laws, table: Table, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The mechanisms and the orderings."""
    for law in laws.mechanisms:
        yield f"the law of {table.feature_names[law.effect]!r}", breach_in(law, values)
    for ordering in laws.orderings:
        yield ordering.expression.in_words(), ordering.breach(values)


def limit_breaches(space: Space, decoded: Decoded) -> Iterator[tuple[str, np.ndarray]]:
    """The user's constraints that decoding does not keep by itself."""
    limits = space.query.limits
    if space.bounds.stranded.any():
        yield "a range", space.bounds.stranded.sum(axis=-1)
    yield from limits.joint_breaches(space.before, decoded.values)
    if limits.max_changes < decoded.values.shape[-1]:
        labels = kinds(space, decoded)
        count = ((labels == ACTION) | (labels == REPAIR)).sum(axis=-1)
        yield f"max_changes={limits.max_changes}", (count - limits.max_changes).clip(min=0)


def total_breach(space: Space, decoded: Decoded, law_price: float) -> tuple[np.ndarray, np.ndarray | float]:
    """How far each candidate is from all that it must keep, and its fine for the learned laws that have a price."""
    learned = [ordering.breach(decoded.values) for ordering in space.laws.orderings]
    stated = [amount for _, amount in limit_breaches(space, decoded)]
    for law, amount in zip(space.laws.mechanisms, decoded.breaches, strict=True):
        (learned if law.learned else stated).append(amount)
    breach = sum(stated, np.zeros(decoded.values.shape[:-1]))
    if law_price == np.inf:
        return sum(learned, breach), 0.0
    return breach, law_price * sum(amount > 0 for amount in learned)
