"""How well twenty decisions order the other alerts: `python -m benchmarks.real.taught DATA`. See taught.md."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.real.data import Queue, queues
from benchmarks.tables import markdown
from benchmarks.truth import Line
from iarc_plugin import IARC

DETECTORS = ("forest", "lof")


def draws(queue: Queue, decisions: int, count: int, seed: int) -> Iterator[Line]:
    """For each random choice of alerts to decide by the publisher's labels, the AUC among the others."""
    alerts, untaught = queue.alerts, IARC(queue.detector, progress=False, random_state=seed).fit(queue.train)
    is_true, scores = queue.is_anomaly[alerts.index].to_numpy(), -queue.detector.decision_function(alerts)
    cells, random = np.c_[alerts, scores], np.random.default_rng(seed)
    for _ in range(count):
        decided, rest = np.split(random.permutation(len(alerts)), [decisions])
        if is_true[rest].all() or not is_true[rest].any():
            continue
        start = time.process_time()
        explainer = copy(untaught).teach(alerts.iloc[decided], np.where(is_true[decided], "real", "dismiss"))
        ms = 1000 * (time.process_time() - start)
        trees = ExtraTreesRegressor(max_features="sqrt", random_state=seed).fit(cells[decided], is_true[decided])
        orders = {
            "score": scores[rest],
            "extra trees": trees.predict(cells[rest]),
            "taught": explainer.explain(alerts.iloc[rest]).status["priority"],
        }
        figures = {name: roc_auc_score(is_true[rest], order) for name, order in orders.items()}
        yield {"table": queue.table, "detector": queue.name, **figures, "ms to teach": ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--decisions", type=int, default=20)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        cells = [queue for queue in queues(options.data, options.seed) if queue.name in DETECTORS]
        lines = [line for queue in cells for line in draws(queue, options.decisions, options.draws, options.seed)]
    means = pd.DataFrame(lines).groupby(["table", "detector"]).mean()
    means.loc[("mean", ""), :] = means.mean()
    print(markdown(means.map("{:.3f}".format).assign(**{"ms to teach": means["ms to teach"]})))


if __name__ == "__main__":
    main()
