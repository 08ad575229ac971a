"""The model of normal rows as a detector, for users who have none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.models import Model
from iarc_plugin.normality.diagnosis import Examiner
from iarc_plugin.normality.faults import Fault
from iarc_plugin.normality.fitting import fit_examiner
from iarc_plugin.tables import Normal, Rows, Table
from iarc_plugin.tables.screening import is_counter, stragglers

GROSS = 3.0  # nats; a training cell with such a fault is left out of the last fit
LEAST_ROWS = 20  # Half of fewer rows cannot judge the others.
LEAST_SCORE, LEAST_JUDGED = 0.0, -4.0  # Below these, the evidence of a row, and of a training row, is not worked out.
JUDGED_ROWS = 500
# Where the model fits a table badly, sound rows look faulty too. So the threshold rises with the score that nine in
# ten training rows stay under, which a few per cent of true errors hardly move. On real tables this flags 1% to 4%.
SOUND_SHARE, WELL_FITTED, STEEPNESS = 0.9, -2.9, 1.6
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 1.5, 8.0  # Even odds are not enough to overwrite a cell that nobody doubted.


class FaultCheck(Model):
    """Scores a row by the evidence that one of its cells is at fault, in nats."""

    kind = "detector"

    def __init__(self, table: Table, laws_of: Callable[[Normal], Laws], seed: int) -> None:
        rows, everyone = table.sample.values, np.ones(len(table.sample), dtype=bool)
        normal = Normal(table, _without_stragglers(rows, table), _serial_numbers(table))
        # A constant, such as the year of an export, says nothing about a row.
        self.table, self.blamable, self.laws = table, table.low < table.high, laws_of(normal)
        for law in self.laws.mechanisms:  # What a formula or a stated law rests on is measured.
            normal.serial[[law.effect, *law.causes]] &= law.learned and not law.exact
        # No detector has set the faulty rows aside, and a model that has seen an error takes it for normal. So each
        # half of the rows is examined by a model of the other half, and the last model never sees what they find.
        sound, half = rows.copy(), np.random.default_rng(seed).permutation(len(rows)) % 2 == 0
        for judged in (half, ~half) if len(rows) >= LEAST_ROWS else ():
            examiner = fit_examiner(rows[~judged], everyone[~judged], normal, self.laws, seed)
            gross = max(GROSS, self._threshold(examiner, rows[judged]))
            faults = examiner.diagnose(rows[judged], table.grid, self.blamable, gain=-gross).faults
            sound[judged] = np.where(faults == Fault.NONE, rows[judged], np.nan)
        self.examiner = fit_examiner(sound, everyone, Normal(table, sound, normal.serial), self.laws, seed)
        self.threshold = self._threshold(self.examiner, sound)

    def batch(self, rows: Rows) -> Any:
        return rows.values

    def predict(self, batch: np.ndarray) -> np.ndarray:
        return np.maximum(self.examiner.evidence(batch, self.table.grid, self.blamable, LEAST_SCORE), LEAST_SCORE)

    def _threshold(self, examiner: Examiner, rows: np.ndarray) -> float:
        evidence = examiner.evidence(
            rows[:: 1 + len(rows) // JUDGED_ROWS], self.table.grid, self.blamable, LEAST_JUDGED
        )
        usual = np.quantile(np.maximum(evidence, LEAST_JUDGED), SOUND_SHARE)
        return float(np.clip(STEEPNESS * (usual - WELL_FITTED), LOWEST_THRESHOLD, HIGHEST_THRESHOLD).round(2))


def _without_stragglers(rows: np.ndarray, table: Table) -> np.ndarray:
    return np.where(np.column_stack([stragglers(column) for column in rows.T]) & ~table.categorical, np.nan, rows)


def _serial_numbers(table: Table) -> np.ndarray:
    """With no model to ask, the features that name their rows are told by their values alone."""
    columns = zip(table.features, table.sample.values.T, strict=True)
    return np.array([column.role == "integer" and is_counter(cells) for column, cells in columns])
