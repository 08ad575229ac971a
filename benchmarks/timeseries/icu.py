"""Death in hospital from 48 hours of intensive care. PhysioNet 2012 stands in for MIMIC-III."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.timeseries.networks import Recurrent, trained

HOURS, TRAINING_STAYS = 48, 3200


def load(data: Path) -> tuple[Tensor, Tensor]:
    """Standardised stays in a shuffled order, and their outcomes. Gaps are filled forward, then with the median."""
    hourly = pd.read_csv(data / "physionet2012/hourly.csv.gz", index_col=["RecordID", "hour"])
    deaths = pd.read_csv(data / "physionet2012/outcomes.csv", index_col="RecordID")["In-hospital_death"]
    stays = np.random.default_rng(0).permutation(hourly.index.unique("RecordID"))
    hourly = hourly.reindex(pd.MultiIndex.from_product([stays, range(HOURS)]))
    hourly["MechVent"] = hourly["MechVent"].fillna(0)
    training = slice(TRAINING_STAYS * HOURS)
    low, median, high = (hourly.iloc[training].quantile(share) for share in (0.005, 0.5, 0.995))
    filled = hourly.clip(low, high, axis=1).groupby(level=0).ffill().fillna(median)  # Clipping tames entry errors.
    scaled = (filled - filled.iloc[training].mean()) / filled.iloc[training].std()
    x = torch.tensor(scaled.to_numpy(), dtype=torch.float32).reshape(len(stays), HOURS, -1)
    return x, torch.tensor(deaths[stays].to_numpy())


def experiment(data: Path, cache: Path | None) -> tuple[nn.Module, Tensor, Tensor, Tensor]:
    """The trained classifier, its training stays, and the held-out stays with their outcomes."""
    x, died = load(data)
    model = trained(
        lambda: Recurrent(x.shape[-1], every_step=False),
        x[:TRAINING_STAYS],
        died[:TRAINING_STAYS],
        epochs=4,
        rate=0.001,
        cache=cache and cache / "icu.pt",
    )
    return model, x[:TRAINING_STAYS], x[TRAINING_STAYS:], died[TRAINING_STAYS:]
