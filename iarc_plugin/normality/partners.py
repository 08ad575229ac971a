"""Which other columns tell most about each column, so that a sentence can name them."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.testimony import Testimony

MOST_PARTNERS = 2
LEAST_CORRELATION = 0.3  # with all other cells held fixed


def partners(model: NormalModel, laws: Testimony) -> dict[int, list[int]]:
    """For each feature that has any: its causes, or else the features most closely tied to it. No id is one."""
    found: dict[int, list[int]] = {}
    for a, b, _ in model.density.categories.links:
        found.setdefault(int(model.profile.labels[a]), []).append(int(model.profile.labels[b]))
        found.setdefault(int(model.profile.labels[b]), []).append(int(model.profile.labels[a]))
    if len(model.profile.numbers):
        precision = np.linalg.inv(
            np.average(model.density.mixture.covariances, axis=0, weights=model.density.mixture.weights)
        )
        roots = np.sqrt(precision.diagonal())
        correlations = np.abs(precision / roots / roots[:, None]) - np.eye(len(roots))
        # A hint stands for the category that moves it most.
        pulls = [np.exp(shares) @ (effects - np.exp(shares) @ effects) ** 2 for shares, effects in _hinting(model)]
        features = (
            np.r_[model.profile.numbers, model.profile.labels[np.argmax(pulls, axis=0)] if pulls else []]
            .astype(int)
            .tolist()
        )
        for j, row in zip(features, correlations, strict=True):
            close = [features[k] for k in np.argsort(-row, kind="stable")[:MOST_PARTNERS] if row[k] > LEAST_CORRELATION]
            found.setdefault(j, []).extend(k for k in close if k != j)
    found = {j: list(dict.fromkeys(others))[:MOST_PARTNERS] for j, others in found.items()}
    for law in laws.laws:
        for cause in law.causes if law.exact else ():
            found[cause] = [j for j in (law.effect, *law.causes) if j != cause]
    found |= {law.effect: list(law.causes) for law in laws.laws}
    return {j: [k for k in others if not model.profile.tags[k]] for j, others in found.items()}


def _hinting(model: NormalModel) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(model.density.categories.log_shares, model.density.hints.effects, strict=True))
