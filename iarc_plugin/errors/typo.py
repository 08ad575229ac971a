"""A category is another one, misspelt.

A strange label is a typo or a new name. Its likeness to a known label speaks for the first only as far as the known
labels are unlike each other: among towns that is far, and among "ward a" to "ward p" it is not at all.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals
from iarc_plugin.tables import Table
from iarc_plugin.tables.frames import spelling

# Two labels differ in case or spaces alone; in a letter dropped, added, moved or next on the keyboard; in one letter
# for any other; in more letters; or as codes and the members of a family of names do.
CASE, SLIP, LETTER, SEVERAL, CODE = range(5)
TYPO_SHARES = np.array([0.2, 0.4, 0.2, 0.1, 0.1])
LOOK_ALIKE_SHARES = np.array([0.0005, 0.004, 0.02, 0.05, 0.3])  # of real names, that have such a neighbour
MOST_KNOWN, MOST_LENGTH = 2_000, 300  # labels of a column, and characters of a label
KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
FAMILY_LIKENESS = 0.15  # the least chance that a new name is like one that suits its row
TRIED = 4  # known labels for each strange one


class Vocabulary(NamedTuple):
    """The labels of one column that are taken to be real."""

    codes: np.ndarray
    texts: list[str]
    counts: np.ndarray  # of all the column's codes
    evidence: np.ndarray  # for each degree of likeness, how much likelier it is for a typo than for a new name


class Typo(ErrorModel):
    name, share = "typo", 0.06

    def screen(self, rows: np.ndarray, table: Table) -> np.ndarray:
        """Marks each label that looks like a far commoner one, unless the rest of its rows show it to be real."""
        self._vocabularies: dict[int, Vocabulary] = {}
        doubtful = np.zeros(rows.shape, dtype=bool)
        for j, column in enumerate(table.features):
            if column.categories is None or not all(isinstance(label, str) for label in column.categories):
                continue
            counts = np.bincount(rows[rows[:, j] >= 0, j].astype(int), minlength=len(column.categories))
            codes = np.argsort(-counts, kind="stable")[: min(MOST_KNOWN, np.count_nonzero(counts > 1))]
            texts = column.categories[codes].tolist()
            likeness, others = _likeness(texts, texts), np.delete(rows, j, axis=1)
            is_rarer = (likeness >= 0) & (counts[codes, None] <= 5 * _recurrence(counts[codes], likeness))
            is_real = np.ones(len(codes), dtype=bool)
            for k in np.flatnonzero(is_rarer.any(axis=1)):
                right = np.where(is_rarer[k], likeness[k], len(TYPO_SHARES)).argmin()
                votes = _votes(others, rows[:, j] == codes[k], rows[:, j] == codes[right])
                is_real[k] = votes < 0 or (votes == 0 and likeness[k, right] == CODE)
            lone = np.flatnonzero(counts == 1)[:MOST_KNOWN]
            is_alike = (_likeness(column.categories[lone].tolist(), texts) >= 0).any(axis=1)
            doubtful[:, j] = np.isin(rows[:, j], np.r_[codes[~is_real], lone[is_alike]])
            np.fill_diagonal(likeness, -1)
            pairs, real = (
                np.bincount(likeness[is_real][:, is_real].ravel() + 1, minlength=len(TYPO_SHARES) + 1)[1:],
                is_real.sum(),
            )
            by_chance = (pairs + 5 * LOOK_ALIKE_SHARES) / (real + 5) / max(real, 1)
            texts = column.categories[codes[is_real]].tolist()
            shares = TYPO_SHARES.copy()
            shares[CODE] += np.mean([not re.search(r"[^\W\d]{4}", text) for text in texts] or 0) / 2
            evidence = shares / by_chance
            # A new member of a family is like the very names that suit its row, however many others there are.
            evidence[CODE] = min(evidence[CODE], shares[CODE] / FAMILY_LIKENESS)
            self._vocabularies[j] = Vocabulary(codes[is_real], texts, counts, evidence)
        return doubtful

    def propose(self, cells: Cells) -> Proposals:
        true, chance = np.full((2, len(cells.text), TRIED), np.nan)
        for j in self._vocabularies.keys() & set(cells.feature[:, 0].tolist()):
            known, written = self._vocabularies[j], cells.written[:, 0]
            strange = np.flatnonzero((cells.feature[:, 0] == j) & ~np.isin(written, known.codes) & ~np.isnan(written))
            likeness = _likeness([str(text) for text in cells.text[strange]], known.texts)
            repeats = np.where(written[strange] >= 0, known.counts[written[strange].astype(int)] - 1, 0)[:, None]
            recurs = np.where(
                likeness == 0, 1, np.exp(-repeats / (_recurrence(known.counts[known.codes], likeness) + 1))
            )
            # The chance that a new name is spelt just so is left out here, as it is in the model of normal rows.
            chances = np.where(likeness >= 0, known.evidence[likeness], 0) * recurs
            expected = cells.expected[strange] == known.codes
            best = np.argsort(
                -np.where(expected & (chances > 0), np.inf, chances * known.counts[known.codes]), kind="stable"
            )[:, :TRIED]
            true[strange, : best.shape[1]] = known.codes[best]
            chance[strange, : best.shape[1]] = np.take_along_axis(chances, best, axis=1)
        return Proposals(true, chance)

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} looks like a misspelling of {account.true_text}"


def _recurrence(counts: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """About how often a typo recurs, if it does, where its right spelling has so many rows."""
    usual = np.minimum(counts / 20, np.sqrt(counts))
    return np.where(likeness < SEVERAL, usual, np.minimum(usual, np.maximum(usual / 10, 1)))


def _likeness(texts: list[str], others: list[str]) -> np.ndarray:
    """For each pair, its place in `TYPO_SHARES`, or -1 if the two are not alike."""
    written = texts, others
    texts, others = ([spelling(text[:MOST_LENGTH]) for text in each] for each in written)
    edits = cdist(texts, others, scorer=OSA.distance, score_cutoff=MOST_LENGTH // 3)
    length = np.maximum.outer(*(np.array([len(text) for text in each], int) for each in (texts, others)))
    likeness = np.full(edits.shape, -1)
    for at in zip(*np.nonzero((edits <= 2) & (2 * edits <= length) | (3 * edits <= length)), strict=True):
        text, other = texts[at[0]], others[at[1]]
        is_slip = len(text) != len(other) or sorted(text) == sorted(other) or _are_next_keys(text, other)
        kinds = [
            (CASE, text == other),
            (CODE, _are_codes(written[0][at[0]], written[1][at[1]])),
            (SEVERAL, edits[at] > 1),
            (SLIP, is_slip),
        ]
        likeness[at] = next((kind for kind, holds in kinds if holds), LETTER)
    return likeness


def _are_next_keys(text: str, other: str) -> bool:
    """Whether two texts of one length differ only by letters that are neighbours in a row of the keyboard."""
    return all(a == b or a + b in KEYBOARD or b + a in KEYBOARD for a, b in zip(text, other, strict=True))


def _are_codes(text: str, other: str) -> bool:
    """Whether two labels differ as codes or the members of a family of names do, and not as by a slip of a finger."""
    words, others = _words(text), _words(other)
    if len(words) != len(others):
        return abs(len(text) - len(other)) > 1 or set(words) < set(others) or set(others) < set(words)
    pairs = [sorted(pair, key=len) for pair in zip(words, others, strict=True) if pair[0] != pair[1]]
    for short, long in pairs:
        has_affix = short in (long[: len(short)], long[-len(short) :]) and (
            len(long) > len(short) + 1 or short.isdigit()
        )
        if has_affix or OSA.distance(short, long) > max(1, len(long) / 3):
            return True
    shortest = 3 if len(words) == 1 else 2  # letters of a word that may be an abbreviation
    are_roman = all(set(a + b) <= set("ivx") for a, b in pairs)
    return bool(pairs) and (are_roman or all(_form(a, shortest) == _form(b, shortest) for a, b in pairs))


def _form(word: str, shortest: int) -> str:
    """The word with each number as 9, and each run of at most `shortest` letters as a."""
    return re.sub(r"\d+", "9", re.sub(r"\D+", lambda run: "a" if len(run[0]) <= shortest else run[0], word))


@lru_cache(2 * MOST_KNOWN)
def _words(text: str) -> list[str]:
    """Split at punctuation, and before a capital that follows a small letter."""
    return re.findall(r"[^\W_]+", spelling(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:MOST_LENGTH])))


def _votes(keys: np.ndarray, own: np.ndarray, theirs: np.ndarray) -> int:
    """What the rows that share `keys` with a label's `own` rows say of it, and of its commoner look-alike.

    -1 if some key is mostly the label's own; else 1 if one is nearly always the look-alike's, which is not so anyway.
    """
    vote = 0
    for column in keys.T:
        values, counts = np.unique(column[own & ~np.isnan(column)], return_counts=True)
        sharing = column == values[:, None]
        agreeing, others = sharing[:, theirs].sum(axis=1), sharing[:, ~own].sum(axis=1)
        if counts[(counts > 1) & (counts > 2 * agreeing)].sum() > own.sum() / 2:
            return -1
        is_theirs = (agreeing > 4 * counts) & (others - agreeing < (1 - theirs.mean()) * others / 5)
        vote |= counts[is_theirs].sum() > own.sum() / 2
    return vote
