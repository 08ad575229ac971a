"""From an account to a whole row: the likeliest value of each cell at fault, and its interval."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import breach_in
from iarc_plugin.laws.inverse import cause_that_fits
from iarc_plugin.normality.faults import Accounts, Fault, in_reach, on_grid
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.profile import SINGLE_PRECISION
from iarc_plugin.normality.testimony import UNUSUAL, Testimony
from iarc_plugin.tables import Grid

INTERVAL_DEVIATIONS = 1.645  # to each side of a 90% interval
CLEARED = 0.7  # widths of its interval, from the middle of which a cell is no fault after all
ABSURD_COST = 20.0  # nats for an effect that its law sends far out of range: then a cause is what is wrong
SLIP_SLACK = 0.2  # of a power of ten
CAUSE_COST = 1.0  # nats for bending a cause to fit a law; where the data cannot tell, the effect is at fault
TRIFLE, TRIFLE_COST = 0.1, 4.0  # deviations, and the nats for so small a change to a formula's cause


class Restored(NamedTuple):
    """Arrays over (account, feature), but for `misfit`."""

    values: np.ndarray
    faults: np.ndarray
    low: np.ndarray  # NaN but for a number at fault
    high: np.ndarray
    misfit: np.ndarray  # the nats that the account loses once its free cells have values

    def take(self, which: np.ndarray) -> Restored:
        return Restored(*(part[which] for part in self))


def restore(accounts: Accounts, written: np.ndarray, grid: Grid, model: NormalModel, laws: Testimony) -> Restored:
    """`written` holds each account's row as it came. Free cells are filled in turn, so that they suit each other."""
    grid = replace(grid, occurring=model.profile.occurring) if model.profile.occurring else grid
    values, (low, high) = accounts.values.copy(), np.full((2, *written.shape), np.nan)
    if not len(values):
        return Restored(values, accounts.faults, low, high, np.zeros(0))
    wrong = (accounts.faults == Fault.WRONG_VALUE) & model.profile.is_number
    which, cells = wrong.nonzero()
    if len(which):
        doubtful = wrong | (accounts.faults == Fault.FOLLOWED)
        low[wrong], middle, high[wrong] = model.density.estimate(np.where(doubtful, np.nan, values)[which], cells).T
        first = np.isnan(values[wrong]) & np.r_[True, np.diff(which) > 0]
        values[which[first], cells[first]] = middle[first]
    while (free := wrong & np.isnan(values)).any():
        which = np.flatnonzero(free.any(axis=1))
        cells = free[which].argmax(axis=1)
        values[which, cells] = model.density.estimate(values[which], cells)[:, 1]

    misfit = _keep_laws(values, low, high, wrong & np.isnan(accounts.values), model, laws)
    mended = ~np.isin(accounts.faults, (Fault.NONE, Fault.ODD))
    values = grid.snap(values)
    # A formula may give back what was written, but for the blur of single precision.
    is_same = np.abs(values - written) < np.minimum(SINGLE_PRECISION * np.abs(written), grid.step / 2)
    values = np.where(mended & ~is_same, values, written)
    objections = laws.objections(values).sum(axis=1)
    misfit += objections - laws.objections(accounts.judged(written), accounts.lost).sum(axis=1)
    misfit += CAUSE_COST * _blames_a_cause(mended, written, laws)
    misfit += TRIFLE_COST * _trifles_with_a_cause(written, values, laws)
    # A cell may have been suspected only on the way to the true faults, and be fine once those are mended.
    is_seen = (written >= model.profile.least) & (written <= model.profile.most)
    if (cleared := wrong & is_seen & (np.abs(written - (low + high) / 2) <= CLEARED * (high - low))).any():
        cleared &= (laws.objections(np.where(cleared, written, values)).sum(axis=1) <= objections)[:, None]
        values[cleared], low[cleared], high[cleared] = written[cleared], np.nan, np.nan

    # An undone slip is as exact as the number that was written.
    exact = (accounts.faults > Fault.NONE) & ~wrong & model.profile.is_amount
    converted = np.isin(accounts.faults, (Fault.SLIP, Fault.UNIT)) & (np.abs(values) > np.abs(written))
    converted &= on_grid(written, np.arange(written.shape[1]), model)  # With more decimals, it was not rounded.
    rounding = np.where(converted, np.nan_to_num(np.abs(values / written), posinf=1) * model.profile.step / 2, 0.0)
    low, high = np.where(exact, values - rounding, low), np.where(exact, values + rounding, high)
    low, high = (np.where(np.isnan(low), np.nan, end) for end in (np.fmin(low, values), np.fmax(high, values)))
    low, high = grid.snap(low), grid.snap(high)
    return Restored(values, _named(accounts.faults, written, values, ~(low < high), model), low, high, misfit)


def _keep_laws(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, free: np.ndarray, model: NormalModel, laws: Testimony
) -> np.ndarray:
    """Laws outrank the mixture: where its value breaks one, the law gives the value. Returns its cost in nats."""
    cost, free = np.zeros(len(values)), free.copy()
    for law in laws.leading:  # First the causes that a law pins down, as other effects may rest on them.
        for cause in law.causes:
            alone = free[:, cause] & (free[:, [law.effect, *law.causes]].sum(axis=1) == 1)
            if not (which := np.flatnonzero(alone)).size:
                continue
            which = which[breach_in(law, values[which]) > 0]
            if len(which):
                solved = values[which]
                solved[:, cause] = cause_that_fits(law, cause, solved, laws.normal)
                which, solved = (part[in_reach(solved[:, cause], cause, model)] for part in (which, solved))
                loss = model.density.log_density(values[which]) - model.density.log_density(solved)
                cost[which] += loss.clip(min=0)
                values[which], free[which, cause] = solved, not law.exact
                if law.exact:
                    low[which, cause] = high[which, cause] = solved[:, cause]
    for law in laws.leading:
        if (which := np.flatnonzero(free[:, law.effect])).size:
            guess, expected = values[which, law.effect], law.expect(values[which])
            ruled = np.isfinite(expected) & (law.exact | (law.breach(guess, expected) > 0))
            reach = 0.0 if law.exact else INTERVAL_DEVIATIONS * np.abs(guess - expected) / law.surprise(guess, expected)
            cost[which] += ABSURD_COST * (ruled & ~in_reach(expected, law.effect, model))
            at = which[ruled], law.effect
            values[at], low[at], high[at] = expected[ruled], (expected - reach)[ruled], (expected + reach)[ruled]
        # Nor does an interval reach beyond what the law allows.
        if (which := np.flatnonzero(~np.isnan(low[:, law.effect]))).size:
            at, expected = (which, law.effect), law.expect(values[which])
            low[at], high[at] = law.mend(low[at], expected), law.mend(high[at], expected)
    return cost


def _blames_a_cause(mended: np.ndarray, written: np.ndarray, laws: Testimony) -> np.ndarray:
    """Which accounts meet a broken law by mending a cause, and leave its effect. A formula has no such direction."""
    broken = ~laws.is_formula & (laws.surprises(written) > UNUSUAL)
    return (broken & (mended @ laws.members.T) & ~mended[:, laws.effects]).any(axis=1)


def _trifles_with_a_cause(written: np.ndarray, values: np.ndarray, laws: Testimony) -> np.ndarray:
    """A sum that is a little off could be mended in any of its terms, and then people expect the total to give way."""
    change = np.abs(values - written) / laws.normal.scale
    return (laws.terms & (change > 0) & (change < TRIFLE)).any(axis=1)


def _named(
    faults: np.ndarray, written: np.ndarray, values: np.ndarray, is_sure: np.ndarray, model: NormalModel
) -> np.ndarray:
    """A wrong value may show itself to be a sentinel or, where its right value `is_sure`, a slip."""
    wrong, places = faults == Fault.WRONG_VALUE, np.log10(written / values)
    slipped = (
        wrong & model.profile.is_amount & is_sure & (np.abs(places - places.round()) < 1e-6) & (places.round() != 0)
    )
    # And a slip whose undoing rounds to a quite different value was none.
    missed = (faults == Fault.SLIP) & ~(np.abs(places - places.round()) < SLIP_SLACK)
    cases = [wrong & model.profile.is_sentinel(written), slipped, missed]
    named = np.select(cases, [Fault.SENTINEL, Fault.SLIP, Fault.WRONG_VALUE], faults)
    return np.where((values == written) | (faults == Fault.ODD), Fault.NONE, named).astype(np.int8)
