"""Explain an alarm on a simulated pump: which readings are to blame, and what the window should have looked like.

Writes timeseries_repair.html to the current folder.
"""

import numpy as np
import pandas as pd
import torch

from iarc_plugin import CausalModel
from iarc_plugin.timeseries import WindowRepair

random, steps = np.random.default_rng(0), 1000
log = pd.DataFrame(index=pd.date_range("2024-05-01", periods=steps, freq="s"))
log["voltage"] = random.normal(230, 2, steps).round(1)
log["current"] = (10 + np.sin(np.arange(steps) / 5) + random.normal(0, 0.1, steps)).round(2)
log.loc[log.index[975:981], "current"] += 6  # The fault: a jammed impeller.
log["power"] = (log["voltage"] * log["current"]).round(1)
log["temperature"] = (40 + 3 * log["current"] + random.normal(0, 0.2, steps)).round(1)
train, window = log.iloc[:900], log.iloc[960:]

centre, spread = torch.tensor(train.mean().to_numpy()), torch.tensor(train.std().to_numpy())


def detector(windows):
    """Stands in for any torch model that scores (window, time, feature)."""
    return (((windows - centre) / spread) ** 2).mean((1, 2))


laws = CausalModel([("current", "temperature", 1)], formulas={"power": "voltage * current"})
result = WindowRepair(detector, threshold=1.5, causal_model=laws).fit(train).explain(window)
print(result)
print(result.changes.to_string())
result.to_html("timeseries_repair.html")
