"""What `fit` learns about the system that the series come from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

import networkx as nx
import numpy as np
import pandas as pd

from iarc_plugin.laws import CausalModel, Laws, fit_laws
from iarc_plugin.laws.laws import Law
from iarc_plugin.laws.numeric import NumericLaw
from iarc_plugin.tables import Constraints, Limits, Normal, Table, spans
from iarc_plugin.tables.screening import sentinels, stragglers
from iarc_plugin.tables.table import MOST_SENTINELS
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.autoregression import Knowledge, fit_dynamics
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.gaps import filled
from iarc_plugin.timeseries.inputs import bridged
from iarc_plugin.timeseries.panel import Panel

MOST_SENSORS = 500
MOST_COLUMNS = 3_000  # Sensors times lags. The regression's moments grow with the square of this.
LOST_WHILE_STILL = 3  # A reading has kept its value if it is the same after so many missing steps.
LEAST_STILL = 6  # A reading counts as stuck after this many steps at the least,
STILL_HEADROOM = 2  # and after so many times its longest rest in training.

USUAL_SHARE, JUMP_HEADROOM = 0.998, 1.5
MOST_STEPS = 5_000  # Of the training series, in which the usual jumps are measured.

Lags = Mapping[tuple[Hashable, Hashable], int]


@dataclass(frozen=True, eq=False)
class Plant:
    """Normal operation. `train` holds the training series with their gaps filled."""

    features: pd.Index
    train: list[np.ndarray]
    ticks: list[np.ndarray]  # the step of each of their rows
    pace: float | None  # seconds a step
    normal: Normal
    limits: Limits
    laws: Laws  # those that act within one step
    dynamics: Dynamics
    longest_still: np.ndarray  # for each sensor, the most steps for which it may keep one value
    longest_gap: np.ndarray
    usual_gain: np.ndarray  # the nats that a fault would gain from the jumps that the sensor makes anyway

    @classmethod
    def fit(
        cls,
        panel: Panel,
        causal_model: CausalModel | None,
        lags: Lags,
        max_lag: int,
        constraints: list[Constraints | None],
        seed: int,
    ) -> Plant:
        if len(panel.features) > MOST_SENSORS:
            raise ValueError(f"The series have {len(panel.features):,} sensors; the limit is {MOST_SENSORS}")
        panel = _without_placeholders(panel)
        rows = np.concatenate(panel.values)
        if silent := panel.features[np.isnan(rows).all(axis=0)].tolist():
            raise ValueError(f"The sensors {silent} have no reading in the training series; drop them")
        table = Table(pd.DataFrame(rows.astype(panel.dtype), columns=panel.features))
        normal, limits = Normal(table, table.sample.values), Limits(table, *constraints)
        found = fit_laws(causal_model, normal, seed, limits.immutable)
        laws = _firm(found, causal_model)
        knowledge = _knowledge(table, found.model, laws, lags, getattr(causal_model, "learn", causal_model is None))
        order = _order(panel, max_lag, max(knowledge.lags.values(), default=0))
        ticks = [clock.ticks(times) for times in panel.times]
        dynamics = _dynamics(panel.values, ticks, normal, order, knowledge)
        train = [filled(dynamics, values, steps) for values, steps in zip(panel.values, ticks, strict=True)]
        laws = replace(laws, mechanisms=[kept for law in laws.mechanisms if (kept := _within_a_step(law, dynamics))])
        still = np.maximum(STILL_HEADROOM * steps_still(rows).max(axis=0), LEAST_STILL)
        gaps = (spans.run_lengths(np.isnan(rows) * 1.0) * np.isnan(rows)).max(axis=0)
        return cls(
            panel.features,
            train,
            ticks,
            clock.usual_pace(panel.times),
            normal,
            limits,
            laws,
            dynamics,
            still,
            gaps,
            _usual_gain(dynamics, train, ticks),
        )

    def under(self, constraints: list[Constraints | None]) -> Plant:
        return replace(self, limits=Limits(self.normal.table, *constraints))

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


def _without_placeholders(panel: Panel) -> Panel:
    """The series with a gap for each reading that stands for "unknown": a usual code, or one wild value."""
    rows = np.concatenate(panel.values)
    for column in rows.T:
        unknown = sentinels(column)
        column[unknown & (unknown.mean() <= MOST_SENTINELS)] = np.nan
        if len(np.unique(column[wild := stragglers(column)])) == 1:
            column[wild] = np.nan
    return replace(panel, values=np.split(rows, np.cumsum([len(values) for values in panel.values])[:-1]))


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


def _dynamics(
    series: list[np.ndarray], ticks: list[np.ndarray], normal: Normal, order: int, knowledge: Knowledge
) -> Dynamics:
    """Fit with lines across the gaps; if there are any, fit again with the values that the first fit expects there."""
    grids = []
    for values, steps in zip(series, ticks, strict=True):
        places, history = clock.even_grid(steps, order)
        grid = np.full((len(history), values.shape[1]), np.nan)
        grid[places] = values
        grids += np.split(grid, np.flatnonzero(history == 0)[1:] if order else [])
    if max(map(len, grids)) <= order:  # The rows come in short bursts, so only their sequence can be used.
        grids = series
    centre = np.nanmean(np.concatenate(series), axis=0)
    dynamics = fit_dynamics([bridged(grid, centre) for grid in grids], centre, normal.scale, order, knowledge)
    if not any(np.isnan(grid).any() for grid in grids):
        return dynamics
    grids = [filled(dynamics, grid, np.arange(len(grid))) for grid in grids]
    return fit_dynamics(grids, centre, normal.scale, order, knowledge)


def _usual_gain(dynamics: Dynamics, train: list[np.ndarray], ticks: list[np.ndarray]) -> np.ndarray:
    """A jump and the jump back each gain half the square of their residual."""
    history = np.concatenate([clock.unbroken(steps[None])[0] for steps in ticks])[:MOST_STEPS].clip(max=dynamics.order)
    residuals = dynamics.residuals(np.concatenate(train)[:MOST_STEPS], dynamics.whitener(history))
    return JUMP_HEADROOM * np.quantile(residuals**2, USUAL_SHARE, axis=0)


def steps_still(readings: np.ndarray) -> np.ndarray:
    """For each cell of (step, sensor), how many steps the sensor has kept its value, across short gaps too."""
    frame = pd.DataFrame(readings)
    before, after = (fill(limit=LOST_WHILE_STILL).to_numpy() for fill in (frame.ffill, frame.bfill))
    return spans.run_lengths(np.where(before == after, before, np.nan))
