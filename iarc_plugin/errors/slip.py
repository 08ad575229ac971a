"""The decimal point slipped, or an amount was typed in thousands."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals

POWERS = np.array([-6, -4, -3, -2, -1, 1, 2, 3, 4, 6])


class Slip(ErrorModel):
    name, share = "slip", 0.4

    def propose(self, cells: Cells) -> Proposals:
        columns, step = cells.columns, cells.columns.step[cells.feature]
        true = np.where(columns.is_amount[cells.feature], cells.written * 10.0**POWERS, np.nan)
        chance = POWERS**-2.0 / (POWERS**-2.0).sum()
        # A number that became too small may have been rounded to its column's decimals, but not to one digit.
        was_rounded = (
            (POWERS > 0) & columns.is_on_grid(cells.written, cells.feature) & (cells.written**2 >= 100 * step**2)
        )
        return Proposals(true, chance * np.where(was_rounded, 0.5, 1), was_rounded * 10.0**POWERS * step / 2)

    @staticmethod
    def describe(account: Account) -> str:
        places = round(np.log10(abs(account.written / account.true))) if account.true else 1
        size = f"{10**places:,} times" if places > 0 else f"1/{10**-places:,} of"
        return f"{account.cell} is {size} a value that suits the row, as if its decimal point had slipped"
