from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import EllipticEnvelope

from iarc_plugin import CausalModel


@pytest.fixture(scope="session")
def boxes():
    """Boxes with an exact law (area) and a noisy one (weight)."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"height": rng.integers(5, 20, 300), "length": rng.normal(30, 5, 300).round(1)})
    table["area"] = (table["height"] * table["length"]).round(1)
    table["weight"] = (2 * table["length"] + rng.normal(0, 1, 300)).round(2)
    table.index = [f"box {i}" for i in range(300)]
    detector = EllipticEnvelope(contamination=0.05, random_state=0).fit(table)
    rows = table[detector.predict(table) == -1].head(4)
    causal = CausalModel([("length", "weight", 1), ("height", "area", 1)], formulas={"area": "height * length"})
    train = table.drop(rows.index)
    central = train.iloc[[detector.decision_function(train).argmax()]]
    return SimpleNamespace(detector=detector, train=train, rows=rows, causal=causal, central=central)
