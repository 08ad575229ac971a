"""What a kind of recording error is: a way from a true value to a written one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from iarc_plugin.normal import Columns, NormalModel
from iarc_plugin.tables import Table


class Cells(NamedTuple):
    """Cells that may be wrong. Arrays have one line for each."""

    written: np.ndarray  # (cell, 1): a number, a date in days since 1970, or the position of a category
    feature: np.ndarray  # (cell, 1): its place among the table's features
    rows: np.ndarray  # (cell, feature): the row that it stands in
    text: np.ndarray  # (cell,): a category as it was written; None for any other cell
    expected: np.ndarray  # (cell, 1): the other category that suits the row best; NaN for a number
    columns: Columns  # what the training rows say of each feature, such as `is_amount`, `least`, `most` and `step`


class Proposals(NamedTuple):
    """What some cells may have been. Arrays are (cell, proposal), or broadcast to that."""

    true: np.ndarray  # NaN where there is none
    chance: Any = 1.0  # that an error of this kind turns the true value into the written one
    rounding: Any = 0.0  # how far the true value may lie from the proposed one
    partner: Any = -1  # another feature that is wrong too, and whose true value is this cell's written one


class Account(NamedTuple):
    """What is believed of one cell, for a sentence."""

    cell: str  # its name and what was written, as in "bmi (262)"
    written: float
    true: float
    true_text: str
    expected: str  # a clause on what the cell should hold, as in "the rest of the row suggests 24 to 29"
    partner: str  # as `cell`, for the other cell of an error that spoils two


class ErrorModel:
    """One kind of recording error. Subclass it, and offer the class through the `iarc_error_models` hook.

    Write `describe`, and `propose` if the true value can be worked out from the written one, or else `log_density`.

    Attributes
    ----------
    name : what `result.changes` calls it.
    share : about what share of all errors are of this kind. `fit` raises that where the table shows more.
    """

    name: str
    share = 0.05

    def screen(self, rows: np.ndarray, table: Table) -> np.ndarray | bool:
        """Learn from the training rows, and mark the cells that should not yet be taken to show what is normal."""
        return False

    def propose(self, cells: Cells) -> Proposals | None:
        """The true values from which this error would have made the written ones."""
        return None

    def log_density(self, rows: np.ndarray, model: NormalModel) -> np.ndarray | None:
        """For an error that leaves no trace of the true value: the log density with which it writes each cell."""
        return None

    @staticmethod
    def describe(account: Account) -> str:
        """What happened to a cell, in a clause that starts with `account.cell`."""
        raise NotImplementedError
