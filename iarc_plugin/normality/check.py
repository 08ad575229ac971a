"""The model of normal rows as a detector, for users who have none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.models import Model
from iarc_plugin.normality.diagnosis import Examiner
from iarc_plugin.normality.faults import Fault
from iarc_plugin.normality.fitting import fit_examiner
from iarc_plugin.tables import Normal, Rows, Table
from iarc_plugin.tables.roles import MOSTLY_DISTINCT
from iarc_plugin.tables.screening import is_counter, stragglers

GROSS = 3.0  # nats; a training cell with such a fault is left out of the last fit
MISJUDGED_SHARE = 0.25  # A category that looks wrong in more of its rows is merely rare, unless it is a stray.
STRAYS = 2  # A stray has at most so many rows, in a column with at most so many rare categories.
RARE_SHARE, RARE_COUNT = 0.01, 10  # A category is rare below either.
LEAST_ROWS = 20  # Half of fewer rows cannot judge the others.
LEAST_SCORE, LEAST_JUDGED = 0.0, -4.0  # Below these, the evidence of a row, and of a training row, is not worked out.
JUDGED_ROWS = 500
# Where the model fits a table badly, sound rows look faulty too, and the more so the more cells they have. So the
# threshold lies above the score that four in five unseen rows stay under, which true errors hardly move, by so many
# nats for each factor of e in the table's width.
SOUND_SHARE, COST_OF_WIDTH = 0.8, 2.0
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 2.0, 8.0  # Even odds are not enough to overwrite a cell that nobody doubted.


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
        # It learns something of any category that recurs.
        self.read = (
            self.blamable & ~normal.serial & ~(table.categorical & (table.high + 1 > MOSTLY_DISTINCT * len(rows)))
        )
        # No detector has set the faulty rows aside, and a model that has seen an error takes it for normal. So each
        # half of the rows is examined by a model of the other half, and the last model never sees what they find.
        suspect, half = np.zeros(rows.shape, bool), np.random.default_rng(seed).permutation(len(rows)) % 2 == 0
        thresholds = []
        for judged in (half, ~half) if len(rows) >= LEAST_ROWS else ():
            examiner = fit_examiner(rows[~judged], everyone[~judged], normal, self.laws, seed)
            thresholds.append(self._threshold(examiner, rows[judged]))
            gross = max(GROSS, thresholds[-1])
            faults = examiner.diagnose(rows[judged], table.grid, self.blamable, gain=-gross).faults
            suspect[judged] = faults != Fault.NONE
        sound = np.where(suspect & ~_misjudged(rows, suspect, table), np.nan, rows)
        self.examiner = fit_examiner(sound, everyone, Normal(table, sound, normal.serial), self.laws, seed)
        self.threshold = float(np.mean(thresholds or LOWEST_THRESHOLD).round(2))

    def batch(self, rows: Rows) -> Any:
        return rows.values

    def predict(self, batch: np.ndarray) -> np.ndarray:
        return np.maximum(self.examiner.evidence(batch, self.table.grid, self.blamable, LEAST_SCORE), LEAST_SCORE)

    def _threshold(self, examiner: Examiner, rows: np.ndarray) -> float:
        evidence = examiner.evidence(
            rows[:: 1 + len(rows) // JUDGED_ROWS], self.table.grid, self.blamable, LEAST_JUDGED
        )
        usual = np.quantile(np.maximum(evidence, LEAST_JUDGED), SOUND_SHARE)
        return float(np.clip(usual + COST_OF_WIDTH * np.log(rows.shape[1]), LOWEST_THRESHOLD, HIGHEST_THRESHOLD))


def _misjudged(rows: np.ndarray, suspect: np.ndarray, table: Table) -> np.ndarray:
    """Which cells have a category that is suspect in many of its rows, as half the table hardly knew it."""
    misjudged = np.zeros(rows.shape, dtype=bool)
    for j in np.flatnonzero(table.categorical & suspect.any(axis=0)):
        _, kind, counts = np.unique(rows[:, j], return_inverse=True, return_counts=True)
        has_long_tail = (
            np.count_nonzero((counts > STRAYS) & (counts < max(RARE_SHARE * len(rows), RARE_COUNT))) > STRAYS
        )
        is_real = (counts > STRAYS) | has_long_tail
        misjudged[:, j] = (is_real & (np.bincount(kind, suspect[:, j]) > MISJUDGED_SHARE * counts))[kind]
    return misjudged


def _without_stragglers(rows: np.ndarray, table: Table) -> np.ndarray:
    return np.where(np.column_stack([stragglers(column) for column in rows.T]) & ~table.categorical, np.nan, rows)


def _serial_numbers(table: Table) -> np.ndarray:
    """With no model to ask, the features that name their rows are told by their values alone."""
    columns = zip(table.features, table.sample.values.T, strict=True)
    return np.array([column.role == "integer" and is_counter(cells) for column, cells in columns])
