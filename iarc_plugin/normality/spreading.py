"""Faults that the cell's effects went along with, so that no law downstream looks broken."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality import faults
from iarc_plugin.normality.faults import WRONG_VALUE_COST, Accounts, Fault, Suspects
from iarc_plugin.normality.mixture import log_student
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.testimony import Testimony

LEAST_SURPRISE = 3.0  # standard deviations, of a cause that is looked into
COHERENT_COST = 3.0  # nats on top where the cell has no causes: with its effects in step, the row may well be real
LEARNED_COST = 2.5  # and where only a learned pattern says that the others follow it
BELL_WIDTH = 0.76  # sqrt(2 pi) deviations, the width of a bell curve, as a share of its 90% interval


def spreading_faults(
    accounts: Accounts, open_cells: np.ndarray, log_wrong: np.ndarray, model: NormalModel, laws: Testimony
) -> list[Accounts]:
    """Accounts in which the most unusual cause in each row took its effects along, and they follow it back."""
    leads = open_cells & model.is_number & laws.followers.any(axis=1)
    if not leads.any():
        return []
    surprises = model.deviations(accounts.values)
    surprises[:, laws.effects] = laws.surprises(accounts.values)
    surprises = np.where(leads, surprises, 0.0)
    # Far from the normal rows every law downstream may look broken, so the causes that come first are tried too.
    unusual = surprises > LEAST_SURPRISE
    first = np.where(unusual & ~(unusual @ laws.followers), surprises, 0.0)
    chosen = unusual & (
        (surprises == surprises.max(axis=1, keepdims=True)) | (first == first.max(axis=1, keepdims=True)) & (first > 0)
    )
    which, cells = chosen.nonzero()
    if not len(which):
        return []
    each, written = np.arange(len(which)), accounts.values[which]
    suspects = Suspects(accounts.take(which)._replace(owner=each), cells, log_wrong[which, cells])
    is_root = ~np.isin(suspects.cells, laws.effects)

    meant, log_width = _without_followers(suspects, model, laws)
    wrong = suspects.log_wrong + log_width - WRONG_VALUE_COST
    mended = Accounts.joined(
        [suspects.charged(each, Fault.WRONG_VALUE, meant, wrong), faults.conversions(suspects, model)]
    )
    mended = mended._replace(
        prior=mended.prior - (COHERENT_COST * is_root + LEARNED_COST * laws.leads_by_pattern[cells])[mended.owner]
    )
    # The same row may be sound, and only far out in a tail that the mixture has too few rows to know.
    rare = np.flatnonzero(is_root & ~suspects.accounts.faults.any(axis=1))
    deviations = suspects.at(surprises[which])[rare]
    tail = log_student(deviations**2, 1) + np.log(deviations / np.abs(suspects.written - meant)[rare]) + log_width[rare]
    mended = Accounts.joined([mended, suspects.charged(rare, Fault.ODD, meant[rare], np.fmin(tail, 0))])

    values, squeeze = laws.followed_back(written[mended.owner], mended.values)
    followed = np.nan_to_num(values - mended.values) != 0
    # A follower keeps its residual on its own scale, so moving it neither gains nor loses density.
    squeeze += ((model.log_slopes(values) - model.log_slopes(mended.values)) * followed).sum(axis=1)
    marks = np.where(followed & (mended.faults == Fault.NONE), Fault.FOLLOWED, mended.faults).astype(np.int8)
    spread = Accounts(accounts.owner[which[mended.owner]], values, marks, mended.prior - squeeze)
    return [spread.take(np.flatnonzero(followed.any(axis=1)))]


def _without_followers(suspects: Suspects, model: NormalModel, laws: Testimony) -> tuple[np.ndarray, np.ndarray]:
    """What each suspect should be by its law, or else by the cells that do not follow it; and the log of its leeway."""
    written = suspects.accounts.values
    low, meant, high = model.estimate(np.where(laws.followers[suspects.cells], np.nan, written), suspects.cells).T
    for law in laws.leading:
        if (own := suspects.cells == law.effect).any():
            expected = law.expect(written)
            meant = np.where(own & np.isfinite(expected), expected, meant)
    return meant, np.log(BELL_WIDTH * np.maximum(high - low, model.grain[suspects.cells]))
