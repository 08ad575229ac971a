"""Which cells broke, and which only followed them."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, ndtri

from iarc_plugin.diagnosis.outcome import Diagnosis
from iarc_plugin.normal import LawFactors, NormalModel
from iarc_plugin.normal.factors import UNUSUAL

WRONG_CATEGORY = 6.0  # A category has no distance from the right one, so it counts as this many deviations.
MOST = 1e6


def root_causes(rows: np.ndarray, diagnosis: Diagnosis, model: NormalModel, with_loose: LawFactors) -> np.ndarray:
    """In standard deviations. A cell that is restored gets how far off it is, as far as the evidence for that goes.

    Any other gets less: how unusual it is in the restored row, given its causes or given all the other cells.
    """
    laws, columns, stands_out = model.laws, model.columns, diagnosis.stands_out
    restored, scale = columns.readable(diagnosis.restored), laws.normal.scale
    given_causes = model.deviations(restored)
    given_causes[:, laws.effects] = laws.surprises(restored)
    # Where a cause stands out, the mixture's surprise at its effects only repeats that.
    is_explained = (given_causes > UNUSUAL) @ laws.followers | laws.pinned(restored) & columns.is_number
    unusual = np.maximum(model.surprises(restored) * ~is_explained, given_causes) * ~(stands_out | columns.counters)
    unusual = _causes_first(unusual, unusual > UNUSUAL, UNUSUAL, restored, with_loose)
    if stands_out.any():
        deviation = np.where(diagnosis.is_estimate, (diagnosis.high - diagnosis.low) / (2 * ndtri(0.95)), scale)
        off = np.where(columns.is_number, np.abs(rows - restored) / deviation.clip(scale / 20, scale), WRONG_CATEGORY)
        off = np.fmax(off, WRONG_CATEGORY * (diagnosis.probability > 0.9))  # A sure error may lie near its true value.
        least = np.maximum(unusual.max(axis=1), UNUSUAL)
        unusual = np.where(stands_out, np.hypot(off * expit(diagnosis.evidence)[:, None], least[:, None]), unusual)
        unusual = _causes_first(unusual, stands_out, least, rows, with_loose)
    return np.minimum(np.maximum(unusual, WRONG_CATEGORY * _clashing(rows, laws)), MOST).round(4)


def _causes_first(
    blame: np.ndarray, leading: np.ndarray, floor: np.ndarray | float, rows: np.ndarray, laws: LawFactors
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


def _clashing(rows: np.ndarray, laws: LawFactors) -> np.ndarray:
    """The cells that leave a one-hot group without a category: those set if several are, and all if none is."""
    clashing = np.zeros(rows.shape, dtype=bool)
    for group in laws.normal.table.one_hot:
        on, off = rows[:, group] == 1, rows[:, group] == 0
        clashing[:, group] = (on & (on.sum(axis=1, keepdims=True) > 1)) | off.all(axis=1, keepdims=True)
    return clashing
