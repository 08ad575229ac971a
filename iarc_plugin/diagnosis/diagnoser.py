"""One search for each row, from which come its probability of an error, its restored cells and their intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from iarc_plugin.diagnosis.accounts import FOLLOWED, OUTLYING, SOUND, Accounts, leading, row_maxima, row_sums
from iarc_plugin.diagnosis.lessons import Lessons
from iarc_plugin.diagnosis.outcome import FAULT_ODDS, Diagnosis
from iarc_plugin.diagnosis.posterior import Likelihoods, Posterior
from iarc_plugin.diagnosis.rates import Rates
from iarc_plugin.diagnosis.restoring import Restored, restore
from iarc_plugin.diagnosis.reversals import Reversals
from iarc_plugin.diagnosis.root_causes import root_causes
from iarc_plugin.diagnosis.search import Search
from iarc_plugin.errors import ErrorModel
from iarc_plugin.normal import LawFactors, NormalModel
from iarc_plugin.tables import Rows

# An alarm is no evidence of an error, but it does say that something stands out. With this gain, in nats, a cell is
# restored from about three deviations on.
ALARM_GAIN = 2.5
CONTENDERS, WINDOW = 6, 8.0  # So many accounts of a row are restored, if they are within so many nats of its best.
CONCEIVABLE = 0.01  # An interval covers each account that has this share of the weight.
WORKING_CELLS = 100_000  # of the rows in one search, times the components; its arrays are some 30 times that

# Takes restored rows and the positions of their input rows, and returns the nats that each loses.
Referee = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Evidence(NamedTuple):
    """All that the search has found for some rows."""

    accounts: Accounts
    cells: Likelihoods
    untried: np.ndarray  # for each row, the log odds of an error in a cell that no account speaks of
    contenders: np.ndarray  # the accounts that were restored, by row
    restored: Restored
    scores: np.ndarray  # of the contenders


@dataclass(frozen=True, eq=False)
class Diagnoser:
    """The model of normal rows, beside the `errors` and their `rates`."""

    model: NormalModel
    errors: Sequence[ErrorModel]
    rates: Rates
    reversals: Reversals
    with_loose: LawFactors  # the laws, with those that only tell which cell follows which
    checked: np.ndarray  # the features that may be wrong
    rare_odds: float = FAULT_ODDS  # the log odds of an error that few training rows reach
    lessons: Lessons | None = None

    def taught(self, lessons: Lessons | None) -> Diagnoser:
        """A copy that knows these lessons, and no others."""
        accepted, reviewed = (lessons.error_counts(self.errors), lessons.reviewed.sum()) if lessons else (None, 0.0)
        return replace(self, rates=replace(self.rates, accepted=accepted, reviewed=reviewed), lessons=lessons)

    def diagnose(
        self, rows: Rows, gain: float = 0.0, movable: np.ndarray | bool = True, referee: Referee | None = None
    ) -> Diagnosis:
        """The diagnosis of each row, without its `root_causes`. The arguments have no say in its probabilities.

        Parameters
        ----------
        gain : the nats in favour of restoring some cell, as when a detector has flagged the row.
        movable : the cells that may be restored in a row that is no fault.
        referee : may count against each restored row that is no fault, as when the detector still flags it.
        """
        found, movable = Diagnosis.sound(rows.values), np.broadcast_to(movable, rows.values.shape)
        with np.errstate(all="ignore"):
            positions = np.arange(len(rows))
            if not gain:
                positions, found.log_odds[:] = self.screen(rows)
                found.untaught_odds[:] = found.log_odds
            for part, evidence in self.evidence(rows, positions, gain):
                losses = None if referee is None else lambda values, owner, part=part: referee(values, part[owner])
                found.put(part, self.concluded(rows.values[part], evidence, gain, movable[part], losses))
                if self.lessons:  # Which precedents a row has must not depend on the arguments.
                    plain = self.concluded(rows.values[part], evidence, 0.0, movable[part] | True)
                    most = self.lessons.most_odds(rows.take(part), plain, self.model.laws.normal, self.errors)
                    found.log_odds[part] = np.minimum(found.log_odds[part], most.round(4))
                    found.probability[part] = np.minimum(found.probability[part], expit(found.log_odds[part, None]))
        return found

    def flags(self, diagnosis: Diagnosis) -> np.ndarray:
        """The rows that are worth a look where there is no detector: the faults, and the rare ones."""
        return diagnosis.looks_faulty | (diagnosis.stands_out.any(axis=1) & (diagnosis.untaught_odds > self.rare_odds))

    def with_root_causes(self, rows: Rows, diagnosis: Diagnosis) -> Diagnosis:
        causes, values = np.zeros(rows.values.shape), self._readable(rows)
        with np.errstate(all="ignore"):
            for part in self._parts(np.arange(len(rows))):
                causes[part] = root_causes(values[part], diagnosis.take(part), self.model, self.with_loose)
        return diagnosis._replace(root_causes=causes)

    def screen(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows that need a search; and the log odds of an error in any other row."""
        has_doubt, log_odds = np.zeros(len(rows), dtype=bool), np.zeros(len(rows))
        for part in self._parts(np.arange(len(rows))):
            search = self._search(rows, part)
            has_doubt[part], log_odds[part] = search.has_doubt(), search.log_odds_of(True).round(4)
        return np.flatnonzero(has_doubt), log_odds

    def evidence(self, rows: Rows, positions: np.ndarray, gain: float = 0.0) -> Iterator[tuple[np.ndarray, Evidence]]:
        """For some `positions` at a time, their rows' accounts, of which the best are restored and scored again."""
        for part in self._parts(positions):
            search = self._search(rows, part)
            accounts, untried = search.accounts(gain)
            kinds, scores = Posterior(accounts, search.cells, self.rates).restoration(gain)
            owner, best = accounts.owner, row_maxima(accounts.owner, scores, len(part))
            top = leading(owner, scores, CONTENDERS)
            top = top[(best[owner[top]] > -ALARM_GAIN) & (scores[top] > best[owner[top]] - WINDOW)]
            restored = restore(accounts.take(top), kinds[top], search.values[owner[top]], rows.grid, self.model)
            # The laws have not judged the other accounts of these rows, which therefore count for nothing.
            penalty = np.where(best[owner] > -ALARM_GAIN, np.inf, accounts.penalty)
            # If no account mends a broken law, that is no reason to think the row sound.
            least = -row_maxima(owner[top], -restored.misfit, len(part))[owner[top]]
            penalty[top] = accounts.penalty[top] + restored.misfit - np.where(np.isfinite(least), least, 0)
            scores = (scores[top] - restored.misfit).round(6)
            yield part, Evidence(accounts._replace(penalty=penalty), search.cells, untried, top, restored, scores)

    def concluded(
        self, rows: np.ndarray, evidence: Evidence, gain: float, movable: np.ndarray, referee: Referee | None = None
    ) -> Diagnosis:
        """The probabilities from all the accounts of each row, and the restored cells from its best one."""
        found, posterior, restored = (
            Diagnosis.sound(rows),
            Posterior(evidence.accounts, evidence.cells, self.rates),
            evidence.restored,
        )
        found.log_odds[:] = found.untaught_odds[:] = np.logaddexp(posterior.log_odds, evidence.untried).round(4)
        *at, _, chances = posterior.error_counts()
        np.add.at(found.probability, tuple(at), chances)
        found.probability[:] = np.minimum(found.probability.round(6), found.error_probability[:, None])

        accounts, scores = evidence.accounts.take(evidence.contenders), evidence.scores
        owner, values = accounts.owner, np.where(restored.kinds == SOUND, rows[accounts.owner], restored.values)
        is_open = found.faulty[owner] | (movable[owner] | (restored.kinds <= SOUND)).all(axis=1) & (scores > -gain)
        choices, is_open = scores.copy(), is_open & np.isfinite(scores)
        if referee and (asked := is_open & ~found.faulty[owner]).any():  # What a fault should be, the table alone says.
            choices[asked] -= referee(values[asked], owner[asked])
        best = leading(owner, np.where(is_open, choices, -np.inf), 1)
        best = best[is_open[best] & (found.faulty[owner[best]] | (choices[best] > -gain))]
        at = owner[best]
        found.evidence[at], found.kinds[at], found.restored[at] = scores[best], restored.kinds[best], values[best]
        found.partners[at], found.is_estimate[at] = accounts.partners[best], accounts.kinds[best] == OUTLYING

        found.low[at], found.high[at] = restored.low[best], restored.high[best]
        _spare_bystanders(found, rows)
        conceivable = scores > row_sums(owner, scores, len(rows))[owner] + np.log(CONCEIVABLE)
        is_own = found.stands_out[owner] & conceivable[:, None]
        np.fmin.at(found.low, owner, np.where(is_own, restored.low, np.nan))
        np.fmax.at(found.high, owner, np.where(is_own, restored.high, np.nan))
        self._widen_doubtful_intervals(found)
        self._mark_guessed_labels(found)
        if not gain:  # With no alarm either, a row whose cells all lie within their intervals is left alone.
            is_inside = (found.low <= rows) & (rows <= found.high)
            is_quiet = ~found.faulty & (is_inside | ~found.stands_out).all(axis=1)
            _leave_alone(found, rows, is_quiet[:, None] & (found.kinds != SOUND))
        return found

    def suspects(self, rows: np.ndarray) -> np.ndarray:
        """The cells that may be wrong. One value of a counter is as good as another, and so is any plausible year."""
        columns = self.model.columns
        is_arbitrary = columns.counters & (rows >= columns.least) & (rows <= columns.most)
        is_arbitrary |= columns.calendar.years & columns.calendar.is_plausible(rows)
        return self.checked & ~columns.ids & ~is_arbitrary & ~columns.run_on(rows)

    def _widen_doubtful_intervals(self, found: Diagnosis) -> None:
        """A number that may well be true is held against all that its row allows, not against one guess at an error."""
        columns = self.model.columns
        at = (found.stands_out & ~found.is_estimate & ~found.at_fault & columns.is_number).nonzero()
        if len(at[0]):
            low, _, high = self.model.density.estimate(columns.readable(found.restored[at[0]]), at[1]).T
            found.low[at], found.high[at] = np.fmin(found.low[at], low), np.fmax(found.high[at], high)
            found.low[:], found.high[:] = map(columns.table.grid.snap, (found.low, found.high))

    def _mark_guessed_labels(self, found: Diagnosis) -> None:
        """A label is told by its row if the other cells make it likely, and likelier than it is anyway."""
        columns, density = self.model.columns, self.model.density
        cells = found.stands_out & ~columns.is_number & (found.is_estimate | ~found.at_fault)
        if len(which := np.flatnonzero(cells.any(axis=1))):
            rows = columns.readable(np.where(found.is_estimate & columns.is_number, np.nan, found.restored)[which])
            given_rest, anyway = np.exp(density.given_rest(rows).log_density), np.exp(density.log_marginal(rows))
            is_told = (given_rest > 0.5) & (1 - given_rest < (1 - anyway) / 3)
            found.is_estimate[which] = np.where(cells[which], ~is_told, found.is_estimate[which])

    def _readable(self, rows: Rows) -> np.ndarray:
        """A word among numbers is read as an infinite one."""
        values = rows.values
        if rows.unreadable:
            values = np.where(rows.unreadable_cells & ~rows.table.discrete, np.inf, values)
        return self.model.columns.readable(values)

    def _search(self, rows: Rows, part: np.ndarray) -> Search:
        some = rows if len(part) == len(rows) else rows.take(part)
        values = self._readable(some)
        cells = Likelihoods.of(values, self.model, self.errors, self.rates)
        return Search(self.model, self.errors, self.rates, self.reversals, some, values, cells, self.suspects(values))

    def _parts(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        levels = max(map(len, self.model.density.categories.log_shares), default=0)
        size = max(1, WORKING_CELLS // (len(self.checked) * self.model.density.components + levels // 4))
        return (positions[start : start + size] for start in range(0, len(positions), size))


def _spare_bystanders(found: Diagnosis, rows: np.ndarray) -> None:
    """In a faulty row, put back the cells that stand out but are probably true, unless others follow from them."""
    is_alone = (found.partners < 0) & ~(found.kinds == FOLLOWED).any(axis=1, keepdims=True)
    _leave_alone(found, rows, found.stands_out & ~found.at_fault & found.faulty[:, None] & is_alone)


def _leave_alone(found: Diagnosis, rows: np.ndarray, cells: np.ndarray) -> None:
    found.kinds[cells], found.restored[cells], found.is_estimate[cells] = SOUND, rows[cells], False
    found.low[cells], found.high[cells], found.partners[cells] = np.nan, np.nan, -1
