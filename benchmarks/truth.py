"""Whether answers are right, not only valid: `python -m benchmarks.truth DATA`. See truth.md."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.covariance import MinCovDet
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from benchmarks.cells import DETECTORS, FILES, MOST_EXPLAINED_ROWS, Cell
from benchmarks.planted import ENTRY_ERRORS, FAULTS, Split, mixed_lof, mixed_tables, number_tables
from benchmarks.rivals import Meter, contender
from benchmarks.tables import markdown
from iarc_plugin import IARC, CausalModel
from iarc_plugin.evaluation import against_truth, refitted
from iarc_plugin.evaluation.truth import RESTORED_WITHIN

RIVAL_ROWS = {"nice": 25, "dice-random": 3, "dice-genetic": 3, "dice-kdtree": 3}  # of each kind of fault
REFITS = 3

Line = dict[str, Any]
Blame = Callable[[pd.DataFrame], np.ndarray]


def flagged_faults(split: Split, detector: Any, spoil: Any, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Held-out rows that the detector accepts, and their spoilt copies, where it flags those."""
    clean, spoilt = split.spoilt(split.test[detector.predict(split.test) == 1], spoil, seed)
    flagged = detector.predict(spoilt) == -1
    return clean[flagged].head(MOST_EXPLAINED_ROWS), spoilt[flagged].head(MOST_EXPLAINED_ROWS)


def blame_baselines(train: pd.DataFrame, detector: Any, seed: int) -> dict[str, Blame]:
    spread = train.std()
    robust = MinCovDet(random_state=seed).fit(train / spread)
    precision = np.linalg.inv(robust.covariance_ + 1e-6 * np.eye(train.shape[1]))
    baselines: dict[str, Blame] = {
        "z-scores": lambda rows: ((rows - train.mean()) / spread).abs().to_numpy(),
        "MinCovDet": lambda rows: np.abs((rows / spread - robust.location_) @ precision / precision.diagonal() ** 0.5),
    }
    if hasattr(detector, "estimators_"):
        import shap

        baselines["TreeSHAP"] = lambda rows, trees=shap.TreeExplainer(detector): -trees.shap_values(rows)  # noqa: B008
    return baselines


def planted(split: Split, seed: int, rivals: list[str]) -> Iterator[Line]:
    """`exact`, `left`, and whether the most blamed cell is a spoilt one."""
    for name, build in DETECTORS.items():
        detector = build(seed).fit(split.train)
        normal = split.train[detector.predict(split.train) == 1]
        ours = IARC(detector, random_state=seed, progress=False).fit(split.train)
        nearest = IARC(detector, random_state=seed, progress=False, prefer="nearest").fit(split.train)
        methods = {"iarc": (ours.explain, None), "iarc, nearest": (nearest.explain, None)}
        cell = Cell(split.name, detector, split.train, split.test, CausalModel([]))
        methods |= {rival: (contender(rival)(cell, Meter(detector), seed), RIVAL_ROWS[rival]) for rival in rivals}
        blames = {"iarc": ours.root_causes} | (blame_baselines(normal, detector, seed) if rivals else {})
        for fault, spoil in FAULTS.items():
            clean, rows = flagged_faults(split, detector, spoil, seed)
            place = {"table": split.name, "detector": name, "fault": fault}
            for method, (explain, count) in methods.items() if len(rows) else ():
                truth = against_truth(normal, rows[:count], explain(rows[:count]), clean[:count])
                yield place | {"method": method} | truth[["exact", "left"]].mean().to_dict()
            for method, blame in blames.items() if len(rows) else ():
                first = np.asarray(blame(rows)).argmax(axis=1)
                yield place | {
                    "method": method,
                    "first": (rows != clean).to_numpy()[np.arange(len(rows)), first].mean(),
                }


def refilled(train: pd.DataFrame, rows: pd.DataFrame, clean: pd.DataFrame) -> float:
    """`restored` for boosted trees that are told which cell is lost, and predict it from the others."""
    both = pd.get_dummies(pd.concat([train, clean]), dtype=float)
    known, asked, hits = both.iloc[: len(train)], both.iloc[len(train) :], []
    for name, is_lost in ((rows != clean) & clean.notna()).loc[:, lambda lost: lost.any()].items():
        present, lost = known.dropna(subset=[name]), asked[is_lost.to_numpy()]
        trees = HistGradientBoostingRegressor(loss="absolute_error", random_state=0)
        guess = trees.fit(present.drop(columns=name), present[name]).predict(lost.drop(columns=name))
        guess = guess.round() if (present[name] % 1 == 0).all() else guess
        hits.extend(np.isclose(guess, lost[name], rtol=RESTORED_WITHIN, atol=0))
    return float(np.mean(hits))


def entry_errors(split: Split, seed: int, baselines: bool) -> Iterator[Line]:
    """`restored` under LOF; and with no detector, what is caught of those errors and of all that were planted."""
    detector = mixed_lof().fit(split.train)
    normal = split.train[detector.predict(split.train) == 1]
    ours, alone = (IARC(model, random_state=seed, progress=False).fit(split.train) for model in (detector, None))

    def caught(rows: pd.DataFrame) -> float:
        return float((alone.explain(rows).status["status"] != "already_normal").mean())

    false_alarms = caught(split.test)
    for fault, spoil in ENTRY_ERRORS.items():
        clean, rows = flagged_faults(split, detector, spoil, seed)
        result = ours.explain(rows)
        truth = against_truth(normal, rows, result, clean)
        yield {
            "table": split.name,
            "fault": fault,
            "restored": truth["restored"].mean(),
            "boosted trees": refilled(split.train, rows, clean) if fault == "sentinel" and baselines else np.nan,
            "a tenth of the error left": ((truth["exact"] == 1) & (truth["left"] <= 0.1)).mean(),
            "named": result.changes.query("fault == @fault")["position"].nunique() / len(rows),
            "caught alone": caught(rows),
            "caught alone, of all": caught(split.spoilt(split.test, spoil, seed)[1].head(2 * MOST_EXPLAINED_ROWS)),
            "clean rows flagged": false_alarms,
        }


def survival(split: Split, labels: pd.Series | None, seed: int) -> Iterator[Line]:
    """Answers to rows as they come, under the same model trained again."""
    from xgboost import XGBClassifier

    models = {name: build(seed).fit(split.train) for name, build in DETECTORS.items()}
    if labels is not None:
        labels = labels[split.train.index]
        models["xgboost"] = XGBClassifier(n_estimators=100, max_depth=4, random_state=seed).fit(split.train, labels)
    for name, model in models.items():
        rows, classifies = split.test[model.predict(split.test) != 1].head(MOST_EXPLAINED_ROWS), name == "xgboost"
        again = [refitted(model, split.train, labels if classifies else None, seed + k + 1) for k in range(REFITS)]
        change = {}
        for prefer in ("nearest", "likely") if len(rows) else ():
            explainer = IARC(model, random_state=seed, progress=False, prefer=prefer).fit(split.train)
            result = explainer.explain(rows, target=1 if classifies else None)
            answers = result.counterfactuals.droplevel("rank")
            change[prefer] = ((answers - rows).abs() / split.train.std()).sum(axis=1)
            blamed = explainer.root_causes(rows).idxmax(axis=1)
            yield {
                "table": split.name,
                "model": "xgboost" if classifies else "detectors",
                "detector": name,
                "prefer": prefer,
                "survive": np.mean([(other.predict(answers) == 1).sum() / len(rows) for other in again]),
                "price": change[prefer].sum() / change["nearest"].sum(),
                "faults": (result.status["verdict"] == "fault").mean(),
                "blamed is changed": np.mean(
                    [answers.at[row, blamed[row]] != rows.at[row, blamed[row]] for row in answers.index]
                ),
            }


def labels_of(data: Path, table: str) -> pd.Series | None:
    """Two classes for the paper's tables: good wine or not, and elsewhere the commonest label or not."""
    if table not in FILES:
        return None
    label = pd.read_csv(data / FILES[table]).iloc[:, -1]
    return (label >= 6 if table == "wine" else label != label.mode()[0]).astype(int)


def show(lines: list[Line], *groupings: list[str]) -> None:
    for by in groupings:
        table = pd.DataFrame(lines).groupby(by, sort=False).mean(numeric_only=True)
        print(markdown(table.dropna(axis=1, how="all")), flush=True)


def main() -> None:
    parts = ["planted", "entry", "survival"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--rivals", nargs="*", default=list(RIVAL_ROWS), choices=list(RIVAL_ROWS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5], help="the settings were chosen at seeds 0 to 3")
    parser.add_argument("--tables", default="main", choices=["main", "other", "unseen"])
    given = parser.parse_args()
    numbers = [(split, seed) for seed in given.seeds for split in number_tables(given.data, seed, given.tables)]
    if "planted" in given.parts:
        lines = [line for split, seed in numbers for line in planted(split, seed, given.rivals)]
        show(lines, ["method"], ["table", "method"])
        show([line for line in lines if line["method"] == "iarc"], ["fault"], ["detector"])
        show([line for line in lines if "first" in line and line["detector"] == "forest"], ["table", "method"])
    if "entry" in given.parts and given.tables != "other":
        lines = [
            line
            for seed in given.seeds
            for split in mixed_tables(given.data, seed, given.tables)
            for line in entry_errors(split, seed, bool(given.rivals))
        ]
        show(lines, ["fault"], ["table"])
    if "survival" in given.parts:
        lines = [line for split, seed in numbers for line in survival(split, labels_of(given.data, split.name), seed)]
        show(lines, ["model", "prefer"])
        show([line for line in lines if line["prefer"] == "likely"], ["detector"], ["model", "table"])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        main()
