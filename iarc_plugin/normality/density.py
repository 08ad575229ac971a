"""How likely any subset of a row's cells is, and what the others should be."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from iarc_plugin.normality.categories import Categories
from iarc_plugin.normality.hints import Hints
from iarc_plugin.normality.learning import fit_mixture, without_gaps
from iarc_plugin.normality.mixture import Conditional, log_sum
from iarc_plugin.normality.outlines import Outlines
from iarc_plugin.normality.profile import Profile
from iarc_plugin.normality.scales import FURTHEST, Scales

TRIAL_ROWS, TRIAL_COMPONENTS = 1_000, 4  # of the quick fits that choose the scales
MOSTLY_COMPLETE = 0.8  # Where this share of the rows has no gap, the others are not needed.
HINT_NOISE = 0.01  # the variance that a hint is given, as it takes only a few values
INTERVAL = (0.05, 0.5, 0.95)
LIKELY_CHANCE = 0.2  # A single value with this chance is a better guess than the median.
FINEST_GRAIN = 1e-3  # of its spread, for a column that is not rounded
RIVALS = 2  # labels that are tried in place of a doubtful one


class Density:
    """A mixture over the numbers, a tree over the labels, and hints from the second to the first.

    Rows are arrays over the table's features, with NaN for a cell that is missing or in doubt.
    """

    def __init__(self, profile: Profile, every: np.ndarray, normal: np.ndarray, rng: np.random.Generator) -> None:
        self.profile, self.components = profile, 1
        sizes = [len(values) for values in profile.label_values]
        self.categories = Categories.fit(profile.codes(normal), profile.codes(every), sizes)
        self._ends = np.array([profile.least, profile.most])
        self._ends[:, profile.clocks.features] = [[-np.inf], [np.inf]]  # A clock goes round.
        if len(profile.numbers):
            self._fit_numbers(normal, rng)
            # A detector flags the tails, so only all the rows show how far a sound value may lie.
            self.outlines = Outlines.fit(
                profile.measured(every),
                self.grain,
                lambda edges, j: self.mixture.share_below(self.scales.forward(edges, j), j),
            )

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        """The density of eq. 4-7, of each row's cells that are not gaps."""
        levels, count = self.levels(rows), len(self.profile.numbers)
        total = self.categories.log_chance(levels)
        if count:
            points = self._points(rows, levels)
            total += self.mixture.read(points).log_density() + self.log_slopes(rows).sum(axis=1)
            total += self.outlines.log_lift(self.numbers(rows)).sum(axis=1)
            if points.shape[1] > count:  # The tree has accounted for the hints already.
                total -= self._hint_mixture.read(points[:, count:]).log_density()
        return total

    def given_rest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density of each cell given the others; and (row, feature, rival), the likeliest other labels."""
        logs, rivals = np.zeros(rows.shape), np.full((*rows.shape, RIVALS), np.nan)
        profile, levels, each = self.profile, self.levels(rows), np.arange(len(rows))
        hinted: Iterator[np.ndarray | float] = repeat(0.0)
        if count := len(profile.numbers):
            points = self._points(rows, levels)
            reading = self.mixture.read(points)
            without = log_sum(reading.without_each_cell()[0][..., :count])
            logs[:, profile.numbers] = reading.log_density()[:, None] - without
            logs[:, profile.numbers] += self.outlines.log_lift(self.numbers(rows))
            if points.shape[1] > count:
                hinted = self.hints.log_odds(points[:, :count], levels)
        for column, (j, own, codes) in enumerate(zip(profile.labels, levels.T, self.categories.codes, strict=True)):
            odds = self.categories.log_odds(levels, column) + next(hinted)
            logs[:, j] = odds[each, own] - log_sum(odds)
            odds[each, own] = -np.inf
            best = codes[np.argsort(-odds[:, : len(codes)].round(6), axis=1, kind="stable")[:, :RIVALS]]
            rivals[:, j, : best.shape[1]] = profile.label_values[column][best]
        return logs + self.log_slopes(rows), rivals

    def estimate(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """For one number of each row, given its other cells: the best guess, between the ends of its 90% interval."""
        profile, columns = self.profile, self.profile.numbers.searchsorted(cells)
        given_rest = self.mixture.given_rest(self._points(rows, self.levels(rows)), columns)
        points = given_rest.quantiles(INTERVAL).round(5)  # Last bits depend on the batch.
        values = self.scales.backward(points, columns[:, None])
        values = values.clip(*self._ends[:, cells, None])
        values[:, 1] = self._favourite_or(values[:, 1], given_rest, columns[:, None])
        return profile.clocks.wound(values, cells[:, None])

    def log_slopes(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's share in turning the mixture's log density into one of the table's own units."""
        slopes = np.zeros(rows.shape)
        if len(self.profile.numbers):
            slopes[:, self.profile.numbers] = self.scales.log_slope(self.numbers(rows))
        return slopes

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """The rows' numbers, with absurdly far ones drawn in."""
        reach = FURTHEST * self.spread
        return self.profile.measured(rows).clip(self.centre - reach, self.centre + reach)

    def levels(self, rows: np.ndarray) -> np.ndarray:
        """The rows' labels, as the tree knows them."""
        return self.categories.levels_of(self.profile.codes(rows))

    def _favourite_or(self, medians: np.ndarray, given_rest: Conditional, columns: np.ndarray) -> np.ndarray:
        """Where one value is likely, such as no capital gain or a week of 40 hours, it takes the median's place."""
        favourites, grain = self.outlines.favourites[columns[:, 0]], self.grain[columns]
        if np.isnan(favourites).all():
            return medians
        values = np.column_stack([medians, favourites])
        chances = given_rest.chance(*(self.scales.forward(values + way * grain / 2, columns) for way in (-1, 1)))
        chances = np.nan_to_num(chances * np.exp(self.outlines.log_lift(values, columns))).round(6)
        is_favourite = (np.abs(favourites - medians[:, None]) < grain / 2).any(axis=1)
        chances[:, 0] = np.maximum(chances[:, 0] * ~is_favourite, LIKELY_CHANCE)
        return values[np.arange(len(values)), chances.argmax(axis=1)]

    def _points(self, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.hstack([self.scales.forward(self.numbers(rows)), self.hints(levels)])

    def _fit_numbers(self, normal: np.ndarray, rng: np.random.Generator) -> None:
        values, step = self.profile.measured(normal), self.profile.step[self.profile.numbers]
        self.centre, self.spread = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        self.grain = np.maximum(step, FINEST_GRAIN * self.spread)
        options, complete = Scales.options(values), ~np.isnan(values).any(axis=1)
        if complete.mean() >= MOSTLY_COMPLETE:
            normal, values = normal[complete], values[complete]

        def prepared(scales: Scales, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rounding = (step * np.exp(scales.log_slope(values))) ** 2 / 12  # the variance of a uniform error
            return without_gaps(scales.forward(values), rng), rounding.clip(max=1)

        def merit(scales: Scales) -> float:
            some = values[:TRIAL_ROWS]
            score = fit_mixture(*prepared(scales, some), TRIAL_COMPONENTS).score
            return score + scales.log_slope(some).sum(axis=1).mean()

        self.scales = max(options, key=merit) if len(options) > 1 else options[0]
        (points, noise), levels = prepared(self.scales, values), self.levels(normal)
        self.hints = Hints.fit(points, levels, [len(shares) for shares in self.categories.log_shares])
        hints = self.hints(levels)
        noise = np.hstack([noise, np.full(hints.shape, HINT_NOISE)])
        self.mixture = fit_mixture(without_gaps(np.hstack([points, hints]), rng), noise).mixture
        self._hint_mixture, self.components = self.mixture.of(slice(len(step), None)), len(self.mixture.weights)
