"""A beam search for the likeliest accounts of each row, one more fault at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.normality import faults
from iarc_plugin.normality.faults import Accounts, Fault, Suspects
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.omissions import omissions
from iarc_plugin.normality.reversals import Reversals
from iarc_plugin.normality.spreading import spreading_faults
from iarc_plugin.normality.testimony import UNUSUAL, Testimony


class Round(NamedTuple):
    """The search for one more fault."""

    beam: int  # the accounts of a row that are extended
    cells: int  # the cells of each that are suspected
    least_doubt: float  # nats; a fault costs some 5, and a slip can fit 2.5 better than a wrong value


FIRST_ROUND, SECOND_ROUND, LATER_ROUND = Round(1, 3, 2.5), Round(3, 2, 1.5), Round(1, 2, 3.0)
MOST_FAULTS = 12
SLACK = 4.0  # nats; an account further behind its row's best one is not extended
# The wider a table, the likelier it is that some sound cell looks wrong. So beyond this width each wrong cell after the
# first costs more, by so many nats for each factor of e.
NARROW, COST_OF_WIDTH = 10, 1.3
# Once one fault accounts for a row's alarm, a cell that is ordinary in its own column needs more evidence against it.
BYSTANDER_COST = 2.0
TOTAL_DOUBT = 4.0  # nats; of all the cells in a broken formula, its result should be among those that are tried
KEPT = 4  # accounts of each row


@dataclass(frozen=True)
class Inquiry:
    model: NormalModel
    testimony: Testimony
    reversals: Reversals

    def accounts(self, rows: np.ndarray, blamable: np.ndarray, least: float) -> tuple[Accounts, np.ndarray]:
        """Each row's best accounts with a fault, the best first, and the nats by which each beats the best without.

        Only `blamable` cells are suspected, and only if that could make an account of `least` nats.
        """
        frontier = Accounts.innocent(rows)
        far = self.model.deviations(rows) > UNUSUAL
        start = self._log_odds(frontier, rows, far)
        found, scores, best = [frontier], [np.zeros(len(rows))], np.zeros(len(rows))
        first_round = FIRST_ROUND._replace(least_doubt=min(least, 0) + FIRST_ROUND.least_doubt)
        for turn in [first_round, SECOND_ROUND, *[LATER_ROUND] * (MOST_FAULTS - 2)]:
            top = leading(found[-1].owner, scores[-1], turn.beam)
            frontier = found[-1].take(top[scores[-1][top] > best[found[-1].owner[top]] - SLACK])
            frontier = frontier.take(np.flatnonzero(~frontier.coherent))
            if not len(frontier.owner) or not len((grown := self._extended(frontier, blamable, turn)).owner):
                break
            score = (self._log_odds(grown, rows, far) - start[grown.owner]).round(6)  # Last bits depend on the batch.
            top = leading(grown.owner, score, KEPT + 1)
            found.append(grown.take(top))
            scores.append(score[top])
            np.maximum.at(best, grown.owner[top], score[top])

        accounts, score, innocent = Accounts.joined(found), np.concatenate(scores), np.zeros(len(rows))
        guilty = accounts.guilty
        np.maximum.at(innocent, accounts.owner[~guilty], score[~guilty])
        top = np.flatnonzero(guilty)[leading(accounts.owner[guilty], score[guilty], KEPT)]
        accounts, score = accounts.take(top), score[top]
        # A cell that is merely odd is as odd without the faults, so it is no evidence for them.
        if len(some := np.flatnonzero((accounts.faults == Fault.ODD).any(axis=1))):
            owner, odd = accounts.owner[some], accounts.faults[some] == Fault.ODD
            prior = np.where(odd, self.model.log_odd(rows[owner]), 0.0).sum(axis=1)
            excused = Accounts(owner, np.where(odd, np.nan, rows[owner]), Fault.ODD * odd, prior)
            np.maximum.at(innocent, owner, (self._log_odds(excused, rows, far) - start[owner]).round(6))
        return accounts, score - innocent[accounts.owner]

    def _log_odds(self, accounts: Accounts, rows: np.ndarray, far: np.ndarray) -> np.ndarray:
        """`far` marks the cells of the rows that stand out in their own columns."""
        at_fault, swapped = accounts.faults > Fault.NONE, accounts.faults == Fault.SWAP
        plain = at_fault & far[accounts.owner]
        plain |= swapped & (plain & swapped).any(axis=1, keepdims=True)
        count = at_fault.sum(axis=1)
        bystanders = (count - plain.sum(axis=1).clip(min=1)).clip(min=0)
        further = COST_OF_WIDTH * np.log(max(accounts.values.shape[1] / NARROW, 1))
        prior = accounts.prior - further * (count - 1).clip(min=0) - BYSTANDER_COST * bystanders
        objections = self.testimony.objections(accounts.judged(rows[accounts.owner]), accounts.lost)
        return prior + self.model.density.log_density(accounts.values) - objections.sum(axis=1)

    def _extended(self, accounts: Accounts, blamable: np.ndarray, turn: Round) -> Accounts:
        """Each account with one more fault, of each kind, in each of its most doubtful cells."""
        is_open, is_gap = blamable[accounts.owner] & (accounts.faults <= Fault.NONE), np.isnan(accounts.values)
        open_cells = is_open & ~is_gap
        doubts, log_wrong, rivals = self.model.doubts(accounts.values)
        objections = self.testimony.objections(accounts.values, accounts.lost)
        broken_formulas = (objections > 0) & self.testimony.is_formula
        doubts[:, self.testimony.effects] += TOTAL_DOUBT * broken_formulas
        doubts = (doubts + objections @ self.testimony.members).round(6)
        open_doubts = np.where(open_cells, doubts, -np.inf)
        cells = np.argsort(-open_doubts, axis=1, kind="stable")[:, : turn.cells]
        which, place = (np.take_along_axis(open_doubts, cells, axis=1) > turn.least_doubt).nonzero()
        suspects = Suspects(accounts.take(which), cells[which, place], log_wrong[which, cells[which, place]])
        parts = spreading_faults(accounts, open_cells, log_wrong, self.model, self.testimony)
        blanks = is_open & is_gap & (accounts.faults == Fault.NONE) & self.model.profile.is_number
        parts += omissions(accounts, blanks, broken_formulas, self.model, self.testimony)
        if not accounts.faults.any():
            parts += faults.bursts(
                accounts, open_cells & ~self.testimony.obeying(accounts.values), log_wrong, self.model
            )
            parts += self.reversals.faults(accounts, open_cells, self.model)
        if len(which):
            parts += [
                faults.wrong_values(suspects, rivals[which, suspects.cells], self.model),
                faults.conversions(suspects, self.model),
                faults.swaps(suspects, doubts[which], self.model),
            ]
        return Accounts.joined(parts) if parts else suspects.accounts


def leading(owner: np.ndarray, score: np.ndarray, count: int) -> np.ndarray:
    """The positions of each owner's `count` best accounts. Equal scores are one account, reached in two orders."""
    order = np.lexsort((-score, owner))
    order = order[np.r_[True, (np.diff(owner[order]) != 0) | (np.diff(score[order]) < -1e-5)][: len(order)]]
    return order[np.arange(len(order)) - owner[order].searchsorted(owner[order]) < count]
