"""An account of a row says which of its cells are not as they seem, and what the row would otherwise be."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# What an account says of a cell. From `FIRST_MODEL` on, it names the error model that tells the cell's true value.
FOLLOWED = -1  # It went along with a cause.
SOUND = 0
OUTLYING = 1  # It has nothing to do with its row, be it true or wrong.
FIRST_MODEL = 2


class Accounts(NamedTuple):
    """Accounts of some rows. Arrays are over (account[, feature])."""

    owner: np.ndarray  # the position of each account's row
    values: np.ndarray  # the row as it should be, with NaN for a number that could have been anything
    kinds: np.ndarray
    rounding: np.ndarray  # how far a true value may lie from the one in `values`
    partners: np.ndarray  # the other cell of an error that spoils two; -1 for none
    log_weight: np.ndarray  # what turns the density of `values` into the likelihood of the written row, rates aside
    log_density: np.ndarray  # of `values`, once they are scored
    penalty: np.ndarray  # nats against the account if its outlying cells are errors, and none if they are true

    @classmethod
    def innocent(cls, rows: np.ndarray) -> Accounts:
        """For each row, the account that all is as it seems."""
        kinds, rounding = np.zeros(rows.shape, np.int8), np.zeros(rows.shape, np.float32)
        return cls(
            np.arange(len(rows)),
            rows.copy(),
            kinds,
            rounding,
            np.full(rows.shape, -1, np.int16),
            *np.zeros((3, len(rows))),
        )

    @classmethod
    def joined(cls, parts: list[Accounts]) -> Accounts:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> Accounts:
        return Accounts(*(part[which] for part in self))

    def saying(self, cells: np.ndarray, kind: Any, values: Any, log_weight: Any = 0.0) -> Accounts:
        """Copies that each say something of one more cell."""
        copies, at = Accounts(*(part.copy() for part in self)), (np.arange(len(cells)), cells)
        copies.values[at], copies.kinds[at] = values, kind
        return copies._replace(log_weight=self.log_weight + log_weight)

    @property
    def lost(self) -> np.ndarray:
        """The numbers that could have been anything. A cell that was left blank may rather stand for zero."""
        return np.isnan(self.values) & (self.kinds == OUTLYING)

    def distinct(self) -> Accounts:
        """Without those that say the same as an earlier one, having been reached in another order."""
        return self.take(_firsts(np.column_stack([self.owner, self.kinds, np.nan_to_num(self.values, nan=0.5)])))

    def best_for_each_set_of_cells(self, score: np.ndarray) -> np.ndarray:
        """The positions of the accounts that no other of the same row beats while it doubts the same cells."""
        order = np.argsort(-score, kind="stable")
        return order[_firsts(np.column_stack([self.owner, self.kinds != SOUND])[order])]


def _firsts(lines: np.ndarray) -> np.ndarray:
    """The positions of the lines that are unlike all before them."""
    whole = np.ascontiguousarray(lines).view(f"V{lines.itemsize * lines.shape[1]}")
    return np.sort(np.unique(whole, return_index=True)[1])


def leading(owner: np.ndarray, score: np.ndarray, count: int) -> np.ndarray:
    """The positions of each owner's `count` best accounts, by owner and the best first."""
    order = np.lexsort((-score, owner))
    return order[np.arange(len(order)) - owner[order].searchsorted(owner[order]) < count]


def row_maxima(owner: np.ndarray, score: np.ndarray, rows: int) -> np.ndarray:
    maxima = np.full(rows, -np.inf)
    np.maximum.at(maxima, owner, score)
    return maxima


def row_sums(owner: np.ndarray, logs: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the log of the sum over its accounts."""
    top = row_maxima(owner, logs, rows).clip(min=-1e300)
    return top + np.log(np.bincount(owner, np.exp(logs - top[owner]), rows))
