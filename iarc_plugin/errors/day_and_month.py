"""A date was read with its day and its month exchanged."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals
from iarc_plugin.tables.dates import days_of, parts_of


class DayAndMonth(ErrorModel):
    name, share = "day and month", 0.1

    def propose(self, cells: Cells) -> Proposals | None:
        if not (is_date := cells.columns.calendar.dates[cells.feature]).any():
            return None
        year, month, day = parts_of(np.where(is_date, cells.written, np.nan))
        return Proposals(days_of(year, np.floor(day), month + day % 1))

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} would suit the row with its day and month exchanged"
