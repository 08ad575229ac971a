"""A shop's orders, as the tests of reviewing use them."""

import numpy as np
import pandas as pd


def orders(count=600, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order": [f"D-{seed * 10_000 + i + 1}" for i in range(count)],
            "day": pd.date_range("2024-01-01", periods=count, freq="4h").strftime("%Y-%m-%d"),
            "shop": random.choice(["North", "South", "Zürich", "Harbour"], count),
            "count": random.integers(2, 9, count),
            "price": random.normal(40, 4, count).round(2),
            "weight": random.normal(900, 60, count).round().astype(int),
        }
    )
    return table.assign(total=(table["count"] * table["price"]).round(2))


def heavy(table, positions, shop="Harbour"):
    """Some orders of one shop weigh ten times as much, as if by a slip."""
    table = table.copy()
    table.loc[positions, "shop"] = shop
    table.loc[positions, "weight"] *= 10
    return table
