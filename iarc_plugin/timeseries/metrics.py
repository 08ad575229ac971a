"""How good a saliency map is: against known salient cells, or by what removing its top cells does to a classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import entr, softmax
from sklearn.metrics import average_precision_score

from iarc_plugin.timeseries.inputs import bridged, readings
from iarc_plugin.timeseries.masks.network import evaluating
from iarc_plugin.timeseries.panel import read

SATURATION = 1e-5  # Keeps the information of a cell with saliency 1 finite.


def _cells(saliency: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """All cells in one row, with each series' saliency scaled to [0, 1]."""
    scaled, salient = [], []
    if len(saliency) != len(truth):
        raise ValueError(f"There is saliency for {len(saliency)} series, but truth for {len(truth)}")
    for values, known in zip(saliency, truth, strict=True):
        values, known = np.nan_to_num(np.asarray(values, dtype=float)), np.asarray(known, dtype=bool)
        if values.shape != known.shape:
            raise ValueError(f"A series' saliency has shape {values.shape}, but its truth has {known.shape}")
        scaled.append(((values - values.min()) / (np.ptp(values) or 1)).ravel())
        salient.append(known.ravel())
    if not any(known.any() for known in salient):
        raise ValueError("The truth marks no cell as salient")
    return np.concatenate(scaled), np.concatenate(salient)


def aup(saliency: Any, truth: Any) -> float:
    """Area under precision as the threshold goes from 0 to 1.

    The arguments are those of `against_truth`.
    """
    values, salient = _cells(saliency, truth)
    order = np.argsort(-values)
    precision = np.cumsum(salient[order]) / np.arange(1, len(order) + 1)
    return float(precision @ -np.diff(values[order], append=0))


def aur(saliency: Any, truth: Any) -> float:
    """Area under recall as the threshold goes from 0 to 1, which is the mean saliency of the salient cells.

    The arguments are those of `against_truth`.
    """
    values, salient = _cells(saliency, truth)
    return float(values[salient].mean())


def auprc(saliency: Any, truth: Any) -> float:
    """Area under the precision-recall curve, as average precision.

    The arguments are those of `against_truth`.
    """
    values, salient = _cells(saliency, truth)
    return float(average_precision_score(salient, values))


def information(saliency: Any, truth: Any) -> float:
    """The sum of -log2(1 - m) over the salient cells. Higher is better.

    The arguments are those of `against_truth`.
    """
    values, salient = _cells(saliency, truth)
    return float(-np.log2(np.maximum(1 - values[salient], SATURATION)).sum())


def entropy(saliency: Any, truth: Any) -> float:
    """The sum of m's binary entropy over the salient cells, in bits. Lower is sharper.

    The arguments are those of `against_truth`.
    """
    values, salient = _cells(saliency, truth)
    return float((entr(values[salient]) + entr(1 - values[salient])).sum() / np.log(2))


def against_truth(saliency: Any, truth: Any) -> dict[str, float]:
    """All five figures that need the truly salient cells, by name.

    `saliency` and `truth` hold one (time, feature) array a series; `truth` marks the salient cells. Each series'
    saliency is scaled to [0, 1] first, and a series without an explanation counts as all zeros.

    >>> against_truth([[[0.9, 0.1], [0.1, 0.5]]], [[[True, False], [False, True]]])["aur"]
    0.75
    """
    return {metric.__name__: metric(saliency, truth) for metric in (aup, aur, auprc, information, entropy)}


def faithfulness(
    model: Any,
    x: Any,
    saliency: Any,
    *,
    share: float = 0.2,
    replacement: Any = "mean",
    probabilities: bool | None = None,
) -> dict[str, float]:
    """What a classifier says once each series' top `share` of cells is replaced, or is all that remains.

    `replacement` is "mean" (of that series and feature, over time), "zero", or one number a feature. Outputs are
    read as probabilities if they look like them and as logits otherwise, unless `probabilities` says which.

    - accuracy: how often the predicted class survives the removal. Lower is better.
    - cross_entropy: of the prediction after the removal, against the one before. Higher is better.
    - comprehensiveness: the predicted class's fall in probability on removal. Higher is better.
    - sufficiency: its fall when only those cells remain. Lower is better.
    """
    outputs = _ablations(model, x, saliency, share, replacement)
    if probabilities is None:
        sums_to_one = outputs.shape[-1] == 1 or np.allclose(outputs.sum(-1), 1, atol=1e-3)
        probabilities = bool(outputs.min() >= 0 and outputs.max() <= 1 and sums_to_one)
    if outputs.shape[-1] == 1:
        outputs = np.concatenate([1 - outputs if probabilities else 0 * outputs, outputs], axis=-1)
    whole, removed, kept = outputs if probabilities else softmax(outputs, axis=-1)
    predicted = np.arange(len(whole)), whole.argmax(-1)
    return {
        "accuracy": float(np.mean(removed.argmax(-1) == whole.argmax(-1))),
        "cross_entropy": float(-(whole * np.log(np.maximum(removed, 1e-12))).sum(-1).mean()),
        "comprehensiveness": float(np.mean(whole[predicted] - removed[predicted])),
        "sufficiency": float(np.mean(whole[predicted] - kept[predicted])),
    }


def output_shift(
    model: Any, x: Any, saliency: Any, *, share: float = 0.2, replacement: Any = "mean"
) -> dict[str, float]:
    """`faithfulness` for a regressor or an anomaly scorer: the output's mean absolute change, in its own units.

    The arguments are those of `faithfulness`. `comprehensiveness` is the change when the top cells are replaced, and
    `sufficiency` the change when only they remain.
    """
    whole, removed, kept = _ablations(model, x, saliency, share, replacement)
    return {
        "comprehensiveness": float(np.abs(whole - removed).mean()),
        "sufficiency": float(np.abs(whole - kept).mean()),
    }


def _ablations(model: Any, x: Any, saliency: Any, share: float, replacement: Any) -> np.ndarray:
    """The outputs for the whole series, without their top cells, and with those alone: (3, prediction, output)."""
    panel = read(x)
    if not 0 < share < 1:
        raise ValueError(f"share lies between 0 and 1, not at {share!r}")
    if isinstance(replacement, str) and replacement not in ("mean", "zero"):
        raise ValueError(f"replacement is 'mean', 'zero' or one number a feature, not {replacement!r}")
    if [np.shape(cells) for cells in saliency] != [series.shape for series in panel.values]:
        raise ValueError("The saliency must have the shape of the series")
    medians = np.nanmedian(readings(panel), axis=0)
    panel, outputs = replace(panel, values=[bridged(series, medians) for series in panel.values]), []
    with evaluating(model, x) as network, torch.no_grad():
        network = network.tried_on(panel.values[0].astype(panel.dtype))
        for positions, values in panel.batches():
            top = np.stack([_top(np.asarray(saliency[position]), share) for position in positions])
            stand_in = replacement
            if isinstance(replacement, str):
                stand_in = values.mean(1, keepdims=True) if replacement == "mean" else 0
            versions = values, np.where(top, stand_in, values), np.where(top, values, stand_in)
            outputs.append(torch.stack([network(network.tensor(version)) for version in versions]).flatten(1, -2))
    return torch.cat(outputs, dim=1).cpu().double().numpy()


def _top(saliency: np.ndarray, share: float) -> np.ndarray:
    """A series without an explanation has no top cells."""
    ranks = (-saliency.ravel()).argsort(kind="stable").argsort().reshape(saliency.shape)
    return (ranks < max(1, round(share * saliency.size))) & ~np.isnan(saliency)
