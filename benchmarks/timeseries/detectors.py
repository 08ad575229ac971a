"""Detectors of windows, each with the threshold that 99.5% of its training windows meet."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from iarc_plugin import Detector

MOST_WINDOWS = 8000
Errors = Callable[[np.ndarray], np.ndarray]


def pca(x: np.ndarray) -> Errors:
    model = PCA(16, random_state=0).fit(flat(x))
    return lambda x: flat(x) - model.inverse_transform(model.transform(flat(x)))


def autoencoder(x: np.ndarray) -> Errors:
    import torch
    from torch import nn

    from benchmarks.timeseries.networks import trained

    def build() -> nn.Module:
        cells = x[0].size
        encoder = nn.Linear(cells, 64), nn.Tanh(), nn.Linear(64, 16)
        return nn.Sequential(*encoder, nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, cells))

    rows = torch.tensor(flat(x), dtype=torch.float32)
    model = trained(build, rows, rows, epochs=15, rate=0.002, loss=nn.functional.mse_loss).requires_grad_(False)
    return lambda x: flat(x) - model(torch.tensor(flat(x), dtype=torch.float32)).numpy()


def forecaster(x: np.ndarray) -> Errors:
    """The error in a window's last step, as foreseen from the ten before it."""
    model = Ridge(10).fit(flat(x[:, -11:-1]), x[:, -1])
    return lambda x: x[:, -1] - flat(x[:, -11:-1]) @ model.coef_.T - model.intercept_


DETECTORS = {"PCA": pca, "autoencoder": autoencoder, "forecaster": forecaster}


class Scorer:
    """The mean squared error of standardised windows. It keeps count of its own processor time."""

    def __init__(self, name: str, train: pd.DataFrame, window: int, least_spread: float) -> None:
        self.centre, self.spread = train.mean().to_numpy(), train.std().clip(lower=least_spread).to_numpy()
        x = windows_of(train, window)
        self.errors = DETECTORS[name]((x[:: 1 + len(x) // MOST_WINDOWS] - self.centre) / self.spread)
        self.seconds = 0.0

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        start = time.process_time()
        scores = np.mean(self.errors((windows - self.centre) / self.spread) ** 2, axis=1)
        self.seconds += time.process_time() - start
        return scores


def fit_detector(name: str, train: pd.DataFrame, window: int, least_spread: float = 1e-6) -> Detector:
    scorer = Scorer(name, train, window, least_spread)
    return Detector(scorer, np.quantile(scores_of(scorer, train, window), 0.995))


def scores_of(score: Callable[[np.ndarray], np.ndarray], log: pd.DataFrame, window: int) -> np.ndarray:
    """Each window's score, by its first step."""
    x = windows_of(log, window)
    return np.concatenate([score(x[start : start + 1000]) for start in range(0, len(x), 1000)])


def windows_of(log: pd.DataFrame, window: int) -> np.ndarray:
    return sliding_window_view(log.to_numpy(), window, axis=0).swapaxes(1, 2)


def flat(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1)
