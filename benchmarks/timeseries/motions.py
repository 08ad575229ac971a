"""BasicMotions: which of four activities a smart watch recorded, from 100 steps of six sensors."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.timeseries.networks import Convolutional, trained

STEPS, SENSORS = 100, ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]


def load(data: Path, split: str) -> tuple[Tensor, Tensor]:
    """The series of the split "train" or "test", as recorded, and the number of each one's activity."""
    table = pd.read_csv(data / "basic_motions.csv.gz").query("split == @split").sort_values(["series", "step"])
    x = table[SENSORS].to_numpy("float32").reshape(-1, STEPS, len(SENSORS))
    return torch.tensor(x), torch.tensor(np.unique(table["label"][::STEPS], return_inverse=True)[1])


def experiment(data: Path, cache: Path | None, seed: int = 0) -> tuple[nn.Module, Tensor, Tensor]:
    """The trained classifier, its training series and the test series, standardised by the training series."""
    (train, activities), (test, _) = load(data, "train"), load(data, "test")
    train, test = ((x - train.mean((0, 1))) / train.std((0, 1)) for x in (train, test))
    model = trained(
        lambda: Convolutional(len(SENSORS), classes=4),
        train,
        activities,
        epochs=100,
        rate=0.01,
        batch_size=len(train),
        seed=seed,
        cache=cache and cache / f"motions-{seed}.pt",
    )
    return model, train, test
