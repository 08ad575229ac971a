"""Effects that are computed from their causes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.laws.model import CausalModel, parameters_of
from iarc_plugin.tables import Expression, Normal, Table
from iarc_plugin.tables.expressions import BoundExpression

FAR = 1e6  # The breach of an undefined formula, and the most that any breach counts.
GROSS = 10  # An error this many times the usual largest one is a fault, not a tolerance.
WILD_SHARE = 0.02  # So many rows may be entry errors that no detector has flagged.
AT_TOLERANCE = 3  # The surprise of an error that is just beyond the tolerance.
COARSEST_GRAIN = 1e-3  # of the effect's spread
SINGLE_BLUR = 2.0**-22  # of a value, after a few operations
PROBE_ROWS = 500


class BoundFunction:
    """A user's function over the arrays of one table."""

    def __init__(self, function: Callable[..., Any], table: Table, declared: list[Hashable]) -> None:
        self.function = function
        self.columns = table.features
        names = parameters_of(function)
        self.by_name = len(names) > 1 or any(name in table.names for name in names)
        self.features = [table.position(name) for name in (names if self.by_name else declared)]
        sample = table.sample.values[:PROBE_ROWS]
        if not self.by_name:
            self.features = sorted({*self.features, *self._probe(sample, table)})
        self(sample)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rows = values.reshape(-1, values.shape[-1])
        with np.errstate(all="ignore"):
            if self.by_name:
                result = self.function(*[self.columns[j].decode(rows[:, j].copy()) for j in self.features])
            else:
                result = self.function(pd.DataFrame({c.name: c.decode(rows[:, j]) for j, c in enumerate(self.columns)}))
        return np.asarray(result).reshape(values.shape[:-1])

    def _probe(self, sample: np.ndarray, table: Table) -> list[int]:
        """The features that make a difference when set to either end of their range."""

        def matters(j: int) -> bool:
            low, high = sample.copy(), sample.copy()
            low[:, j], high[:, j] = table.low[j], table.high[j]
            return not all(usual.equals(pd.Series(self(probe))) for probe in (low, high))

        usual = pd.Series(self(sample))
        return [j for j in range(sample.shape[1]) if matters(j)]


def bind(model: CausalModel, effect: Hashable, table: Table) -> BoundExpression | BoundFunction:
    """The model's formula for an effect, as a function of a table's arrays."""
    formula = model.formulas[effect]
    if isinstance(formula, str):
        return Expression(formula).on(table)
    try:
        return BoundFunction(formula, table, list(model.graph.pred[effect]))
    except Exception as error:
        raise ValueError(f"The formula of {effect!r} fails on whole columns of the table: {error!r}") from error


@dataclass(eq=False)
class FormulaLaw:
    """The effect is no further from its formula than normal rows are."""

    effect: int
    causes: list[int]
    learned: bool
    formula: BoundExpression | BoundFunction
    codes: pd.Index | None  # the effect's categories, if it has any
    scale: float
    noise: float  # of floating-point arithmetic, as a share of the value
    grain: float  # the least error that means anything: the effect's last decimal, if that is fine enough
    tolerance: float = 0.0
    exact: bool = True
    loose: bool = False
    categorical: bool = False

    @classmethod
    def fit(cls, effect: int, formula: BoundExpression | BoundFunction, learned: bool, normal: Normal) -> FormulaLaw:
        table, scale = normal.table, normal.scale[effect]
        noise = 2.0**-23 if table.grid.single[effect] else 1e-13
        codes, grain = table.features[effect].categories, min(table.grid.step[effect] or np.inf, COARSEST_GRAIN * scale)
        law = cls(effect, list(formula.features), learned, formula, codes, scale, noise, grain)
        errors = np.abs(normal.values[:, effect] - law.expect(normal.values))
        errors = errors[np.isfinite(errors)]
        if len(errors) and law.codes is None:
            usual = max(np.quantile(errors, 1 - WILD_SHARE, method="lower"), min(table.grid.step[effect], 0.1 * scale))
            law.tolerance = errors[errors <= GROSS * usual + 1e-12 * scale].max() + 1e-12 * scale
        return law

    def expect(self, values: np.ndarray) -> np.ndarray:
        result = self.formula(values)
        expected = np.asarray(result, dtype=float) if self.codes is None else self._encode(result, self.codes)
        gaps = np.isnan(values[..., self.causes])
        if not np.isfinite(expected).all():
            expected = np.where(np.isfinite(expected), expected, np.where(gaps.any(axis=-1), np.nan, np.inf))
        # A learned formula gives a number for a gap only where that stands for zero.
        return np.where(gaps.any(axis=-1), np.nan, expected) if gaps.any() and not self.learned else expected

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.minimum(self._excess(effect, expected) / self.scale, FAR)

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return np.where((self._excess(effect, expected) > 0) & (expected != np.inf), expected, effect)

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        excess = self._excess(effect, expected)
        # Whole numbers aside, any column may have been through single precision.
        blur = self.grain / 2 + SINGLE_BLUR * np.abs(effect) * (effect % 1 != 0)
        is_error = (excess > 0) & ~(np.abs(effect - expected) < blur)
        return np.where(
            is_error, AT_TOLERANCE + np.minimum(excess / max(self.tolerance / AT_TOLERANCE, self.grain), FAR), 0.0
        )

    def _excess(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        effect = np.minimum(np.maximum(effect, -1e300), 1e300)  # Infinity minus infinity would read as a gap.
        return np.fmax(np.abs(effect - expected) - (self.tolerance + self.noise * np.abs(effect)), 0.0)

    @staticmethod
    def _encode(labels: np.ndarray, categories: pd.Index) -> np.ndarray:
        codes = {label: float(code) for code, label in enumerate(categories)}
        return np.array([codes.get(label, np.inf) for label in labels.ravel().tolist()]).reshape(labels.shape)
