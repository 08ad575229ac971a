"""Faults that the cell's effects went along with, so that no law downstream looks broken."""

from __future__ import annotations

import numpy as np

from iarc_plugin.normality import faults
from iarc_plugin.normality.faults import WRONG_VALUE_COST, Accounts, Fault, Suspects
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.testimony import Testimony

LEAST_SURPRISE = 3.0  # standard deviations, of a cause that is looked into
COHERENT_COST = 3.0  # nats on top where the cell has no causes: with its effects in step, the row may well be real
LEARNED_COST = 2.5  # and where only a learned pattern says that the others follow it


def spreading_faults(
    accounts: Accounts, open_cells: np.ndarray, log_wrong: np.ndarray, model: NormalModel, laws: Testimony
) -> list[Accounts]:
    """Accounts in which the most unusual cause in each row took its effects along, and they follow it back."""
    leads = open_cells & model.profile.is_number & laws.followers.any(axis=1)
    if not leads.any():
        return []
    leads &= ~model.profile.clocks.off_the_clock(accounts.values)  # Nothing follows from a time that is none.
    surprises = model.deviations(accounts.values)
    surprises[:, laws.effects] = by_law = laws.surprises(accounts.values)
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

    meant, log_meant, log_written = _without_followers(suspects, model, laws)
    wrong = suspects.charged(each, Fault.WRONG_VALUE, meant, suspects.log_wrong - log_meant - WRONG_VALUE_COST)
    mended = Accounts.joined([wrong, faults.conversions(suspects, model)])
    costs = COHERENT_COST * is_root + LEARNED_COST * laws.leads_by_pattern[cells]
    mended = mended._replace(prior=mended.prior - costs[mended.owner])
    # The same row may be sound, and only so far out that the mixture does not know where the effects belong.
    breaks_a_formula = by_law[np.ix_(which, laws.is_formula)].any(axis=1)
    rare = np.flatnonzero(is_root & ~suspects.accounts.faults.any(axis=1) & ~breaks_a_formula)
    mended = Accounts.joined([mended, suspects.charged(rare, Fault.ODD, meant[rare], (log_written - log_meant)[rare])])

    values, squeeze = laws.followed_back(written[mended.owner], mended.values)
    followed = np.nan_to_num(values - mended.values) != 0
    # A follower keeps its residual on its own scale, so moving it neither gains nor loses density.
    squeeze += ((model.density.log_slopes(values) - model.density.log_slopes(mended.values)) * followed).sum(axis=1)
    marks = np.where(followed & (mended.faults == Fault.NONE), Fault.FOLLOWED, mended.faults).astype(np.int8)
    spread = Accounts(accounts.owner[which[mended.owner]], values, marks, mended.prior - squeeze)
    return [spread.take(np.flatnonzero(followed.any(axis=1)))]


def _without_followers(suspects: Suspects, model: NormalModel, laws: Testimony) -> tuple[np.ndarray, ...]:
    """What each suspect should be, and the log densities of that and of what is written, given what does not follow."""
    written = suspects.accounts.values
    rest = np.where(laws.followers[suspects.cells], np.nan, written)
    meant = model.density.estimate(rest, suspects.cells)[:, 1]
    for law in laws.leading:
        if (own := suspects.cells == law.effect).any():
            expected = law.expect(written)
            meant = np.where(own & np.isfinite(expected), expected, meant)
    versions = np.stack([rest, rest, rest])
    versions[:2, np.arange(len(rest)), suspects.cells] = np.full(len(rest), np.nan), meant
    without, with_meant, with_written = model.density.log_density(np.concatenate(versions)).reshape(len(versions), -1)
    return meant, with_meant - without, np.logaddexp(with_written - without, suspects.at(model.log_odd(written)))
