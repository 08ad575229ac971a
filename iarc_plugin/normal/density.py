"""How likely any subset of a row's cells is, and what the others should be."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from iarc_plugin.normal.canonical import CanonicalVariates
from iarc_plugin.normal.categories import Categories
from iarc_plugin.normal.columns import Columns
from iarc_plugin.normal.learning import fit_mixture, with_segments, without_gaps
from iarc_plugin.normal.marginals import Marginals
from iarc_plugin.normal.mixture import Conditional, log_sum
from iarc_plugin.normal.scales import FURTHEST, Scales

MOST_ROWS = 5_000  # that the mixture is fitted to
TRIAL_ROWS, TRIAL_COMPONENTS = 1_000, 4  # of the quick fits that choose the scales
MOSTLY_COMPLETE = 0.8  # Where this share of the rows has no gap, the others are not needed.
VARIATE_NOISE = 0.01  # the variance that a canonical variate is given, as it takes only a few values
LIKELY_CHANCE = 0.2  # A single value with this chance is a better guess than the median.


class GivenRest(NamedTuple):
    """Each cell given the others of its row. Arrays are (row, feature)."""

    log_density: np.ndarray
    rival: np.ndarray  # the likeliest other label; NaN for a number
    log_rival: np.ndarray  # its log probability among the other labels


class Density:
    """A mixture over the numbers, a tree over the labels, and canonical variates from the second to the first.

    Rows are arrays over the table's features, with NaN for a cell that is missing or in doubt. The training `rows`
    are in random order. `segments` is as `find_segments` gives it, and `novel` as `Categories.fit` takes it.
    """

    def __init__(self, columns: Columns, rows: np.ndarray, segments: np.ndarray, novel: np.ndarray, seed: int) -> None:
        self.columns, self.components = columns, 1
        self.categories = Categories.fit(columns.codes(rows), [len(values) for values in columns.label_values], novel)
        self._ends = np.array([columns.least, columns.most])
        self._ends[:, columns.clocks.features] = [[-np.inf], [np.inf]]  # A clock goes round.
        if len(columns.numbers):
            values = columns.measured(rows)
            self.centre, self.spread = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
            self.grain = columns.resolution.grain[columns.numbers]
            self.marginals = Marginals(values, self.grain)
            self._fit_mixture(rows[:MOST_ROWS], segments[:MOST_ROWS], np.random.default_rng(seed))
            self._log_lifts = np.concatenate([self._lifts_of(j) for j in range(len(columns.numbers))])

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        """The density of eq. 4-7, of each row's cells that are not gaps."""
        levels, count = self.levels(rows), len(self.columns.numbers)
        total = self.categories.log_chance(levels)
        if count:
            values = self.numbers(rows)
            points = self._points(values, levels)
            total += self.mixture.residuals(points).log_density() + self._log_corrections(values).sum(axis=1)
            if points.shape[1] > count:  # The tree has accounted for the variates already.
                total -= self._variate_mixture.residuals(points[:, count:]).log_density()
        return total

    def given_rest(self, rows: np.ndarray) -> GivenRest:
        logs, rivals, log_rivals = np.zeros(rows.shape), np.full(rows.shape, np.nan), np.zeros(rows.shape)
        columns, levels, each = self.columns, self.levels(rows), np.arange(len(rows))
        by_numbers: Iterator[np.ndarray | float] = repeat(0.0)
        if count := len(columns.numbers):
            values = self.numbers(rows)
            points = self._points(values, levels)
            residuals = self.mixture.residuals(points)
            without = log_sum(residuals.without_each_cell()[0][..., :count])
            logs[:, columns.numbers] = residuals.log_density()[:, None] - without + self._log_corrections(values)
            if points.shape[1] > count:
                by_numbers = self.variates.log_odds(points[:, :count], levels)
        for column, (j, own, codes) in enumerate(zip(columns.labels, levels.T, self.categories.codes, strict=True)):
            odds = self.categories.log_odds(levels, column) + next(by_numbers)
            odds -= log_sum(odds)[:, None]
            logs[:, j], odds[each, own] = odds[each, own], -np.inf
            if len(codes):
                best = odds[:, : len(codes)].round(6).argmax(axis=1)
                rivals[:, j] = columns.label_values[column][codes[best]]
                log_rivals[:, j] = odds[each, best] - log_sum(odds[:, : len(codes)])
        return GivenRest(logs, np.where(np.isfinite(log_rivals), rivals, np.nan), log_rivals)

    def log_marginal(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each cell in its own column, whatever the rest of its row is."""
        logs = np.zeros(rows.shape)
        for j, level, shares in zip(self.columns.labels, self.levels(rows).T, self.categories.log_shares, strict=True):
            logs[:, j] = shares[level]
        if len(self.columns.numbers):
            logs[:, self.columns.numbers] = self.marginals.log_density(self.numbers(rows))
        return logs

    def estimate(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """For one number of each row, given its other cells: the best guess, between the ends of its 90% interval."""
        columns, places = self.columns, self.columns.numbers.searchsorted(cells)
        given_rest = self.mixture.given_rest(self._points(self.numbers(rows), self.levels(rows)), places)
        points = given_rest.quantiles((0.05, 0.5, 0.95)).round(5)  # Last bits depend on the batch.
        free = self.scales.backward(points, places[:, None])
        values = free.clip(*self._ends[:, cells, None])
        # Where the row itself lies beyond the others, the end of their range is no interval.
        values[:, 2] = np.where(free[:, 1] > values[:, 1] + self.spread[places] / 10, free[:, 2], values[:, 2])
        values[:, 1] = self._mode_or(values[:, 1], given_rest, places[:, None])
        offsets = columns.calendar.offsets(rows)[np.arange(len(rows)), cells]
        return columns.clocks.wound(values, cells[:, None]) - offsets[:, None]

    def log_slopes(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's share in turning the mixture's log density into one of the table's own units."""
        slopes = np.zeros(rows.shape)
        if len(self.columns.numbers):
            slopes[:, self.columns.numbers] = self.scales.log_slope(self.numbers(rows))
        return slopes

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """The rows' numbers, with absurdly far ones drawn in."""
        reach = FURTHEST * self.spread
        return self.columns.measured(rows).clip(self.centre - reach, self.centre + reach)

    def levels(self, rows: np.ndarray) -> np.ndarray:
        """The rows' labels, as the tree knows them."""
        return self.categories.levels_of(self.columns.codes(rows))

    def is_unseen(self, rows: np.ndarray) -> np.ndarray:
        """Which cells hold a label that no two training rows have."""
        unseen = np.zeros(rows.shape, dtype=bool)
        unseen[:, self.columns.labels] = self.levels(rows) == [len(shares) - 1 for shares in self.categories.log_shares]
        return unseen

    def _lifts_of(self, j: int) -> np.ndarray:
        """For each bin of one column, the log of how many times more rows it holds than the smooth mixture expects.

        So a working week of 40 hours is likelier than one of 39, and a month of 13 is far less likely than one of 12.
        """
        seen, below = (
            self.marginals.counts[j],
            self.mixture.share_below(self.scales.forward(self.marginals.edges[j], j), j),
        )
        # The row in question counts too, so about one new row may lie beyond each end.
        return np.log((seen + 1) / (np.diff(np.r_[0, below, 1]) * seen.sum() + 1))

    def _log_corrections(self, values: np.ndarray) -> np.ndarray:
        lifts = np.where(np.isnan(values), 0.0, self._log_lifts[self.marginals.bins(values)])
        return lifts + self.scales.log_slope(values)

    def _mode_or(self, medians: np.ndarray, given_rest: Conditional, places: np.ndarray) -> np.ndarray:
        """Where one value is likely, such as no capital gain or a week of 40 hours, it takes the median's place."""
        modes, grain = self.marginals.modes[places[:, 0]], self.grain[places]
        if np.isnan(modes).all():
            return medians
        values = np.column_stack([medians, modes])
        chances = given_rest.chance(*(self.scales.forward(values + way * grain / 2, places) for way in (-1, 1)))
        chances = np.nan_to_num(chances * np.exp(self._log_lifts[self.marginals.bins(values, places)])).round(6)
        is_mode = (np.abs(modes - medians[:, None]) < grain / 2).any(axis=1)
        chances[:, 0] = np.maximum(chances[:, 0] * ~is_mode, LIKELY_CHANCE)
        return values[np.arange(len(values)), chances.argmax(axis=1)]

    def _points(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.hstack([self.scales.forward(values), self.variates(levels)])

    def _fit_mixture(self, rows: np.ndarray, segments: np.ndarray, rng: np.random.Generator) -> None:
        values, step = self.columns.measured(rows), self.columns.step[self.columns.numbers]
        is_time = (self.columns.calendar.dates | self.columns.calendar.years)[self.columns.numbers]
        options, complete = Scales.options(values, is_time), ~np.isnan(values).any(axis=1)
        if complete.mean() >= MOSTLY_COMPLETE:
            rows, values, segments = rows[complete], values[complete], segments[complete]

        def prepared(scales: Scales, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rounding = (step * np.exp(scales.log_slope(values))) ** 2 / 12  # the variance of a uniform error
            return without_gaps(scales.forward(values), rng), rounding.clip(max=1)

        def merit(scales: Scales) -> float:
            some = values[:TRIAL_ROWS]
            score = fit_mixture(*prepared(scales, some), TRIAL_COMPONENTS).score
            return score + scales.log_slope(some).sum(axis=1).mean()

        self.scales = max(options, key=merit) if len(options) > 1 else options[0]
        (points, noise), levels = prepared(self.scales, values), self.levels(rows)
        self.variates = CanonicalVariates.fit(points, levels, [len(shares) for shares in self.categories.log_shares])
        variates, others = self.variates(levels), ~segments.any(axis=1)
        noise = np.hstack([noise, np.full(variates.shape, VARIATE_NOISE)])
        points = without_gaps(np.hstack([points, variates]), rng)
        self.mixture = with_segments(fit_mixture(points[others], noise[others]), points, noise, segments)
        self._variate_mixture, self.components = self.mixture.of(slice(len(step), None)), len(self.mixture.weights)
