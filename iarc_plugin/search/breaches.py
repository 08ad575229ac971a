"""Which laws a candidate breaks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.tables import Table


def law_breaches(laws: Laws, table: Table, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each law by name, with how far each candidate is from keeping it."""
    for law in laws.mechanisms:
        name = table.features[law.effect].name
        yield f"the law of {name!r}", law.breach(values[..., law.effect], law.expect(values))
    yield from ordering_breaches(laws, values)


def ordering_breaches(laws: Laws, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    for ordering in laws.orderings:
        yield f"the ordering {ordering.expression.text!r}", ordering.breach(values)
