"""What is wrong with each row, and what it should have been."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from iarc_plugin.laws import Laws
from iarc_plugin.normality.blame import blame
from iarc_plugin.normality.faults import Fault
from iarc_plugin.normality.inquiry import Inquiry, leading
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.restoring import Restored, restore
from iarc_plugin.normality.reversals import Reversals
from iarc_plugin.normality.testimony import Testimony
from iarc_plugin.tables import Grid

CONTENDING = 4.0  # nats; an account further behind its row's best one, beyond what a referee can give, is not restored
WORKING_CELLS = 50_000  # of the rows in one inquiry, times the components; its arrays are some 30 times that

# Takes restored rows and the positions of their input rows, and returns the nats that each loses.
Referee = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Diagnosis(NamedTuple):
    """Arrays over (row, feature), but for `evidence`. Where a row has no fault, it is restored as it is."""

    faults: np.ndarray  # each cell's `Fault`
    restored: np.ndarray
    low: np.ndarray  # the 90% interval of each number at fault; NaN elsewhere
    high: np.ndarray
    blame: np.ndarray  # in standard deviations; under 3 is ordinary
    evidence: np.ndarray  # the nats by which the row's cells, whatever a detector says, speak for its faults

    def take(self, which: np.ndarray) -> Diagnosis:
        return Diagnosis(*(part[which] for part in self))

    def each(self) -> list[Diagnosis]:
        """One for each row, with arrays over the features."""
        return [Diagnosis(*parts) for parts in zip(*self, strict=True)]

    @property
    def faulty(self) -> np.ndarray:
        return self.faults.max(axis=-1, initial=0) > Fault.NONE


class Examiner:
    """Reads the model of normal rows and the laws. Blame, repair and the check without a detector all come from it."""

    def __init__(self, model: NormalModel, testimony: Testimony, laws: Laws) -> None:
        self.model, self.testimony = model, testimony
        self._hearsay = Testimony(laws, testimony.normal, hearsay=True)
        self._inquiry = Inquiry(model, testimony, Reversals.fit(laws, testimony.normal, model.profile.is_number))

    def diagnose(
        self, rows: np.ndarray, grid: Grid, blamable: np.ndarray, gain: float, referee: Referee | None = None
    ) -> Diagnosis:
        """The likeliest account of each row, if it has a fault.

        Parameters
        ----------
        blamable : the features, or the cells, that may be at fault.
        gain : the nats in favour of a fault beforehand, as when a detector has flagged the row.
        referee : may count against each account, as when the detector still flags its restored row.
        """
        faults, (low, high) = np.zeros(rows.shape, np.int8), np.full((2, *rows.shape), np.nan)
        restored, blames, evidence = rows.copy(), np.zeros(rows.shape), np.zeros(len(rows))
        with np.errstate(all="ignore"):
            for part in self._parts(rows):
                at, nats, found = self._likeliest(rows, part, grid, blamable, -gain, referee)
                evidence[at] = nats
                restored[at], faults[at], low[at], high[at] = found.values, found.faults, found.low, found.high
                before, after = self.model.profile.readable(rows[part]), self.model.profile.readable(restored[part])
                width, chance = (high - low)[part], expit(evidence[part])
                blames[part] = blame(
                    before, after, faults[part], width, chance, self.model, self.testimony, self._hearsay
                )
        return Diagnosis(faults, restored, low, high, blames, evidence)

    def evidence(self, rows: np.ndarray, grid: Grid, blamable: np.ndarray, least: float) -> np.ndarray:
        """The nats by which each row's likeliest fault beats its having none. Below `least`, it is -inf."""
        evidence = np.full(len(rows), -np.inf)
        with np.errstate(all="ignore"):
            for part in self._parts(rows):
                owner, found, _ = self._likeliest(rows, part, grid, blamable, least, None)
                evidence[owner] = found
        return evidence

    def _parts(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, WORKING_CELLS // (rows.shape[1] * self.model.density.components))
        return (np.arange(start, min(start + size, len(rows))) for start in range(0, len(rows), size))

    def _likeliest(
        self,
        rows: np.ndarray,
        part: np.ndarray,
        grid: Grid,
        blamable: np.ndarray,
        least: float,
        referee: Referee | None,
    ) -> tuple[np.ndarray, np.ndarray, Restored]:
        """For the rows at `part` with a fault that reaches `least`: their positions, its own nats, and its undoing."""
        readable = self.model.profile.readable(rows[part])
        accounts, odds = self._inquiry.accounts(readable, np.broadcast_to(blamable, rows.shape)[part], least)
        behind = odds[accounts.owner.searchsorted(accounts.owner)] - odds
        contending = np.flatnonzero((odds > least) & (behind < CONTENDING + abs(least) * bool(referee)))
        accounts, owner = accounts.take(contending), part[accounts.owner[contending]]
        found = restore(accounts, readable[accounts.owner], grid, self.model, self.testimony)
        found = found._replace(values=np.where(found.faults == Fault.NONE, rows[owner], found.values))
        evidence = (odds[contending] - found.misfit).round(6)
        odds = evidence - referee(found.values, owner) if referee and len(owner) else evidence
        odds = np.where((found.faults > Fault.NONE).any(axis=1), odds, -np.inf)
        best = leading(owner, odds, 1)
        best = best[odds[best] > least]
        return owner[best], evidence[best], found.take(best)
