"""From an account to a whole row: the likeliest value of each cell that is restored, and its interval."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from iarc_plugin.diagnosis.accounts import OUTLYING, SOUND, Accounts
from iarc_plugin.laws import Law, breach_in
from iarc_plugin.laws.inverse import cause_that_fits
from iarc_plugin.normal import NormalModel
from iarc_plugin.normal.resolution import SINGLE_PRECISION
from iarc_plugin.tables import Grid


class Restored(NamedTuple):
    """Arrays over (account, feature), but for `misfit`."""

    values: np.ndarray
    kinds: np.ndarray
    low: np.ndarray  # NaN but for a number that is restored
    high: np.ndarray
    misfit: np.ndarray  # the nats that the account loses, once the laws have values to judge


def restore(accounts: Accounts, kinds: np.ndarray, written: np.ndarray, grid: Grid, model: NormalModel) -> Restored:
    """`kinds` marks the cells to restore, and `written` holds each account's row as it came.

    Lost cells are filled in turn, so that they suit each other.
    """
    grid = replace(grid, occurring=model.columns.occurring) if model.columns.occurring else grid
    values, is_exact = accounts.values.copy(), (accounts.kinds > OUTLYING) & model.columns.is_amount
    low, high = (np.where(is_exact, values + way * accounts.rounding, np.nan) for way in (-1, 1))
    is_estimate = (accounts.kinds == OUTLYING) & (kinds > SOUND) & model.columns.is_number
    which, cells = is_estimate.nonzero()
    if len(which):
        rest = np.where((accounts.kinds < SOUND) | is_estimate, np.nan, values)[which]
        low[is_estimate], middle, high[is_estimate] = model.density.estimate(rest, cells).T
        first = np.isnan(values[is_estimate]) & np.r_[True, np.diff(which) > 0]
        values[which[first], cells[first]] = middle[first]
    while (lost := is_estimate & np.isnan(values)).any():
        which = np.flatnonzero(lost.any(axis=1))
        cells = lost[which].argmax(axis=1)
        values[which, cells] = model.density.estimate(values[which], cells)[:, 1]
    values = np.where(kinds == SOUND, written, values)
    _keep_laws(values, low, high, is_estimate & np.isnan(accounts.values), model)

    values = grid.snap(values)
    # A formula may give back what was written, but for the blur of single precision. Then the cell is no error.
    is_same = np.abs(values - written) <= np.minimum(SINGLE_PRECISION * np.abs(written), grid.step / 2)
    values = np.where((kinds == SOUND) | is_same, written, values)
    judged = np.where((kinds == SOUND) & accounts.lost & ~model.laws.contradicted(values), np.nan, values)
    misfit = (model.penalty(judged) - model.penalty(accounts.values, accounts.lost)).clip(min=0)
    misfit[(is_same & (kinds > SOUND)).any(axis=1)] = np.inf
    low, high = (
        grid.snap(np.where(np.isnan(low), np.nan, end)) for end in (np.fmin(low, values), np.fmax(high, values))
    )
    return Restored(values, np.where(is_same, SOUND, kinds).astype(np.int8), low, high, misfit)


def _keep_laws(values: np.ndarray, low: np.ndarray, high: np.ndarray, lost: np.ndarray, model: NormalModel) -> None:
    """Laws are sharper than the mixture: where its value for a `lost` cell breaks one, the law gives the value."""
    lost, laws = lost.copy(), model.laws
    for law in laws.leading:  # First the causes that a law pins down, as other effects may rest on them.
        for cause in law.causes:
            which = np.flatnonzero(lost[:, cause] & (lost[:, [law.effect, *law.causes]].sum(axis=1) == 1))
            if len(which):
                which = which[
                    (breach_in(law, values[which]) > 0) & _pins(law, cause, values[which], low[which], high[which])
                ]
            if len(which):
                solved = cause_that_fits(law, cause, values[which], laws.normal)
                which, solved = (part[model.columns.could_hold(solved, cause)] for part in (which, solved))
                values[which, cause], lost[which, cause] = solved, not law.exact
                if law.exact:
                    low[which, cause] = high[which, cause] = solved
    for law in laws.leading:
        if (which := np.flatnonzero(lost[:, law.effect])).size:
            guess, expected = values[which, law.effect], law.expect(values[which])
            ruled = model.columns.could_hold(expected, law.effect) & (law.exact | (law.breach(guess, expected) > 0))
            reach = 0.0 if law.exact else ndtri(0.95) * np.abs(guess - expected) / law.surprise(guess, expected)
            at = which[ruled], law.effect
            values[at], low[at], high[at] = expected[ruled], (expected - reach)[ruled], (expected + reach)[ruled]
        # Nor does an interval reach beyond what the law allows.
        if (which := np.flatnonzero(~np.isnan(low[:, law.effect]))).size:
            at, expected = (which, law.effect), law.expect(values[which])
            low[at], high[at] = law.mend(low[at], expected), law.mend(high[at], expected)


def _pins(law: Law, cause: int, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether a law tells a cause more closely than the interval from `low` to `high` does."""
    one_end, other = (law.expect(np.where(np.arange(values.shape[1]) == cause, end, values)) for end in (low, high))
    return law.exact | (law.breach(one_end, other) > 0)
