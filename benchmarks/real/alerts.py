"""What the detector reacted to, in real alerts: `python -m benchmarks.real.alerts DATA`. See alerts.md."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.cells import CONTAMINATION
from benchmarks.planted import mixed_lof, mixed_tables
from benchmarks.real.data import Queue, queues
from benchmarks.truth import Line, show
from iarc_plugin import IARC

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
    result = IARC(queue.detector, progress=False, random_state=seed).fit(queue.train).explain(alerts)
    methods = {
        "ours": lambda: result.blame.to_numpy(),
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


def order(queue: Queue, seed: int) -> Line:
    """How well true alerts are told from false ones, over the whole queue."""
    alerts = queue.alerts
    status = IARC(queue.detector, progress=False, random_state=seed).fit(queue.train).explain(alerts).status
    rankings = {"severity": status["severity"], "score": score(queue, alerts.to_numpy(float))}
    areas = {name: roc_auc_score(queue.is_anomaly[alerts.index], ranking) for name, ranking in rankings.items()}
    return {"table": queue.table, "tables": "all", **areas, "differ": float(areas["severity"] != areas["score"])}


def matching(table: pd.DataFrame, rules: pd.Series) -> np.ndarray:
    return table.index.isin([label for rule in rules if rule for label in table.query(rule).index])


def stories_and_answers(table: pd.DataFrame, detector: Any, seed: int) -> Line:
    """What the first five rules match, counted with pandas; and what `IARC()` says of the answers."""
    is_flagged = pd.Series(detector.fit(table).predict(table) == -1, table.index)
    result = IARC(detector, progress=False, random_state=seed).fit(table).explain(table[is_flagged])
    start = time.process_time()
    rules = result.stories["rule"]
    seconds = time.process_time() - start
    matched, by_five_stories = matching(table, rules[rules != ""].head(5)), matching(table, rules.head(5))
    verdicts = IARC(progress=False).fit(table).explain(result.counterfactuals).status["verdict"].to_numpy()
    has_reason = result.status["reason"].to_numpy()[result.positions] != ""
    return {
        "covered": matched[is_flagged].mean(),
        "precision": is_flagged[matched].mean(),
        "covered by five stories": by_five_stories[is_flagged].mean(),
        "seconds": seconds,
        "answers flagged, %": 100 * np.mean(verdicts != ""),
        "with no reason, %": 100 * np.mean((verdicts != "") & ~has_reason),
    }


def mixed_queues(data: Path, seed: int) -> Iterator[Line]:
    for split in (split for group in ("main", "unseen") for split in mixed_tables(data, seed, group)):
        forest = mixed_lof()
        forest.steps[-1] = "forest", IsolationForest(contamination=CONTAMINATION, random_state=seed)
        for name, detector in {"forest": forest, "lof": mixed_lof()}.items():
            yield {"table": split.name, "detector": name, **stories_and_answers(split.train, detector, seed)}


def main() -> None:
    parts = ["blame", "order", "stories"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--rows", type=int, default=20, help="the most true alerts of a queue to blame, and false ones")
    parser.add_argument("--seed", type=int, default=7, help="the settings were chosen at seed 0")
    given = parser.parse_args()
    if "blame" in given.parts:
        cells = list(queues(given.data, given.seed))
        list(blames(cells[0], 1, given.seed))  # Both methods compile on first use.
        lines = [line for queue in cells for line in blames(queue, given.rows, given.seed)]
        show(lines, ["method"], ["detector", "method"], ["table", "method"])
    if "order" in given.parts:
        show([order(queue, given.seed) for queue in queues(given.data, given.seed)], ["table"], ["tables"])
    if "stories" in given.parts:
        show(list(mixed_queues(given.data, given.seed)), ["detector", "table"], ["detector"])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        main()
