"""A date has the right day and month, but the wrong year."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals
from iarc_plugin.tables.dates import days_of, parts_of

# The year before or after, as happens each January; the wrong decade; and the wrong century.
STEPS, CHANCES = np.array([-100, -10, -1, 1, 10, 100]), np.array([0.1, 0.05, 0.2, 0.2, 0.05, 0.1])
ANY_YEAR = 0.005


class WrongYear(ErrorModel):
    name, share = "year", 0.1

    def propose(self, cells: Cells) -> Proposals | None:
        dates = cells.columns.calendar.dates
        if not dates.any():
            return None
        year, month, day = parts_of(np.where(dates[cells.feature], cells.written, np.nan))
        # Whatever year was written, the true one may be that of another date in the row, or next to it.
        others = parts_of(np.where(np.arange(len(dates)) == cells.feature, np.nan, cells.rows)[:, dates])[0]
        others = np.hstack([others - 1, others, others + 1, parts_of(cells.columns.most[cells.feature])[0]])
        years = np.hstack([year + STEPS, np.where(np.isin(others - year, STEPS), np.nan, others)])
        return Proposals(days_of(years, month, day), np.r_[CHANCES, np.full(others.shape[1], ANY_YEAR)])

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} would suit the row in the year {parts_of(np.array(account.true))[0]:.0f}"
