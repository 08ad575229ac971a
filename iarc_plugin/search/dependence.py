"""Partial dependence: the model's mean output as one feature is set to each of some values, and its effects follow."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.models import Goal, Scorer, has_output
from iarc_plugin.models.goals import Interval
from iarc_plugin.models.quiet import quietly
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.query import Aim, Query
from iarc_plugin.search.settings import WORKING_CELLS
from iarc_plugin.search.space import Space
from iarc_plugin.search.trends import Trends
from iarc_plugin.tables import Limits, Normal

QUANTILES = np.linspace(0.05, 0.95, 10)
MOST_CATEGORIES = 50
MOST_ROWS, LEAST_ROWS, MOST_SCORED = 200, 12, 20_000
CLEAR = 3.0  # standard errors of the mean slope
BORNE_OUT = 0.5  # The slope of the scores on a curve is 1 if its feature is independent of the others.
TURNING = 0.5  # A curve turns if it falls back by this share of its rise.


class Dependence:
    """The model's outputs for some training rows at each setting of each feature. They serve every goal."""

    def __init__(self, scorer: Scorer, normal: Normal, laws: Laws, limits: Limits, seed: int) -> None:
        self._scorer, self._normal, self._dummies = scorer, normal, limits.dummies
        self._features, self._values = np.array(list(self._settings())).reshape(-1, 2).T
        is_slow = scorer.batch_dependent and scorer.shortcut is None
        count = LEAST_ROWS if is_slow else np.clip(MOST_SCORED // max(len(self._values), 1), LEAST_ROWS, MOST_ROWS)
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(has_output(scorer.sample_outputs)))[:count]
        rows, free = scorer.table.sample.take(chosen), Limits(scorer.table)
        free.one_hot, free.at_most_one = limits.one_hot, limits.at_most_one
        query = Query(rows, scorer.sample_outputs[chosen], Aim(scorer, Goal(), None), free, 1)
        nothing = np.zeros(rows.values.shape, dtype=bool)
        blocks = np.array_split(np.arange(len(self._values)), 1 + len(self._values) * nothing.size // WORKING_CELLS)
        with np.errstate(all="ignore"), quietly():
            space = Space(query, rows.values, Bounds.of(query, rows.values, normal, nothing, nothing), laws, normal)
            self._outputs = np.concatenate([self._scored(space, block) for block in blocks], axis=1)

    def trends(self, goal: Goal, upwards: bool) -> Trends:
        """For a class to become likelier, or for a prediction to rise or fall."""
        table, sign = self._normal.table, 1 if upwards else -1
        scores, width = sign * goal.score(self._outputs), len(table.features)
        turn, way, slopes, heights = np.full(width, np.nan), np.ones(width), np.zeros((len(scores), width)), {}
        own_scores, typical = sign * goal.score(self._scorer.sample_outputs), np.ones(width, dtype=bool)
        for j in np.unique(self._features).astype(int).tolist():
            values, curves = self._values[self._features == j], scores[:, self._features == j]
            curves = np.nan_to_num(curves - curves[:, :1])  # A row that the model fails on says nothing.
            mean = curves.mean(axis=0)
            if table.categorical[j]:
                heights[j] = np.full(int(table.high[j]) + 1, np.nan)
                heights[j][values.astype(int)] = mean
                slopes[:, j] = curves[:, mean.argmax()] - curves[:, mean.argmin()]
            else:
                turn[j], way[j], weights = _shape(values, mean)
                slopes[:, j] = curves @ weights
                typical[j] = _is_borne_out(np.interp(table.sample.values[:, j], values, mean), own_scores)
        slope = slopes.mean(axis=0)
        clear = np.abs(slope) * np.sqrt(len(slopes)) > CLEAR * slopes.std(axis=0)
        typical &= ~np.isfinite(turn)
        for group in self._dummies:
            clear[group], typical[group] = clear[group].any(), True
        return Trends(turn, way, heights, [(group, slope[group]) for group in self._dummies], clear, typical)

    def _settings(self) -> Iterator[tuple[int, float]]:
        normal, table = self._normal, self._normal.table
        for j in range(len(table.features)):
            cells = normal.values[:, j][np.isfinite(normal.values[:, j])]
            if table.categorical[j]:
                values = np.array(list(normal.shares[j])[:MOST_CATEGORIES])
            elif not len(cells) or len(values := np.unique(np.quantile(cells, QUANTILES, method="nearest"))) < 2:
                values = np.array([table.low[j], table.high[j]])
            yield from ((j, value) for value in values)

    def _scored(self, space: Space, block: np.ndarray) -> np.ndarray:
        """(row, setting, ...): the outputs at some of the settings."""
        features, rows = self._features[block].astype(int), space.query.rows
        settings = np.where(features[:, None] == np.arange(rows.values.shape[1]), self._values[block, None], np.nan)
        for group in self._dummies:
            settings[np.ix_(np.isin(features, group), group)] = np.nan_to_num(
                settings[np.isin(features, group)][:, group]
            )
        values = space.decode(np.nan_to_num(settings - space.start)).values
        owner = np.arange(len(rows)).repeat(len(block))
        outputs = self._scorer.quick_outputs(rows, values.reshape(len(owner), -1), owner)
        return outputs.reshape(len(rows), len(block), *outputs.shape[1:])


def wants_more(goal: Goal, outputs: np.ndarray) -> np.ndarray:
    """Which rows need a higher score."""
    return outputs < goal.low / 2 + goal.high / 2 if isinstance(goal, Interval) else np.ones(len(outputs), dtype=bool)


def _is_borne_out(heights: np.ndarray, scores: np.ndarray) -> bool:
    """Whether rows that stand higher on a feature's curve really score higher. If not, it only offsets another."""
    known = np.isfinite(heights + scores)
    heights = heights[known] - heights[known].mean()
    return bool(heights @ scores[known] >= BORNE_OUT * heights @ heights)


def _shape(values: np.ndarray, curve: np.ndarray) -> tuple[float, int, np.ndarray]:
    """A curve's `turn` and `way`, and the weights on its points that measure how marked that shape is."""
    for way in (1, -1):
        top = int((way * curve).argmax())
        if (way * (curve[top] - curve[[0, -1]])).min() > TURNING * np.ptp(curve):
            weights = -np.abs(np.arange(len(curve)) - top)
            return values[top], way, weights - weights.mean()
    weights = np.linspace(-1, 1, len(curve))
    slope = curve @ weights
    return np.copysign(np.inf, slope) if slope else np.nan, 1, weights
