"""Time and memory of each call, on synthetic tables that nothing is tuned to.

python -m benchmarks.scale [SHAPE ...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from iarc_plugin import IARC, Constraints, Detector

SHAPES = {"10 numbers": (10, 0), "6 numbers, 6 categories": (6, 6), "100 + 100": (100, 100)}


def table(rows: int, numbers: int, categories: int) -> pd.DataFrame:
    """Every third number follows the one before it."""
    rng = np.random.default_rng(0)
    values = rng.standard_t(6, (rows, numbers))
    values[:, 2::3] = 0.4 * values[:, 2::3] + values[:, 1 : numbers - 1 : 3]
    labels = {f"c{j}": rng.choice(list("abcde"), rows, p=[0.5, 0.3, 0.1, 0.07, 0.03]) for j in range(categories)}
    return pd.DataFrame(values.round(3)).add_prefix("x").join(pd.DataFrame(labels, index=range(rows)))


def seconds(call: Callable[[], Any]) -> float:
    """Processor time: the least of a few runs where they are quick."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def measure(numbers: int, categories: int) -> dict[str, float]:
    wide = numbers + categories > 50
    everything = table(100_000 if wide else 1_000_000, numbers, categories)
    train, model = everything.head(10_000), IsolationForest(contamination=0.05, random_state=0)
    if categories:
        encoder = make_column_transformer((OrdinalEncoder(), list(train.columns[numbers:])), remainder="passthrough")
        model = make_pipeline(encoder, model)
    fresh = everything.iloc[10_000 : 30_000 if wide else 70_000]
    flagged = fresh[model.fit(train).predict(fresh) == -1]
    explainer, nearest = IARC(model, progress=False), IARC(model, progress=False, prefer="nearest").fit(train)
    black_box = IARC(Detector(lambda rows: -model.decision_function(rows), 0), progress=False).fit(train)

    def explain(count: int, method: IARC = explainer, **options: Any) -> Callable[[], Any]:
        rows = flagged.iloc[np.arange(count) % len(flagged)]
        return lambda: method.explain(rows, **options).counterfactuals

    times = {
        "fit, 10,000 rows": seconds(lambda: explainer.fit(train)),
        "fit, 1,000,000 rows (wide: 100,000)": seconds(lambda: IARC(model).fit(everything)),
    }
    explain(1)()  # The first call in a process loads the compiled loops.
    for count in (1, 100, 1_000) + (10_000,) * (not wide):
        times[f"explain {count:,}"] = seconds(explain(count))
    for count in (100, 1_000) + (10_000,) * (not wide):
        rows = flagged.iloc[np.arange(count) % len(flagged)]
        times[f"explain {count:,}, with status"] = seconds(partial(lambda some: explainer.explain(some).status, rows))
    variants: dict[str, dict[str, Any]] = {
        "nearest": {"method": nearest},
        "n=5": {"n": 5},
        "max_changes=3": {"constraints": Constraints(max_changes=3)},
        "black box": {"method": black_box},
    }
    for name, options in variants.items():
        times |= {f"explain {count:,}, {name}": seconds(explain(count, **options)) for count in (1, 100)}
    times["root_causes, 1,000 rows"] = seconds(lambda: explainer.root_causes(train.head(1_000)))
    with tempfile.TemporaryDirectory() as folder:
        result = explainer.explain(flagged.head(100))
        times["to_html, 100 rows"] = seconds(lambda: result.to_html(Path(folder) / "page.html"))
    tracemalloc.start()
    explain(200 if wide else 3_000)()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {name: 1000 * value for name, value in times.items()} | {"peak memory of explain, MB": peak}


def rank_detectors() -> pd.DataFrame:
    """Milliseconds for 100 alerts of ECOD and COPOD, whose every call sorts the training table, and of a forest."""
    from pyod.models.copod import COPOD
    from pyod.models.ecod import ECOD
    from pyod.models.iforest import IForest

    def times(model: Any, rows: int) -> dict[str, float]:
        everything = table(rows + 5_000, 10, 0)
        train, fresh = everything.head(rows), everything.iloc[rows:]
        alerts = fresh[model.fit(train.to_numpy()).predict(fresh.to_numpy()) == 1].head(100)
        explainer = IARC(model, progress=False).fit(train)
        explainer.explain(alerts.head(1))
        return {
            f"{rows:,} rows: answers": 1000 * seconds(lambda: explainer.explain(alerts).counterfactuals),
            f"{rows:,} rows: with status": 1000 * seconds(lambda: explainer.explain(alerts).status),
        }

    models = IForest(contamination=0.05, random_state=0), ECOD(contamination=0.05), COPOD(contamination=0.05)
    return pd.DataFrame({type(model).__name__: times(model, 1_000) | times(model, 10_000) for model in models})


def import_time(statement: str) -> float:
    script = f"import time; start = time.process_time(); {statement}; print(time.process_time() - start)"
    return 1000 * float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)


def main() -> None:
    chosen = {name: shape for name, shape in SHAPES.items() if name in sys.argv[1:]} or SHAPES
    print(markdown(pd.DataFrame({name: measure(*shape) for name, shape in chosen.items()}).rename_axis("ms")))
    print(markdown(rank_detectors().rename_axis("ms")))
    for statement in ("import iarc_plugin", "from iarc_plugin import IARC", "import dice_ml"):
        print(f"{statement}: {import_time(statement):.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
