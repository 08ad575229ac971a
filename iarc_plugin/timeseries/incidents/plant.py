"""What `fit` learns about the system that the series come from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import networkx as nx
import numpy as np
import pandas as pd

from iarc_plugin.laws import CausalModel, Laws, fit_laws
from iarc_plugin.laws.laws import Law
from iarc_plugin.laws.numeric import NumericLaw
from iarc_plugin.tables import Constraints, Grid, Limits, Normal, Table, spans
from iarc_plugin.tables.screening import is_placeholder, sentinels, stragglers
from iarc_plugin.tables.table import MOST_SENTINELS
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.autoregression import Autoregression, Knowledge
from iarc_plugin.timeseries.incidents.baseline import Baseline, Context, Series
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.evidence import lines_across
from iarc_plugin.timeseries.incidents.gaps import MANY_GAPS, filled
from iarc_plugin.timeseries.incidents.kinds import Kinds
from iarc_plugin.timeseries.incidents.seasons import folds_of
from iarc_plugin.timeseries.incidents.surprise import LEAST_STILL, Surprise, return_level
from iarc_plugin.timeseries.panel import Panel

MOST_SENSORS = 500
MOST_COLUMNS = 3_000  # Sensors times lags. The regression's moments grow with the square of this.

Lags = Mapping[tuple[Hashable, Hashable], int]


@dataclass(frozen=True, eq=False)
class Plant:
    """Normal operation. `train` holds the training series with their gaps filled."""

    features: pd.Index
    train: list[np.ndarray]
    normal: Normal
    limits: Limits
    laws: Laws  # those that act within one step
    baseline: Baseline
    dynamics: Dynamics
    held_out: tuple[np.ndarray, np.ndarray]  # the residuals and the departures, as (step, sensor)
    rests: list[np.ndarray]  # for each sensor, the lengths of its runs of one value
    gaps: list[np.ndarray]  # and of its gaps
    usual_gain: np.ndarray  # the nats that a fault would gain from the jumps that the sensor makes anyway

    @classmethod
    def fit(
        cls,
        panel: Panel,
        states: list[np.ndarray],
        is_dated: bool,
        causal_model: CausalModel | None,
        lags: Lags,
        max_lag: int,
        constraints: list[Constraints | None],
        seed: int,
    ) -> Plant:
        if len(panel.features) > MOST_SENSORS:
            raise ValueError(f"The series have {len(panel.features):,} sensors; the limit is {MOST_SENSORS}")
        rows, ends = np.concatenate(panel.values), np.cumsum([len(values) for values in panel.values])[:-1]
        if silent := panel.features[np.isnan(rows).all(axis=0)].tolist():
            raise ValueError(f"The sensors {silent} have no reading in the training series; drop them")
        gaps = [_lengths(np.isnan(column)) for column in rows.T]
        rows = np.apply_along_axis(_without_placeholders, 0, rows)
        table = Table(pd.DataFrame(rows.astype(panel.dtype), columns=panel.features))
        normal, limits = Normal(table, table.sample.values), Limits(table, *constraints)
        found = fit_laws(causal_model, normal, seed, limits.immutable)
        laws = _firm(found, causal_model)
        knowledge = _knowledge(table, found.model, laws, lags, getattr(causal_model, "learn", causal_model is None))
        order = _order(panel, max_lag, max(knowledge.lags.values(), default=0))

        series = list(map(Series, np.split(rows, ends), panel.times, states))
        kinds = Kinds.of([one.readings for one in series], has_lags=order > 0)
        counts = (np.concatenate(states).max(axis=0) + 1).tolist()
        baseline = Baseline(kinds, clock.usual_pace(panel.times), counts, order, is_dated)
        context = baseline.fit(series, table.grid.step)
        dynamics, values, residuals = _dynamics(context, order, knowledge)
        spread = baseline.fit_spreads(series, residuals)
        departures = np.where(context.missing, np.nan, context.departures(context.standardised(values)))

        laws = replace(laws, mechanisms=[kept for law in laws.mechanisms if (kept := _within_a_step(law, dynamics))])
        train, held_out = np.split(np.where(np.isnan(rows), values, rows), ends), (residuals / spread, departures)
        rests = [still[np.diff(still, append=0) <= 0] for still in steps_still(rows).T]
        # A jump and the jump back each gain half the square of their residual.
        usual_gain = 1.5 * np.quantile(np.nan_to_num(held_out[0]) ** 2, 0.998, axis=0)
        return cls(panel.features, train, normal, limits, laws, baseline, dynamics, held_out, rests, gaps, usual_gain)

    def context(self, series: Series, rate: float) -> Context:
        """The context of a log, in which a sensor is stuck by chance at this `rate` a step."""
        longest = np.array([max(self._longest(rests, rate), LEAST_STILL) for rests in self.rests], dtype=float)
        context, baseline = self.baseline.context(series), self.baseline
        # A sensor that hardly moves anyway may rest at its usual value.
        may_rest = (baseline.scale <= baseline.tolerance / 2) & (
            np.abs(series.readings - context.usual) <= baseline.tolerance
        )
        return replace(context, stillness=steps_still(series.readings) / longest * ~may_rest)

    def routine_gaps(self, rate: float) -> np.ndarray:
        """For each sensor, the longest gap that is no incident. One outage in training sets no routine."""
        lengths = []
        for gaps in self.gaps:
            is_quiet = gaps.sum() > 0.1 * len(self.held_out[0])
            lengths.append(gaps if is_quiet else np.r_[gaps[:-1], np.minimum(gaps[-1:], MANY_GAPS)])
        return np.array([self._longest(gaps, rate) for gaps in lengths])

    def surprise(self, rate: float) -> Surprise:
        return Surprise.fit(self.dynamics, *self.held_out, rate, self.baseline.tolerance)

    def bounds(self, grid: Grid, limits: Limits, recent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range of a repaired value: that of training, widened to the `recent` readings."""
        seen = np.vstack([self.normal.low, self.normal.high, recent])
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        high[self.baseline.kinds.totals] = np.finfo(np.float32).max
        return grid.inside(*np.clip([low, high], limits.low, limits.high))

    def _longest(self, lengths: np.ndarray, rate: float) -> float:
        expected = rate * len(self.held_out[0]) / len(self.features)
        return max(2 * lengths.max(initial=0), return_level(lengths, expected))

    @cached_property
    def extremes(self) -> np.ndarray:
        """Each sensor's lowest and highest departure in training, in standard deviations."""
        return np.quantile(np.nan_to_num(self.held_out[1]), [0, 1], axis=0)

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance of the departures. The ridge keeps that of a sensor at rest finite."""
        departures = np.nan_to_num(self.held_out[1])
        return np.linalg.inv(np.atleast_2d(np.cov(departures.T)) + 0.05 * np.eye(len(self.features)))

    def under(self, constraints: list[Constraints | None]) -> Plant:
        return replace(self, limits=Limits(self.normal.table, *constraints))

    def sensors(self) -> pd.DataFrame:
        """One line a sensor: what kind it was taken for, its longest season, and whether its level wanders."""
        kinds = np.full(len(self.features), "plain", dtype=object)
        kinds[self.baseline.kinds.totals], kinds[self.baseline.kinds.angles] = "total", "angle"
        columns = {
            "sensor": self.features,
            "kind": kinds,
            "season": self.baseline.season,
            "wanders": self.baseline.wanders,
        }
        return pd.DataFrame(columns | {"tolerance": self.baseline.tolerance})

    def lagged_laws(self) -> pd.DataFrame:
        """One line a link between two sensors, with its strongest lag and its weight in their own units."""
        dynamics = self.dynamics
        causes, effects = np.nonzero(dynamics.drives.T)
        weights = dynamics.weights[-1][:, effects, causes]
        return pd.DataFrame(
            {
                "cause": self.features[causes],
                "effect": self.features[effects],
                "lag": np.abs(weights).argmax(axis=0),
                "weight": weights.sum(axis=0) * dynamics.scale[effects] / dynamics.scale[causes],
                "learned": ~dynamics.stated[effects, causes],
            }
        )


def _without_placeholders(column: np.ndarray) -> np.ndarray:
    """The readings with a gap for each that stands for "unknown": a usual code, or one wild value."""
    unknown = sentinels(column) | is_placeholder(column) & (np.abs(column) > 100 * np.nanmedian(np.abs(column)) + 100)
    column = np.where(unknown & (unknown.mean() <= MOST_SENTINELS), np.nan, column)
    wild = stragglers(column)
    return np.where(wild & (len(np.unique(column[wild])) == 1), np.nan, column)


def _lengths(marked: np.ndarray) -> np.ndarray:
    return np.sort([spans.length(run) for run in spans.runs(marked)])


def _firm(laws: Laws, given: CausalModel | None) -> Laws:
    """The stated laws and the formulas. Other patterns among the rows ignore time, so the dynamics replace them."""
    model, as_stated = laws.model, {law.effect: law for law in laws.as_stated}
    mechanisms = [law if law.exact else as_stated.get(law.effect) for law in laws.mechanisms]
    patterns = [edge for edge in model.learned_edges if edge[1] not in model.formulas]
    stated = getattr(given, "orderings", [])
    orderings = [ordering for ordering in laws.orderings if ordering.expression.text in stated]
    firm = model.remove(patterns).replace(orderings=stated)
    return replace(laws, mechanisms=[law for law in mechanisms if law], orderings=orderings, model=firm)


def _within_a_step(law: Law, dynamics: Dynamics) -> Law | None:
    """What remains of a law that was fitted to single steps, now that the dynamics are known."""
    if law in dynamics.instant or not isinstance(law, NumericLaw):
        return law
    # An effect with a memory follows its causes through the dynamics, so the law only limits it.
    return replace(law, loose=True) if dynamics.weights[-1, 0, law.effect, law.causes].all() else None


def _knowledge(table: Table, found: CausalModel, laws: Laws, lags: Lags, learn: bool) -> Knowledge:
    sensors = len(table.features)
    if not isinstance(lags, Mapping) or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in lags):
        raise TypeError("lags maps (cause, effect) to a number of steps, as in {('valve', 'flow'): 3}")
    by_position: dict[tuple[int, int], int] = {}
    for (cause, effect), lag in lags.items():
        if not isinstance(lag, Integral) or lag < 1:
            raise ValueError(f"The lag of {cause!r} -> {effect!r} must be a whole number of steps from 1, not {lag!r}")
        by_position[table.position(effect), table.position(cause)] = int(lag)

    def matrix(edges: list[tuple[Hashable, Hashable]]) -> np.ndarray:
        marked = np.zeros((sensors, sensors), dtype=bool)
        for cause, effect in edges:
            marked[table.position(effect), table.position(cause)] = True
        return marked

    causes_first = nx.lexicographical_topological_sort(nx.DiGraph(matrix(list(found.graph.edges)).T))
    stated, forbidden = matrix([*laws.model.stated().graph.edges, *lags]), matrix(found.forbidden)
    return Knowledge(stated, forbidden, by_position, np.argsort(list(causes_first)), laws.mechanisms, learn)


def _order(panel: Panel, max_lag: int, stated: int) -> int:
    """The longest lag to try. It leaves at least half of the longest series to learn from."""
    possible = min(max(map(len, panel.values)) // 2, MOST_COLUMNS // len(panel.features) - 1)
    if stated > possible:
        raise ValueError(f"A stated lag is {stated} steps, but these training series allow {possible} at most")
    return min(max(max_lag, stated), possible)


def _dynamics(context: Context, order: int, knowledge: Knowledge) -> tuple[Dynamics, np.ndarray, np.ndarray]:
    """The dynamics, the readings with their gaps filled, and the held-out residuals.

    The first fit has lines across the gaps. If there are any, a second one has the values that the first expects there.
    """
    places = clock.even_grid(context.ticks, order)
    grid = context.on_grid(places)
    if clock.history(grid.ticks, order).max() < order:  # The rows come in short bursts, so only their sequence counts.
        grid = replace(grid, ticks=np.arange(len(grid.ticks)))
    values = grid.readings
    fit = Autoregression(lines_across(grid.standardised(values), grid.level), grid, order, knowledge)
    if grid.missing.any():
        values = filled(fit.dynamics(), values, grid)
        fit = Autoregression(grid.standardised(values), grid, order, knowledge)
    dynamics, residuals = fit.dynamics(), np.zeros_like(values)
    for fold in np.unique(folds := folds_of(len(values))).tolist():
        rows = spans.runs(folds == fold)[0]
        part = grid[around := spans.widened(rows, order, 0, len(values))]
        errors = fit.dynamics(fold).residuals(part.standardised(values[around]), part, clock.history(part.ticks, order))
        residuals[rows] = errors[rows.start - around.start :]
    residuals[grid.missing] = np.nan
    growth = np.fmax(np.sqrt(pd.DataFrame(residuals**2).mean().to_numpy()), 1)
    return replace(dynamics, noise=dynamics.noise * growth), values[places], residuals[places] / growth


def steps_still(readings: np.ndarray) -> np.ndarray:
    """For each cell of (step, sensor), how many steps the sensor has kept its value, across short gaps too."""
    frame = pd.DataFrame(readings)
    before, after = (fill(limit=LEAST_STILL // 2).to_numpy() for fill in (frame.ffill, frame.bfill))
    return spans.run_lengths(np.where(before == after, before, np.nan))
