"""The learned perturbation: what a cell would read, going by its own repeats in time and by its peers.

Everything is in standard units, where 0 is the baseline. A feature that neither repeats nor has peers stays there.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import binary_opening
from scipy.signal import fftconvolve, find_peaks

MOST_SERIES, MOST_STEPS = 64, 20_000  # Rhythms are learned from this many series, and peers from this many steps.
LEAST_CYCLES = 3  # A series must hold this many cycles to show a rhythm.
REPEATS_A_SIDE = 3  # Enough to outvote one odd repeat, and few enough to follow a period that is not a whole number.
LEAST_ECHO = 0.1  # A lower peak of the autocorrelation is not worth testing.
LEAST_LIKENESS = 0.6  # The correlation between a series and the median of its repeats that counts as a rhythm.
RHYTHMIC_SHARE = 0.8  # A rhythm that only some of the training series have may be what tells their class.
MOST_UNEXPLAINED = 0.3  # Peers are trusted if they leave at most this share of a feature's variance.
STEPS_A_PEER = 20  # With fewer distinct steps for each feature, peers would seem to explain it by chance.
RIDGE = 1e-3  # Keeps the covariance of identical sensors invertible.
TRUSTED_SHARE, TRIMMINGS = 0.75, 4  # The Gaussian is fitted again to its likeliest steps, which leaves faults out.
OUTLIER = 3.0  # In deviations of what the peers leave unexplained.
MOST_OUTLIERS = 3  # At one step.
STUCK_STEPS, MOST_STUCK = 4, 0.25  # So many repeats of a reading mean a stuck sensor, if it is seldom so still.


@dataclass(frozen=True)
class Patterns:
    """What the training series have in common, as plain arrays.

    `periods` has each feature's period in steps, or 0. `has_peers` marks the features that the others predict, under
    the Gaussian with this `mean` and `precision`. `is_lively` marks those that seldom stand still.
    """

    periods: np.ndarray
    has_peers: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    is_lively: np.ndarray

    @classmethod
    def learn(cls, series: Sequence[np.ndarray]) -> Patterns:
        """Learn from arrays of (time, feature), which may differ in length."""
        sample, cells = _thinned(series, MOST_SERIES), np.concatenate(series)
        features = cells.shape[1]
        periods = np.array([_period([one[:, feature] for one in sample]) for feature in range(features)])
        distinct = np.unique(_thinned(cells, MOST_STEPS), axis=0)  # An idle machine repeats one step over and over.
        mean, variance, precision = _trimmed_gaussian(distinct)
        is_predicted = 1 / precision.diagonal() < MOST_UNEXPLAINED * variance
        has_peers = is_predicted & (len(distinct) >= STEPS_A_PEER * features)
        is_lively = _stands_still(np.concatenate(sample)[None])[0].mean(axis=0) < MOST_STUCK
        return cls(periods, has_peers, mean, precision, is_lively)

    def from_repeats(self, x: np.ndarray) -> np.ndarray:
        """For (series, time, feature): the median of each cell's repeats."""
        expected = np.zeros_like(x)
        for feature in np.flatnonzero(self.periods):
            expected[..., feature] = _median_of_repeats(x[..., feature], self.periods[feature])
        return expected

    def from_peers(self, x: np.ndarray) -> np.ndarray:
        """`from_repeats`, but a feature that has peers takes its conditional mean given them."""
        readings, is_stuck = x, _stands_still(x) & self.is_lively & self.has_peers
        # One faulty sensor would spoil what is expected of its healthy peers, so the worst are set right first.
        for _ in range(MOST_OUTLIERS):
            surprise = self._surprise(readings)
            size = np.where(is_stuck, np.inf, np.abs(surprise) * np.sqrt(self.precision.diagonal()) * self.has_peers)
            is_worst = np.arange(x.shape[-1]) == size.argmax(axis=-1, keepdims=True)
            readings, is_stuck = readings - surprise * (is_worst & (size > OUTLIER)), is_stuck & ~is_worst
        return np.where(self.has_peers, readings - self._surprise(readings), self.from_repeats(x))

    def _surprise(self, x: np.ndarray) -> np.ndarray:
        """Each cell less its conditional mean given the other features at that step."""
        return (x - self.mean) @ self.precision / self.precision.diagonal()


def _thinned(items: Any, most: int) -> Any:
    return items[:: math.ceil(len(items) / most)]


def _trimmed_gaussian(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variances and the precision of the likeliest steps."""
    trusted = cells
    for _ in range(1 + TRIMMINGS):
        mean, covariance = trusted.mean(axis=0), np.atleast_2d(np.cov(trusted, rowvar=False, bias=True))
        variance = covariance.diagonal()
        precision = np.linalg.inv(covariance + RIDGE * np.diag(np.where(variance > 0, variance, 1)))
        distance = ((cells - mean) @ precision * (cells - mean)).sum(axis=1)
        trusted = cells[distance <= np.quantile(distance, TRUSTED_SHARE)]
    return mean, variance, precision


def _stands_still(x: np.ndarray) -> np.ndarray:
    """Which cells of (series, time, feature) lie in a long run of one reading."""
    repeats = binary_opening(np.diff(x, axis=1, prepend=np.nan) == 0, np.ones((1, STUCK_STEPS, 1)))
    return repeats | np.roll(repeats, -1, axis=1)  # The run's first reading repeats none.


def _period(series: Sequence[np.ndarray]) -> int:
    """The period that nearly all of these series of one feature share, or 0."""
    longest = int(np.median([len(one) for one in series])) // LEAST_CYCLES
    centred = [one - one.mean() for one in series]
    echoes = np.zeros(longest + 2)
    for one in centred:
        echo = fftconvolve(one, one[::-1])[len(one) - 1 :][: len(echoes)]
        echoes[: len(echo)] += echo / (echo[0] or 1)
    peaks, _ = find_peaks(echoes / len(series), height=LEAST_ECHO)
    if not len(peaks):
        return 0
    period = int(peaks[echoes[peaks].argmax()])
    rhythmic = [_likeness(one, _median_of_repeats(one, period)) > LEAST_LIKENESS for one in centred]
    return period if np.mean(rhythmic) >= RHYTHMIC_SHARE else 0


def _median_of_repeats(x: np.ndarray, period: int) -> np.ndarray:
    """Time is the last axis. A cell has no say in its own median; one without repeats gets 0."""
    steps = x.shape[-1]
    cycles = np.delete(np.arange(-REPEATS_A_SIDE, REPEATS_A_SIDE + 1), REPEATS_A_SIDE)
    where = np.arange(steps)[:, None] + period * cycles
    repeats = np.where((where >= 0) & (where < steps), x[..., where.clip(0, steps - 1)], np.nan)
    return np.ma.median(np.ma.masked_invalid(repeats), axis=-1).filled(0)


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
