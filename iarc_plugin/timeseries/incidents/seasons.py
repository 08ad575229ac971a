"""What the time of day, the weekday and a machine's states add to each sensor: an additive model, by backfitting.

Each effect is a table of smoothed means. It is kept, and its smoothing is chosen, by cross-validation.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array

DAY = 86_400
FOLDS = 5  # Consecutive blocks, since neighbouring steps are alike.
LEAST_EXPLAINED = 0.05  # The share of the held-out variance that earns an effect its place.


class Factor(NamedTuple):
    """Each step's slot, of `rows` times `length`. The slots in one row lie on a circle, as the hours of a day do."""

    slots: np.ndarray
    rows: int
    length: int = 1


def calendar(times: pd.DatetimeIndex, pace: float) -> dict[str, Factor]:
    """The time of day; the same on weekdays and at weekends; and the time of the week. A slot is a minute or more."""
    length, weekday = max(round(DAY / max(pace, 60)), 1), times.day_of_week.to_numpy()
    # The quarter keeps a row that is a little early in its slot.
    slots = (np.asarray((times - times.normalize()) / pd.Timedelta(days=1)) * length + 0.25).astype(int) % length
    return {
        "day": Factor(slots, 1, length),
        "weekend": Factor(slots + length * (weekday > 4), 2, length),
        "week": Factor(slots + length * weekday, 1, 7 * length),
    }


def state_factors(codes: np.ndarray, count: int, longest_lag: int) -> tuple[Factor, Factor]:
    """The state; and the steps since it changed, for the sensors that take a while to follow."""
    steps = np.arange(len(codes))
    changed = np.maximum.accumulate(steps * (np.diff(codes, prepend=codes[0]) != 0))
    age = np.where(changed, np.minimum(steps - changed, longest_lag), longest_lag)
    before = np.where(age < longest_lag, codes[changed - 1], codes)
    return Factor(codes, count), Factor((age * count + before) * count + codes, (longest_lag + 1) * count**2)


@dataclass(frozen=True, eq=False)
class Effects:
    """For each factor, what it adds: (slot, sensor). A sensor that does not depend on it has zeros."""

    tables: dict[str, np.ndarray]

    @classmethod
    def fit(cls, values: np.ndarray, factors: dict[str, Factor], trend_steps: int = 0) -> tuple[Effects, np.ndarray]:
        """The effects in centred values, and their sum at each step as the other folds have it.

        A moving mean over `trend_steps` is fitted beside them, so that a wandering level is not taken for a season.
        """
        tables, parts, left, trend = {}, dict.fromkeys(factors, np.zeros(1)), values.copy(), np.zeros(1)
        for _ in range(3 if factors else 0):
            for name, factor in factors.items():
                if name == "day":
                    left += trend
                    trend = pd.DataFrame(left).rolling(trend_steps, 1, center=True).mean().fillna(0).to_numpy()
                    left -= trend
                left += parts[name]
                tables[name], parts[name] = _effect(left, factor)
                left -= parts[name]
        return cls(tables), sum(parts.values(), np.zeros_like(values))

    def at(self, factors: dict[str, Factor]) -> np.ndarray:
        """The sum of the effects, as (step, sensor) or a lone 0."""
        return sum((table[factors[name].slots] for name, table in self.tables.items()), np.zeros(1))

    def bears_on(self, *names: str) -> np.ndarray:
        """Which sensors depend on one of these factors; a lone False if none was tried."""
        return np.any([self.tables[name].any(axis=0) for name in names if name in self.tables], axis=0)


def folds_of(steps: int) -> np.ndarray:
    return np.arange(steps) * FOLDS // steps


def _effect(values: np.ndarray, factor: Factor) -> tuple[np.ndarray, np.ndarray]:
    """One factor's table, and each step's value in the table of the other folds."""
    steps, size, folds = np.arange(len(values)), factor.rows * factor.length, folds_of(len(values))
    members = csr_array((np.ones(len(steps)), (folds * size + factor.slots, steps)), (FOLDS * size, len(steps)))
    sums, counts = (
        (members @ part).reshape(FOLDS, factor.rows, factor.length, -1)
        for part in (np.nan_to_num(values), 1.0 * ~np.isnan(values))
    )
    # The tables of the other folds, and last that of all.
    pooled = [np.concatenate([part.sum(axis=0) - part, part.sum(axis=0)[None]]) for part in (sums, counts)]
    best, least_gain = np.zeros_like(pooled[0]), LEAST_EXPLAINED * np.nansum(values**2, axis=0)
    for width in (3**power for power in range(6) if power == 0 or 3**power < factor.length / 7):
        total, count = (uniform_filter1d(part, width, axis=2, mode="wrap") for part in pooled)
        means = np.divide(total, count, out=np.zeros_like(total), where=count * width > 0.5)
        gains = (means[:-1] * (2 * sums - means[:-1] * counts)).sum(axis=(1, 2))
        is_better = (gains.sum(axis=0) > least_gain) & ((gains > 0).sum(axis=0) > 2 * (gains < 0).sum(axis=0))
        best[..., is_better], least_gain[is_better] = means[..., is_better], gains.sum(axis=0)[is_better]
    best = best.reshape(FOLDS + 1, size, -1)
    return best[-1], best[folds, factor.slots]
