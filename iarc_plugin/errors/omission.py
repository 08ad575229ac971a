"""A term was left blank, although the total still has it."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, ErrorModel
from iarc_plugin.normal import NormalModel
from iarc_plugin.tables import Table


class Omission(ErrorModel):
    name, share = "omission", 0.3

    def screen(self, rows: np.ndarray, table: Table) -> bool:
        """It happens where blanks are usual."""
        blanks = np.isnan(rows).sum(axis=0) + 1
        self._proneness = blanks / blanks.mean()
        return False

    def log_density(self, rows: np.ndarray, model: NormalModel) -> np.ndarray:
        is_blank = np.isnan(rows) & model.columns.is_number & model.laws.contradicted(rows)
        return np.log(is_blank * self._proneness)

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} was left blank; {account.expected}"
