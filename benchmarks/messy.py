"""Real tables with categories, gaps and entry errors, explained with no causal graph.

python -m benchmarks.messy DATA
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from iarc_plugin import IARC, Constraints
from iarc_plugin.evaluation import Judge, figures


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series, list[str]]]:
    """Each with its label and the columns that cannot change."""
    adult = pd.read_csv(data / "adult.csv.gz").sample(10_000, random_state=0)
    yield "Adult", adult.drop(columns="income"), adult["income"], ["race", "sex", "native_country"]
    credit = pd.read_csv(data / "german_credit.csv")
    yield "German Credit", credit.iloc[:, :-1], credit.iloc[:, -1], ["age", "personal_status_sex", "foreign_worker"]
    static, hourly, outcomes = (
        pd.read_csv(data / "physionet2012" / name, index_col=0)
        for name in ("static.csv", "hourly.csv.gz", "outcomes.csv")
    )
    stays = static.join(hourly.drop(columns="hour").groupby(level=0).first().add_prefix("first "))
    yield "PhysioNet", stays, outcomes["In-hospital_death"].loc[stays.index], ["Age", "Gender"]


def models() -> Iterator[tuple[str, Any]]:
    for name, final in [
        ("isolation forest", IsolationForest(contamination=0.05, random_state=0)),
        ("LOF", LocalOutlierFactor(novelty=True, contamination=0.05)),
        ("random forest classifier", RandomForestClassifier(50, min_samples_leaf=5, random_state=0)),
    ]:
        numbers = (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number"))
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        yield name, make_pipeline(make_column_transformer(numbers, remainder=one_hot), final)


def main(data: Path) -> None:
    lines = {}
    for table, frame, label, fixed in tables(data):
        for name, model in models():
            model.fit(frame, label)
            rows = frame[np.ones(len(frame), bool) if "classifier" in name else model.predict(frame) == -1].head(100)
            train, limits = frame.drop(rows.index), Constraints(immutable=fixed)
            start = time.process_time()
            explainer = IARC(model, constraints=limits, progress=False).fit(train)
            fitted = time.process_time()
            result = explainer.explain(rows)
            times = {"fit, s": fitted - start, "ms": 1000 * (time.process_time() - fitted) / len(rows)}
            scores = figures(Judge(model, train, constraints=limits).score(rows, result))
            lines[f"{table}, {name}"] = scores[["valid", "distance", "changed"]].to_dict() | times
    print(markdown(pd.DataFrame.from_dict(lines, orient="index").rename_axis("table, model")))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
