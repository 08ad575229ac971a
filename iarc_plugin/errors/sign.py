"""A minus sign was lost, or added."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals


class Sign(ErrorModel):
    name, share = "sign", 0.05

    def propose(self, cells: Cells) -> Proposals:
        return Proposals(np.where(cells.columns.is_amount[cells.feature], -cells.written, np.nan))

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} would suit the row {'with a' if account.written > 0 else 'without its'} minus sign"
