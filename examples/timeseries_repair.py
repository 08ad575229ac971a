"""Explain a day of alarms on a simulated pump: which sensor was at fault, when, and what it should have read.

Writes incidents.png to the current folder.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from iarc_plugin import CausalModel, Detector
from iarc_plugin.timeseries import WindowRepair

random, day = np.random.default_rng(0), 24 * 60
steps = 4 * day
pump = pd.DataFrame(index=pd.date_range("2024-05-01", periods=steps, freq="min"))
pump["voltage"] = random.normal(230, 2, steps).round(1)
pump["current"] = (10 + lfilter([1], [1, -0.8], random.normal(0, 0.3, steps))).round(2)
pump.loc["2024-05-04 06:00":"2024-05-04 07:29", "current"] += 4  # The impeller jams.
pump["power"] = (pump["voltage"] * pump["current"]).round(1)
warming = lfilter([0, 0, 0, 0, 0, 0.9], [1, -0.7], pump["current"] - 10)  # The casing follows five minutes later.
pump["temperature"] = (70 + warming + random.normal(0, 0.1, steps)).round(1)
pump.loc["2024-05-04 13:00":"2024-05-04 14:59", "temperature"] += np.linspace(0, 12, 120).round(1)  # Its probe drifts.
pump.loc["2024-05-04 20:00":"2024-05-04 20:14", "voltage"] = np.nan  # The logger loses a channel.
train, log = pump.iloc[: 3 * day], pump.iloc[3 * day :]

centre, spread = train.mean().to_numpy(), train.std().to_numpy()


def score(windows):
    """Stands in for any model that scores (window, time, sensor)."""
    return (((windows - centre) / spread) ** 2).mean(axis=(1, 2))


laws = CausalModel(formulas={"power": "voltage * current"})
explainer = WindowRepair(Detector(score, threshold=4.5), causal_model=laws).fit(train)
print(explainer.lags_)
found = explainer.incidents(log, window=30)
print(found)
print(found.faults)
found.plot(0).savefig("incidents.png")
