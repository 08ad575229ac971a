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
import torch
from captum import attr
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.timeseries import hmm, icu, motions, spikes
from iarc_plugin import Classifier
from iarc_plugin.timeseries import DynaMask, ExtremalMask, IntegratedGradients, compare_series, metrics
from iarc_plugin.timeseries.masks.perturbations import FIXED, LEARNED

Tables = Iterator[tuple[str, pd.DataFrame]]

RACE_SERIES, HMM_SERIES, PENALTY_SERIES, STAYS, SPIKE_SERIES, SEEDS = 20, 10, 5, 50, 20, 3
PENALTIES = (0.1, 1, 10)
PAPERS_SCHEDULE = {"steps": 500, "learning_rate": 0.01}


def speed(_: Path, cache: Path | None) -> Tables:
    from benchmarks.timeseries import authors

    model, train, x, salient = hmm.experiment(RACE_SERIES, cache)
    runs = {
        "ExtremalMask, with fit": lambda: ExtremalMask(model).fit(train).explain(x).saliency,
        "ExtremalMask, without fit": lambda: ExtremalMask(model).explain(x).saliency,
        "ExtremalMask, sharpness=1": lambda: ExtremalMask(model, sharpness=1).explain(x).saliency,
        "time_interpret": lambda: authors.saliency(copy.deepcopy(model), x),
    }
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser of a process loads a part of torch that both sides need.
    lines = {}
    for name, run in runs.items():
        start = time.process_time()
        saliency = run()
        lines[name] = {"seconds": time.process_time() - start} | metrics.against_truth(saliency, salient)
    table = pd.DataFrame(lines).T
    yield f"HMM, {len(x)} series", table.assign(speedup=table.loc["time_interpret", "seconds"] / table["seconds"])


def hidden_markov(_: Path, cache: Path | None) -> Tables:
    model, train, x, salient = hmm.experiment(HMM_SERIES, cache)
    methods = {
        **{f"ExtremalMask, {kind}": ExtremalMask(model, perturbation=kind) for kind in LEARNED},
        "ExtremalMask, deletion game": ExtremalMask(model, game="deletion"),
        "DynaMask, defaults": DynaMask(model),
        "DynaMask, moving-average, area 0.35": DynaMask(model, perturbation="moving-average", areas=[0.35]),
        "integrated gradients": "integrated-gradients",
        "occlusion": "occlusion",
    }
    table = compare_series(model, train, x, methods, truth=salient, progress=False).table
    yield f"HMM, {len(x)} series", table.drop(columns=["comprehensiveness", "sufficiency"])


def penalties(_: Path, cache: Path | None) -> Tables:
    model, train, x, salient = hmm.experiment(PENALTY_SERIES, cache)
    methods = {
        (first, second): ExtremalMask(model, perturbation="bigru", mask_penalty=first, perturbation_penalty=second)
        for first, second in itertools.product(PENALTIES, repeat=2)
    }
    table = compare_series(model, train, x, methods, truth=salient, progress=False).table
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

    methods = {
        **{f"ExtremalMask, {kind}": ExtremalMask(model, perturbation=kind, baseline=0, **options) for kind in LEARNED},
        "DynaMask, moving-average": DynaMask(model, perturbation="moving-average", areas=[0.2], **options),
        "integrated gradients": IntegratedGradients(model, baseline=0),
    }
    saliency = {name: explainer.fit(train).explain(x).saliency for name, explainer in methods.items()}
    saliency["random cells"] = np.random.default_rng(0).random(x.shape)
    for replacement in ("mean", "zero"):
        lines = {
            name: metrics.faithfulness(model, x, cells, replacement=replacement)
            | {"failures": np.isnan(cells).any((1, 2)).sum()}
            for name, cells in saliency.items()
        }
        yield f"Intensive care, {len(x)} stays, top 20% replaced by {replacement}", pd.DataFrame(lines).T


def repeated_spikes(_: Path, __: Path | None) -> Tables:
    model, x, train = spikes.last_height, spikes.simulate(SPIKE_SERIES), spikes.simulate(SPIKE_SERIES, seed=1)
    methods = {
        **{f"DynaMask, {kind}": DynaMask(model, perturbation=kind) for kind in FIXED},
        "ExtremalMask, defaults": ExtremalMask(model),
        "ExtremalMask, zero": ExtremalMask(model, perturbation="zero"),
        "ExtremalMask, bigru": ExtremalMask(model, perturbation="bigru"),
        **{
            f"ExtremalMask, {kind}, as in the paper": ExtremalMask(model, perturbation=kind, **PAPERS_SCHEDULE)
            for kind in ("bigru", "gru")
        },
    }
    lines = {}
    for name, explainer in methods.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Empty masks are counted.
            peaks = pd.DataFrame(explainer.fit(train).explain(x).saliency[:, spikes.PEAKS, 0])
        failures = peaks[0].isna().sum()
        lines[name] = {
            "earlier spikes": peaks.iloc[:, :-1].mean().mean(),
            "last": peaks.iloc[:, -1].mean(),
            "failures": failures,
        }
    yield f"Mean saliency of repeated spikes, {len(x)} series", pd.DataFrame(lines).T


def basic_motions(data: Path, cache: Path | None) -> Tables:
    lines = []
    for seed in range(SEEDS):
        model, train, x = motions.experiment(data, cache, seed)
        maps = {
            "ExtremalMask": ExtremalMask(model).fit(train).explain(x).saliency,
            "ExtremalMask, 500 steps": ExtremalMask(model, **PAPERS_SCHEDULE).fit(train).explain(x).saliency,
            "signed integrated gradients": attr.IntegratedGradients(model).attribute(x, target=model(x).argmax(1)),
        }
        for name, saliency in maps.items():
            saliency = torch.as_tensor(saliency).detach()
            line = {"method": name, "seed": seed} | _flips(model, x, saliency.numpy())
            if name.startswith("ExtremalMask"):
                same = model(x * (saliency > 0.5)).argmax(1) == model(x).argmax(1)
                line |= {
                    "kept cells give the class": int(same.sum()),
                    "share kept": float((saliency > 0.5).sum() / x.numel()),
                }
            lines.append(line)
    yield (
        f"BasicMotions, {len(x)} series, a CNN for each seed",
        pd.DataFrame(lines).set_index(["method", "seed"]).sort_index(),
    )

    forest = RandomForestClassifier(random_state=0).fit(train.flatten(1), motions.load(data, "train")[1])
    chances = Classifier(lambda x: forest.predict_proba(x.reshape(len(x), -1)))
    comparison = compare_series(chances, train, x, ["extremal-mask", "occlusion"], progress=False)
    flips = {name: _flips(chances, x, result.saliency) for name, result in comparison.results.items()}
    yield "The same under a random forest", pd.DataFrame(flips).T.join(comparison.table[["ms", "failures"]])


def _flips(model: object, x: torch.Tensor, saliency: np.ndarray) -> dict[str, int]:
    """How many predictions change when the top tenth of the cells is replaced."""
    kept = {way: metrics.faithfulness(model, x, saliency, share=0.1, replacement=way) for way in ("zero", "mean")}
    return {f"flips, by {way}": round(len(x) * (1 - figures["accuracy"])) for way, figures in kept.items()}
