"""Categories that are another category, misspelt."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

ALIKE = 0.8  # difflib's ratio: one slip of the finger in a word of five letters or more
MOST_LETTERS = 2  # Long labels that differ in more, such as "Married-AF" and "Married-civ", mean different things.
TIMES_COMMONER = 20  # The right spelling has so many times the rows,
MOST_ROWS = 3  # and the wrong one at most so many.
_CODE = re.compile(r"\w?\d+\w?")  # digits, with the letter of "s4" or "12b"


def respelled(label: Any, categories: Sequence[Any]) -> int | None:
    """The position of the one category that `label` misspells, if there is one. Another code is another category."""
    if not isinstance(label, str):
        return None
    texts = [
        category.casefold() if _same_codes(category, label) and category != label else "" for category in categories
    ]
    close = difflib.get_close_matches(label.casefold(), texts, n=2, cutoff=ALIKE)
    close = [text for text in close if text == label.casefold()] or close  # "Female" is near "male" too.
    if len(close) != 1:
        return None
    same = sum(block.size for block in difflib.SequenceMatcher(None, close[0], label.casefold()).get_matching_blocks())
    return texts.index(close[0]) if max(len(close[0]), len(label)) - same <= MOST_LETTERS else None


def counts_of(codes: np.ndarray, categories: int) -> np.ndarray:
    """How many cells of a training column hold each of so many categories."""
    return np.bincount(codes[codes >= 0].astype(int), minlength=categories)


def could_be_meant(counts: np.ndarray, own: int) -> np.ndarray:
    """Which categories have so many training rows that one with `own` rows may be a misspelling of them."""
    return counts > own if own <= MOST_ROWS else counts >= TIMES_COMMONER * own


def misspelt(codes: np.ndarray, categories: Sequence[Any]) -> np.ndarray:
    """Which cells of a training column hold a rare misspelling of a common category."""
    counts = counts_of(codes, len(categories))
    common = np.flatnonzero(counts >= TIMES_COMMONER).tolist()
    rare = np.flatnonzero((counts > 0) & (counts <= MOST_ROWS)).tolist()
    if len(rare) > len(common) + MOST_ROWS**2:  # Where most labels are rare, as names are, many are alike by chance.
        return np.zeros(len(codes), dtype=bool)
    rights = {code: respelled(categories[code], [categories[k] for k in common]) for code in rare}
    return np.isin(
        codes, [c for c, k in rights.items() if k is not None and counts[common[k]] >= TIMES_COMMONER * counts[c]]
    )


def _same_codes(category: Any, label: str) -> bool:
    return isinstance(category, str) and _CODE.findall(category.casefold()) == _CODE.findall(label.casefold())
