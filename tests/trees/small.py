"""Tree models on a table so small that every possible answer can be tried."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LEVELS = {"load": np.arange(16) / 10, "shifts": np.arange(3, 15), "age": np.arange(0, 40), "site": list("abcd")}
EVERY_ROW = pd.DataFrame(itertools.product(*LEVELS.values()), columns=list(LEVELS))
TRAIN = EVERY_ROW.sample(500, random_state=0).reset_index(drop=True)
RISK = TRAIN.eval("3 * load * (shifts > 6) + sin(age / 4) + age / 20") + TRAIN["site"].isin(["b", "d"])
MODELS = ["isolation", "forest", "three classes", "regressor", "xgboost", "lightgbm"]


def model_and_target(name):
    """A fitted pipeline, the `target` to ask for, and a function that tells which rows meet it."""
    labels, target, small = RISK.quantile(0.3) < RISK, 0, {"n_estimators": 9, "random_state": 0}
    if name == "isolation":
        final, target = IsolationForest(max_samples=32, contamination=0.3, **small), None
    elif name == "regressor":
        final, labels, target = GradientBoostingRegressor(learning_rate=0.4, **small), RISK, (1.0, 1.3)
    elif name == "xgboost":
        final = pytest.importorskip("xgboost").XGBClassifier(max_depth=3, n_jobs=1, **small)
    elif name == "lightgbm":
        final = pytest.importorskip("lightgbm").LGBMClassifier(num_leaves=6, learning_rate=0.4, verbose=-1, **small)
    else:
        final = RandomForestClassifier(max_depth=4, **small)
        labels = pd.qcut(RISK, 3, labels=False) if name == "three classes" else labels
    front = make_column_transformer(
        (StandardScaler(), ["shifts", "age"]), (OneHotEncoder(), ["site"]), ("passthrough", ["load"])
    )
    model = make_pipeline(front, final).fit(TRAIN, labels * 1)

    def meets(rows):
        said = model.predict(rows)
        return (said >= 1.0) & (said <= 1.3) if name == "regressor" else said == (1 if target is None else target)

    return model, target, meets


def distances(rows, row, explainer):
    """The L1 change from one row to each of some others, in standard deviations; another site counts as one."""
    numbers = (rows.iloc[:, :3] - row.iloc[:3].astype(float)).abs() / explainer.normal_.scale[:3]
    return (numbers.sum(axis=1) + (rows["site"] != row["site"])).to_numpy()


def found_and_least(explainer, result, rows, accepted, allowed=lambda answers, row: answers):
    """By row, the distance of its answer and that of the nearest `accepted` row; infinite where there is none."""
    found, least = np.full((2, len(rows)), np.inf)
    for k, position in enumerate(result.positions):
        found[position] = distances(result.counterfactuals.iloc[[k]], rows.iloc[position], explainer).item()
    for position, (_, row) in enumerate(rows.iterrows()):
        least[position] = distances(allowed(accepted, row), row, explainer).min(initial=np.inf)
    return found, least
