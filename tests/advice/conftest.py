from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@pytest.fixture(scope="session")
def bank():
    """A lender whose model prefers the young, the married, the rich and those with little debt."""
    rng, count = np.random.default_rng(0), 1200
    people = pd.DataFrame(
        {
            "HolderAge": rng.integers(21, 70, count),
            "marital_status": rng.choice(["single", "married"], count),
            "job": rng.choice(["casual", "part time", "fixed"], count),
            "income": rng.normal(12_000, 3_000, count).round(),
            "debt": rng.integers(0, 9_000, count),
        }
    )
    merit = (people["income"] - 12_000) / 2_500 - (people["debt"] - 4_500) / 2_500 - (people["HolderAge"] - 45) / 10
    merit += (people["marital_status"] == "married") + people["job"].map({"casual": -1, "part time": -0.5, "fixed": 0})
    outcome = np.where(merit + rng.logistic(size=count) / 2 > 0, "approved", "refused")
    encoder = make_column_transformer((OneHotEncoder(), ["marital_status", "job"]), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression()).fit(people, outcome)
    refused = people[model.predict(people) == "refused"].head(40)
    return SimpleNamespace(people=people, outcome=outcome, model=model, refused=refused)
