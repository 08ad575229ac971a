"""A reviewer's decisions: as a dict, as one a row, or as the CSV file that the page saves.

A spreadsheet rewrites whatever it takes for a number or a date. So all that is read of the file is text that it leaves
alone: the `decision`, the accepted `values` as JSON, and a `key` of the format's version, the row's position and a hash
of its cells. decisions.js writes the file, and reads it in the same way.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.diagnosis.lessons import ACCEPT, DECISIONS
from iarc_plugin.report import words
from iarc_plugin.tables import Rows
from iarc_plugin.tables.columns import are_gaps
from iarc_plugin.tables.fingerprints import fingerprints
from iarc_plugin.tables.frames import find, spelling

VERSION = 1
COLUMNS = ("decision", "values", "key")  # those that are read
MOST_BYTES = 2**28
_KEY = re.compile(r"v(\d{1,4})-(\d{1,12})-([0-9a-f]{12})")


class Decision(NamedTuple):
    choice: str
    values: dict[Hashable, Any] | None = None  # by the rows' labels, what was accepted; None for what is proposed


def keys_of(rows: Rows, positions: np.ndarray) -> list[str]:
    """What the file knows each of some rows by."""
    return [
        f"v{VERSION}-{p}-{cells}" for p, cells in zip(positions.tolist(), fingerprints(rows, positions), strict=True)
    ]


def read_decisions(decisions: Any, rows: Rows) -> dict[int, Decision]:
    """By position, the decisions on some rows, in whichever form they are given. Undecided rows are left out."""
    if isinstance(decisions, str | PathLike):
        if decisions in DECISIONS:
            raise ValueError(f"Pass one decision a row, as in [{decisions!r}] * len(rows), or the file of decisions")
        return _of_lines(_lines_of(Path(decisions)), rows, str(decisions))
    if isinstance(decisions, pd.DataFrame):
        return _of_lines([list(decisions), *decisions.astype(object).fillna("").to_numpy()], rows, "the decisions")
    if isinstance(decisions, pd.Series):
        decisions = _aligned(decisions, rows.index)
    if not isinstance(decisions, Mapping):
        if not isinstance(decisions, Iterable):
            raise TypeError(f"Decisions are a dict by position, one a row, or a file's path, not {decisions!r:.60}")
        if len(decisions := dict(enumerate(decisions))) != len(rows):
            raise ValueError(f"There are {len(decisions):,} decisions for {len(rows):,} rows. None is no decision.")
    for position in decisions:
        if isinstance(position, bool) or not (isinstance(position, Integral) and 0 <= int(position) < len(rows)):
            raise ValueError(
                f"Decisions go by position, from 0 to {len(rows) - 1:,}, and {position!r:.60} is none. "
                "`status.position` has each row's."
            )
    choices = {int(position): _choice(choice, f"position {position}") for position, choice in decisions.items()}
    return {position: Decision(choice) for position, choice in sorted(choices.items()) if choice}


def _aligned(decisions: pd.Series, index: pd.Index) -> pd.Series:
    """A Series that is labelled like the rows goes by its labels, as is usual in pandas."""
    if decisions.index.equals(index) or decisions.index.equals(pd.RangeIndex(len(index))):
        return decisions
    if not (index.is_unique and decisions.index.is_unique and decisions.index.isin(index).all()):
        raise ValueError("The labels of the decisions do not tell their rows. Pass a dict by position instead.")
    return decisions.reindex(index)


def _choice(given: Any, where: str) -> str:
    if are_gaps([given])[0]:
        return ""
    if spelling(given) not in DECISIONS:
        raise ValueError(f"The decision at {where} is {given!r:.60}, and not 'accept', 'real' or 'dismiss'")
    return spelling(given)


def _lines_of(path: Path) -> list[list[str]]:
    """The lines of the file, split at the separator that its header has."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, and a file of decisions has at most {MOST_BYTES:,}")
    # The page writes only ASCII in the columns that are read, so the encoding of the others is of no account.
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is a workbook or UTF-16 text. Save it as CSV UTF-8.")
    beside = re.search(r'\bdecision"? *([,;\t|])|([,;\t|]) *"?decision\b', text, re.IGNORECASE)
    separator = (beside[1] or beside[2]) if beside else ","
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}") from None


def _of_lines(lines: list[Any], rows: Rows, source: str) -> dict[int, Decision]:
    start = next((at for at, line in enumerate(lines) if set(COLUMNS) <= set(map(spelling, line))), None)
    if start is None:
        raise ValueError(f"No line of {source} names the columns {words.listing(COLUMNS)}, as the page's file does")
    places = [[*map(spelling, lines[start])].index(name) for name in COLUMNS]
    found: dict[int, Decision] = {}
    expected: list[tuple[int, str, str]] = []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        given, values, key = (str(line[k]).strip() if k < len(line) else "" for k in places)
        where = f"line {number} of {source}"
        if spelling(key) == "key" or not (choice := _choice(given, where)):  # Files may have been joined.
            continue
        position, fingerprint = _parts_of(key, where)
        if position >= len(rows):
            raise ValueError(f"The decision at {where} is on position {position:,}, but there are {len(rows):,} rows")
        decision = Decision(choice, _values(values, rows, where) if choice == ACCEPT else None)
        if found.setdefault(position, decision) != decision:
            raise ValueError(f"The decision at {where} contradicts an earlier one on the same row")
        expected.append((position, fingerprint, where))
    actual = fingerprints(rows, np.array([position for position, *_ in expected], dtype=int))
    for (position, fingerprint, where), own in sorted(zip(expected, actual, strict=True)):
        if fingerprint != own:
            raise ValueError(
                f"Row {words.label(rows.index[position])}, at position {position}, does not hold the cells that were "
                f"decided at {where}. Pass the table as it was explained, in the same order and not yet mended."
            )
    return dict(sorted(found.items()))


def _parts_of(key: str, where: str) -> tuple[int, str]:
    version = re.match(r"v(\d{1,4})-", key := key.lower())
    if version and int(version[1]) != VERSION:
        raise ValueError(
            f"The key at {where} has format version {version[1]}, and this release reads version {VERSION}"
        )
    if not (parts := _KEY.fullmatch(key)):
        raise ValueError(f"The key at {where} is {key!r:.60}, which is not as the page wrote it")
    return int(parts[2]), parts[3]


def _values(text: str, rows: Rows, where: str) -> dict[Hashable, Any] | None:
    if not text:
        return None
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict) or any(isinstance(value, list | dict) for value in values.values()):
        raise ValueError(f'The values at {where} are {text!r:.60}, and not JSON such as {{"price": 19.9}}')
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise ValueError(f"The values at {where} have a letter that is not in UTF-8. Save the file as CSV UTF-8.")
    labels = {str(label): label for label in rows.labels.values()}
    return {labels[str(find(name, list(labels)))]: value for name, value in values.items()}
