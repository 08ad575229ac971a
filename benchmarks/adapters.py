"""What the DiCE and Alibi adapters add to the plain API: `python -m benchmarks.adapters`. Needs the `alibi` extra."""

import time

import dice_ml
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from threadpoolctl import threadpool_limits

from iarc_alibi import IARCExplainer
from iarc_plugin import IARC

REPEATS = 9


def calls_for(detector, train, rows):
    plain = IARC(detector, progress=False).fit(train)
    data = dice_ml.Data(dataframe=train.assign(flag=0), continuous_features=list(train), outcome_name="flag")
    dice = dice_ml.Dice(data, dice_ml.Model(detector, backend="sklearn"), method="iarc", progress=False)
    alibi = IARCExplainer(detector, feature_names=list(train), progress=False).fit(train.to_numpy())
    array = rows.to_numpy()
    return {
        "plain": lambda: plain.explain(rows).counterfactuals,
        "DiCE": lambda: dice.generate_counterfactuals(rows, 1),
        "DiCE, each table read": lambda: [
            examples.final_cfs_df for examples in dice.generate_counterfactuals(rows, 1).cf_examples_list
        ],
        "Alibi": lambda: alibi.explain(array).cf["X"],
    }


def milliseconds(calls):
    """The calls take turns, so that a busy spell of the machine costs them all alike."""
    times = {name: [] for name in calls}
    for _ in range(REPEATS):
        for name, call in calls.items():
            start = time.process_time()
            call()
            times[name].append(time.process_time() - start)
    return pd.Series({name: 1000 * np.median(spans) for name, spans in times.items()})


def main():
    tables = {
        "diabetes": load_diabetes(scaled=False, as_frame=True).data,
        "breast cancer": load_breast_cancer(as_frame=True).data,
    }
    detectors = {
        "isolation forest": IsolationForest(contamination=0.25, random_state=0),
        "one-class SVM": make_pipeline(StandardScaler(), OneClassSVM(nu=0.25)),
    }
    lines = {}
    for table, train in tables.items():
        for name, detector in detectors.items():
            flagged = train[detector.fit(train).predict(train) < 0]
            for count in (1, 100):
                times = milliseconds(calls_for(detector, train, flagged.head(count)))
                added = (times.drop("plain") / times["plain"] - 1).map("{:+.0%}".format)
                lines[count, table, name] = {"plain, ms": round(times["plain"]), **added}
    print(pd.DataFrame(lines).T.rename_axis(["rows", "table", "detector"]).sort_index().to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
