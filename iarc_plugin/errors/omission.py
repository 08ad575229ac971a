"""A term was left blank, although the total still has it."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, ErrorModel
from iarc_plugin.normal import NormalModel


class Omission(ErrorModel):
    name, share = "omission", 0.1

    def log_density(self, rows: np.ndarray, model: NormalModel) -> np.ndarray:
        return np.log(1.0 * (np.isnan(rows) & model.columns.is_number & model.laws.contradicted(rows)))

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} was left blank; {account.expected}"
