"""Whether advice could be sent to the applicant: `python -m benchmarks.real.advice DATA`. See advice.md."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from benchmarks.real.data import published
from benchmarks.tables import markdown
from benchmarks.truth import REFITS, Line
from iarc_plugin import IARC, Result
from iarc_plugin.evaluation import refitted

# Each table's source, its outcome, the outcome that people want, and the columns that advice must not touch.
TABLES = {
    "credit": ("modeldata/credit_data", "Status", "good", ["Age", "Marital"]),
    "german": ("german_credit.csv", "credit_risk", "good", ["age", "personal_status_sex", "foreign_worker"]),
    "mortgages": ("AER/HMDA", "deny", "no", ["afam", "single"]),
    "staff": ("modeldata/attrition", "Attrition", "No", ["Age", "Gender", "MaritalStatus"]),
    "adult": (
        "adult.csv.gz",
        "income",
        ">50K",
        ["age", "marital_status", "relationship", "race", "sex", "native_country"],
    ),
}
MOST_ROWS, TRAINING_SHARE, TREND_ROWS = 5_000, 0.6, 300


def _encoded(model: Any) -> Any:
    categories = (
        OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
        make_column_selector(dtype_include="category"),
    )
    return make_pipeline(make_column_transformer(categories, remainder=StandardScaler()), model)


MODELS: dict[str, Callable[[int], Any]] = {
    "LightGBM": lambda seed: LGBMClassifier(
        n_estimators=200, learning_rate=0.03, num_leaves=15, n_jobs=1, verbose=-1, random_state=seed
    ),
    "forest": lambda seed: _encoded(RandomForestClassifier(random_state=seed)),
    "logistic": lambda seed: _encoded(LogisticRegression(max_iter=1000)),
    "XGBoost, numbers": lambda seed: XGBClassifier(
        n_estimators=200, learning_rate=0.05, max_depth=3, n_jobs=1, random_state=seed
    ),
    "overfitted XGBoost, numbers": lambda seed: XGBClassifier(
        n_estimators=100, max_depth=4, n_jobs=1, random_state=seed
    ),
}


@dataclass(frozen=True)
class Lender:
    """A fitted classifier, and the later applicants whom it refuses."""

    model: Any
    train: pd.DataFrame
    labels: pd.Series
    refused: pd.DataFrame
    protected: list[str]

    @classmethod
    def of(cls, data: Path, table: str, name: str, seed: int, most: int) -> Lender:
        source, outcome, wanted, protected = TABLES[table]
        rows = published(source) if "/" in source else pd.read_csv(data / source)
        rows = rows.dropna().sample(frac=1, random_state=seed).head(MOST_ROWS)
        labels = (rows.pop(outcome) == wanted).astype(int)
        rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
        rows = rows.select_dtypes("number") if name.endswith("numbers") else rows
        count = round(TRAINING_SHARE * len(rows))
        train, later = rows.iloc[:count], rows.iloc[count:]
        model = MODELS[name](seed).fit(train, labels[train.index])
        refused = later[model.predict(later) == 0].head(most)
        return cls(model, train, labels[train.index], refused, [name for name in protected if name in rows])

    def chance(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.model.predict_proba(rows))[:, 1]

    def chances_with(self, rows: pd.DataFrame, column: str, values: Any) -> np.ndarray:
        """By value and row, the probability once the column is set to that value."""
        copies = pd.concat([rows] * len(values), ignore_index=True)
        copies[column] = pd.Series(np.repeat(values, len(rows))).astype(rows[column].dtype)
        return self.chance(copies).reshape(len(values), -1)

    def is_against_trend(self, column: str, moves: pd.DataFrame) -> pd.Series:
        """By the partial dependence: its slope over the column's deciles, or its height at the two categories."""
        cells, rows = self.train[column], self.train.head(TREND_ROWS)
        if cells.dtype == "category":
            height = dict(
                zip(cells.unique(), self.chances_with(rows, column, list(cells.unique())).mean(axis=1), strict=True)
            )
            return moves["after"].map(height) < moves["before"].map(height)
        deciles = np.unique(cells.quantile(np.linspace(0.05, 0.95, 10), interpolation="nearest"))
        deciles = deciles if len(deciles) > 1 else np.array([cells.min(), cells.max()])
        slope = np.polyfit(range(len(deciles)), self.chances_with(rows, column, deciles).mean(axis=1), 1)[0]
        return (moves["after"] - moves["before"]) * slope < 0

    def is_idle(self, column: str, answers: pd.DataFrame) -> np.ndarray:
        """Whether each answer is no worse with this one cell put back."""
        return self.chance(answers.assign(**{column: self.refused[column]})) >= self.chance(answers)

    def distance(self, answers: pd.DataFrame) -> pd.Series:
        """L1, in standard deviations. Another category counts as one."""
        rows, spread = self.refused.loc[answers.index], self.train.std(numeric_only=True)
        numbers, others = spread.index, rows.columns.difference(spread.index)
        return ((answers[numbers] - rows[numbers]).abs() / spread).sum(axis=1) + (answers[others] != rows[others]).sum(
            axis=1
        )

    def explain(self, seed: int, n: int = 1, **options: Any) -> tuple[Result, float]:
        """The result, and its milliseconds a row."""
        explainer = IARC(self.model, random_state=seed, progress=False, **options).fit(self.train)
        start = time.process_time()
        result = explainer.explain(self.refused, n, target=1)
        return result, 1000 * (time.process_time() - start) / len(self.refused)


def figures(lender: Lender, seed: int) -> Line:
    """The figures of the best answers, with default settings."""
    result, ms = lender.explain(seed)
    answers, changes = result.counterfactuals.droplevel("rank"), result.changes
    against, idle = set(), set()
    for column, moves in changes[changes["kind"] != "consequence"].groupby("feature"):
        against |= set(moves["row"][lender.is_against_trend(column, moves)])
        idle |= set(moves["row"][lender.is_idle(column, answers.loc[moves["row"]])])
    least = lender.explain(seed, prefer="nearest")[0].counterfactuals.droplevel("rank")
    both = answers.index.intersection(least.index)
    again = [refitted(lender.model, lender.train, lender.labels, seed + k + 1) for k in range(REFITS)]
    return {
        "rows": len(lender.refused),
        "answered": len(answers) / len(lender.refused),
        "protected": changes["row"][changes["feature"].isin(lender.protected)].nunique() / len(answers),
        "against": len(against) / len(answers),
        "idle": len(idle) / len(answers),
        "changes": len(changes) / len(answers),
        "survive": np.mean([model.predict(answers).sum() / len(lender.refused) for model in again]),
        "price": lender.distance(answers.loc[both]).sum() / lender.distance(least.loc[both]).sum(),
        "ms": ms,
    }


def short_answers(lender: Lender, seed: int) -> Line:
    """Of the rows that one column alone gets accepted, the share that are offered such an answer among three."""
    rows, could = lender.refused, set()
    for column in rows.columns.difference(lender.protected):
        cells = lender.train[column]
        values = (
            cells if cells.dtype == "category" else cells.quantile(np.linspace(0.05, 0.95, 19), interpolation="nearest")
        )
        could |= set(rows.index[(lender.chances_with(rows, column, list(values.unique())) > 0.5).any(axis=0)])
    result, ms = lender.explain(seed, n=3)
    counts = result.changes.query("kind != 'consequence'").groupby(["row", "rank"]).size()
    offered = set(counts[counts == 1].index.get_level_values("row"))
    return {"short offered": len(offered & could) / len(could) if could else np.nan, "ms, n=3": ms}


def letters(lender: Lender, seed: int, count: int) -> Iterator[str]:
    """What some of the applicants would be told."""
    result, _ = lender.explain(seed)
    for (row, _), sentence in result.sentences.head(count).items():
        yield "\n    ".join(filter(None, [sentence, *result.status.loc[row, ["why", "reason"]]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=list(TABLES)[:3], choices=list(TABLES))
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[6, 7], help="the settings were chosen at seeds 0 to 5")
    parser.add_argument("--rows", type=int, default=100, help="the most refused applicants for each model")
    parser.add_argument("--read", type=int, default=0, help="print so many answers of each model, and no figures")
    given, lines = parser.parse_args(), []
    for seed in given.seeds:
        for table in given.tables:
            for name in (name for name in given.models if table == "credit" or not name.endswith("numbers")):
                lender = Lender.of(given.data, table, name, seed, given.rows)
                if given.read:
                    print(f"{table}, {name}", *letters(lender, seed, given.read), sep="\n- ")
                elif len(lender.refused):
                    lines.append({"table": table, "model": name} | figures(lender, seed) | short_answers(lender, seed))
    if lines:
        cells = pd.DataFrame(lines).groupby(["table", "model"], sort=False).mean()
        print(markdown(cells), markdown(cells.groupby("model", sort=False).mean()), sep="\n")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        main()
