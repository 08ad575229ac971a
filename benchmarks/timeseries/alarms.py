"""Window repair on the SKAB pump and the SMD servers, and its blame against SMD's labelled sensors."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.timeseries.networks import trained
from iarc_plugin import CausalModel
from iarc_plugin.timeseries import RepairResult, WindowRepair

LENGTH = 20
PUMP_TRAINING_ROWS = 400  # SKAB's own split.
# Model-labelled, from what the sensors measure.
PUMP_LAWS = CausalModel([("Voltage", "Current"), ("Accelerometer1RMS", "Accelerometer2RMS")])


class Autoencoder(nn.Module):
    """Scores a window of raw readings by its mean squared reconstruction error."""

    def __init__(self, train: Tensor, least_spread: float) -> None:
        super().__init__()
        self.centre, self.spread = train.mean((0, 1)), train.std((0, 1)).clamp(min=least_spread)
        cells = train[0].numel()
        self.layers = nn.Sequential(
            *(nn.Linear(cells, 64), nn.Tanh(), nn.Linear(64, 16), nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, cells))
        )

    def errors(self, x: Tensor) -> Tensor:
        scaled = (x - self.centre) / self.spread
        return (self.layers(scaled.flatten(1)).reshape(x.shape) - scaled) ** 2

    def forward(self, x: Tensor) -> Tensor:
        return self.errors(x).mean((1, 2))


@dataclass(frozen=True)
class Case:
    train: pd.DataFrame
    detector: Autoencoder
    threshold: float
    windows: list[pd.DataFrame]
    causal_model: CausalModel | None = None
    culprits: list[list[str]] | None = None

    def repaired(self) -> RepairResult:
        return WindowRepair(self.detector, self.threshold, self.causal_model).fit(self.train).explain(self.windows)


def tensor(windows: list[pd.DataFrame]) -> Tensor:
    return torch.tensor(np.stack(windows), dtype=torch.float32)


def sliding(series: pd.DataFrame) -> Tensor:
    return tensor([series])[0].unfold(0, LENGTH, 1).mT


def fit_detector(train: pd.DataFrame, least_spread: float, cache: Path | None) -> tuple[Autoencoder, float]:
    """An autoencoder, and the threshold that 99.5% of its training windows meet."""
    x = sliding(train)
    model = trained(
        lambda: Autoencoder(x, least_spread), x, x, epochs=15, rate=0.002, loss=lambda s, _: s.mean(), cache=cache
    )
    return model, float(model(x).detach().quantile(0.995))


def pump(data: Path, name: str, cache: Path | None) -> Case:
    """Every window, side by side, of one fault."""
    table = pd.read_csv(data / f"skab/{name}.csv", sep=";", index_col="datetime", parse_dates=True)
    readings = table.drop(columns=["anomaly", "changepoint"])
    train, fault = readings.iloc[:PUMP_TRAINING_ROWS], readings[table["anomaly"] == 1]
    windows = [fault.iloc[start : start + LENGTH] for start in range(0, len(fault) - LENGTH + 1, LENGTH)]
    return Case(train, *fit_detector(train, 1e-6, cache and cache / f"{name}.pt"), windows, PUMP_LAWS)


def server(data: Path, name: str, cache: Path | None) -> Case:
    """One window an incident: the one with the highest score among those that end inside it. Laws are learned."""
    train, test = (pd.read_csv(data / f"smd/{name}_{part}.csv.gz") for part in ("train", "test"))
    incidents = pd.read_csv(data / f"smd/{name}_interpretation.csv")
    detector, threshold = fit_detector(train, 0.01, cache and cache / f"{name}.pt")
    windows = []
    for start, end in zip(incidents["start"] - LENGTH + 1, incidents["end"], strict=True):
        worst = start + int(detector(sliding(test.iloc[start:end])).argmax())
        windows.append(test.iloc[worst : worst + LENGTH])
    return Case(train, detector, threshold, windows, culprits=incidents["metrics"].str.split().tolist())


def cases(data: Path, cache: Path | None) -> Iterator[tuple[str, Case]]:
    for name in ("valve1_0", "valve2_0", "other_7", "other_14"):
        yield f"SKAB {name}", pump(data, name, cache)
    for name in ("machine-1-6", "machine-2-1"):
        yield f"SMD {name}", server(data, name, cache)


def hits(blame: pd.Series, culprits: list[str]) -> dict[str, float]:
    """SMD's hit rate: the share of the n labelled sensors among the top n, or 1.5 n. No blame is no hit."""
    ranked = blame[blame > 0].sort_values(ascending=False, kind="stable").index
    rates = {f"hit@{p}%": ranked[: len(culprits) * p // 100].isin(culprits).sum() / len(culprits) for p in (100, 150)}
    return rates | {"first is labelled": float(ranked[:1].isin(culprits).sum())}


def repairs(data: Path, cache: Path | None) -> Iterator[tuple[str, pd.DataFrame]]:
    lines, blames = {}, []
    for name, case in cases(data, cache):
        start = time.process_time()
        result = case.repaired()
        seconds, x = time.process_time() - start, tensor(case.windows)
        flagged = np.flatnonzero(case.detector(x) > case.threshold)
        before, after = np.stack(case.windows)[flagged], result.repaired[flagged]
        laws, found = result.laws.mechanisms, np.isfinite(after).all((1, 2))
        broken = np.array([law.breach(after[..., law.effect], law.expect(after)) > 0 for law in laws])
        touched = np.array([(after != before)[..., [law.effect, *law.causes]].any(-1) for law in laws])
        lines[name] = {
            "flagged": len(flagged),
            "accepted": int((case.detector(tensor(list(after))) <= case.threshold).sum()),
            "laws": len(laws),
            "lawful where changed": int((found & ~(broken & touched).any((0, 2))).sum()),
            "lawful throughout": int((found & ~broken.any((0, 2))).sum()),
            "cells changed": np.mean(after != before),
            "sensors changed": (after != before).any(1).sum(1).mean(),
            "ms, with fit": 1000 * seconds / len(flagged),
        }
        errors = pd.DataFrame(case.detector.errors(x).sum(1).detach().numpy(), columns=case.train.columns)
        for i in flagged if case.culprits else ():
            for method, blame in (("WindowRepair", result.sensors), ("reconstruction error", errors)):
                blames.append({"data": name, "blame": method, **hits(blame.iloc[i], case.culprits[i])})
    yield "Repaired windows", pd.DataFrame.from_dict(lines, orient="index")
    table = pd.DataFrame(blames)
    table = pd.concat([table, table.assign(data="both")])
    yield "Blame against SMD's labelled sensors", table.groupby(["data", "blame"], sort=False).mean()
