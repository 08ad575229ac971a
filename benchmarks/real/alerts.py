"""What the detector reacted to, in real alerts: `python -m benchmarks.real.alerts DATA`. See alerts.md."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.real.data import Queue, queues
from benchmarks.tables import markdown
from benchmarks.truth import Line
from iarc_plugin import IARC
from iarc_plugin.models.blame import Blame

SHAP_BACKGROUND = 100  # normal rows, which is shap's own default
REPLACEMENTS = 20


def score(queue: Queue, values: np.ndarray) -> np.ndarray:
    return -queue.detector.decision_function(pd.DataFrame(values, columns=queue.train.columns))


def normal_rows(queue: Queue) -> np.ndarray:
    return queue.train[queue.detector.predict(queue.train) == 1].to_numpy(float)


def expert_contributions(queue: Queue, rows: pd.DataFrame) -> np.ndarray:
    """How much each cell speaks for an anomaly, to boosted trees that were taught the publisher's labels."""
    from lightgbm import LGBMClassifier

    table = pd.concat([queue.train, queue.test])
    expert = LGBMClassifier(n_jobs=1, verbose=-1).fit(table, queue.is_anomaly[table.index])
    return np.asarray(expert.predict(rows, pred_contrib=True))[:, :-1].clip(min=0)


def agreement(contributions: np.ndarray, blame: np.ndarray) -> float:
    chosen = contributions[np.arange(len(blame)), blame.argmax(axis=1)]
    return float(np.mean(chosen / contributions.max(axis=1)))


def faithfulness(queue: Queue, rows: np.ndarray, blame: np.ndarray, seed: int) -> float:
    """How much of the way to the median normal score the two most blamed cells account for."""
    normal, before = normal_rows(queue), score(queue, rows)
    is_blamed = (-blame).argsort(axis=1, kind="stable").argsort(axis=1) < 2
    others = np.random.default_rng(seed).choice(normal, (REPLACEMENTS, len(rows)))
    after = score(queue, np.where(is_blamed, others, rows).reshape(-1, rows.shape[1])).reshape(REPLACEMENTS, -1)
    return float(np.mean(((before - after.mean(axis=0)) / (before - np.median(score(queue, normal)))).clip(-1, 1)))


def shap_values(queue: Queue, rows: np.ndarray, seed: int) -> np.ndarray:
    """From shap's model-agnostic explainer, as it comes."""
    import shap

    background = np.random.default_rng(seed).choice(normal_rows(queue), SHAP_BACKGROUND, replace=False)
    return shap.PermutationExplainer(partial(score, queue), background, seed=seed)(rows, silent=True).values


def timed(work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """What the work returns, and its milliseconds a row."""
    start = time.process_time()
    blame = work()
    return blame, 1000 * (time.process_time() - start) / len(blame)


def blames(queue: Queue, most: int, seed: int) -> Iterator[Line]:
    """Each method's figures on the same alerts, of which there are `most` true ones and as many false ones."""
    alerts = queue.alerts.sample(frac=1, random_state=seed).groupby(queue.is_anomaly).head(most)
    rows, is_true, normal = alerts.to_numpy(float), queue.is_anomaly[alerts.index].to_numpy(), normal_rows(queue)
    explainer = IARC(queue.detector, progress=False, random_state=seed).fit(queue.train)
    scorer, read = explainer.scorer_, explainer.table_.read(alerts)
    methods = {
        "ours": lambda: Blame(scorer, explainer.usual_aims_[0].goal, seed).of(read, scorer.outputs(read)),
        "shap": lambda: shap_values(queue, rows, seed),
        "z-score": lambda: np.abs(rows - normal.mean(axis=0)) / (normal.std(axis=0) + 1e-12),
    }
    contributions = expert_contributions(queue, alerts[is_true])
    for method, work in methods.items():
        blame, ms = timed(work)
        figures = {
            "expert": agreement(contributions, blame[is_true]),
            "faithful": faithfulness(queue, rows, blame, seed),
        }
        yield {"table": queue.table, "detector": queue.name, "method": method, **figures, "ms": ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=100, help="the most true alerts of a queue, and false ones")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        cells = list(queues(options.data, options.seed))
        shap_values(cells[0], cells[0].alerts.to_numpy(float)[:1], options.seed)  # It compiles on first use.
        lines = pd.DataFrame(line for queue in cells for line in blames(queue, options.rows, options.seed))
    for groups in (["method"], ["detector", "method"]):
        print(markdown(lines.groupby(groups)[["expert", "faithful", "ms"]].mean()))


if __name__ == "__main__":
    main()
