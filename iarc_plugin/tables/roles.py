"""What a training column holds: numbers, categories, or labels such as ids and dates."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from iarc_plugin.tables.columns import NUMBERS, Column, is_single
from iarc_plugin.tables.frames import dense

MOST_DECIMALS = 10
STRAY_SHARE = 0.02
MOSTLY_DISTINCT = 0.9  # Ids stay ids though a few rows are repeated.
MOSTLY_DATES = 0.8  # Dates stay dates though a few cells say "tbc".
LEAST_AMOUNTS = 13  # Fewer distinct values work well as categories, and months are 12.
MOST_GAP_WORDS = 3  # So many words such as "n/a" may stand among amounts.
MOST_UNITS = 3  # With more different endings than this, whole numbers are codes, such as the seats 12A to 12F.
ID_LENGTH = 11  # Grouped digits that are all of one length, and this long, are ids such as phone numbers.
FIRST_ROWS = 10_000  # What text looks like is judged on so many rows.

_DATE = re.compile(
    r"""\d{1,4}[-/]\d{1,2}[-/]\d{1,4}        # 2024-02-10 or 10/2/24
      | \d{4}\.\d{1,2}\.\d{1,2} | \d{1,2}\.\d{1,2}\.\d{4} | \d\d\.\d\d\.\d\d  # 10.2.2024, but not the version 1.2.3
      | [A-Za-z]{3}.*\d{4} | \d{1,2}[- ][A-Za-z]{3}  # Feb 2024 or 10 Feb
      | ^(19|20)\d\d(-\d\d|\d{4})$           # 2024-02 or 20240210""",
    re.VERBOSE,
)
_AMOUNT = re.compile(
    r"""^\s*[-+]?(?P<before>[-(<>~\u2212]*(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]\s?|[A-Z]{3}\s(?=.*[.,]))?)-?  # (, < or money
      (?P<number>\d{1,3}(?:,\d\d)*(?:[,.'\u2019\s]\d{3})+(?:[.,]\d+)? | \d*[.,]?\d+(?:[eE][-+]?\d{1,2})?)
      \s*(?!\s|[ap]\.?m\.?$)(?P<after>\D*?)\s*$  # A unit may follow, but "5 a.m." is no amount.""",
    re.VERBOSE,
)


class AmountsAsText(ValueError):
    """A column of text looks like amounts that were misread."""


def column_of(name: Hashable, cells: pd.Series, categorical: bool, ignored: bool) -> Column:
    """The column that training cells suggest, unless the user has named it as `categorical` or `ignored`."""
    cells = dense(cells)
    dtype, present = cells.dtype, cells.dropna()
    if ignored or present.empty or not types.is_hashable(present.iloc[0]):
        return Column(name, "ignored", dtype)
    if not categorical and not isinstance(dtype, pd.CategoricalDtype):
        content = types.infer_dtype(present)
        if content in NUMBERS:
            numbers = present.to_numpy(dtype=np.float32 if is_single(dtype) else float)
            role: Literal["integer", "numeric"] = "integer" if (numbers == numbers.round()).all() else "numeric"
            return Column(name, role, dtype, _decimals(numbers))
        if content == "string" or content.startswith("mixed"):
            _refuse_amounts_as_text(name, present)
        names_rows = content in ("string", "time") and (are_ids(present) or are_dates(present))
        if names_rows or content.startswith(("date", "timedelta", "period")):
            return Column(name, "ignored", dtype)
    coded = pd.Categorical(present).remove_unused_categories()
    ordered = bool(coded.ordered) or coded.categories.dtype.kind in "biuf"
    return Column(name, "categorical", dtype, 0, coded.categories, ordered)


def _decimals(numbers: np.ndarray) -> int | None:
    """The fewest decimals that spell all numbers but a few strays, such as 0.3 children from a slipped point."""
    numbers = numbers[np.isfinite(numbers)]
    slack = 2 * np.finfo(numbers.dtype).eps
    # A value that most rows share, such as a fee of zero, says nothing of the others' decimals.
    strays = STRAY_SHARE * np.count_nonzero(numbers != np.median(numbers)) if len(numbers) else 0
    for decimals in range(MOST_DECIMALS + 1):
        for part in (numbers[: 100 + int(2 * strays)], numbers):  # The first few rule out most guesses.
            spelt = np.isclose(np.round(part.astype(float), decimals), part, rtol=slack if decimals else 0, atol=0)
            if np.count_nonzero(~spelt) > strays:
                break
        else:
            return decimals
    return None


def are_ids(cells: pd.Series) -> bool:
    """Whether cells name their rows rather than sort them into categories."""
    return len(cells) > 2 and cells.nunique() > MOSTLY_DISTINCT * len(cells)


def are_dates(cells: pd.Series) -> bool:
    """Whether the cells spell days. A time of day alone recurs, as the start of a shift does, so it is a category."""
    first = cells.head(20).astype(str)
    spelt = first[[bool(_DATE.search(text)) for text in first]]
    if len(spelt) < MOSTLY_DATES * len(first):
        return False
    return bool(
        pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True).notna().sum() >= MOSTLY_DATES * len(first)
    )


def _refuse_amounts_as_text(name: Hashable, cells: pd.Series) -> None:
    """Text that looks like amounts may have been misread, or may be codes. Only the user knows."""
    texts = pd.Series([str(cell) for cell in cells.head(FIRST_ROWS).unique()], dtype=object)
    parts = texts.str.extract(_AMOUNT)
    words, parts = texts[parts["number"].isna()], parts.dropna()
    if len(parts) < LEAST_AMOUNTS or len(words) > MOST_GAP_WORDS:
        return
    whole, units, lengths = parts["number"].str.isdigit(), parts["before"] + parts["after"], texts.str.len()
    if (whole.all() and parts["after"].nunique() > MOST_UNITS) or lengths.min() == lengths.max() >= ID_LENGTH:
        return
    separated = pd.to_numeric(parts["number"], errors="coerce").isna()
    causes = [
        (units.index[units != ""], "a unit or a symbol stands beside the number", "Strip that off and convert it"),
        (
            parts.index[separated],
            "it has a decimal comma or a thousands separator",
            "Read it with `decimal=` or `thousands=` in `pd.read_csv`",
        ),
        (words.index, "that is no number", "Convert it with `pd.to_numeric(column, errors='coerce')`"),
        (parts.index[~whole], "the numbers are stored as strings", "Convert it with `pd.to_numeric(column)`"),
    ]
    for places, cause, remedy in causes:
        if len(places):
            raise AmountsAsText(
                f"Column {name!r} holds numbers, but also text such as {texts[places[0]]!r}: {cause}. "
                f"{remedy}, or name the column in `categorical` or `ignore`."
            )
