"""Numbers that follow their causes, with noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from iarc_plugin.causal.formulas import FAR, GROSS
from iarc_plugin.causal.regression import AdditiveModel, Fit, regress
from iarc_plugin.tables import Normal

ORDINARY_SHARE = 0.99
ORDINARY_DEVIATIONS = 2.58  # That share of normal noise lies within so many standard deviations.


@dataclass(eq=False)
class NumericLaw:
    """The effect lies within a band around its prediction."""

    effect: int
    causes: list[int]
    learned: bool
    model: AdditiveModel
    band: float
    aim: float  # inside the band by enough to survive rounding
    deviation: float  # of the noise
    scale: float
    loose: bool
    exact: bool = False
    categorical: bool = False

    @classmethod
    def fit(
        cls, effect: int, signs: dict[int, int], learned: bool, rows: np.ndarray, normal: Normal, share: float
    ) -> NumericLaw:
        """`share` of the normal rows are to lie within the band."""
        table, scale = normal.table, normal.scale[effect]
        fit = _robust_fit(rows, effect, signs, table.categorical, scale)
        noise = np.abs(rows[:, effect]).max() * (2.0**-22 if table.grid.single[effect] else 1e-12)
        rounding = 0.5 * table.grid.step[effect] + noise + 1e-7 * scale
        errors = np.abs(fit.errors)
        ordinary = np.quantile(errors, ORDINARY_SHARE)
        # Nobody vouches for a learned law, so one that is not firm rules out only what no normal row does.
        loose = learned and not _is_firm(errors / scale)
        band = max(errors.max() if loose else np.quantile(errors, share), rounding)
        aim = (band if loose else max(ordinary, rounding)) - rounding
        deviation = max(max(ordinary, rounding) / ORDINARY_DEVIATIONS, 1e-3 * scale)
        return cls(effect, list(signs), learned, fit.model, band, aim, deviation, scale, loose)

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.model(values)

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.minimum(np.fmax(np.abs(effect - expected) - self.band, 0.0) / self.scale, FAR)

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        residual = effect - expected
        return np.where(np.abs(residual) > self.band, expected + np.copysign(self.aim, residual), effect)

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.minimum(np.fmax(np.abs(effect - expected) / self.deviation, 0.0), FAR)


def _robust_fit(rows: np.ndarray, effect: int, signs: dict[int, int], categorical: np.ndarray, scale: float) -> Fit:
    """Entry errors would rule a least-squares fit, so wild rows take part only if the others predict them."""
    numbers = rows[:, [j for j in (effect, *signs) if not categorical[j]]]
    low, high = np.quantile(numbers, (0.02, 0.98), axis=0)
    tame = ((np.abs(numbers - (low + high) / 2) <= GROSS * (high - low)) | (low == high)).all(axis=1)
    fit = regress(rows if tame.all() else rows[tame], effect, signs, categorical)
    errors = np.abs(rows[:, effect] - fit.model(rows))
    sound = errors <= GROSS * np.quantile(np.abs(fit.errors), 0.98) + 1e-6 * scale
    sound |= tame & np.isnan(errors)
    return fit if (sound == tame).all() else regress(rows[sound], effect, signs, categorical)


def _is_firm(errors: np.ndarray) -> bool:
    """Whether a law explains half the variance, with no long tail of normal rows that it does not describe.

    `errors` are in the effect's standard deviations. A tight law may have a few broken rows: unflagged anomalies.
    """
    p80, p90, p98, p995 = np.quantile(errors, (0.8, 0.9, 0.98, 0.995))
    return bool((np.mean(errors**2) < 0.5 and p995 <= 2.2 * p90) or (p98 < 0.35 and p98 <= 2.4 * p80))
