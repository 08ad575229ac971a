"""Numbers that follow their causes, with noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws.formulas import FAR, GROSS, SINGLE_BLUR, WILD_SHARE
from iarc_plugin.laws.regression import Fit, Relation, regress, regress_logarithms
from iarc_plugin.tables import Normal

ORDINARY_SHARE = 0.99
ORDINARY_DEVIATIONS = 2.58  # That share of normal noise lies within so many standard deviations.
ROWS_PER_BIN, MOST_BINS = 60, 12  # in which the size of the noise is measured
CLEAR_GAIN = 0.04  # nats a row that uneven noise, or a model of logarithms, must gain
LEAST_DEVIATION = 1e-3  # of the effect's own, so that no surprise is out of all proportion
LEAST_SPREAD = 0.02  # as a share of the mean error
FEW_CAUSES = 2  # A learned law with more is too uncertain to be worth fine curves.
TIGHT, VERY_TIGHT = 0.35, 0.05  # the 98th percentile of a law's errors, in the effect's standard deviations
NORMAL_FAR_TAIL = 2.2  # The 99.5th percentile of errors over the 90th; it is 1.7 for normal noise.
NORMAL_NEAR_TAIL = 2.4  # The 98th over the 80th; it is 1.8 for normal noise.
NARROW_SHARE = 0.25  # Narrowing the band rules out a quarter as many rows again.


class Noise:
    """A fit's errors, and their mean size at each expected value: large items mostly vary more than small ones."""

    def __init__(self, fit: Fit, effect: np.ndarray) -> None:
        self.fit, self.expected, self.errors = fit, effect - fit.errors, np.abs(fit.errors)
        overall = self.errors.mean() + 1e-300
        bins = np.array_split(np.argsort(self.expected), np.clip(len(effect) // ROWS_PER_BIN, 1, MOST_BINS))
        middles, means = np.array([(np.median(self.expected[rows]), self.errors[rows].mean()) for rows in bins]).T
        self.spread = Spread(middles, np.maximum(means, LEAST_SPREAD * overall)).growing_on()
        if self.loss > np.log(overall) - CLEAR_GAIN:
            self.spread = Spread(np.zeros(1), np.array([overall]))

    @property
    def loss(self) -> float:
        """The negative log likelihood of a row, but for a constant."""
        return float(np.log(self.spread.at(self.expected)).mean())

    @property
    def is_even(self) -> bool:
        return len(self.spread.error) == 1


class Spread(NamedTuple):
    """The mean error at some expected values."""

    expected: np.ndarray
    error: np.ndarray

    def at(self, expected: np.ndarray) -> np.ndarray:
        return np.interp(expected, self.expected, self.error) if len(self.error) > 1 else self.error[0]

    def growing_on(self) -> Spread:
        """With the trend of its upper half carried on, since the largest items lie far beyond the last bin's middle."""
        run, rise = (part[-1] - part[(len(part) - 1) // 2] for part in self)
        if min(run, rise) <= 0:
            return self
        return Spread(
            np.r_[self.expected, self.expected[-1] + FAR * run], np.r_[self.error, self.error[-1] + FAR * rise]
        )


@dataclass(eq=False)
class NumericLaw:
    """The effect lies within a band around its prediction. The band narrows where the noise is small."""

    effect: int
    causes: list[int]
    learned: bool
    model: Callable[[np.ndarray], np.ndarray]
    spread: Spread
    reach: float  # the band, in spreads
    widest: float  # the band's limit, in the effect's units
    rounding: float  # how far rounding may move the effect
    deviation: float  # of the noise, in spreads
    scale: float
    loose: bool
    exact: bool = False
    categorical: bool = False

    @classmethod
    def fit(
        cls, effect: int, signs: dict[int, int], learned: bool, rows: np.ndarray, normal: Normal, share: float
    ) -> NumericLaw:
        """About `share` of the normal rows are to lie within the band."""
        table, scale = normal.table, normal.scale[effect]
        # Learning gives an edge a sign only where it has tried curves already, and found a line better.
        may_be_sharp = not learned or len(signs) <= FEW_CAUSES
        relation = Relation(effect, signs, table.categorical, may_be_sharp or not all(signs.values()), may_be_sharp)
        rows, fit = _robust_fit(rows, relation, scale)
        noise = _as_product(Noise(fit, rows[:, effect]), rows, relation)
        relative = noise.errors / noise.spread.at(noise.expected)
        # Any law fits an effect that is nearly always the same, such as a late fee, and none explains its exceptions.
        loose = learned and not (np.ptp(normal.common[:, effect]) > 0 and _is_firm(noise.errors / scale, relative))
        # Nobody vouches for a learned law, so one that is not firm rules out only what no normal row does.
        ruled_out = 0 if loose else 1 - share
        return cls(
            effect,
            list(signs),
            learned,
            noise.fit.model,
            noise.spread,
            reach=np.inf if loose else np.quantile(relative, 1 - ruled_out * NARROW_SHARE, method="higher"),
            widest=np.quantile(noise.errors, 1 - ruled_out),
            rounding=_rounding(effect, np.abs(rows[:, effect]).max(), normal),
            deviation=np.quantile(relative, ORDINARY_SHARE) / ORDINARY_DEVIATIONS,
            scale=scale,
            loose=loose,
        )

    @classmethod
    def without_noise(
        cls, effect: int, causes: list[int], learned: bool, model: Callable[[np.ndarray], np.ndarray], normal: Normal
    ) -> NumericLaw:
        """The effect is just what the `model` gives."""
        rounding = _rounding(effect, max(abs(normal.low[effect]), abs(normal.high[effect])), normal)
        spread, scale = Spread(np.zeros(1), np.zeros(1)), normal.scale[effect]
        return cls(effect, causes, learned, model, spread, 0.0, 0.0, rounding, 0.0, scale, loose=False)

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.model(values)

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.minimum(np.fmax(np.abs(effect - expected) - self._band(expected), 0.0) / self.scale, FAR)

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        residual, band = effect - expected, self._band(expected)
        return np.where(np.abs(residual) > band, expected + np.copysign(band - self.rounding, residual), effect)

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        least = max(self.rounding / ORDINARY_DEVIATIONS, LEAST_DEVIATION * self.scale)
        deviation = np.maximum(self.deviation * self.spread.at(expected), least)
        return np.minimum(np.fmax(np.abs(effect - expected) / deviation, 0.0), FAR)

    def _band(self, expected: np.ndarray) -> np.ndarray:
        return np.maximum(np.minimum(self.reach * self.spread.at(expected), self.widest), self.rounding)


def _rounding(effect: int, largest: float, normal: Normal) -> float:
    grid = normal.table.grid
    last_bits = largest * (SINGLE_BLUR if grid.single[effect] else 1e-12)
    return 0.5 * grid.step[effect] + last_bits + 1e-7 * normal.scale[effect]


def _robust_fit(rows: np.ndarray, relation: Relation, scale: float) -> tuple[np.ndarray, Fit]:
    """Entry errors would rule a least-squares fit, so wild rows take part only if the others predict them.

    Returns the rows that took part, and the fit.
    """
    effect = relation.effect
    numbers = rows[:, [effect, *relation.numeric_causes]]
    low, high = np.quantile(numbers, (WILD_SHARE, 1 - WILD_SHARE), axis=0)
    offsets = np.abs(numbers - (low + high) / 2)
    wild = (offsets > GROSS * (high - low)) & (low < high)
    if wild[:, 0].any():  # A sharp peak looks wild too, but its rows predict each other.
        usual = ~wild[:, 1:].any(axis=1)
        wild[usual, 0] &= np.abs(regress(rows[usual], relation).errors) > offsets[usual, 0] / 4
    tame = ~wild.any(axis=1)
    fit = regress(rows if tame.all() else rows[tame], relation)
    errors = np.abs(rows[:, effect] - fit.model(rows))
    sound = errors <= GROSS * np.quantile(np.abs(fit.errors), 1 - WILD_SHARE) + 1e-6 * scale
    sound |= tame & np.isnan(errors)
    rows = rows if sound.all() else rows[sound]
    return rows, fit if (sound == tame).all() else regress(rows, relation)


def _as_product(plain: Noise, rows: np.ndarray, relation: Relation) -> Noise:
    """A fit of logarithms in place of the plain one, if that is clearly likelier, or as likely and simpler."""
    # A few zeros, which mostly mean "not measured", must not keep a column from having a logarithm.
    effect = relation.effect
    amounts = [j for j in (effect, *relation.numeric_causes) if np.mean(rows[:, j] <= 0) <= WILD_SHARE]
    if effect not in amounts or plain.is_even:  # A sum in place of a product leaves uneven errors.
        return plain
    rows = rows[(rows[:, amounts] > 0).all(axis=1)]
    product = Noise(regress_logarithms(rows, relation), rows[:, effect])
    is_simpler = product.fit.size < plain.fit.size
    return product if product.loss < plain.loss + (CLEAR_GAIN if is_simpler else -CLEAR_GAIN) else plain


def _is_firm(errors: np.ndarray, relative: np.ndarray) -> bool:
    """Whether a law explains half the variance, with no long tail of normal rows that it does not describe.

    `errors` are in the effect's standard deviations, and `relative` in the noise's own spread. A tight law may have
    a few broken rows: unflagged anomalies.
    """
    p80, p90, p98, p995 = np.quantile(relative, (0.8, 0.9, 0.98, 0.995))
    large_error = np.quantile(errors, 0.98)
    if large_error < VERY_TIGHT or (large_error < TIGHT and p98 <= NORMAL_NEAR_TAIL * p80):
        return True
    return bool(np.mean(errors**2) < 0.5 and p995 <= NORMAL_FAR_TAIL * p90)
