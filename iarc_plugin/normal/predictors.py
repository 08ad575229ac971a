"""Which other columns tell most about each column, so that a sentence can name them."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normal.model import NormalModel

MOST_PREDICTORS = 2
LEAST_CORRELATION = 0.3  # with all other cells held fixed
LEAST_LIFT = 1.5  # nats; a link that makes no pair of categories so much rarer or commoner explains nothing


def predictors(model: NormalModel) -> dict[int, list[int]]:
    """For each feature that has any: the rest of its formula, its causes, or those closest to it. No id is one."""
    found: dict[int, list[int]] = {}
    for a, b, lift in model.density.categories.links:
        if np.abs(lift).max() > LEAST_LIFT:
            found.setdefault(int(model.columns.labels[a]), []).append(int(model.columns.labels[b]))
            found.setdefault(int(model.columns.labels[b]), []).append(int(model.columns.labels[a]))
    if len(model.columns.numbers):
        mixture = model.density.mixture
        within = np.average(mixture.covariances, axis=0, weights=mixture.weights)
        precision = np.linalg.inv(within + np.cov(mixture.means.T, aweights=mixture.weights, ddof=0))
        roots = np.sqrt(precision.diagonal())
        correlations = np.abs(precision / roots / roots[:, None]) - np.eye(len(roots))
        # A variate stands for the category that moves it most.
        pulls = [
            np.exp(shares) @ (effects - np.exp(shares) @ effects) ** 2 for shares, effects in _variate_effects(model)
        ]
        features = (
            np.r_[model.columns.numbers, model.columns.labels[np.argmax(pulls, axis=0)] if pulls else []]
            .astype(int)
            .tolist()
        )
        for j, row in zip(features, correlations, strict=True):
            close = [
                features[k] for k in np.argsort(-row, kind="stable")[:MOST_PREDICTORS] if row[k] > LEAST_CORRELATION
            ]
            found.setdefault(j, []).extend(k for k in close if k != j)
    found = {j: list(dict.fromkeys(others))[:MOST_PREDICTORS] for j, others in found.items()}
    formulas = [law for law in model.laws.laws if law.exact]
    found |= {law.effect: list(law.causes) for law in model.laws.laws}
    found |= {j: [k for k in (law.effect, *law.causes) if k != j] for law in formulas for j in law.causes}
    found |= {law.effect: list(law.causes) for law in formulas}
    names_rows = model.columns.ids | model.columns.counters
    return {j: [k for k in others if not names_rows[k]] for j, others in found.items()}


def _variate_effects(model: NormalModel) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(model.density.categories.log_shares, model.density.variates.effects, strict=True))
