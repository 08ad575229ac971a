"""The one model of the normal rows: their density, beside what errors and harmless oddities look like."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from iarc_plugin.normality.density import Density
from iarc_plugin.normality.margins import Margins
from iarc_plugin.normality.profile import Profile
from iarc_plugin.tables import Normal

MOST_ROWS, CALIBRATING_ROWS = 5_000, 1_000

# Where wrong values come from.
WIDE = 3.0  # deviations: the scale of a Cauchy distribution around the column's centre
BORROWED_ODDS = 0.3  # of another row's value or category
PLACEHOLDER_ODDS = 0.2  # of one particular placeholder, such as -999
UNSEEN_ODDS = 0.3  # of a category that no training row has

ODD_SHARES = np.array([0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5])  # of a column's cells, that may ignore their row
DIRT = 0.01  # So many of those are taken for errors in the training table.
LEAST_LOG = -30.0  # A training cell is never taken to be less likely, so that one cannot decide a share.
USUAL, UNUSUAL, UNUSUAL_DEVIATIONS = 0.1, 0.975, 2.24  # two quantiles that tie a cell's rarity to standard deviations
RAREST_GAP = 2.6  # standard deviations; a gap may be what a detector objects to, but it is never a fault
BELL_CURVE_RARITY = 0.5  # nats for each squared deviation; no column's tails are taken to be lighter


class Doubts(NamedTuple):
    nats: np.ndarray  # (row, feature): how much likelier each cell is as a wrong value than as a right one
    log_wrong: np.ndarray  # (row, feature): the first of those two
    rivals: np.ndarray  # (row, feature, rival): the likeliest other labels; NaN for a number


class NormalModel:
    """A cell follows from its row by the `density`, or is odd in a way that is common in its column, or is wrong.

    The parameters are those of `Profile`, and a seed.
    """

    def __init__(
        self, normal: Normal, every: np.ndarray, accepted: np.ndarray, counters: np.ndarray, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        accepted = accepted[rng.permutation(len(accepted))[:MOST_ROWS]]
        self.profile = Profile(normal, every, accepted, counters)
        self.density = Density(self.profile, every, accepted, rng)
        self._numbers, some = self.profile.numbers, every[rng.permutation(len(every))[:CALIBRATING_ROWS]]
        # No model fits every column. How badly it fits each one is measured, so that this is not taken for faults.
        with np.errstate(all="ignore"):
            if len(self._numbers):
                self.margins = Margins.fit(self.profile.measured(every), self.density.grain)
                self._odd_shares = self._fit_odd_shares(some)
            rarity = self._rarity(some)
        usual, unusual = np.nanquantile(np.where(np.isnan(rarity).all(axis=0), 0, rarity), (USUAL, UNUSUAL), axis=0)
        self._usual_rarity = usual
        gaps, names_rows = np.isnan(normal.table.sample.values).mean(axis=0), self.profile.tags | self.profile.counters
        self._gap_surprises = np.minimum(np.abs(ndtri(gaps / 2)), RAREST_GAP) * ~names_rows
        self._rarity_of_a_deviation = np.maximum((unusual - usual) / UNUSUAL_DEVIATIONS**2, BELL_CURVE_RARITY)

    def doubts(self, rows: np.ndarray) -> Doubts:
        """How each cell fares given the rest of its row."""
        (log_given_rest, rivals), log_wrong = self.density.given_rest(rows), self.log_wrong(rows)
        return Doubts(log_wrong - log_given_rest, log_wrong, rivals)

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """How unusual each cell is given the rest of its row, in standard deviations or about."""
        surprises = np.sqrt(np.fmax((self._rarity(rows) - self._usual_rarity) / self._rarity_of_a_deviation, 0.0))
        return np.where(np.isnan(rows), self._gap_surprises, surprises)

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """How far each number is from its column's middle, in the spread on that side; 0 for any other cell."""
        deviations = np.zeros(rows.shape)
        if len(self._numbers):
            deviations[:, self._numbers] = self.margins.deviations(self.profile.measured(rows))
        return deviations

    def log_wrong(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each cell, were it a wrong value."""
        wrong, density = np.zeros(rows.shape), self.density
        for j, level, shares in zip(
            self.profile.labels, density.levels(rows).T, density.categories.log_shares, strict=True
        ):
            wrong[:, j] = np.where(level == len(shares) - 1, np.log(UNSEEN_ODDS), shares[level] + np.log(BORROWED_ODDS))
        if len(self._numbers):
            values = density.numbers(rows)
            straight = _cauchy((values - density.centre) / density.spread) / density.spread
            bent = _cauchy(density.scales.forward(values)) * np.exp(density.scales.log_slope(values))
            borrowed = BORROWED_ODDS * self.margins.density(values)
            placeholder = PLACEHOLDER_ODDS * self.profile.is_sentinel(rows)[:, self._numbers] / self.density.grain
            wrong[:, self._numbers] = np.log((straight + bent) / 2 + borrowed + placeholder)
        return wrong

    def log_odd(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each number, were it one of those that ignore their row through no fault."""
        odd = np.zeros(rows.shape)
        if len(self._numbers):
            odd[:, self._numbers] = self._odd_shares * self.margins.density(self.profile.measured(rows))
        return np.log(odd)

    def _fit_odd_shares(self, rows: np.ndarray) -> np.ndarray:
        """For each number, the likeliest share of cells that are drawn from its column alone."""
        values, log_given_rest = self.profile.measured(rows), self.density.given_rest(rows)[0][:, self._numbers]
        ratios = np.where(np.isnan(values), 1, self.margins.density(values) / np.exp(log_given_rest.clip(LEAST_LOG)))
        likeliest = np.log1p(ODD_SHARES[:, None, None] * (ratios - 1)).sum(axis=1).argmax(axis=0)
        # A few components cannot tell, for each of several columns, which rows have its shared value.
        has_shared = self.profile.has_shared[self._numbers]
        return np.where(has_shared, ODD_SHARES[-1], (ODD_SHARES[likeliest] - DIRT).clip(min=0))

    def _rarity(self, rows: np.ndarray) -> np.ndarray:
        log_density = np.logaddexp(self.density.given_rest(rows)[0], self.log_odd(rows))
        return np.where(np.isnan(rows) | self.profile.tags, np.nan, self.density.log_slopes(rows) - log_density)


def _cauchy(deviations: np.ndarray) -> np.ndarray:
    return WIDE / np.pi / (WIDE**2 + deviations**2)
