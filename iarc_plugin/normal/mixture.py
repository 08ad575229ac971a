"""A mixture of Student distributions, which gives the density of any subset of a row's cells in closed form."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, stdtr, stdtrit

FREEDOM = 6.0  # The degrees of freedom. Real tables have far heavier tails than a Gaussian.
CONDITIONAL_FREEDOM = FREEDOM + 4  # Given the other cells, a cell's tails are lighter.
_POINTS = stdtrit(CONDITIONAL_FREEDOM, (np.arange(15) + 0.5) / 15)  # equally likely points that stand for a component


class Residuals(NamedTuple):
    """How rows stand to each component, with their gaps integrated out. Arrays are (row, component[, cell])."""

    present: np.ndarray  # the number of cells that are not gaps
    log_scale: np.ndarray  # the log of the component's weight over its volume
    distance: np.ndarray  # the squared Mahalanobis distance
    gradient: np.ndarray  # each cell's residual given the other cells, times `precision`
    precision: np.ndarray  # one over that residual's variance

    def log_density(self) -> np.ndarray:
        return log_sum(self.log_scale + log_student(self.distance, self.present))

    def without_each_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """For each component and cell, were that cell a gap too: the log density, and the distance."""
        distance = np.maximum(self.distance[..., None] - self.gradient**2 / self.precision, 0.0)
        log_scale = self.log_scale[..., None] - 0.5 * np.log(self.precision)
        return log_scale + log_student(distance, self.present[..., None] - 1), distance


class Conditional(NamedTuple):
    """The distribution of one cell in each of some rows. Arrays are (row, component)."""

    weights: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    def quantiles(self, shares: tuple[float, ...]) -> np.ndarray:
        """(row, share)"""
        places = (self.centres[..., None] + self.spreads[..., None] * _POINTS).reshape(len(self.weights), -1)
        each, order = np.arange(len(places))[:, None], places.argsort(axis=1)
        below = (self.weights[each, order // len(_POINTS)] / len(_POINTS)).cumsum(axis=1).round(9)
        return places[each, order[each, (below[:, None] < np.array(shares)[:, None]).sum(axis=-1)]]

    def chance(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """(row, stretch): the chance that the cell lies in each of some stretches."""
        deviations = (np.stack([low, high])[..., None] - self.centres[:, None]) / self.spreads[:, None]
        below_low, below_high = (stdtr(CONDITIONAL_FREEDOM, deviations) * self.weights[:, None]).sum(axis=-1)
        return below_high - below_low


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray  # (component,)
    means: np.ndarray  # (component, cell)
    covariances: np.ndarray  # (component, cell, cell)

    def residuals(self, points: np.ndarray) -> Residuals:
        """Gaps are integrated out one at a time, each by a step of Cholesky's method on the precision matrix."""
        gaps = np.isnan(points)
        counts = gaps.sum(axis=1)
        order = np.argsort(-counts, kind="stable")  # The rows that still have a gap are then always the first ones.
        offsets = np.where(gaps[order, None], 0.0, points[order, None] - self.means)
        gradient = np.empty_like(offsets)
        np.matmul(offsets.transpose(1, 0, 2), self.precisions, out=gradient.transpose(1, 0, 2))
        distance = np.einsum("rkc,rkc->rk", gradient, offsets)
        precision = np.tile(np.diagonal(self.precisions, axis1=1, axis2=2), (len(points), 1, 1))
        log_scale = np.tile(self.log_scales, (len(points), 1))

        places = np.argsort(~gaps[order], axis=1, kind="stable")
        steps: list[np.ndarray] = []
        for turn in range(counts.max(initial=0)):
            count = np.count_nonzero(counts > turn)
            rows, cell = np.arange(count), places[:count, turn]
            step = self.precisions.transpose(1, 0, 2)[cell]
            for earlier in steps:
                step -= earlier[:count] * earlier[rows, :, cell][..., None]
            root = np.sqrt(step[rows, :, cell])
            step /= root[..., None]
            residual = gradient[rows, :, cell] / root
            distance[:count] -= residual**2
            gradient[:count] -= residual[..., None] * step
            precision[:count] -= step**2
            log_scale[:count] -= np.log(root)
            steps.append(step)

        back = np.argsort(order)
        present = points.shape[1] - counts[:, None]
        precision = np.where(gaps[:, None], 1.0, np.maximum(precision[back], np.finfo(float).tiny))
        return Residuals(present, log_scale[back], np.maximum(distance[back], 0.0), gradient[back], precision)

    def given_rest(self, points: np.ndarray, cells: np.ndarray) -> Conditional:
        """The distribution of one cell of each row, given the row's other cells."""
        each, points = np.arange(len(points)), points.copy()
        points[each, cells] = 0.0
        found = self.residuals(points)
        parts = (*found.without_each_cell(), found.gradient, found.precision)
        logs, distance, gradient, precision = (part[each, :, cells] for part in parts)
        spread = np.sqrt((FREEDOM + distance) / (FREEDOM + found.present - 1) / precision)
        return Conditional(np.exp(logs - log_sum(logs)[:, None]), -gradient / precision, spread)

    def share_below(self, points: np.ndarray, cell: int) -> np.ndarray:
        """The distribution function of one cell, whatever the others are."""
        deviations = (points[:, None] - self.means[:, cell]) / np.sqrt(self.covariances[:, cell, cell])
        return stdtr(FREEDOM, deviations) @ self.weights

    def of(self, cells: slice) -> Mixture:
        """The marginal distribution of some cells."""
        return Mixture(self.weights, self.means[:, cells], self.covariances[:, cells, cells])

    @cached_property
    def precisions(self) -> np.ndarray:
        return np.linalg.inv(self.covariances)

    @cached_property
    def log_scales(self) -> np.ndarray:
        return np.log(self.weights) - 0.5 * np.linalg.slogdet(self.covariances)[1]


def log_student(distance: np.ndarray, cells: np.ndarray | int) -> np.ndarray:
    """The log density of the standard Student distribution over so many cells, at a squared distance."""
    constant = gammaln((FREEDOM + cells) / 2) - gammaln(FREEDOM / 2) - cells / 2 * np.log(FREEDOM * np.pi)
    return constant - (FREEDOM + cells) / 2 * np.log1p(distance / FREEDOM)


def log_sum(logs: np.ndarray) -> np.ndarray:
    """SciPy's `logsumexp` over the components, which takes ten times as long on arrays of one row."""
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
