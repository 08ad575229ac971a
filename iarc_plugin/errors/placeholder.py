"""A code such as -999, or a word among numbers, stands for a value that is not known."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, ErrorModel
from iarc_plugin.normal import NormalModel
from iarc_plugin.normal.columns import LARGEST
from iarc_plugin.tables.screening import is_placeholder

SURVEY_CODES = [777, 888, 997, 998, 7777, 8888, 9997, 9998]  # for "refused", "does not know" and the like


class Placeholder(ErrorModel):
    name, share = "sentinel", 0.15

    def log_density(self, rows: np.ndarray, model: NormalModel) -> np.ndarray:
        columns, grain = model.columns, np.full(rows.shape[1], 1e-3)  # A new label is hardly ever such a code.
        if len(columns.numbers):
            grain[columns.numbers] = model.density.grain
        # A code that sound rows come near is a value like any other, and so is a zero just below a count.
        is_apart = np.fmax(columns.least - rows, rows - columns.most) > 1.5 * columns.step * (rows == 0)
        is_code = (is_placeholder(rows) | np.isin(rows, SURVEY_CODES)) & ~columns.table.categorical
        is_code = np.where(columns.table.dates, _is_default_date(rows), is_code)
        chance = is_apart * np.where(np.abs(rows) >= LARGEST, 1e6, 0.2 * is_code)  # A word is read as infinite.
        return np.log(chance / grain)

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} is a placeholder for an unknown value; {account.expected}"


def _is_default_date(days: np.ndarray) -> np.ndarray:
    """The first days of Unix and of spreadsheets, and the last day of the year 9999."""
    return np.isin(np.floor(days), [0, -25_567, -25_568, -25_569, 2_932_896])
