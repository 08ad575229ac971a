"""Learning the dynamics: for each sensor, the few earlier readings that predict it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iarc_plugin.laws.laws import Law
from iarc_plugin.timeseries.incidents.dynamics import Dynamics

MOST_ROWS = 20_000  # More rows hardly change the weights.
MOST_TERMS = 16  # In one equation.
LEAST_CHI_SQUARED = 25  # Among a thousand useless terms, one reaches this once in two thousand fits.
LEAST_SHARE = 0.004  # Of the variance that is left. In a long log even a negligible term is significant.
OTHERS_HANDICAP = 0.5  # A sensor's own past is the simpler explanation, so another sensor must do twice as well.
LEAST_NOISE = 0.003  # In standard deviations, so that an exact relation leaves room for rounding.
INSTANT_SLACK = 1.25  # A stated law acts within one step if no lagged equation is this much more precise.
OLDER_BLOCKS = 4  # Beyond the longest lag, a sensor's past is summed up in so many blocks of that length.
RIDGE = 1e-8


@dataclass(frozen=True)
class Knowledge:
    """What is known of the links between sensors beforehand. Each matrix is (effect, cause)."""

    stated: np.ndarray
    forbidden: np.ndarray
    lags: Mapping[tuple[int, int], int]  # by (effect, cause)
    rank: np.ndarray  # Within one step, a sensor can depend only on those of a lower rank.
    laws: Sequence[Law]  # fitted within one step
    learn: bool  # whether a link within one step counts as a law although nobody stated it


def fit_dynamics(
    series: list[np.ndarray], centre: np.ndarray, scale: np.ndarray, order: int, knowledge: Knowledge
) -> Dynamics:
    """Fit to evenly spaced series without gaps, of which at least one is longer than `order`."""
    sensors = len(centre)
    rows, older = _lagged_rows(series, order)
    regression = _Regression((rows - centre) / scale, (older - centre) / scale)
    laws = {law.effect: law for law in knowledge.laws if not law.categorical}
    weights, noise = np.zeros((order + 1, sensors, (order + 1) * sensors)), np.zeros((order + 1, sensors))
    instant = []
    for effect in range(sensors):
        equations = _equations(regression, effect, knowledge)
        if law := laws.get(effect):
            errors = (rows[:, 0, effect] - law.expect(rows[:, 0])) / scale[effect]
            error = np.sqrt(np.mean(np.where(np.isfinite(errors), errors, 0) ** 2))
            is_lagged = any((effect, cause) in knowledge.lags for cause in law.causes)
            if law.exact or (error <= INSTANT_SLACK * regression.solve(effect, equations[-1])[1] and not is_lagged):
                instant.append(law)
                equations = [list(law.causes)] * (order + 1)
        for history, terms in enumerate(equations):
            weights[history, effect, terms], noise[history, effect] = regression.solve(effect, terms)
    by_lag = weights.reshape(order + 1, sensors, order + 1, sensors).swapaxes(1, 2)
    learned = (by_lag[-1, 0 if knowledge.learn else 1 :] != 0).any(axis=0) & ~knowledge.stated.T
    drives = (learned & ~knowledge.forbidden | knowledge.stated) & ~np.eye(sensors, dtype=bool)
    return Dynamics(centre, scale, by_lag, noise, drives, knowledge.stated, instant)


def _lagged_rows(series: list[np.ndarray], order: int) -> tuple[np.ndarray, np.ndarray]:
    """Steps from all over the series with those before them, (row, lag, sensor); and the means of older blocks."""
    has_history = np.concatenate([np.arange(len(values)) >= order for values in series])
    steps = np.flatnonzero(has_history)
    if len(steps) > MOST_ROWS:
        steps = np.sort(np.random.default_rng(0).choice(steps, MOST_ROWS, replace=False))
    values, length = np.concatenate(series), order + 1
    block_ends = np.maximum(steps[:, None] - length * np.arange(1, OLDER_BLOCKS + 1), 0)
    means = pd.DataFrame(values).rolling(length, min_periods=1).mean().to_numpy()
    return values[steps[:, None] - np.arange(length)], means[block_ends]


def _equations(regression: _Regression, effect: int, knowledge: Knowledge) -> list[list[int]]:
    """The terms of one sensor's equation, for each amount of history."""
    lag, sensor, order = regression.lag, regression.sensor, regression.order
    allowed = (lag <= order) & ((lag > 0) | (knowledge.rank[sensor] < knowledge.rank[effect]))
    own_past = regression.select(effect, allowed & (sensor == effect), [])
    gains, required = regression.gains(effect, own_past), []
    gains += regression.least_gain * (lag == 0)  # A stated law acts at once, unless a lag is clearly better.
    for cause in np.flatnonzero(knowledge.stated[effect]).tolist():
        lags = lag == knowledge.lags[effect, cause] if (effect, cause) in knowledge.lags else allowed
        required.append(int(np.where(lags & (sensor == cause), gains, -1).argmax()))
    # A follower remembers a slow cycle of its cause, and so seems to predict it. The cause's older past does as well.
    older = np.flatnonzero((lag > order) & (sensor == effect)).tolist()
    allowed &= np.isin(sensor, sensor[regression.select(effect, allowed, required + older)])
    return [
        regression.select(effect, allowed & (lag <= history), [term for term in required if lag[term] <= history])
        for history in range(order + 1)
    ]


class _Regression:
    """Stepwise least squares on the moments of the lagged rows. A term is a column: one sensor at one lag.

    The `older` blocks come as further lags, beyond the `order`.
    """

    def __init__(self, recent: np.ndarray, older: np.ndarray) -> None:
        self.order, sensors = recent.shape[1] - 1, recent.shape[2]
        rows = np.hstack([recent, older]).reshape(len(recent), -1)
        self.lag, self.sensor = np.divmod(np.arange(rows.shape[1]), sensors)
        self.moments = rows.T @ rows / len(rows) + RIDGE * np.eye(rows.shape[1])
        self.least_gain = max(LEAST_CHI_SQUARED / len(rows), LEAST_SHARE)

    def solve(self, effect: int, terms: list[int]) -> tuple[np.ndarray, float]:
        """The terms' weights, and the standard deviation of the noise."""
        weights = np.linalg.solve(self.moments[np.ix_(terms, terms)], self.moments[terms, effect])
        variance = self.moments[effect, effect] - weights @ self.moments[terms, effect]
        return weights, np.sqrt(max(variance, LEAST_NOISE**2))

    def gains(self, effect: int, terms: list[int]) -> np.ndarray:
        """By how much each further term would lower the logarithm of the noise's variance."""
        known = self.moments[terms]
        weights = np.linalg.solve(known[:, terms], known)
        variances = np.maximum(self.moments.diagonal() - (known * weights).sum(axis=0), LEAST_NOISE**2)
        covariances = self.moments[effect] - known[:, effect] @ weights
        return np.log(variances[effect] / np.maximum(variances[effect] - covariances**2 / variances, LEAST_NOISE**2))

    def select(self, effect: int, allowed: np.ndarray, required: list[int]) -> list[int]:
        """Add the best term for as long as it is worth it, then drop those that later ones made needless."""
        terms, worth = list(required), np.where(self.sensor == effect, 1, OTHERS_HANDICAP)
        while len(terms) < MOST_TERMS:
            gains = self.gains(effect, terms) * worth * allowed
            if gains.max() < self.least_gain:
                break
            terms.append(int(gains.argmax()))
        while len(terms) > len(required):
            weights, noise = self.solve(effect, terms)
            uncertainty = np.linalg.inv(self.moments[np.ix_(terms, terms)]).diagonal()
            losses = (np.log1p(weights**2 / uncertainty / noise**2) * worth[terms])[len(required) :]
            if losses.min() >= self.least_gain:
                break
            del terms[len(required) + losses.argmin()]
        return terms
