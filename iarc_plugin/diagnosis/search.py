"""A beam search for the accounts of each row that carry weight, one more cell at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iarc_plugin.diagnosis.accounts import FOLLOWED, OUTLYING, SOUND, Accounts, leading, row_maxima
from iarc_plugin.diagnosis.posterior import Likelihoods, Posterior
from iarc_plugin.diagnosis.proposing import outlying, worked_out
from iarc_plugin.diagnosis.rates import Rates
from iarc_plugin.diagnosis.reversals import LEAST_RESIDUAL, Reversals
from iarc_plugin.diagnosis.spreading import spreading
from iarc_plugin.errors import Cells, ErrorModel
from iarc_plugin.normal import NormalModel
from iarc_plugin.normal.density import GivenRest
from iarc_plugin.normal.factors import UNUSUAL
from iarc_plugin.tables import Rows


class Round(NamedTuple):
    """The search for one more cell."""

    beam: int  # the accounts of a row that are extended
    cells: int  # the cells of each that are tried
    least_doubt: float  # the nats by which such a cell is likelier as a wrong value than as a sound one


ROUNDS = [Round(1, 3, 2.0), Round(3, 2, 1.5), *[Round(1, 2, 3.0)] * 10]
USUAL_WIDTH = 12  # columns, for which those doubts hold
SLACK = 4.0  # nats; an account further behind its row's best one is not extended
NEEDLESS = 5.0  # nats against each cell that an account doubts in a formula without need
KEPT = 8  # accounts of each row, from each round


@dataclass(frozen=True)
class Search:
    """The search for some `rows`, of which `values` holds the readable numbers and `cells` the likelihoods."""

    model: NormalModel
    errors: Sequence[ErrorModel]
    rates: Rates
    reversals: Reversals
    rows: Rows
    values: np.ndarray
    cells: Likelihoods
    suspects: np.ndarray  # the cells that may be wrong

    def accounts(self, gain: float) -> tuple[Accounts, np.ndarray]:
        """The accounts of the rows; and for each row, the log odds of an error in a cell that was not tried.

        With a `gain`, cells are tried that are less doubtful by so many nats.
        """
        frontier = self._scored(Accounts.innocent(self.values))
        found, promise, best = [frontier], frontier.log_density, frontier.log_density
        for turn in [ROUNDS[0]._replace(least_doubt=ROUNDS[0].least_doubt - gain), *ROUNDS[1:]]:
            if len(found) > 1:
                top = found[-1].best_for_each_set_of_cells(promise)
                top = top[leading(found[-1].owner[top], promise[top], turn.beam)]
                frontier = found[-1].take(top[promise[top] > best[found[-1].owner[top]] - SLACK])
                if not len(frontier.owner):
                    break
            rest = self._given_rest if len(found) == 1 else self.model.density.given_rest(frontier.values)
            if not len((grown := self._extended(frontier, rest, turn)).owner):
                break
            grown = self._scored(grown.distinct())
            promise = Posterior(grown, self.cells, self.rates).promise
            top = leading(grown.owner, promise + np.where((grown.kinds > OUTLYING).any(axis=1), 0, SLACK), KEPT)
            found.append(grown.take(top))
            promise, best = promise[top], np.maximum(best, row_maxima(grown.owner, promise, len(best)))
        accounts = Accounts.joined([*found, self._bursts(found[0])]).distinct()
        is_tried = np.zeros(self.values.shape, dtype=bool)
        np.logical_or.at(is_tried, accounts.owner, accounts.kinds != SOUND)
        return accounts, self.log_odds_of(~is_tried)

    def has_doubt(self) -> np.ndarray:
        """Which rows may get any other account than that all is as it seems. Most do not, and need no search."""
        innocent, model = Accounts.innocent(self.values), self.model
        doubts, penalties = self._doubts(innocent, self._given_rest)
        is_doubtful = (
            (doubts > ROUNDS[0].least_doubt) | (model.deviations(self.values) > UNUSUAL) | self._is_placeholder
        )
        is_reversed = np.abs(self.reversals.residuals(self.values)) > LEAST_RESIDUAL
        return is_doubtful.any(axis=1) | (penalties > 0).any(axis=1) | is_reversed.any(axis=1)

    def log_odds_of(self, cells: np.ndarray | bool) -> np.ndarray:
        """For each row, that one of some `cells` is a wrong value, judged by each cell alone."""
        rates = np.logaddexp(*(self.rates.logs + self.rates.log_ways[:, None, None]))
        used = np.flatnonzero(np.isfinite(self.cells.wrong).any(axis=(1, 2)))
        sound = np.logaddexp(self._given_rest.log_density, self.cells.true)
        odds = np.nansum(np.exp(rates[used, None] + self.cells.wrong[used] - sound), axis=0)
        return np.log(np.where(self.suspects & cells, odds, 0).sum(axis=1) + 1e-12)

    def _scored(self, accounts: Accounts) -> Accounts:
        penalty = self.model.penalty(accounts.values, accounts.lost)
        log_density = self.model.density.log_density(accounts.values) - penalty
        return accounts._replace(log_density=log_density - NEEDLESS * self._needless(accounts))

    def _needless(self, accounts: Accounts) -> np.ndarray:
        """How many more cells each account doubts in some formula than it needs to mend it.

        The mixture follows a formula only roughly, so it may gain by losing cells that the formula vouches for.
        """
        laws, is_code = self.model.laws, self._is_placeholder[accounts.owner]
        members = laws.members[laws.is_formula].T.astype(int)
        is_broken = self._is_broken[accounts.owner]
        wrong = (accounts.kinds > SOUND) & (accounts.partners < 0)
        needed = is_broken & ((wrong & is_code) @ members == 0) | ((accounts.kinds == FOLLOWED) @ members > 0)
        return ((wrong & ~is_code) @ members - needed).clip(min=0).max(axis=1, initial=0)

    def _doubts(self, accounts: Accounts, given_rest: GivenRest) -> tuple[np.ndarray, np.ndarray]:
        """The nats by which each cell is likelier wrong than sound, or -inf if it stays; and the laws' penalties."""
        laws, owner = self.model.laws, accounts.owner
        sound = np.nan_to_num(np.minimum(given_rest.log_density, self._log_marginal[owner]))
        penalties = laws.penalties(accounts.values, accounts.lost)
        doubts = self._log_wrong[owner] - sound + self._oddities[owner] + penalties @ laws.members
        # The wider a table, the lower the rate of errors in each cell.
        doubts += self.model.columns.calendar.disorder(accounts.values) - np.log(max(doubts.shape[1] / USUAL_WIDTH, 1))
        return np.where(self.suspects[owner] & (accounts.kinds <= SOUND), doubts.round(6), -np.inf), penalties

    def _extended(self, accounts: Accounts, given_rest: GivenRest, turn: Round) -> Accounts:
        """Each account with one more cell that is not as it seems, for each of its most doubtful cells."""
        model, laws, (doubts, penalties) = self.model, self.model.laws, self._doubts(accounts, given_rest)
        # Any cell of a broken formula may be the wrong one, so all are tried.
        is_tried = doubts >= np.sort(doubts, axis=1)[:, -turn.cells :][:, :1]
        is_tried |= ((penalties > 0) & laws.is_deterministic) @ laws.members
        which, cells = (is_tried & (doubts > turn.least_doubt)).nonzero()

        is_open = (doubts > -np.inf) & ~np.isnan(accounts.values)
        # A formula computes with a placeholder as with any number, but nothing real follows one.
        can_lead = is_open & ~(self._is_placeholder[accounts.owner] & laws.leads_by_pattern)
        parts = spreading(accounts, can_lead, self._converted, model)
        if not accounts.kinds.any():
            parts += self.reversals.accounts(accounts, is_open & ~self._is_placeholder, model)
        some, rival = accounts.take(which), given_rest.rival[which, cells]
        parts.append(outlying(some, cells, rival, given_rest.log_rival[which, cells]))
        if len(which):
            tried = Cells(*self._columns(some, cells), self._texts(some.owner, cells), rival[:, None], model.columns)
            parts += worked_out(some, tried, np.where(is_open, doubts, -np.inf)[which], self.errors, model)
        return Accounts.joined(parts)

    def _converted(self, accounts: Accounts, cells: np.ndarray) -> list[Accounts]:
        """The accounts in which an error model works out one number of each account, and touches no other cell."""
        nothing = np.full((len(cells), 1), np.nan)
        tried = Cells(*self._columns(accounts, cells), np.full(len(cells), None), nothing, self.model.columns)
        return worked_out(accounts, tried, np.full(accounts.values.shape, -np.inf), self.errors, self.model)

    def _bursts(self, accounts: Accounts) -> Accounts:
        """All the cells of a row that look wrong in their own columns at once, or all its far ones.

        Three sizes of zero agree with each other, and beside five wild metrics a sixth hardly matters. So to take out
        any one of them gains nothing.
        """
        open_cells = self.suspects & self.model.columns.is_number & ~np.isnan(self.values)
        deviations, found = self.model.deviations(accounts.values) * ~self.model.laws.obeying(accounts.values), []
        for cells in (self._is_placeholder, deviations > UNUSUAL, deviations > 2 * UNUSUAL):
            which = np.flatnonzero((cells & open_cells).sum(axis=1) > 1)
            burst, at = accounts.take(which), (cells & open_cells)[which]
            burst.values[at], burst.kinds[at] = np.nan, OUTLYING
            found.append(burst)
        return self._scored(bursts) if len((bursts := Accounts.joined(found)).owner) else bursts

    @cached_property
    def _given_rest(self) -> GivenRest:
        return self.model.density.given_rest(self.values)

    @cached_property
    def _is_broken(self) -> np.ndarray:
        """(row, formula)"""
        return self.model.laws.surprises(self.values)[:, self.model.laws.is_formula] > UNUSUAL

    @cached_property
    def _log_wrong(self) -> np.ndarray:
        """The log density of each written cell, were it an error that loses the true value."""
        return self.cells.wrong.max(axis=0)

    @cached_property
    def _is_placeholder(self) -> np.ndarray:
        """The cells whose very value is likelier as a placeholder than as any other."""
        names = [error.name for error in self.errors]
        return self.cells.wrong[names.index("sentinel")] > self.cells.wrong[names.index("wrong value")]

    @cached_property
    def _log_marginal(self) -> np.ndarray:
        """Beside one wild cell another seems less so, and then only its own column shows it."""
        return self.model.density.log_marginal(self.values)

    @cached_property
    def _oddities(self) -> np.ndarray:
        """Nats of doubt that the density does not see: for a strange label, and for decimals that the column lacks."""
        columns, features = self.model.columns, np.arange(self.values.shape[1])
        is_off_grid = columns.is_amount & (columns.step > 0) & ~columns.is_on_grid(self.values, features)
        return SLACK * (is_off_grid | self.model.density.is_unseen(self.values))

    @staticmethod
    def _columns(accounts: Accounts, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.take_along_axis(accounts.values, cells[:, None], axis=1), cells[:, None], accounts.values

    def _texts(self, owner: np.ndarray, cells: np.ndarray) -> np.ndarray:
        texts, table = np.full(len(cells), None), self.rows.table
        for j in np.unique(cells[table.categorical[cells]]):
            texts[cells == j] = np.asarray(self.rows.column(table.features[j].name)[owner[cells == j]], dtype=object)
        return texts
