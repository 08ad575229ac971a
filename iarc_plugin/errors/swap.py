"""Two values were written into each other's column."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals


class Swap(ErrorModel):
    name, share = "swap", 0.3

    def propose(self, cells: Cells) -> Proposals:
        columns, feature = cells.columns, cells.feature
        amounts, dates = columns.is_amount, columns.calendar.dates
        is_alike = (amounts & amounts[feature]) | (dates & dates[feature])
        others = np.maximum(is_alike.sum(axis=1, keepdims=True) - 1, 1)
        return Proposals(np.where(is_alike, cells.rows, np.nan), 2 / others, partner=np.arange(len(amounts)))

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} and {account.partner} look swapped"
