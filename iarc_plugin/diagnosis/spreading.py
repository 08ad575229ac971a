"""Causes that their effects went along with, so that no law downstream looks broken."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from iarc_plugin.diagnosis.accounts import FOLLOWED, OUTLYING, SOUND, Accounts
from iarc_plugin.normal import NormalModel
from iarc_plugin.normal.factors import UNUSUAL

COHERENT_COST = 3.0  # nats against an error in a cell with no causes: with its effects in step, the row may be real
PATTERN_COST = 2.5  # and against one whose effects follow it by a pattern, which knows nothing of what was written

# Takes accounts and a cell of each. Returns the accounts in which an error model tells that cell's true value.
Proposer = Callable[[Accounts, np.ndarray], list[Accounts]]


def spreading(accounts: Accounts, open_cells: np.ndarray, propose: Proposer, model: NormalModel) -> list[Accounts]:
    """Accounts in which the most unusual cause in each row took its effects along, and they follow it back."""
    laws = model.laws
    leads = open_cells & model.columns.is_number & laws.followers.any(axis=1)
    if not leads.any():
        return []
    leads &= ~model.columns.clocks.off_the_clock(accounts.values)  # Nothing follows from a time that is none.
    surprises = model.deviations(accounts.values)
    surprises[:, laws.effects] = laws.surprises(accounts.values)
    unusual = leads & (surprises > UNUSUAL)
    # Far from the normal rows every law downstream may look broken, so the causes that come first are tried too.
    chosen = np.zeros(unusual.shape, dtype=bool)
    for among in (unusual, unusual & ~(unusual @ laws.followers)):
        chosen |= among & (surprises == (surprises * among).max(axis=1, keepdims=True))
    which, cells = chosen.nonzero()
    if not len(which):
        return []
    costs = COHERENT_COST * ~np.isin(cells, laws.effects) + PATTERN_COST * laws.leads_by_pattern[cells]
    before = accounts.take(which)._replace(owner=np.arange(len(which)), penalty=accounts.penalty[which] + costs)
    likeliest, log_likeliest = _without_followers(before.values, cells, model)
    mended = Accounts.joined([before.saying(cells, OUTLYING, likeliest, -log_likeliest), *propose(before, cells)])

    values, log_jacobian = laws.followed_back(before.values[mended.owner], mended.values)
    mended = mended._replace(owner=accounts.owner[which[mended.owner]])
    followed = np.nan_to_num(values - mended.values) != 0
    # A follower keeps its residual on its own scale, so moving it neither gains nor loses density.
    log_jacobian += ((model.density.log_slopes(values) - model.density.log_slopes(mended.values)) * followed).sum(1)
    kinds = np.where(followed & (mended.kinds == SOUND), FOLLOWED, mended.kinds).astype(np.int8)
    spread = mended._replace(values=values, kinds=kinds, log_weight=mended.log_weight - log_jacobian)
    return [spread.take(np.flatnonzero(followed.any(axis=1)))]


def _without_followers(rows: np.ndarray, cells: np.ndarray, model: NormalModel) -> tuple[np.ndarray, np.ndarray]:
    """What one cell of each row should be, and the log density of that, given the cells that do not follow it."""
    rest = np.where(model.laws.followers[cells], np.nan, rows)
    likeliest = model.density.estimate(rest, cells)[:, 1]
    for law in model.laws.leading:
        if (own := cells == law.effect).any():
            expected = law.expect(rows)
            likeliest = np.where(own & np.isfinite(expected), expected, likeliest)
    versions = np.stack([rest, rest])
    versions[:, np.arange(len(rest)), cells] = np.full(len(rest), np.nan), likeliest
    without, with_it = model.density.log_density(np.concatenate(versions)).reshape(2, -1)
    return likeliest, with_it - without
