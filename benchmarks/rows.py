"""What it costs to move rows between tables and arrays: `python -m benchmarks.rows`."""

import time
import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd

from iarc_plugin.tables import Table

TRAINING_ROWS, CANDIDATES, CHANGED_SHARE = 500, 200, 0.2
RANDOM = np.random.default_rng(0)
KINDS = [
    lambda: RANDOM.normal(size=TRAINING_ROWS).round(2),
    lambda: RANDOM.integers(0, 99, TRAINING_ROWS),
    lambda: RANDOM.choice(list("abcd"), TRAINING_ROWS),
    lambda: pd.Categorical(RANDOM.choice(list("xyz"), TRAINING_ROWS)),
    lambda: RANDOM.random(TRAINING_ROWS) < 0.5,
]


def milliseconds(step: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(step, timer=time.process_time, number=3, repeat=20)) / 3


def costs(width: int, kinds: int) -> dict[str, float]:
    train = pd.DataFrame({f"c{j}": KINDS[j % kinds]() for j in range(width)})
    table, row, owner = Table(train), train.head(1), np.zeros(CANDIDATES, dtype=int)
    rows, others = table.read(row), table.sample.values[:CANDIDATES]
    values = np.where(RANDOM.random(others.shape) < CHANGED_SHARE, others, rows.values)
    steps = {
        "read one row": lambda: table.read(row.copy(deep=False)),
        "make 200 candidates": lambda: rows.changed_to(values, owner),
        "frame them for the model": rows.changed_to(values, owner).as_trained,
        "frame one answer": rows.frame,
    }
    return {name: milliseconds(step) for name, step in steps.items()}


if __name__ == "__main__":
    shapes = {"10 floats": (10, 1), "200 floats": (200, 1), "10 mixed": (10, 5), "200 mixed": (200, 5)}
    print(pd.DataFrame({name: costs(*shape) for name, shape in shapes.items()}).T.round(2).to_string())
