"""The one model of the normal rows: how likely any subset of a row's cells is, and what the others should be."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.normality.categories import Categories, Hints
from iarc_plugin.normality.conversions import conversion_costs
from iarc_plugin.normality.learning import fit_mixture, without_gaps
from iarc_plugin.normality.margins import Margins
from iarc_plugin.normality.mixture import log_student, log_sum
from iarc_plugin.normality.scales import FURTHEST, Scales
from iarc_plugin.tables import Table
from iarc_plugin.tables.screening import is_placeholder

MOST_ROWS = 5_000
TRIAL_ROWS, TRIAL_COMPONENTS = 1_000, 4  # of the quick fits that choose the scales
MOSTLY_COMPLETE = 0.8  # Where this share of the rows has no gap, the others are not needed.
HINT_NOISE = 0.01  # the variance that a hint is given, as it takes only a few values
FEW_VALUES, ROWS_A_VALUE = 20, 10  # A column of numbers with so few values, each so common, takes no others.
SHARED = 0.3  # A value that this share of the rows have, mostly zero, is a state of its own.
MOAT = 0.05  # The space beside it counts as empty halfway to this quantile of the other values' distances.
SINGLE_PRECISION = 2.0**-23
INTERVAL = (0.05, 0.5, 0.95)

# Where wrong values come from.
WIDE = 3.0  # deviations: the scale of a Cauchy distribution around the column's centre
BORROWED_ODDS = 0.3  # of another row's value
PLACEHOLDER_ODDS = 0.2  # of one particular placeholder, such as -999
UNSEEN_ODDS = 0.3  # of a category that no training row has
MISFILED_ODDS = 0.05  # of one that others have; it is low, since one link for each column misses many sound rows
RIVALS = 2  # categories that are tried in place of a doubtful one

ODD_SHARES = np.array([0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5])  # of a column's cells, that may ignore their row
DIRT = 0.01  # So many of those are taken for errors in the training table.
USUAL, UNUSUAL, UNUSUAL_DEVIATIONS = 0.1, 0.975, 2.24  # two quantiles that tie a cell's rarity to standard deviations


class Doubts(NamedTuple):
    nats: np.ndarray  # (row, feature): how much likelier each cell is as a wrong value than as a right one
    log_wrong: np.ndarray  # (row, feature): the first of those two
    rivals: np.ndarray  # (row, feature, rival): the likeliest other categories; NaN for a number


class NormalModel:
    """A mixture over the numbers, a tree over the categories, and hints from the second to the first.

    Rows are arrays over the table's features, with NaN for a cell that is missing or in doubt.

    Parameters
    ----------
    every, normal : the training rows, and those that the detector accepts; both without their stray cells.
    tags : the features that only name a row, and are left out.
    counters : those that count the rows or tell the time. They are left out once they run past the training rows.
    """

    def __init__(
        self, table: Table, every: np.ndarray, normal: np.ndarray, tags: np.ndarray, counters: np.ndarray, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        normal = normal[rng.permutation(len(normal))[:MOST_ROWS]]
        distinct = [np.unique(column[~np.isnan(column)]) for column in every.T]
        self.tags = tags | [not len(values) for values in distinct]
        self.counters = counters & ~self.tags
        self.step = table.grid.step
        self.conversion_costs = np.array([conversion_costs(column.name) for column in table.features])
        self.least, self.most = np.array([values[[0, -1]] if len(values) else [np.nan] * 2 for values in distinct]).T
        self.is_amount = ~table.categorical & ~table.binary & ~self.tags
        few = min(FEW_VALUES, len(every) / ROWS_A_VALUE)
        stepped = [j for j in np.flatnonzero(self.is_amount).tolist() if 1 < len(distinct[j]) <= few]
        self.few_values = {j: distinct[j] for j in stepped if np.diff(distinct[j]).max() > 1.5 * self.step[j]}
        # A column of numbers with only one or two values behaves like a category, and so does a price list.
        self.is_number = self.is_amount & [len(np.unique(column[~np.isnan(column)])) > 2 for column in normal.T]
        for j, values in self.few_values.items():
            self.is_number[j] &= (every[:, j, None] == values).sum(axis=0).min() < ROWS_A_VALUE
        self.numbers, self.labels = np.flatnonzero(self.is_number), np.flatnonzero(~self.is_number & ~self.tags)
        self._coded = {j: distinct[j] for j in self.labels.tolist() if not table.categorical[j]}

        sizes = [len(self._coded[j]) if j in self._coded else int(table.high[j]) + 1 for j in self.labels.tolist()]
        self.categories = Categories.fit(self._codes(normal), self._codes(every), sizes)
        self.grain, self.components = self.step.copy(), 1
        self.shared, self._moat = np.full((2, len(self.step)), np.nan)
        if len(self.numbers):
            self._fit_numbers(every, normal, rng)
        self._calibrate(every[rng.permutation(len(every))[:TRIAL_ROWS]])

    def readable(self, rows: np.ndarray) -> np.ndarray:
        """The rows with their tags as gaps, and with no number so large that arithmetic fails."""
        return np.where(self.tags | self.run_on(rows), np.nan, rows.clip(-1e100, 1e100))

    def run_on(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are counters that have run past the training rows, as they are bound to."""
        return self.counters & (rows > self.most) & np.isfinite(rows)

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        """Of each row's cells that are not gaps."""
        levels = self._levels(rows)
        total = self.categories.log_chance(levels)
        if len(self.numbers):
            points = self._points(rows, levels)
            total += self.mixture.read(points).log_density() + self.log_slopes(rows).sum(axis=1)
            if points.shape[1] > len(self.numbers):  # The tree has accounted for the hints already.
                total -= self._hint_mixture.read(points[:, len(self.numbers) :]).log_density()
        return total

    def doubts(self, rows: np.ndarray) -> Doubts:
        """How each cell fares given the rest of its row."""
        (log_given_rest, rivals), log_wrong = self._given_rest(rows), self.log_wrong(rows)
        return Doubts(log_wrong - log_given_rest, log_wrong, rivals)

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """How unusual each cell is given the rest of its row, in standard deviations or about."""
        rarity = (self._rarity(rows) - self._usual_rarity) / self._rarity_of_a_deviation
        return np.sqrt(np.fmax(rarity, 0.0))

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """How far each number is from its column's middle, in the spread on that side; 0 for any other cell."""
        deviations = np.zeros(rows.shape)
        if len(self.numbers):
            deviations[:, self.numbers] = self.margins.deviations(rows[:, self.numbers])
        return deviations

    def estimate(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """For one number of each row, given its other cells: the median, between the ends of its 90% interval."""
        columns = self.numbers.searchsorted(cells)
        points = self.mixture.quantiles(self._points(rows, self._levels(rows)), columns, INTERVAL)
        values = self.scales.backward(points.round(5), columns[:, None])  # Last bits depend on the batch.
        values = np.where(self.is_blur(values, cells[:, None]), self.shared[cells, None], values)
        return values.clip(self.least[cells, None], self.most[cells, None])

    def is_misfiled(self, rows: np.ndarray) -> np.ndarray:
        """Which cells hold a category that other rows have too, and so would be merely misfiled if they were wrong."""
        misfiled = np.zeros(rows.shape, dtype=bool)
        misfiled[:, self.labels] = self._levels(rows) < [len(shares) - 1 for shares in self.categories.log_shares]
        return misfiled

    def is_blur(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Which values lie in the empty space beside one that most rows share, such as zero. The mixture blurs that."""
        return np.abs(values - self.shared[cells]) < self._moat[cells]

    def is_sentinel(self, rows: np.ndarray) -> np.ndarray:
        """Which cells hold a placeholder that no sound training row comes near."""
        beyond = np.fmax(self.least - rows, rows - self.most) > 1.5 * self.step * (rows == 0)
        return beyond & self.is_amount & is_placeholder(rows) if beyond.any() else beyond

    def log_wrong(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each cell, were it a wrong value."""
        wrong = np.zeros(rows.shape)
        for j, level, shares in zip(self.labels, self._levels(rows).T, self.categories.log_shares, strict=True):
            wrong[:, j] = np.where(level == len(shares) - 1, np.log(UNSEEN_ODDS), shares[level] + np.log(MISFILED_ODDS))
        if len(self.numbers):
            values = self._numbers(rows)
            straight = _cauchy((values - self._centre) / self._spread) / self._spread
            bent = _cauchy(self.scales.forward(values)) * np.exp(self.scales.log_slope(values))
            borrowed = BORROWED_ODDS * self.margins.density(values)
            placeholder = (PLACEHOLDER_ODDS * self.is_sentinel(rows) / self.grain)[:, self.numbers]
            wrong[:, self.numbers] = np.log((straight + bent) / 2 + borrowed + placeholder)
        return wrong

    def log_odd(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each number, were it one of those that ignore their row through no fault."""
        odd = np.zeros(rows.shape)
        if len(self.numbers):
            odd[:, self.numbers] = self._odd_shares * self.margins.density(rows[:, self.numbers])
        return np.log(odd)

    def log_slopes(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's share in turning the mixture's log density into one of the table's own units."""
        slopes = np.zeros(rows.shape)
        if len(self.numbers):
            slopes[:, self.numbers] = self.scales.log_slope(self._numbers(rows))
        return slopes

    def _fit_numbers(self, every: np.ndarray, normal: np.ndarray, rng: np.random.Generator) -> None:
        values, step = normal[:, self.numbers], self.step[self.numbers]
        self._centre, self._spread = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        self.grain[self.numbers] = np.maximum(step, 1e-3 * self._spread)
        for j, column in zip(self.numbers, values.T, strict=True):
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if counts.max() > SHARED * counts.sum():
                self.shared[j] = distinct[counts.argmax()]
                distances = np.abs(column - self.shared[j])
                self._moat[j] = np.quantile(distances[distances > 0], MOAT, method="lower") / 2
        self.margins = Margins.fit(every[:, self.numbers], self.grain[self.numbers])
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
        (points, noise), levels = prepared(self.scales, values), self._levels(normal)
        self.hints = Hints.fit(points, levels, [len(shares) for shares in self.categories.log_shares])
        hints = self.hints(levels)
        noise = np.hstack([noise, np.full(hints.shape, HINT_NOISE)])
        self.mixture = fit_mixture(np.hstack([points, hints]), noise).mixture
        self._hint_mixture, self.components = self.mixture.of(slice(len(step), None)), len(self.mixture.weights)

    def _calibrate(self, rows: np.ndarray) -> None:
        """No model fits every column. How badly it fits each one is measured, so that this is not taken for faults."""
        with np.errstate(all="ignore"):
            if len(self.numbers):
                values, log_given_rest = rows[:, self.numbers], self._given_rest(rows)[0][:, self.numbers]
                ratios = np.where(np.isnan(values), 1, self.margins.density(values) * np.exp(-log_given_rest.clip(-30)))
                likeliest = np.log1p(ODD_SHARES[:, None, None] * (ratios - 1)).sum(axis=1).argmax(axis=0)
                # Few components cannot tell, for each of several such columns, which rows have the shared value.
                has_state = ~np.isnan(self.shared[self.numbers])
                self._odd_shares = np.where(has_state, ODD_SHARES[-1], (ODD_SHARES[likeliest] - DIRT).clip(min=0))
            rarity = self._rarity(rows)
        usual, unusual = np.nanquantile(np.where(np.isnan(rarity).all(axis=0), 0, rarity), (USUAL, UNUSUAL), axis=0)
        self._usual_rarity = usual
        self._rarity_of_a_deviation = np.maximum((unusual - usual) / UNUSUAL_DEVIATIONS**2, 0.5)  # as for a bell curve

    def _rarity(self, rows: np.ndarray) -> np.ndarray:
        log_density = np.logaddexp(self._given_rest(rows)[0], self.log_odd(rows))
        return np.where(np.isnan(rows) | self.tags, np.nan, self.log_slopes(rows) - log_density)

    def _given_rest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density of each cell given the others, and the rivals of each category."""
        logs, rivals = np.zeros(rows.shape), np.full((*rows.shape, RIVALS), np.nan)
        levels, count, each = self._levels(rows), len(self.numbers), np.arange(len(rows))
        misses = np.zeros((len(rows), 0))  # how far the numbers are from the hints
        if count:
            points = self._points(rows, levels)
            reading = self.mixture.read(points)
            logs[:, self.numbers] = reading.log_density()[:, None] - log_sum(
                reading.without_each_cell()[0][..., :count]
            )
            misses = np.nan_to_num(points[:, :count]) @ self.hints.directions - points[:, count:]
        for column, j in enumerate(self.labels.tolist()):
            odds, own, codes = (
                self.categories.log_odds(levels, column),
                levels[:, column],
                self.categories.codes[column],
            )
            if misses.size:
                effects = self.hints.effects[column]
                errors = (misses + effects[own])[:, None] - effects
                odds += log_student(errors**2 @ (1 / self.hints.noise), misses.shape[1])
            logs[:, j] = odds[each, own] - log_sum(odds)
            odds[each, own] = -np.inf
            best = codes[np.argsort(-odds[:, : len(codes)].round(6), axis=1, kind="stable")[:, :RIVALS]]
            rivals[:, j, : best.shape[1]] = self._coded[j][best] if j in self._coded else best
        return logs + self.log_slopes(rows), rivals

    def _numbers(self, rows: np.ndarray) -> np.ndarray:
        reach = FURTHEST * self._spread
        return rows[:, self.numbers].clip(self._centre - reach, self._centre + reach)

    def _points(self, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.hstack([self.scales.forward(self._numbers(rows)), self.hints(levels)])

    def _levels(self, rows: np.ndarray) -> np.ndarray:
        return self.categories.levels_of(self._codes(rows))

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        codes = rows[:, self.labels]
        for j, values in self._coded.items():
            code = ((values[1:] + values[:-1]) / 2).searchsorted(rows[:, j])
            known = np.abs(values[code] - rows[:, j]) <= SINGLE_PRECISION * np.abs(values[code])
            codes[:, self.labels.searchsorted(j)] = np.where(known, code, np.where(np.isnan(rows[:, j]), np.nan, -1))
        return codes


def _cauchy(deviations: np.ndarray) -> np.ndarray:
    return WIDE / np.pi / (WIDE**2 + deviations**2)
