"""A sound cell follows from its row, or else is an outlier: a true value that has little to do with the rest.

No model fits every column. So the share of outliers is measured for the body and for each tail of each column, and
what is common there is not taken for an error.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from iarc_plugin.normal.density import Density
from iarc_plugin.normal.factors import LawFactors

CALIBRATING_ROWS = 2_000
BODY_SHARE, TAIL_SHARE = 0.0005, 0.15  # of outliers among a column's cells, before the training rows are seen
WIDE = 3.0  # deviations: the scale of a Cauchy distribution that covers whatever a column might hold
RAREST_GAP = 2.6  # standard deviations; a gap may be what a detector objects to, but it is never a fault


class NormalModel:
    """The `density` of the training `rows`, which are in random order, with its outliers and the `laws`."""

    def __init__(self, density: Density, laws: LawFactors, rows: np.ndarray) -> None:
        self.density, self.laws, self.columns = density, laws, density.columns
        rows = self.columns.readable(rows[:CALIBRATING_ROWS])
        given_rest = density.given_rest(rows).log_density
        self._outlier_shares = self._fit_outlier_shares(rows, given_rest)
        rarity = self._rarity(rows, given_rest)
        # Two quantiles tie a cell's rarity to standard deviations. No column's tails count as lighter than Gauss's.
        self._usual, unusual = np.nanquantile(np.where(np.isnan(rarity).all(axis=0), 0, rarity), (0.1, 0.975), axis=0)
        self._rarity_of_a_deviation = np.maximum((unusual - self._usual) / ndtri(0.0125) ** 2, 0.5)
        gaps = np.isnan(self.columns.table.sample.values).mean(axis=0)
        self._gap_surprises = np.minimum(np.abs(ndtri(gaps / 2)), RAREST_GAP) * ~(
            self.columns.ids | self.columns.counters
        )

    def log_outlier(self, rows: np.ndarray) -> np.ndarray:
        """The log of the chance that each cell is an outlier, times its density as one."""
        shares = np.take_along_axis(self._outlier_shares, self._zones(rows), axis=0)
        return np.log(shares) + self.density.log_marginal(rows)

    def log_arbitrary(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each cell, were it anything at all: mostly near its column, and sometimes very far."""
        density, columns, logs = self.density, self.columns, self.density.log_marginal(rows)
        is_new = density.is_unseen(rows) & ~columns.recurs(rows)
        logs[:, columns.labels] = np.where(is_new, np.log(0.15), np.log(0.85) + logs)[:, columns.labels]
        if len(columns.numbers):
            values = density.numbers(rows)
            straight = _cauchy((values - density.centre) / density.spread) / density.spread
            bent = _cauchy(density.scales.forward(values)) * np.exp(density.scales.log_slope(values))
            logs[:, columns.numbers] = np.log(0.4 * (straight + bent) + 0.2 * np.exp(logs[:, columns.numbers]))
        return logs

    def penalty(self, rows: np.ndarray, lost: np.ndarray | None = None) -> np.ndarray:
        """The nats against each row for the laws that it breaks, and for dates that are out of order or far off."""
        calendar = self.columns.calendar
        return (
            self.laws.penalties(rows, lost).sum(axis=1)
            + calendar.disorder(rows).sum(axis=1) / 2
            + calendar.remoteness(rows)
        )

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """How unusual each cell is given the rest of its row, in standard deviations or about."""
        rarity = self._rarity(rows, self.density.given_rest(rows).log_density)
        surprises = np.sqrt(np.fmax((rarity - self._usual) / self._rarity_of_a_deviation, 0.0))
        return np.where(np.isnan(rows), self._gap_surprises, surprises)

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        """How far each number is from its column's middle, in the spread on that side; 0 for any other cell."""
        deviations = np.zeros(rows.shape)
        if len(self.columns.numbers):
            deviations[:, self.columns.numbers] = self.density.marginals.deviations(self.columns.measured(rows))
        return deviations

    def _zones(self, rows: np.ndarray) -> np.ndarray:
        """As `Marginals.zones` has them. A new label lies in the tail of its column."""
        zones = self.density.is_unseen(rows).astype(int)
        if len(self.columns.numbers):
            zones[:, self.columns.numbers] = self.density.marginals.zones(self.columns.measured(rows))
        return zones

    def _fit_outlier_shares(self, rows: np.ndarray, given_rest: np.ndarray) -> np.ndarray:
        """(zone, feature), by expectation and maximisation. The prior counts as one outlier in each zone."""
        zones, prior = self._zones(rows), np.array([[BODY_SHARE], [TAIL_SHARE], [TAIL_SHARE]])
        ratios = np.exp(np.nan_to_num(given_rest - self.density.log_marginal(rows)).clip(-50, 50))
        in_zone = (zones == np.arange(len(prior))[:, None, None]) & ~np.isnan(rows)
        shares = np.tile(prior.clip(min=0.02), rows.shape[1])
        for _ in range(12):
            own = np.take_along_axis(shares, zones, axis=0)
            outliers = (in_zone * (own / (own + (1 - own) * ratios))).sum(axis=1)
            shares = (outliers + 1) / (in_zone.sum(axis=1) + 1 / prior)
        return shares

    def _rarity(self, rows: np.ndarray, given_rest: np.ndarray) -> np.ndarray:
        log_density = np.logaddexp(given_rest, np.where(self._zones(rows) == 0, self.log_outlier(rows), -np.inf))
        return np.where(np.isnan(rows) | self.columns.ids, np.nan, self.density.log_slopes(rows) - log_density)


def _cauchy(deviations: np.ndarray) -> np.ndarray:
    return WIDE / np.pi / (WIDE**2 + deviations**2)
