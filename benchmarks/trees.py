"""How near the answers on tree models are to the proven optimum, and how quickly they come, beside treecf.
Then the time of one alert behind a pipeline.

python -m benchmarks.trees DATA [--rows 10] [--time-limit 15] [--optima FILE]       # needs xgboost and treecf
"""

from __future__ import annotations

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from benchmarks.cells import CONTAMINATION, FILES, MOST_TRAINING_ROWS, Cell
from benchmarks.tables import markdown
from iarc_plugin import IARC, CausalModel, Constraints
from iarc_plugin.evaluation.run import timed
from iarc_plugin.exact import Exact

ADULT_ROWS = 3_000
NO_LAWS = CausalModel([])
Answer = Callable[[pd.DataFrame], pd.DataFrame]


def cases(data: Path | str, count: int) -> Iterator[Cell]:
    """XGBoost learns which rows lack the commonest label, and those are explained. The forest is that of the cells."""
    for name, file in FILES.items():
        table = pd.read_csv(Path(data) / file)
        table = table.sample(min(len(table), MOST_TRAINING_ROWS), random_state=0)
        frame, labels = table.iloc[:, :-1], table.iloc[:, -1] != table.iloc[:, -1].mode()[0]
        booster = XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1, random_state=0).fit(frame, labels)
        rows = frame[booster.predict(frame) == 1].head(count)
        yield Cell(f"{name}/xgboost", booster, frame.drop(rows.index), rows, NO_LAWS)
        cell = Cell.of(name, frame, NO_LAWS, "forest")
        yield Cell(cell.name, cell.detector, cell.train, cell.rows.head(count), NO_LAWS)


def ours(explainer: IARC) -> Answer:
    def answer(rows: pd.DataFrame) -> pd.DataFrame:
        result = explainer.explain(rows)
        return result.counterfactuals.set_axis(rows.index[result.positions])

    return answer


def treecf(cell: Cell, scale: np.ndarray) -> Answer:
    """Its default search, with our distance and the training range. Its answers are not rounded."""
    from treecf import Explainer, Range, Target
    from treecf.ir.parsers import parse_model
    from treecf.ir.parsers.sklearn import parse_isolation_forest

    model = cell.detector
    if isinstance(model, XGBClassifier):
        trees, target = parse_model(model), Target.raw(op="<=", value=-1e-5)
    else:
        count = model.max_samples_
        usual_path = 2 * (np.log(count - 1) + np.euler_gamma) - 2 * (count - 1) / count
        shortest = -np.log2(-model.offset_) * usual_path * model.n_estimators
        trees, target = parse_isolation_forest(model), Target.raw(op=">=", value=shortest + 1e-5)
    ranges = [Range(*bounds) for bounds in zip(trees.feature_names, cell.train.min(), cell.train.max(), strict=True)]
    explainer = Explainer(trees, cell.train.to_numpy(float), ranges, normalizers=scale)

    def answer(rows: pd.DataFrame) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):
            found = [explainer.explain(row, target, seed=0) for row in rows.to_numpy(float)]
        return pd.DataFrame([getattr(one, "x_cf", scale * np.nan) for one in found], rows.index, rows.columns).dropna()

    return answer


def distances(cell: Cell, answers: pd.DataFrame, scale: np.ndarray) -> np.ndarray:
    """By row, the L1 change of its answer in standard deviations; NaN where the model accepts none."""
    accepted = answers[cell.detector.predict(answers) != cell.detector.predict(cell.rows)[0]]
    return ((accepted.reindex(cell.rows.index) - cell.rows).abs() / scale).to_numpy().sum(axis=1)


def optima(cell: Cell, time_limit: float) -> list[float]:
    """By row, the least distance; NaN where it is not proven in time."""
    # Both contenders bring a cell that lies outside the training range into it, so the optimum must too.
    inside = Constraints(ranges={name: (cells.min(), cells.max()) for name, cells in cell.train.items()})
    exact = Exact(cell.detector, NO_LAWS, inside, time_limit=time_limit, progress=False).fit(cell.train)
    result = exact.explain(cell.rows)
    answers = result.counterfactuals.set_axis(cell.rows.index[result.positions])
    proven = result.status["reason"].str.startswith("proven nearest")
    return np.where(proven, distances(cell, answers, exact.normal_.scale), np.nan).tolist()


def measure(cell: Cell, least: np.ndarray) -> Iterator[tuple[str, dict[str, float]]]:
    explainer = IARC(cell.detector, NO_LAWS, prefer="nearest", progress=False).fit(cell.train)
    scale = explainer.normal_.scale
    for name, answer in {"iarc": ours(explainer), "treecf": treecf(cell, scale)}.items():
        answer(cell.rows.head(1))  # Imports and compiling are no part of the times.
        answers, ms = timed(answer, cell.rows)
        alone = np.median([timed(answer, cell.rows.iloc[[k]])[1] for k in range(len(cell.rows))])
        distance = distances(cell, answers, scale)
        known = np.isfinite(distance + least)
        figures = {"rows": len(least), "proven": np.isfinite(least).sum(), "valid": np.isfinite(distance).mean()}
        excess = distance[known].sum() / least[known].sum() if known.any() else np.nan
        yield name, figures | {"excess": excess, "ms": ms / len(least), "one row, ms": alone}


def alerts(data: Path, count: int) -> pd.DataFrame:
    """The time of one alert on Adult, behind a `ColumnTransformer`, in calls of the whole pipeline on that row."""
    table = pd.read_csv(data / "adult.csv.gz").sample(ADULT_ROWS, random_state=0)
    frame, labels = table.iloc[:, :-1], 1 * (table.iloc[:, -1] == table.iloc[:, -1].mode()[0])
    numbers = frame.select_dtypes("number").columns
    finals = [
        IsolationForest(contamination=CONTAMINATION, random_state=0),
        LocalOutlierFactor(novelty=True, contamination=CONTAMINATION),
        LogisticRegression(),
        XGBClassifier(n_jobs=1),
    ]
    lines: dict[str, dict[str, float]] = {}
    for final in finals:
        front = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            (OneHotEncoder(handle_unknown="ignore"), frame.columns.drop(numbers)),
        )
        model = make_pipeline(front, final).fit(frame, labels)
        flagged = frame[model.predict(frame) == (1 if is_classifier(final) else -1)]
        rows = [flagged.iloc[[k]] for k in range(count)]
        for prefer in ("nearest", "likely"):
            explain = IARC(model, prefer=prefer, progress=False).fit(frame).explain
            calls = [timed(explain, row)[1] / timed(model.predict, row)[1] for row in rows]
            lines.setdefault(type(final).__name__, {})[prefer] = float(np.median(calls))
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("final step")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10)
    parser.add_argument("--time-limit", type=float, default=15, help="the seconds that a row's proof may take")
    parser.add_argument("--optima", type=Path, help="a file that keeps the optima between runs")
    options = parser.parse_args()
    kept = json.loads(options.optima.read_text()) if options.optima and options.optima.exists() else {}
    lines = {}
    with threadpool_limits(1):
        for cell in cases(options.data, options.rows):
            if len(kept.get(cell.name, ())) != len(cell.rows):
                kept[cell.name] = optima(cell, options.time_limit)
                if options.optima:
                    options.optima.write_text(json.dumps(kept))
            lines |= {(cell.name, name): figures for name, figures in measure(cell, np.array(kept[cell.name]))}
        print(markdown(pd.DataFrame.from_dict(lines, orient="index").rename_axis(["case", "method"])), end="\n\n")
        print(markdown(alerts(options.data, options.rows)))


if __name__ == "__main__":
    main()
