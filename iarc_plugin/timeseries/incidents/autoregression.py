"""Learning the dynamics: for each sensor, the few earlier readings that predict it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iarc_plugin.laws.discovery.selection import forward_selection
from iarc_plugin.laws.laws import Law
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.seasons import FOLDS, folds_of

MOST_ROWS = 20_000  # More rows hardly change the weights.
MOST_TERMS = 16  # In one equation.
LEAST_CHI_SQUARED = 25  # Among a thousand useless terms, one reaches this once in two thousand fits.
LEAST_SHARE = 0.004  # Of the variance that is left. In a long log even a negligible term is significant.
INSTANT_SLACK = 1.25  # A stated law acts within one step if no lagged equation is this much more precise.


@dataclass(frozen=True)
class Knowledge:
    """What is known of the links between sensors beforehand. Each matrix is (effect, cause)."""

    stated: np.ndarray
    forbidden: np.ndarray
    lags: Mapping[tuple[int, int], int]  # by (effect, cause)
    rank: np.ndarray  # Within one step, a sensor can depend only on those of a lower rank.
    laws: Sequence[Law]  # fitted within one step
    learn: bool  # whether a link within one step counts as a law although nobody stated it


class Autoregression:
    """Stepwise least squares on standardised values without gaps. A term is a column: one sensor at one lag.

    Terms are chosen among the departures from the present level, or any two sensors that wander would seem linked.
    """

    def __init__(self, values: np.ndarray, context: Context, order: int, knowledge: Knowledge) -> None:
        self.order, self.knowledge, self.baseline = order, knowledge, context.baseline
        sensors, totals = values.shape[1], context.baseline.kinds.totals
        steps = np.flatnonzero(clock.history(context.ticks, order) == order)
        steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_ROWS)).astype(int)]
        moves = context.departures(values) + context.level
        # Beyond the longest lag, the means of a few older blocks of that length count as further lags.
        means = pd.DataFrame(moves).rolling(order + 1, min_periods=1).mean().to_numpy()
        older = means[np.maximum(steps[:, None] - (order + 1) * np.arange(1, 5), 0)]
        self.rows = np.hstack([moves[steps[:, None] - np.arange(order + 1)], older])
        self.level, self.folds = context.level[steps], folds_of(len(values))[steps]
        self.lag, self.sensor = np.divmod(np.arange(self.rows[0].size), sensors)
        self.needs = self.lag + np.isin(self.sensor, totals)  # The steps of history that a term needs.
        # A little noise on every term leaves room for rounding, and keeps trifles out of the equations.
        self.ridge = np.maximum(0.1 * self.baseline.tolerance / self.baseline.scale, 0.003)[self.sensor] ** 2
        self.least_gain = max(LEAST_CHI_SQUARED / len(steps), LEAST_SHARE)
        self.moments = _Moments((self.rows - self.level[:, None]).reshape(len(steps), -1), self.ridge)
        lengths = np.sqrt(self.moments.covariance.diagonal())
        self.gram = self.moments.covariance / np.outer(lengths, lengths)
        self.columns = np.linalg.cholesky(self.gram).T  # Least squares on these is that on all the rows.
        self.terms, self.instant = [self._terms(effect) for effect in range(sensors)], []
        readings = context.values(values)[steps]
        for law in knowledge.laws:
            if law.categorical or np.isin([law.effect, *law.causes], totals).any():
                continue
            errors = (readings[:, law.effect] - law.expect(readings)) / self.baseline.scale[law.effect]
            error = np.sqrt(np.mean(np.where(np.isfinite(errors), errors, 0) ** 2))
            is_lagged = any((law.effect, cause) in knowledge.lags for cause in law.causes)
            if law.exact or (
                error <= INSTANT_SLACK * self._noise(law.effect, self.terms[law.effect]) and not is_lagged
            ):
                self.instant.append(law)
                self.terms[law.effect] = list(law.causes)

    def dynamics(self, without_fold: int = FOLDS) -> Dynamics:
        """The equations, with weights from the rows of all folds but one."""
        order, sensors, knowledge = self.order, len(self.terms), self.knowledge
        used = np.unique(np.concatenate([np.arange(sensors), *self.terms])).astype(int)
        kept = (self.folds != without_fold) | (np.ptp(self.folds) == 0)
        rows, level = self.rows[:, self.lag[used], self.sensor[used]][kept], self.level[:, self.sensor[used]][kept]
        fixed, floating = (_Moments(cells, self.ridge[used]) for cells in (rows, rows - level))
        weights, level_weights = (
            np.zeros((order + 1, order + 1, sensors, sensors)),
            np.zeros((order + 1, sensors, sensors)),
        )
        intercepts, noise = np.zeros((2, order + 1, sensors))
        follows_level = self.baseline.wanders & ~np.isin(np.arange(sensors), [law.effect for law in self.instant])
        for history, effect in np.ndindex(order + 1, sensors):
            terms = np.array([term for term in self.terms[effect] if self.needs[term] <= history], dtype=int)
            fit = fixed.solve(effect, used.searchsorted(terms))
            if follows_level[effect]:
                # A sensor that wanders only because its causes do needs no level of its own.
                other = floating.solve(effect, used.searchsorted(terms))
                if other[2] < 0.99 * fit[2] or (self.sensor[terms] == effect).all():
                    fit, level_weights[history, effect, effect] = other, 1
                    np.subtract.at(level_weights[history, effect], self.sensor[terms], fit[0])
            weights[history, self.lag[terms], effect, self.sensor[terms]] = fit[0]
            intercepts[history, effect], noise[history, effect] = fit[1:]
        for j in self.baseline.kinds.totals.tolist():  # From an equation for the rise to one for the total.
            weights[:, 1:, j, j] -= weights[:, :-1, j, j].copy()
            weights[1:, 1:2, j, j] += 1
            noise[0, j] = np.inf
        learned = (weights[-1, 0 if knowledge.learn else 1 :] != 0).any(axis=0) & ~knowledge.stated.T
        drives = (learned & ~knowledge.forbidden | knowledge.stated) & ~np.eye(sensors, dtype=bool)
        return Dynamics(
            self.baseline.scale, weights, level_weights, intercepts, noise, drives, knowledge.stated, self.instant
        )

    def _terms(self, effect: int) -> list[int]:
        """The sensor's own past first, as the simpler explanation; then its stated causes; then any that help."""
        lag, sensor, knowledge, totals = self.lag, self.sensor, self.knowledge, self.baseline.kinds.totals
        rank = knowledge.rank + len(knowledge.rank) * np.isin(np.arange(len(knowledge.rank)), totals)
        allowed = ((lag > 0) | (rank[sensor] < rank[effect])) & (self.needs <= self.order)
        allowed &= (sensor == effect) | ~np.isin(sensor, totals)
        own, required = self._select(effect, allowed & (sensor == effect), [], self.least_gain), []
        for cause in np.setdiff1d(np.flatnonzero(knowledge.stated[effect]), totals).tolist():
            lags = lag == knowledge.lags[effect, cause] if (effect, cause) in knowledge.lags else allowed
            # A stated law acts at once, unless a lag is clearly better.
            options = np.flatnonzero(lags & (sensor == cause)).tolist()
            costs = [
                np.log(self._noise(effect, [*own, term])) + self.least_gain / 2 * (lag[term] > 0) for term in options
            ]
            required += [options[np.argmin(costs)]] if options else []
        terms, older = required + own, np.flatnonzero((lag > self.order) & (sensor == effect)).tolist()
        # A follower remembers a slow cycle of its cause, and so seems to predict it. So does the cause's older past.
        allowed &= np.isin(sensor, sensor[self._select(effect, allowed, terms + older, 2 * self.least_gain)])
        terms = self._select(effect, allowed, terms, 2 * self.least_gain)
        while spare := [term for term in terms if term not in required]:  # Later terms may make earlier ones needless.
            without = [self._noise(effect, [other for other in terms if other != term]) for term in spare]
            if 2 * np.log(min(without) / self._noise(effect, terms)) >= self.least_gain:
                break
            terms.remove(spare[np.argmin(without)])
        return terms

    def _select(self, effect: int, allowed: np.ndarray, start: list[int], least_gain: float) -> list[int]:
        target, most = [effect], max(MOST_TERMS, len(start))
        allowed = allowed | np.isin(np.arange(len(allowed)), start)
        return list(
            dict.fromkeys(start + forward_selection(self.columns, self.gram, target, allowed, most, least_gain, start))
        )

    def _noise(self, effect: int, terms: list[int]) -> float:
        return self.moments.solve(effect, np.array(terms, dtype=int))[2]


class _Moments:
    def __init__(self, rows: np.ndarray, ridge: np.ndarray) -> None:
        self.mean = rows.mean(axis=0)
        centred = rows - self.mean
        self.covariance = centred.T @ centred / len(rows) + np.diag(ridge)

    def solve(self, effect: int, terms: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The terms' weights, the intercept, and the standard deviation of the noise."""
        weights = np.linalg.solve(self.covariance[terms[:, None], terms], self.covariance[terms, effect])
        variance = self.covariance[effect, effect] - weights @ self.covariance[terms, effect]
        return weights, self.mean[effect] - weights @ self.mean[terms], np.sqrt(variance)
