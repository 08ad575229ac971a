"""How often each kind of error happens in each column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from iarc_plugin.errors import ErrorModel

SPOILT_ROWS = 0.035  # the share of rows that are expected to have an error, with those that the table shows
FURTHER_ERRORS = 0.4  # A row with an error has so many more, on average.
OWN_COLUMN = 0.5  # of the errors of a kind that one column has shown; the rest are expected in any column


@dataclass(frozen=True, eq=False)
class Rates:
    """Errors come in two ways: those that this table is seen to have strike any cell, and any other spoils a row.

    Arrays are over (error model, feature).
    """

    prior: np.ndarray  # in a row that is spoilt
    counts: np.ndarray  # of the errors that were seen,
    rows: float  # in so many rows
    accepted: np.ndarray | None = None  # the counts of those that a reviewer has confirmed,
    reviewed: float = 0.0  # in so many further rows

    @classmethod
    def unfitted(cls, models: Sequence[ErrorModel], width: int) -> Rates:
        prior = FURTHER_ERRORS / width * np.outer([model.share for model in models], np.ones(width))
        return cls(prior, np.zeros(prior.shape), 1.0)

    def having_seen(self, counts: np.ndarray, rows: float) -> Rates:
        return replace(self, counts=counts, rows=rows)

    @cached_property
    def logs(self) -> np.ndarray:
        """(way, error model, feature): the log rate of the errors that were seen, and that in a spoilt row."""
        totals = self.counts.sum(axis=1, keepdims=True)
        # One error is left out of each kind, so that a lone one is not its own evidence.
        seen = _spread(self.counts) * (1 - 1 / np.maximum(totals, 1)) / self.rows
        if self.accepted is not None:  # Undecided rows may be errors too, so a review can only raise a rate.
            seen += _spread(self.accepted) / (self.rows + self.reviewed)
        return np.log([seen + 1e-12, self.prior])

    @property
    def log_ways(self) -> np.ndarray:
        """The log weight of each way, for a row with any error at all."""
        unseen = max(SPOILT_ROWS - self.counts.sum() / self.rows, SPOILT_ROWS / 10)
        return np.log([1, unseen / FURTHER_ERRORS])


def _spread(counts: np.ndarray) -> np.ndarray:
    return OWN_COLUMN * counts + (1 - OWN_COLUMN) * counts.mean(axis=1, keepdims=True)
