"""Which other columns tell most about each column, so that a sentence can name them."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.testimony import Testimony

MOST_PARTNERS = 2
LEAST_CORRELATION = 0.3  # with all other cells held fixed
LEAST_LIFT = 1.5  # nats; a link that makes no pair of categories so much rarer or commoner explains nothing


def partners(model: NormalModel, laws: Testimony) -> dict[int, list[int]]:
    """For each feature that has any: the rest of its formula, its causes, or those closest to it. No id is one."""
    found: dict[int, list[int]] = {}
    for a, b, lift in model.density.categories.links:
        if np.abs(lift).max() > LEAST_LIFT:
            found.setdefault(int(model.profile.labels[a]), []).append(int(model.profile.labels[b]))
            found.setdefault(int(model.profile.labels[b]), []).append(int(model.profile.labels[a]))
    if len(model.profile.numbers):
        mixture = model.density.mixture
        within = np.average(mixture.covariances, axis=0, weights=mixture.weights)
        precision = np.linalg.inv(within + np.cov(mixture.means.T, aweights=mixture.weights, ddof=0))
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
    formulas = [law for law in laws.laws if law.exact]
    found |= {law.effect: list(law.causes) for law in laws.laws}
    found |= {j: [k for k in (law.effect, *law.causes) if k != j] for law in formulas for j in law.causes}
    found |= {law.effect: list(law.causes) for law in formulas}
    names_rows = model.profile.tags | model.profile.counters
    return {j: [k for k in others if not names_rows[k]] for j, others in found.items()}


def _hinting(model: NormalModel) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(model.density.categories.log_shares, model.density.hints.effects, strict=True))
