"""Which feature broke, and which merely followed.

A fault in a *mechanism* gives one feature an unusual residual, and its effects follow. A fault in a *reading* leaves
the effects where they were, so that their laws seem broken too, until that one value is put right.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from iarc_plugin.causal.formulas import FAR
from iarc_plugin.causal.laws import Laws
from iarc_plugin.causal.numeric import ORDINARY_DEVIATIONS
from iarc_plugin.causal.reversals import Reversals
from iarc_plugin.tables import Normal

UNUSUAL = 3.0  # standard deviations
UNSEEN_SURPRISE = 6.0  # of a category that no normal row has
MANY_SINGLES = 10
DOUBT = 6.0  # The evidence that a wrong reading needs beyond any one broken mechanism.
FREEDOM = 30  # of the Student's t that weighs evidence, so that two broken laws count for more than one badly broken
MOST_FAULTS = 3
GRID, ZOOMS = 13, 7
MOST_CELLS = 1_000_000
SAMPLE_ROWS = 2_000


class Faults(NamedTuple):
    """For each row, its likeliest fault of one kind."""

    evidence: np.ndarray  # 0 where there is none
    culprit: np.ndarray
    undone: np.ndarray  # the row without it


def blame(laws: Laws, normal: Normal, values: np.ndarray) -> np.ndarray:
    """How much each feature of each row is to blame, in standard deviations or about: under 3 is ordinary."""
    inquiry, idle = _Inquiry(laws, normal), normal.serial.copy()
    for law in reversed(laws.mechanisms):
        idle[law.causes] &= idle[law.effect]
    values = np.where(idle, np.nan, values)  # A new id is always out of range, and explains nothing.
    with np.errstate(all="ignore"):
        parts = np.array_split(np.clip(values, -1e100, 1e100), 1 + values.size // MOST_CELLS)
        return np.concatenate([inquiry.blame(part) for part in parts])


class _Inquiry:
    def __init__(self, laws: Laws, normal: Normal) -> None:
        self.normal, self.width = normal, len(normal.scale)
        self.laws = {law.effect: law for law in laws.mechanisms}
        self.effects: dict[int, list[int]] = {}
        for law in laws.mechanisms:
            for cause in law.causes:
                self.effects.setdefault(cause, []).append(law.effect)
        sample = normal.filled(normal.values[:: 1 + len(normal.values) // SAMPLE_ROWS])
        reach = np.abs(np.quantile(sample, (0.005, 0.995), axis=0) - normal.centre) / ORDINARY_DEVIATIONS
        self.below, self.above = np.maximum(reach, 0.5 * normal.scale)  # A skewed feature has two spreads.
        discrete = np.flatnonzero(normal.table.categorical | normal.table.binary)
        self.rarity: dict[int, np.ndarray] = {j: self._rarity(j) for j in discrete.tolist()}
        self.reversals = Reversals(laws, normal, sample)

    def blame(self, values: np.ndarray) -> np.ndarray:
        """Undo the faults that break several laws, one at a time; then blame each feature for its own surprise."""
        values, charged, clashing = values.copy(), np.zeros(values.shape), self._clashing(values)
        surprises, rows = self._surprises(values), np.arange(len(values))
        for _ in range(MOST_FAULTS):
            reading = self._wrong_readings(values[rows], surprises[rows])
            reversal = self._reversed_mechanisms(values[rows], surprises[rows])
            is_reading, found = reading.evidence >= reversal.evidence, reading.evidence + reversal.evidence > 0
            rows, culprits = rows[found], np.where(is_reading, reading.culprit, reversal.culprit)[found]
            mended = np.where(is_reading[:, None], reading.undone, reversal.undone)[found]
            if not len(rows):
                break
            values[rows], before = mended, surprises[rows]
            surprises[rows] = self._surprises(mended)
            explained = np.sqrt(_total(np.fmax(before**2 - surprises[rows] ** 2, 0)))
            charged[rows, culprits] = np.maximum(charged[rows, culprits], explained)
        return np.hypot(np.maximum(surprises, charged), UNSEEN_SURPRISE * clashing)

    def _clashing(self, values: np.ndarray) -> np.ndarray:
        """The cells that leave a one-hot group without a category: those set if several are, and all if none is."""
        clashing = np.zeros(values.shape, dtype=bool)
        for group in self.normal.table.one_hot:
            on, off = values[:, group] == 1, values[:, group] == 0
            clashing[:, group] = (on & (on.sum(axis=1, keepdims=True) > 1)) | off.all(axis=1, keepdims=True)
        return clashing

    def _surprises(self, values: np.ndarray) -> np.ndarray:
        return np.stack([self._surprise(j, values) for j in range(self.width)], axis=-1)

    def _surprise(self, j: int, values: np.ndarray) -> np.ndarray:
        """Given the feature's causes, if it has any and they are known."""
        if j not in self.laws:
            return self._alone(j, values[..., j])
        law = self.laws[j]
        expected = law.expect(values)
        surprise = law.surprise(values[..., j], expected)
        if not law.exact:
            surprise = _discounted(surprise, sum(self._outside(cause, values[..., cause]) for cause in law.causes))
        silent = np.isnan(expected[..., 0] if law.categorical else expected)
        if j in self.rarity:  # No law predicts a category that no normal row has.
            silent |= self._alone(j, values[..., j]) > np.maximum(surprise, self.rarity[j][0] - 1e-9)
        return np.where(silent, self._alone(j, values[..., j]), surprise) if silent.any() else surprise

    def _alone(self, j: int, column: np.ndarray) -> np.ndarray:
        if j in self.rarity:
            return np.nan_to_num(np.interp(column, np.arange(len(self.rarity[j])) - 1, self.rarity[j]))
        offset = column - self.normal.centre[j]
        return np.minimum(np.fmax(np.fmax(offset / self.above[j], -offset / self.below[j]), 0.0), FAR)

    def _outside(self, j: int, column: np.ndarray) -> np.ndarray:
        """How many standard deviations a feature is beyond the normal rows' range."""
        beyond = np.fmax(self.normal.low[j] - column, column - self.normal.high[j])
        return np.minimum(np.fmax(beyond, 0.0) / self.normal.scale[j], FAR)

    def _rarity(self, j: int) -> np.ndarray:
        """The surprise of each category, with that of an unseen one at either end."""
        column = self.normal.values[:, j]
        counts = np.bincount(column[column >= 0].astype(int) + 1, minlength=int(self.normal.table.high[j]) + 3)
        no_commoner = np.sort(counts).cumsum()[np.sort(counts).searchsorted(counts, side="right") - 1]
        rarity = np.abs(ndtri(no_commoner / max(counts.sum(), 1) / 2))
        # Where many categories occur once, as customers do, a new one is no rarer than they are.
        unseen = rarity[counts == 1][0] if (counts == 1).sum() >= MANY_SINGLES else UNSEEN_SURPRISE
        return np.where(counts > 0, rarity, unseen)

    def _wrong_readings(self, values: np.ndarray, surprises: np.ndarray) -> Faults:
        best, culprit, value = np.zeros(len(values)), np.zeros(len(values), int), values[:, 0].copy()
        evidence = _evidence(surprises)
        for j, effects in self.effects.items():
            own, others = evidence[:, j], evidence[:, effects]
            before, worst = own + _total(others), others.max(axis=1)
            bar = np.maximum(np.maximum(own, worst + DOUBT), best)
            rows = np.flatnonzero((before > bar) & (worst > _evidence(UNUSUAL)) & ~np.isnan(values[:, j]))
            if len(rows):
                corrected, left = self._correct(j, values[rows])
                explained = before[rows] - _total(_evidence(left))
                wins = explained > bar[rows]
                best[rows[wins]], culprit[rows[wins]], value[rows[wins]] = explained[wins], j, corrected[wins]
        undone = values.copy()
        undone[np.arange(len(values)), culprit] = value
        return Faults(best, culprit, undone)

    def _reversed_mechanisms(self, values: np.ndarray, surprises: np.ndarray) -> Faults:
        worst = surprises.max(axis=1)
        largest, culprit, undone = worst.copy(), np.zeros(len(values), int), values.copy()
        for j, neighbours in self.reversals.neighbours.items():
            rows = np.flatnonzero(surprises[:, [j, *neighbours]].max(axis=1) > np.maximum(UNUSUAL, worst / 2))
            if len(rows):
                taken, residuals, moves = self.reversals.residuals(j, values, rows)
                outside = sum(
                    taken[:, [place]] * self._outside(k, values[rows, k]) for place, k in enumerate(neighbours)
                )
                choices = _discounted(np.abs(residuals), outside)
                wins = np.flatnonzero(choices.max(axis=0) > largest[rows])
                best = choices.argmax(axis=0)[wins]
                largest[rows[wins]], culprit[rows[wins]] = choices[best, wins], j
                undone[rows[wins]] = values[rows[wins]] - residuals[best, wins, None] * moves[best]
        rows, explained = np.flatnonzero(largest > worst), np.zeros(len(values))
        if len(rows):
            explained[rows] = _total(_evidence(surprises[rows]) - _evidence(self._surprises(undone[rows])))
        return Faults(explained * (explained > _evidence(worst)), culprit, undone)

    def _correct(self, j: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value of one feature that least surprises its own law and its effects', and the surprises left."""
        table, rows, discrete = self.normal.table, np.arange(len(values)), j in self.rarity
        # The true value may be one that the detector flags, so the training range is tried, but for entry errors.
        low = np.full(len(values), max(table.low[j], self.normal.least_possible[j]))
        high = np.full(len(values), min(table.high[j], self.normal.most_possible[j]))
        commonest = np.argsort(self.rarity[j][1:-1], kind="stable")[: 3 * GRID] if discrete else None
        trials = np.repeat(values[:, None], GRID if commonest is None else len(commonest), axis=1)
        for _ in range(1 if discrete else ZOOMS):
            step = (high - low) / (GRID - 1)
            grid = low[:, None] + step[:, None] * np.arange(GRID)
            trials[..., j] = commonest if discrete else table.grid.snap(grid, j)
            left = np.stack([self._surprise(k, trials) for k in (j, *self.effects[j])], axis=-1)
            best = _total(left**2).argmin(axis=1)
            middle = low + step * best
            low, high = np.maximum(middle - step, low), np.minimum(middle + step, high)
        return trials[rows, best, j], left[rows, best]


def _discounted(surprise: np.ndarray, outside: np.ndarray | float) -> np.ndarray:
    """A fitted mechanism is a guess where its causes are out of range, and a wild one far out."""
    return surprise / (1 + outside + outside * outside * outside)


def _total(parts: np.ndarray) -> np.ndarray:
    """Unlike `sum`, this adds in one order whatever the shape of the batch."""
    return parts.cumsum(axis=-1)[..., -1]


def _evidence(surprise: np.ndarray | float) -> np.ndarray:
    """About the surprise squared, until that is large."""
    return FREEDOM * np.log1p(surprise**2 / FREEDOM)
