"""How much each cell is to blame, once the faults are known."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality.faults import Fault
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.restoring import INTERVAL_DEVIATIONS
from iarc_plugin.normality.testimony import UNUSUAL, Testimony

WRONG_CATEGORY = 6.0  # A category has no distance from the right one, so it counts as this many deviations.
PROVEN = 8.0  # A -999, or a cell that breaks a formula, counts as at least so many, however near it lies.
FINEST = 0.05  # of a column's spread; a cell that is known more exactly is measured in this
MOST_BLAME = 1e6


def blame(
    rows: np.ndarray,
    restored: np.ndarray,
    faults: np.ndarray,
    interval: np.ndarray,
    chance: np.ndarray,
    model: NormalModel,
    laws: Testimony,
    hearsay: Testimony,
) -> np.ndarray:
    """In standard deviations. A cell at fault gets how far off it is, times the `chance` that its row has the fault.

    Any other gets less: how unusual it is in the restored row, given its causes or given all the other cells.
    """
    at_fault, scale = faults > Fault.NONE, laws.normal.scale
    given_causes = model.deviations(restored)
    given_causes[:, laws.effects] = laws.surprises(restored)
    # Where a cause stands out, the mixture's surprise at its effects is only an echo.
    echoes = (given_causes > UNUSUAL) @ laws.followers
    pinned = laws.pinned(restored) & model.profile.is_number
    unusual = np.maximum(model.surprises(restored) * ~(echoes | pinned), given_causes) * ~(
        at_fault | model.profile.counters
    )
    unusual = _causes_first(unusual, unusual > UNUSUAL, UNUSUAL, restored, hearsay)
    if at_fault.any():
        deviation = np.where(
            (faults == Fault.WRONG_VALUE) & ~model.profile.has_shared, interval / (2 * INTERVAL_DEVIATIONS), scale
        )
        off = np.where(
            model.profile.is_number, np.abs(rows - restored) / deviation.clip(FINEST * scale, scale), WRONG_CATEGORY
        )
        # A slip downwards can only go as far as zero, so outside the sound rows' range it counts by its factor.
        by_factor = np.abs(restored * np.log(np.abs(rows / restored))) / scale
        slipped_out = (faults == Fault.SLIP) & ((rows < model.profile.least) | (rows > model.profile.most))
        off = np.where(slipped_out & np.isfinite(by_factor), np.maximum(off, by_factor), off)
        breaks_a_formula = ((laws.surprises(rows) > 0) & laws.is_formula) @ laws.members
        off = np.fmax(off, PROVEN * (breaks_a_formula | (faults == Fault.SENTINEL) & (rows != 0)))
        least = np.maximum(unusual.max(axis=1), UNUSUAL)
        unusual = np.where(at_fault, np.hypot(off * chance[:, None], least[:, None]), unusual)
        unusual = _causes_first(unusual, at_fault, least, rows, hearsay)
    return np.minimum(np.maximum(unusual, WRONG_CATEGORY * _clashing(rows, laws)), MOST_BLAME).round(4)


def _causes_first(
    blame: np.ndarray, leading: np.ndarray, floor: np.ndarray | float, rows: np.ndarray, laws: Testimony
) -> np.ndarray:
    """Much of an effect's blame may be owed to a `leading` cause, so it is kept halfway from `floor` up to that.

    But a learned law excuses only as much as it predicts, unless its causes are beyond the range that it knows.
    """
    if not leading.any():
        return blame
    unexcused = np.zeros(blame.shape)
    unexcused[:, laws.effects] = laws.surprises(rows) * [law.learned for law in laws.laws]
    unexcused *= ~(((rows < laws.normal.low) | (rows > laws.normal.high)) @ laws.followers)
    for law in laws.leading:
        upstream = (blame * leading)[:, laws.followers[:, law.effect]].max(axis=1, initial=0)
        most = np.maximum((upstream + floor) / 2, unexcused[:, law.effect])
        blame[:, law.effect] = np.minimum(blame[:, law.effect], np.where(upstream > 0, most, np.inf))
    return blame


def _clashing(rows: np.ndarray, laws: Testimony) -> np.ndarray:
    """The cells that leave a one-hot group without a category: those set if several are, and all if none is."""
    clashing = np.zeros(rows.shape, dtype=bool)
    for group in laws.normal.table.one_hot:
        on, off = rows[:, group] == 1, rows[:, group] == 0
        clashing[:, group] = (on & (on.sum(axis=1, keepdims=True) > 1)) | off.all(axis=1, keepdims=True)
    return clashing
