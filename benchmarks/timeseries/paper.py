"""The paper's experiments, and the race against its authors' package. Each yields titled tables."""

from __future__ import annotations

import copy
import itertools
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.timeseries import hmm, icu, spikes
from iarc_plugin.timeseries import DynaMask, ExtremalMask, IntegratedGradients, Occlusion, compare_series, metrics
from iarc_plugin.timeseries.perturbations import FIXED, LEARNED

Tables = Iterator[tuple[str, pd.DataFrame]]

RACE_SERIES, HMM_SERIES, PENALTY_SERIES, STAYS, SPIKE_SERIES, SEEDS = 20, 20, 10, 100, 20, 3
PENALTIES = (0.01, 0.1, 1, 10, 100)


def speed(_: Path, cache: Path | None) -> Tables:
    from benchmarks.timeseries import authors

    model, x, salient = hmm.experiment(RACE_SERIES, cache)
    runs = {
        "ExtremalMask": lambda: ExtremalMask(model).explain(x).saliency,
        "ExtremalMask, sharpness=1": lambda: ExtremalMask(model, sharpness=1).explain(x).saliency,
        "time_interpret": lambda: authors.saliency(copy.deepcopy(model), x),
    }
    lines = {}
    for name, run in runs.items():
        start = time.process_time()
        saliency = run()
        lines[name] = {"seconds": time.process_time() - start} | metrics.against_truth(saliency, salient)
    table = pd.DataFrame(lines).T
    yield f"HMM, {len(x)} series", table.assign(speedup=table.loc["time_interpret", "seconds"] / table["seconds"])


def hidden_markov(_: Path, cache: Path | None) -> Tables:
    model, x, salient = hmm.experiment(HMM_SERIES, cache)
    methods = {
        **{f"ExtremalMask, {kind}": ExtremalMask(model, perturbation=kind) for kind in LEARNED},
        "ExtremalMask, deletion game": ExtremalMask(model, game="deletion"),
        "DynaMask, defaults": DynaMask(model),
        **{f"DynaMask, {kind}, area 0.35": DynaMask(model, perturbation=kind, areas=[0.35]) for kind in FIXED},
        "integrated gradients": "integrated-gradients",
        "occlusion": "occlusion",
    }
    table = compare_series(model, None, x, methods, truth=salient).table
    yield f"HMM, {len(x)} series", table.drop(columns=["comprehensiveness", "sufficiency"])


def penalties(_: Path, cache: Path | None) -> Tables:
    model, x, salient = hmm.experiment(PENALTY_SERIES, cache)
    methods = {
        (first, second): ExtremalMask(model, mask_penalty=first, perturbation_penalty=second)
        for first, second in itertools.product(PENALTIES, repeat=2)
    }
    table = compare_series(model, None, x, methods, truth=salient).table
    cells = [
        f"{line.aup:.2f} / {line.aur:.2f}" + f" ({line.failures})" * bool(line.failures) for line in table.itertuples()
    ]
    grid = pd.DataFrame(np.reshape(cells, (len(PENALTIES), -1)), PENALTIES, PENALTIES)
    yield f"AUP / AUR (failures), {len(x)} series; mask_penalty down, perturbation_penalty across", grid


def intensive_care(data: Path, cache: Path | None) -> Tables:
    model, train, held_out, died = icu.experiment(data, cache)
    x, options = held_out[:STAYS], {"loss": "cross-entropy"}
    risk = model(held_out).softmax(1)[:, 1].detach()
    yield "The mortality model", pd.DataFrame({"AUROC": roc_auc_score(died, risk)}, [f"{len(held_out)} held-out stays"])

    saliency = {
        (f"ExtremalMask, {kind}", seed): ExtremalMask(model, seed, perturbation=kind, baseline=0, **options)
        for kind in LEARNED
        for seed in range(SEEDS)
    } | {
        ("DynaMask, moving-average", 0): DynaMask(model, perturbation="moving-average", areas=[0.2], **options),
        ("integrated gradients", 0): IntegratedGradients(model, baseline=0),
        ("occlusion", 0): Occlusion(model, baseline=0),
    }
    saliency = {name: explainer.fit(train).explain(x).saliency for name, explainer in saliency.items()}
    saliency["random cells", 0] = np.random.default_rng(0).random(x.shape)
    for replacement in ("mean", "zero"):
        lines = {
            name: metrics.faithfulness(model, x, cells, replacement=replacement)
            | {"failures": np.isnan(cells).any((1, 2)).sum()}
            for name, cells in saliency.items()
        }
        runs = pd.DataFrame(lines).T.groupby(level=0, sort=False)
        table = runs.mean().assign(**{"cross_entropy, sd over seeds": runs["cross_entropy"].std()})
        yield f"Intensive care, {len(x)} stays, top 20% replaced by {replacement}", table


def repeated_spikes(_: Path, __: Path | None) -> Tables:
    model, x = spikes.last_height, spikes.simulate(SPIKE_SERIES)
    methods = {
        **{f"DynaMask, {kind}": DynaMask(model, perturbation=kind) for kind in FIXED},
        "ExtremalMask, defaults": ExtremalMask(model),
        **{
            f"ExtremalMask, {kind}, as in the paper": ExtremalMask(
                model, perturbation=kind, steps=500, learning_rate=0.01
            )
            for kind in LEARNED
        },
    }
    lines = {}
    for name, explainer in methods.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Empty masks are counted.
            peaks = pd.DataFrame(explainer.explain(x).saliency[:, spikes.PEAKS, 0])
        failures = peaks[0].isna().sum()
        lines[name] = {
            "earlier spikes": peaks.iloc[:, :-1].mean().mean(),
            "last": peaks.iloc[:, -1].mean(),
            "failures": failures,
        }
    yield f"Mean saliency of repeated spikes, {len(x)} series", pd.DataFrame(lines).T
