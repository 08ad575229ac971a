"""What the diagnosis says of some rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from iarc_plugin.diagnosis.accounts import SOUND

FAULT_ODDS = np.log(9)  # Only from nine to one on is a row said to hold an error.


class Diagnosis(NamedTuple):
    """Arrays over (row[, feature]), or over the features of one row. A cell that does not stand out stays as it is."""

    log_odds: np.ndarray  # that the row holds a recording error
    untaught_odds: np.ndarray  # the same, before the decisions on like rows lowered them
    probability: np.ndarray  # that each cell is one
    evidence: np.ndarray  # the nats for the restored row, were the row known to be spoilt; -inf if there is none
    kinds: np.ndarray  # `SOUND`, `FOLLOWED`, or for a cell that stands out its likeliest error model, as in `Accounts`
    partners: np.ndarray  # the other cell of an error that spoils two; -1 for none
    restored: np.ndarray
    low: np.ndarray  # of each number that stands out: nine in ten lie in between, whichever error it was; else NaN
    high: np.ndarray
    is_estimate: np.ndarray  # whether the true value is lost, so that the restored one is only the likeliest
    root_causes: np.ndarray  # in standard deviations; under 3 is ordinary

    @classmethod
    def sound(cls, rows: np.ndarray) -> Diagnosis:
        """Of rows in which nothing stands out."""
        (*odds, evidence), (low, high) = np.full((3, len(rows)), -np.inf), np.full((2, *rows.shape), np.nan)
        kinds, partners, (probability, causes) = (
            np.zeros(rows.shape, np.int8),
            np.full(rows.shape, -1, np.int16),
            np.zeros((2, *rows.shape)),
        )
        return cls(
            odds[0], odds[1], probability, evidence, kinds, partners, rows.copy(), low, high, kinds != SOUND, causes
        )

    def take(self, which: np.ndarray) -> Diagnosis:
        return Diagnosis(*(part[which] for part in self))

    def put(self, which: np.ndarray, other: Diagnosis) -> None:
        for part, new in zip(self, other, strict=True):
            part[which] = new

    def each(self) -> list[Diagnosis]:
        """One for each row, with arrays over the features."""
        return [Diagnosis(*parts) for parts in zip(*self, strict=True)]

    @property
    def error_probability(self) -> np.ndarray:
        return expit(self.log_odds)

    @property
    def stands_out(self) -> np.ndarray:
        """The cells that are restored, be they errors or true."""
        return self.kinds > SOUND

    @property
    def faulty(self) -> np.ndarray:
        return self.log_odds >= FAULT_ODDS

    @property
    def looks_faulty(self) -> np.ndarray:
        """The faults, and the rows that would be faults but for the decisions on their likes."""
        return self.untaught_odds >= FAULT_ODDS

    @property
    def at_fault(self) -> np.ndarray:
        """In a faulty row, the restored cells that are likelier wrong than right, or else the likeliest of them."""
        chances = self.probability * self.stands_out
        is_likely = chances >= np.minimum(chances.max(axis=-1, keepdims=True, initial=0), 0.5)
        return self.stands_out & is_likely & np.expand_dims(self.faulty, -1)

    @property
    def rivals(self) -> list[int]:
        """In one row, the cells that are left alone although they may well be the wrong ones, the likeliest first."""
        chances = self.probability * (self.kinds == SOUND)
        in_doubt = self.at_fault.any() and self.probability[self.at_fault].max() < 0.75
        return [j for j in np.argsort(-chances, kind="stable").tolist() if in_doubt and chances[j] > 0.15]

    def ranked(self, cells: np.ndarray) -> list[int]:
        """Some features of one row, by their root causes."""
        return [j for j in np.argsort(-self.root_causes, kind="stable").tolist() if cells[j]]
