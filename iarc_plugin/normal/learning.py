"""Fitting the mixture: it doubles its components for as long as held-out rows gain by that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.normal.mixture import FREEDOM, Mixture, log_student, log_sum

MOST_COMPONENTS = 16
ROWS_A_COMPONENT = 25  # Fewer cannot show a shape, and may be a knot of errors.
MOST_WORK = 2e8  # multiplications in a round, which keeps wide tables to few components
ROUNDS = 6  # of expectation and maximisation, at each size
HELD_OUT = 5  # One row in so many is.
RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 3e-2, 0.1, 0.3)  # variances added to standardised cells
BORROWED_ROWS = 3  # Each component counts as having so many more rows, with the shape of the average component.
SWEEPS = 3, 20  # the fewest and the most, of Gibbs sampling over the gaps; with half the cells lost it needs the most
MOST_SWEPT = 1e9  # multiplications in all sweeps


class Fit(NamedTuple):
    mixture: Mixture
    ridge: float
    score: float  # the mean log density of the held-out rows


def fit_mixture(points: np.ndarray, noise: np.ndarray, most: int = MOST_COMPONENTS) -> Fit:
    """`points` are standardised, in random order and without gaps. `noise` is the variance of each cell's rounding."""
    held = np.arange(len(points)) % HELD_OUT == 1
    train, test = points[~held], points[held]
    width = points.shape[1]
    most = min(most, len(train) // ROWS_A_COMPONENT, int(MOST_WORK / (len(train) * width**2)))
    mixture = Mixture(np.ones(1), np.zeros((1, width)), np.eye(width)[None])
    fits, ridge = [], RIDGES[2]
    while True:
        for _ in range(ROUNDS if most > 1 else 2):
            bare = _maximised(mixture, train, noise[~held])
            mixture = _ridged(bare, ridge)
        options = [(_ridged(bare, ridge), ridge) for ridge in RIDGES]
        fits.append(max((Fit(*option, _score(option[0], test)) for option in options), key=lambda fit: fit.score))
        mixture, ridge, score = fits[-1]
        if 2 * len(mixture.weights) > most or score < max(fit.score for fit in fits) or 2 ** len(fits) > most:
            break
        mixture = _split(mixture)
    best = max(fits, key=lambda fit: fit.score)
    return best._replace(mixture=_ridged(_maximised(best.mixture, points, noise), best.ridge))


def with_segments(fit: Fit, points: np.ndarray, noise: np.ndarray, segments: np.ndarray) -> Mixture:
    """The mixture of the other rows, with a component for each of the `segments`, which is (row, segment)."""
    weights, means, covariances = [fit.mixture.weights * (~segments.any(axis=1)).sum()], [], []
    usual = np.average(fit.mixture.covariances, axis=0, weights=fit.mixture.weights)
    for members in segments.T[segments.any(axis=0)]:
        own = Mixture(np.ones(1), np.median(points[members], axis=0)[None], usual[None])
        borrowed = (BORROWED_ROWS + len(usual)) / (BORROWED_ROWS + len(usual) + members.sum())
        for _ in range(2):
            own = _maximised(own, points[members], noise[members])
            own = Mixture(own.weights, own.means, own.covariances + borrowed * (usual - own.covariances))
        weights.append(np.array([members.sum()]))
        means.append(own.means)
        covariances.append(_ridged(own, fit.ridge).covariances)
    means, covariances = [fit.mixture.means, *means], [fit.mixture.covariances, *covariances]
    return Mixture(np.concatenate(weights) / len(points), np.vstack(means), np.vstack(covariances))


def without_gaps(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gap drawn from its regression on the other cells, so that the gaps form no cluster of their own."""
    gaps = np.isnan(points)
    points = np.where(gaps, rng.standard_normal(points.shape), points)
    sweeps = int(np.clip(MOST_SWEPT / (points.size * points.shape[1]), *SWEEPS))
    for _ in range(sweeps if gaps.any() else 0):
        mean = points.mean(axis=0)
        precision = np.linalg.inv(np.atleast_2d(np.cov(points.T)) + RIDGES[2] * np.eye(len(mean)))
        for j in np.flatnonzero(gaps.any(axis=0)):
            residual = (points[gaps[:, j]] - mean) @ precision[j] / precision[j, j]
            points[gaps[:, j], j] += rng.standard_normal(len(residual)) / np.sqrt(precision[j, j]) - residual
    return points


def _distances(mixture: Mixture, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row and component: the log density and the squared distance."""
    offsets = points - mixture.means[:, None]
    distance = np.einsum("krc,krc->rk", offsets @ mixture.precisions, offsets)
    return mixture.log_scales + log_student(distance, points.shape[1]), distance


def _score(mixture: Mixture, points: np.ndarray) -> float:
    return float(log_sum(_distances(mixture, points)[0]).mean())


def _maximised(mixture: Mixture, points: np.ndarray, noise: np.ndarray) -> Mixture:
    """One round. A row counts for less the further out it lies, so errors hardly bend a component."""
    logs, distance = _distances(mixture, points)
    shares = np.exp(logs - log_sum(logs)[:, None])
    sizes = shares.sum(axis=0)
    kept = sizes >= min(ROWS_A_COMPONENT / 3, sizes.max())
    shares, sizes, width = shares[:, kept].T, sizes[kept], points.shape[1]
    weights = shares * (FREEDOM + width) / (FREEDOM + distance[:, kept].T)
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ points
    offsets = (points - means[:, None]) * np.sqrt(weights)[..., None]
    covariances = offsets.transpose(0, 2, 1) @ offsets + (weights @ noise)[:, None] * np.eye(width)
    borrowed = (BORROWED_ROWS / (BORROWED_ROWS + sizes))[:, None, None]
    covariances += borrowed * (np.average(covariances, axis=0, weights=sizes) - covariances)
    return Mixture(sizes / sizes.sum(), means, covariances)


def _ridged(mixture: Mixture, ridge: float) -> Mixture:
    return Mixture(mixture.weights, mixture.means, mixture.covariances + ridge * np.eye(mixture.means.shape[1]))


def _split(mixture: Mixture) -> Mixture:
    """Each component as two, apart along its longest axis."""
    lengths, axes = np.linalg.eigh(mixture.covariances)
    step = axes[..., -1] * np.sqrt(lengths[:, -1:] / 2)
    covariances = mixture.covariances - step[:, None] * step[..., None]
    means = np.vstack([mixture.means - step, mixture.means + step])
    return Mixture(np.tile(mixture.weights / 2, 2), means, np.vstack([covariances, covariances]))
