"""Small tables and detectors whose right answers are plain to see."""

import numpy as np
import pandas as pd

from iarc_plugin import IARC, CausalModel, Detector

NO_LAWS = CausalModel([])


def readings(count=600, seed=0):
    """`speed` drives `heat`; `load` and `noise` stand alone."""
    rng = np.random.default_rng(seed)
    speed = rng.normal(50, 10, count).round(1)
    heat = (2 * speed + rng.normal(0, 2, count)).round(1)
    return pd.DataFrame({"speed": speed, "heat": heat, "load": rng.integers(0, 100, count), "noise": rng.random(count)})


def row(**cells):
    return pd.DataFrame([{"speed": 50.0, "heat": 100.0, "load": 50, "noise": 0.5} | cells])


def people(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(16, 70, count)
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(count)],
            "seen": pd.date_range("2020-01-01", periods=count, freq="h"),
            "age": age.astype("int16"),
            "married": (age > 21) & (rng.random(count) < 0.6),
            "job": rng.choice(["clerk", "manager", "driver", "pilot"], count),
            "home": pd.Series(rng.choice(sizes.categories, count)).astype(sizes),
            "branch": rng.choice([10, 20, 70], count),
            "visits": pd.array(rng.integers(0, 9, count), dtype="Int64"),
            "income": rng.normal(40, 8, count).round(2).astype("float32"),
            "year": 2020,
        }
    )


def above(formula, threshold):
    return Detector(score=lambda rows: rows.eval(formula), threshold=threshold)


def fitted(detector, train=None, causal_model=NO_LAWS, prefer="nearest", **options):
    roles = {name: options.pop(name) for name in ("categorical", "ignore") if name in options}
    return IARC(detector, causal_model, prefer=prefer, **options).fit(readings() if train is None else train, **roles)


def best(result):
    assert result.status["status"].iloc[0] == "found", result.status["reason"].iloc[0]
    return result.counterfactuals.iloc[0]


def kinds(result):
    first = result.changes.query("rank == 0 and position == 0")
    return dict(zip(first["feature"], first["kind"], strict=True))
