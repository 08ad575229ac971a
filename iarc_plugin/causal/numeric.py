"""Numbers that follow their causes, with noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from iarc_plugin.causal.formulas import FAR, GROSS
from iarc_plugin.causal.regression import AdditiveModel, regress
from iarc_plugin.tables import Normal

ORDINARY_SHARE = 0.99


@dataclass(eq=False)
class NumericLaw:
    """The effect lies within a band around its prediction."""

    effect: int
    causes: list[int]
    learned: bool
    model: AdditiveModel
    band: float
    aim: float  # inside the band by enough to survive rounding
    scale: float
    exact: bool = False
    categorical: bool = False

    @classmethod
    def fit(cls, effect: int, signs: dict[int, int], learned: bool, rows: np.ndarray, normal: Normal) -> NumericLaw:
        table, scale = normal.table, normal.scale[effect]
        fit = regress(rows, effect, signs, table.categorical)
        errors = np.abs(fit.errors)
        sound = errors <= GROSS * np.quantile(errors, 0.98) + 1e-6 * scale
        if not sound.all():
            fit = regress(rows[sound], effect, signs, table.categorical)
        noise = np.abs(rows[:, effect]).max() * (2.0**-22 if table.grid.single[effect] else 1e-12)
        rounding = 0.5 * table.grid.step[effect] + noise + 1e-7 * scale
        band = max(np.quantile(np.abs(fit.errors), ORDINARY_SHARE), rounding)
        return cls(effect, list(signs), learned, fit.model, band, band - rounding, scale)

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.model(values)

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.minimum(np.fmax(np.abs(effect - expected) - self.band, 0.0) / self.scale, FAR)

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        residual = effect - expected
        return np.where(np.abs(residual) > self.band, expected + np.copysign(self.aim, residual), effect)

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        deviation = max(self.band / 2.58, 1e-3 * self.scale)  # 99% of normal noise lies within 2.58 deviations.
        return np.minimum(np.fmax(np.abs(effect - expected) / deviation, 0.0), FAR)
