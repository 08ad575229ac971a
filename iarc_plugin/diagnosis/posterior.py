"""The sum over a row's accounts: the odds that it holds an error, and each cell's share in them.

An account with the outlying cells S and the worked-out errors E has the likelihood

    density(true row) * prod(rate * P(written | true) for E) * prod(wrong + true for S),

where `wrong` is an outlying cell's rate and density as an error, and `true` the same as a real outlier. The terms
with no error in them are the row's weight as a sound one. So is an *event*: something real that moves several cells
to anywhere at all, as an attack or an illness does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iarc_plugin.diagnosis.accounts import FIRST_MODEL, OUTLYING, Accounts, row_maxima, row_sums
from iarc_plugin.diagnosis.rates import Rates
from iarc_plugin.errors import ErrorModel
from iarc_plugin.normal import NormalModel

EVENTS = 3e-4  # the share of rows in which an event takes one cell to anywhere
EVENT_CELLS = 5.0  # Each further cell of an event has this rate, over the table's width.
EXCEPTIONS = 0.03  # of the rows that break a formula or a lookup are right all the same


class Likelihoods(NamedTuple):
    """The log density of each written cell, were it outlying. Arrays are ([error model, ]row, feature)."""

    wrong: np.ndarray  # under each error model that loses the true value; -inf under the others
    true: np.ndarray  # as a real outlier, times the share of those
    event: np.ndarray  # in an event, times its rate there

    @classmethod
    def of(cls, rows: np.ndarray, model: NormalModel, errors: Sequence[ErrorModel], rates: Rates) -> Likelihoods:
        found = [error.log_density(rows, model) for error in errors]
        wrong = np.array([np.full(rows.shape, -np.inf) if logs is None else logs for logs in found])
        wrong = np.where(np.isnan(wrong), -np.inf, wrong)
        event = np.logaddexp(model.log_arbitrary(rows), model.density.log_marginal(rows))
        event += np.log(min(EVENT_CELLS / rows.shape[1], 0.5))
        spoilt = rates.log_ways[1] + rates.logs[1, :, None] + wrong
        is_contradicted, is_gap = model.laws.contradicted(rows), np.isnan(rows)
        exception = np.log(EXCEPTIONS) + spoilt[[error.name for error in errors].index("wrong value")]
        true = np.where(is_contradicted, exception, model.log_outlier(rows))
        return cls(wrong, np.where(is_gap, -1e3, true), np.where(is_gap | is_contradicted, -1e3, event))


class Posterior:
    """The `accounts` of some rows, with the `cells` of those rows, weighed under some `rates`."""

    def __init__(self, accounts: Accounts, cells: Likelihoods, rates: Rates) -> None:
        self.accounts, self._cells, self._rates, self._rows = accounts, cells, rates, cells.true.shape[0]
        self._base = accounts.log_density + accounts.log_weight
        # Few cells of an account are not sound, so they are listed. Arrays are ([way, ][error model, ]listed cell).
        self._outlying, self._worked_out = (
            (accounts.kinds == OUTLYING).nonzero(),
            (accounts.kinds >= FIRST_MODEL).nonzero(),
        )
        self._at = accounts.owner[self._outlying[0]], self._outlying[1]
        self._by_model = rates.logs[:, :, self._at[1]] + cells.wrong[:, self._at[0], self._at[1]]
        self._wrong, self._true = np.logaddexp.reduce(self._by_model, axis=1), cells.true[self._at]
        self._models = accounts.kinds[self._worked_out] - FIRST_MODEL
        self._has_error = self._summed(self._worked_out, np.ones(len(self._models))) > 0
        self._all_true = self._summed(self._outlying, self._true)

    @cached_property
    def log_odds(self) -> np.ndarray:
        """For each row, that it holds an error."""
        return row_sums(self.accounts.owner, np.logaddexp(*self._log_errors), self._rows) - self._log_sound

    def error_counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The probability of each error that some account has: its row, its feature, its error model, and that."""
        owner, evidence = self.accounts.owner, self._log_sound + np.logaddexp(0, self.log_odds)
        shares = np.exp(self._log_totals - evidence[owner])
        of_cell = self._by_model - np.logaddexp(self._wrong, self._true)[:, None]
        lost = (shares[:, None, self._outlying[0]] * np.exp(of_cell)).sum(axis=0)
        model, cell = lost.nonzero()
        listed = [self._at[0][cell], self._at[1][cell], model, lost[model, cell]]
        which, features = self._worked_out
        worked_out = [owner[which], features, self._models, shares.sum(axis=0)[which]]
        rows, features, models, chances = (np.r_[a, b] for a, b in zip(listed, worked_out, strict=True))
        return rows, features, models, chances

    @cached_property
    def promise(self) -> np.ndarray:
        """For each account, its log weight in a row that is known to be spoilt, which guides the search."""
        free = np.logaddexp(np.logaddexp(*self._wrong), self._true)
        return (self._base + self._log_worked_out + self._summed(self._outlying, free)).round(6)

    def restoration(self, gain: float) -> tuple[np.ndarray, np.ndarray]:
        """What each account would restore in a spoilt row, as its `kinds`; and the nats by which that beats nothing.

        An outlying cell stays if it is likelier true than wrong by `gain` nats, unless nothing would be restored.
        """
        which, wrong = self._outlying[0], np.logaddexp(*self._wrong)
        lead = (wrong - self._true).round(6)
        is_likeliest = lead == row_maxima(which, lead, len(self._base))[which]
        is_restored = (lead > -gain) | is_likeliest & ~self._has_error[which]
        kinds = self.accounts.kinds.copy()
        kinds[self._outlying] = is_restored * (FIRST_MODEL + np.logaddexp(*self._by_model).argmax(axis=0))
        score = self._base - self.accounts.penalty + self._log_worked_out
        score += self._summed(self._outlying, np.where(is_restored, wrong, self._true))
        as_it_is = row_maxima(
            self.accounts.owner, np.where(self._has_error, -np.inf, self._base + self._all_true), self._rows
        )
        return kinds, np.where(self.accounts.kinds.any(axis=1), score - as_it_is[self.accounts.owner], -np.inf).round(6)

    @cached_property
    def _log_sound(self) -> np.ndarray:
        count = self._summed(self._outlying, np.ones(len(self._true)))
        event = np.log(EVENTS / EVENT_CELLS * (count > 0)) + self._summed(self._outlying, self._cells.event[self._at])
        sound = np.where(self._has_error, -np.inf, self._base + np.logaddexp(self._all_true, event))
        return row_sums(self.accounts.owner, sound, self._rows)

    @cached_property
    def _log_totals(self) -> np.ndarray:
        """(way, account): its weight with its outlying cells wrong or true."""
        logs = self._rates.logs[:, self._models, self._worked_out[1]] * self._share_of_an_error
        known = np.array([self._summed(self._worked_out, way) for way in logs])
        return self._base - self.accounts.penalty + self._rates.log_ways[:, None] + known + self._log_either

    @cached_property
    def _log_errors(self) -> np.ndarray:
        """The same, without the term in which all of them are true and nothing else is wrong."""
        some_wrong = np.log(-np.expm1(np.minimum(self._all_true - self._log_either, 0)))
        return self._log_totals + np.where(self._has_error, 0.0, some_wrong)

    @cached_property
    def _log_either(self) -> np.ndarray:
        return np.array([self._summed(self._outlying, way) for way in np.logaddexp(self._wrong, self._true)])

    @cached_property
    def _log_worked_out(self) -> np.ndarray:
        logs = np.logaddexp(*self._rates.logs[:, self._models, self._worked_out[1]])
        return self._summed(self._worked_out, logs * self._share_of_an_error)

    @cached_property
    def _share_of_an_error(self) -> np.ndarray:
        """The two cells of a swap are one error."""
        return np.where(self.accounts.partners[self._worked_out] >= 0, 0.5, 1.0)

    def _summed(self, listed: tuple[np.ndarray, ...], values: np.ndarray) -> np.ndarray:
        return np.bincount(listed[0], values, len(self._base))
