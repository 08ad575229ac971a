"""The ways in which a cell goes wrong. Each makes accounts of a row: what it may have been, and at what odds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.normality.conversions import FACTORS, IS_UNIT, OFFSETS
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.profile import SINGLE_PRECISION

# The price of each fault, in nats: how much likelier it must make a row to be believed.
WRONG_VALUE_COST = 4.0
BURST_COST = 1.5  # for each wrong value past the second, where they come together and so have one cause
SWAP_COST = 6.0  # There are more pairs of cells than cells.
OFF_GRID_COST = 3.0  # for each version of a number, written or meant, that has more decimals than its column
AROUND_ZERO_COST = 2.0  # on top, where a column has both signs: there a tenth of anything looks right
SWAP_PARTNERS = 12  # A swap spoils both its cells, so only the most doubtful ones are tried as the other.
FAR_OUT = (3.0, 6.0)  # standard deviations from the middle of a column; each is tried as the edge of a burst
REACH = 0.25  # An undone slip or swap lies within this share of the column's range beyond either end of it.


class Fault:
    """What is the matter with a cell. Only those above `NONE` are at fault.

    These are plain numbers, since numpy is slow to compare an array with a member of an `Enum`.
    """

    FOLLOWED = -2  # It went along with a cause that is at fault.
    ODD = -1  # It has little to do with the rest of its row, as is common in its column.
    NONE = 0
    WRONG_VALUE = 1
    SLIP = 2
    UNIT = 3
    SWAP = 4
    SENTINEL = 5
    MISSPELT = 6


FAULT_NAMES = {
    Fault.WRONG_VALUE: "wrong value",
    Fault.SLIP: "slip",
    Fault.UNIT: "unit",
    Fault.SWAP: "swap",
    Fault.SENTINEL: "sentinel",
    Fault.MISSPELT: "wrong value",
}


class Accounts(NamedTuple):
    """Accounts of what went wrong in some rows."""

    owner: np.ndarray  # the position of each account's row
    values: np.ndarray  # the row as it should be, with NaN for a number that could have been anything
    faults: np.ndarray  # each cell's `Fault`
    prior: np.ndarray  # the log odds that the faults happen, and write what was written

    @classmethod
    def innocent(cls, rows: np.ndarray) -> Accounts:
        """For each row, the account that nothing went wrong."""
        return cls(np.arange(len(rows)), rows.copy(), np.zeros(rows.shape, np.int8), np.zeros(len(rows)))

    @classmethod
    def joined(cls, parts: list[Accounts]) -> Accounts:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> Accounts:
        return Accounts(*(part[which] for part in self))

    def judged(self, written: np.ndarray) -> np.ndarray:
        """The values that answer to the laws. A cell that is merely odd is right as it was `written`."""
        return np.where((self.faults == Fault.ODD) & np.isnan(self.values), written, self.values)

    @property
    def lost(self) -> np.ndarray:
        """The numbers that could have been anything. A cell that was left blank may rather stand for zero."""
        return np.isnan(self.values) & (self.faults > Fault.NONE)

    @property
    def guilty(self) -> np.ndarray:
        """Which accounts have a fault."""
        return self.faults.max(axis=1, initial=0) > Fault.NONE

    @property
    def coherent(self) -> np.ndarray:
        """Which accounts say that the row is sound, with its effects in step with an extreme cause."""
        return (self.faults == Fault.FOLLOWED).any(axis=1) & ~self.guilty


class Suspects(NamedTuple):
    """One doubtful cell in each of some accounts."""

    accounts: Accounts
    cells: np.ndarray
    log_wrong: np.ndarray  # of each, were it a wrong value

    @property
    def written(self) -> np.ndarray:
        return self.at(self.accounts.values)

    def at(self, table: np.ndarray) -> np.ndarray:
        """Each suspect's own entry in an array that is shaped like the accounts' values."""
        return table[np.arange(len(self.cells)), self.cells]

    def charged(
        self, which: np.ndarray, fault: np.ndarray | int, meant: np.ndarray | float, odds: np.ndarray | float
    ) -> Accounts:
        """New accounts, in which the suspects at `which` have `fault` and should have been `meant`."""
        accounts, at = self.accounts.take(which), (np.arange(len(which)), self.cells[which])
        accounts.values[at], accounts.faults[at] = meant, fault
        return accounts._replace(prior=accounts.prior + odds)


def wrong_values(suspects: Suspects, rivals: np.ndarray, model: NormalModel) -> Accounts:
    """The cell has nothing to do with the row. A number is set free; a category makes way for one of its rivals."""
    wrong = suspects.log_wrong - WRONG_VALUE_COST
    tried = ~np.isnan(rivals) & (rivals != suspects.written[:, None])
    tried[:, 0] |= model.profile.is_number[suspects.cells]
    which, rival = tried.nonzero()
    # In some columns that is no fault, but the way that they are.
    odd = suspects.at(model.log_odd(suspects.accounts.values))
    excused = np.flatnonzero(odd > wrong)
    return Accounts.joined(
        [
            suspects.charged(which, Fault.WRONG_VALUE, rivals[which, rival], wrong[which]),
            suspects.charged(excused, Fault.ODD, np.full(len(excused), np.nan), odd[excused]),
        ]
    )


def bursts(accounts: Accounts, open_cells: np.ndarray, log_wrong: np.ndarray, model: NormalModel) -> list[Accounts]:
    """All the placeholders of a row at once, or all its far values.

    Three dimensions of zero agree with each other, and beside five wild metrics a sixth hardly matters. So to mend
    any one of them gains nothing.
    """
    deviations, found = model.deviations(accounts.values), []
    for cells in [model.profile.is_sentinel(accounts.values), *(deviations > far for far in FAR_OUT)]:
        cells = cells & model.profile.is_number & open_cells
        if len(which := np.flatnonzero(cells.sum(axis=1) > 1)):
            burst, cells = accounts.take(which), cells[which]
            burst.values[cells], burst.faults[cells] = np.nan, Fault.WRONG_VALUE
            costs = WRONG_VALUE_COST * 2 + BURST_COST * (cells.sum(axis=1) - 2)
            found.append(burst._replace(prior=burst.prior + np.where(cells, log_wrong[which], 0).sum(axis=1) - costs))
    return found


def conversions(suspects: Suspects, model: NormalModel) -> Accounts:
    """The decimal point slipped, or the number is in another unit."""
    cells = suspects.cells[:, None]
    meant = suspects.written[:, None] * FACTORS + OFFSETS
    fits = model.profile.is_number[cells] & in_reach(meant, cells, model)
    fits &= np.abs(meant) > model.profile.smallest[cells] / 2  # Else a millionth of any fee would pass for no fee.
    which, way = fits.nonzero()
    cells, meant, is_unit = suspects.cells[which], meant[which, way], IS_UNIT[way]
    stretch = np.log(FACTORS[way])  # Densities thin out as values are multiplied.
    # But a number with few decimals is still one of few values once it is multiplied by ten.
    # Had it more decimals than its column, a slip would need that error as well as its own.
    counted = ~is_unit & (stretch < 0) & (model.profile.step[cells] > 0)
    stretch = np.where(counted, np.where(on_grid(meant, cells, model), 0, stretch - 2 * OFF_GRID_COST), stretch)
    # And a slip that was rounded to a digit or two fits too many values to be told from a sound number.
    written = suspects.written[which]
    digits = np.where(on_grid(written, cells, model), np.log(np.abs(written) / model.profile.step[cells]), np.inf)
    stretch = np.where(is_unit, stretch, np.minimum(stretch, digits))
    explains_decimals = ~is_unit & np.isinf(digits) & on_grid(meant, cells, model)
    odds = (
        stretch
        + OFF_GRID_COST * explains_decimals
        - model.profile.conversion_costs[cells, way]
        - AROUND_ZERO_COST * (model.profile.least[cells] * model.profile.most[cells] < 0)
    )
    return suspects.charged(which, np.where(is_unit, Fault.UNIT, Fault.SLIP), meant, odds)


def swaps(suspects: Suspects, doubts: np.ndarray, model: NormalModel) -> Accounts:
    """Two numbers were written into each other's column. `doubts` has a line for each suspect."""
    accounts, cells, written = suspects.accounts, suspects.cells[:, None], suspects.written[:, None]
    fits = in_reach(accounts.values, cells, model) & in_reach(written, np.arange(len(model.profile.step)), model)
    fits &= (
        model.profile.is_amount
        & model.profile.is_amount[cells]
        & (accounts.faults == Fault.NONE)
        & (accounts.values != written)
    )
    if fits.shape[1] > SWAP_PARTNERS:
        fits &= np.argsort(-np.where(fits, doubts, -np.inf), axis=1, kind="stable").argsort(axis=1) < SWAP_PARTNERS
    which, other = fits.nonzero()
    theirs, ours = accounts.values[which, other], suspects.written[which]
    odds = -SWAP_COST - OFF_GRID_COST * ~(on_grid(theirs, suspects.cells[which], model) & on_grid(ours, other, model))
    undone, at = suspects.charged(which, Fault.SWAP, theirs, odds), (np.arange(len(which)), other)
    undone.values[at], undone.faults[at] = ours, Fault.SWAP
    return undone


def in_reach(values: np.ndarray, cells: np.ndarray | int, model: NormalModel) -> np.ndarray:
    """Whether each value is one that its column could well hold."""
    least, most = model.profile.least[cells], model.profile.most[cells]
    beyond = REACH * (most - least)
    floor = np.where(least < 0, least - beyond, np.maximum(least - beyond, least / 2))
    return (values >= floor) & (values <= most + beyond)


def on_grid(values: np.ndarray, cells: np.ndarray, model: NormalModel) -> np.ndarray:
    steps = values / np.where(model.profile.step[cells] > 0, model.profile.step[cells], np.inf)
    return np.abs(steps - steps.round()) <= SINGLE_PRECISION * np.abs(steps)
