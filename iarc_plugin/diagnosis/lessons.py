"""What reviewers have decided, and what that says of the errors in other rows.

An accepted fix is one more error of its kind, for the rates. Any decided row is also a precedent for the rows that
depart from the expected values in the same cells, in the same way and about as far. The probability of an error is
then at most (accepted + w * p) / (decided + w), over the precedents, where p is that of the diagnosis alone.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from iarc_plugin.diagnosis.accounts import FIRST_MODEL
from iarc_plugin.diagnosis.outcome import Diagnosis
from iarc_plugin.errors import ErrorModel
from iarc_plugin.errors.placeholder import Placeholder
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.columns import UNSEEN
from iarc_plugin.tables.fingerprints import canonical
from iarc_plugin.tables.rows import differs

ACCEPT, REAL, DISMISS = DECISIONS = "accept", "real", "dismiss"
MOST_LESSONS = 20_000  # The oldest make way.
DIAGNOSIS_WEIGHT = 0.5  # in precedents
ABOUT_AS_FAR = 2.0  # a factor, either way
SIGNIFICANCE = 0.05  # of precedents that agree on a label, from which they speak only for rows with that label


class Lessons(NamedTuple):
    """Decided rows, the oldest first. Arrays are over (row[, feature])."""

    ids: np.ndarray  # (feature,): those that name their rows, of which nothing is kept
    keys: np.ndarray  # a hash of each row's cells
    decisions: np.ndarray
    reviewed: np.ndarray  # how many rows, decided or not, each stands for
    written: np.ndarray  # as `comparable` gives them
    expected: np.ndarray  # of the cells that stand out; NaN for the others
    kinds: np.ndarray  # of each error that was accepted, as in `Accounts`; `SOUND` for the other cells

    def then(self, later: Lessons) -> Lessons:
        """Both together."""
        return Lessons(later.ids, *map(np.concatenate, zip(self[1:], later[1:], strict=True))).latest()

    def latest(self) -> Lessons:
        """The last decision on each row, and no more than `MOST_LESSONS`."""
        kept = np.flatnonzero(~pd.Index(self.keys).duplicated(keep="last"))[-MOST_LESSONS:]
        return Lessons(self.ids, *(part[kept] for part in self[1:]))

    def error_counts(self, errors: Sequence[ErrorModel]) -> np.ndarray:
        """(error model, feature): how many fixes were accepted."""
        return np.array([(self.kinds == kind).sum(axis=0) for kind, _ in enumerate(errors, FIRST_MODEL)])

    def most_odds(self, rows: Rows, found: Diagnosis, normal: Normal, errors: Sequence[ErrorModel]) -> np.ndarray:
        """For each row, the highest log odds of an error that its precedents allow."""
        most, is_accepted = np.full(len(rows), np.inf), self.decisions == ACCEPT
        placeholders = [kind for kind, error in enumerate(errors, FIRST_MODEL) if isinstance(error, Placeholder)]
        is_symbol = np.isin(found.kinds, placeholders) | rows.table.discrete  # It is like no other value.
        suspects, written = (
            np.where(found.faulty[:, None], found.at_fault, found.stands_out),
            comparable(rows, self.ids),
        )
        for i in np.flatnonzero(found.faulty | found.stands_out.any(axis=1)):
            alike = np.flatnonzero(~differs(self.written, written[i]).any(axis=1))
            if not len(alike) and suspects[i].any():
                alike = self._precedents(written[i], found.restored[i], suspects[i], is_symbol[i])
                if not self._speak_for(written[i], alike[~is_accepted[alike]], normal):
                    continue
            if not is_accepted[alike].all():
                chance = is_accepted[alike].sum() + DIAGNOSIS_WEIGHT * expit(found.log_odds[i])
                most[i] = logit(chance / (len(alike) + DIAGNOSIS_WEIGHT))
        return most

    def _precedents(
        self, row: np.ndarray, expected: np.ndarray, cells: np.ndarray, is_symbol: np.ndarray
    ) -> np.ndarray:
        """The decided rows that depart as a `row` does in all of some `cells`."""
        theirs, their_expected = self.written[:, cells], self.expected[:, cells]
        ratios = _departures(theirs, their_expected) / _departures(row[None, cells], expected[None, cells])
        is_near = ((ratios >= 1 / ABOUT_AS_FAR) & (ratios <= ABOUT_AS_FAR)).any(axis=0)
        is_same = ~differs(theirs, row[cells]) & ~np.isnan(their_expected)
        return np.flatnonzero(np.where(is_symbol[cells], is_same, is_near).all(axis=1))

    def _speak_for(self, row: np.ndarray, precedents: np.ndarray, normal: Normal) -> bool:
        """Not if they keep to a few labels, such as one shop, beyond chance, and the row has another."""
        for j, shares in normal.shares.items():
            labels = np.unique(self.written[precedents, j])
            by_chance = sum(shares.get(label, 0.0) for label in labels) ** (len(precedents) - len(labels))
            if by_chance < SIGNIFICANCE and differs(labels, row[j]).all():
                return False
        return True


def comparable(rows: Rows, ids: np.ndarray) -> np.ndarray:
    """The rows' values with gaps for the ids, and a negative hash for each label that the training table lacks."""
    values = rows.values.copy()
    for j in np.flatnonzero(rows.table.categorical & (values == UNSEEN).any(axis=0)):
        is_new = values[:, j] == UNSEEN
        codes, texts = pd.factorize(canonical(rows.column(rows.table.features[j].name)[is_new]))
        digests = [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] for text in texts]
        values[is_new, j] = -np.array([int(digest, 16) for digest in digests])[codes]
    return np.where(ids, np.nan, values)


def _departures(written: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How far cells are from their expected values: in their own units, and relative to the smaller of the two."""
    return np.array([written - expected, (written - expected) / np.minimum(np.abs(written), np.abs(expected))])
