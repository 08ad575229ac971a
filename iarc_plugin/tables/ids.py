"""Which features name people or things, as customer numbers do. The training table alone decides."""

from __future__ import annotations

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.stats import binom, kstest

from iarc_plugin.tables.dates import FIRST_YEAR, LAST_YEAR
from iarc_plugin.tables.roles import MOSTLY_DISTINCT
from iarc_plugin.tables.table import Table

MANY_LABELS = 20  # Up to so many may be jobs or countries, even in a small table.
LONG = 10_000  # Lower numbers are mostly counts, ages and measurements.
_LEAST_VALUES = 10  # Fewer show no distribution.
_LONGEST_CYCLE = 100  # Hours, weeks and doses also recur equally often, but have fewer values.

# The last word of a column's name settles what its values leave open.
_ID_WORDS = "id uid uuid guid key no nr num number ssn mrn iban phone email account customer client patient member user"
_AMOUNT_WORDS = "amount balance cents cost gross income net population price revenue salary sales tax total value"
_CATALOGUE_WORDS = "article item postal postcode product sku zip"  # Such labels are the keys of public lists.


def id_features(table: Table) -> np.ndarray:
    """Which features are ids: in any order, sparse, repeated or with gaps. Amounts, years and dates are none."""
    rows = pd.DataFrame(table.screened(table.sample.values))
    if rows.shape[1] > 2 and (first := ~rows.duplicated()).mean() > 0.5:  # Else rows are alike by chance.
        rows = rows[first]
    ids = np.isin(np.arange(rows.shape[1]), left_out(table))
    for j, column in enumerate(table.features):
        cells, words = rows[j].dropna().to_numpy(), _words(column.name)
        if column.categories is not None:
            ids[j] |= _are_id_labels(column.categories, cells, words)
        elif column.role == "integer" and words[-1] not in _AMOUNT_WORDS.split():
            ids[j] |= _are_id_numbers(cells.round(), words[-1])
    return ids


def left_out(table: Table) -> list[int]:
    """The features of a loaded table that hold only stand-ins for ids."""
    return [j for j, name in enumerate(table.feature_names) if name in getattr(table, "left_out", ())]


def _words(name: Hashable) -> list[str]:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))]
    return [""] if words in ([], ["no"], ["num"], ["number"]) else words  # Alone, these may be a gas or a count.


def _are_id_labels(labels: pd.Index, codes: np.ndarray, words: list[str]) -> bool:
    if len(labels) <= MANY_LABELS or isinstance(labels, pd.IntervalIndex | pd.DatetimeIndex):
        return False
    texts = pd.Series(labels.astype(str), dtype=object).str.removesuffix(".0")
    if texts.str.fullmatch(r"\d\d?:\d\d.*|(1[89]|20)\d\d([-/]?[01]\d([-/]?[0-3]\d)?)?").mean() > MOSTLY_DISTINCT:
        return False  # times of day, years and dates
    if len(np.unique(codes)) > MOSTLY_DISTINCT * len(codes):
        return True
    looks_so = words[-1] in _ID_WORDS.split() or texts.str.contains(r"\d{4}|@").mean() > 0.5
    return bool(looks_so) and set(words).isdisjoint(_CATALOGUE_WORDS.split())


def _are_id_numbers(cells: np.ndarray, word: str) -> bool:
    values, counts = np.unique(cells[cells >= 0], return_counts=True)
    if len(values) < 2 or np.mean(cells < -1) > 0.01 or _are_dates(values):
        return False
    middle = np.median(values)
    if word in _ID_WORDS.split() and (len(values) > MANY_LABELS or middle >= LONG):
        return True
    if _never_collide(values, counts):
        return True
    if middle < LONG or np.mean(values % 100 == 0) > 0.5:  # Round numbers are amounts.
        return False
    digits = np.log10(np.maximum(values, 1)).astype(int) + 1
    has_one_length = np.mean(digits == np.median(digits)) > MOSTLY_DISTINCT
    if has_one_length and middle >= 1e9:  # cards and telephones
        return True
    if len(values) < _LEAST_VALUES:
        return False
    quarters = [np.median(part) for part in np.array_split(counts, 4)]
    if min(quarters[1:3]) > 2 * max(quarters[::3]):  # A measurement that fills its range is commoner in the middle.
        return False
    values = values[len(values) // 100 : len(values) - len(values) // 100]
    steps = np.diff(values[len(values) // 4 : -len(values) // 4])
    if middle < 10 * LONG:  # Wages have five digits too, so these must be a run of numbers.
        return bool(np.mean(np.diff(values) == 1) > MOSTLY_DISTINCT and _are_uniform(values))
    in_blocks = has_one_length and np.median(steps) < 0.1 * steps.mean()  # as after a branch's prefix
    # Short numbers are often amounts, so they get a stricter test.
    is_flat = middle >= 1e7 or kstest(values, "uniform", (values[0], np.ptp(values))).pvalue > 1e-3
    return bool(in_blocks or (is_flat and _are_uniform(values)))


def _never_collide(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether numbers were handed out once each, or once a visit. Measurements collide.

    Of the pairs of measurements that are at most one step apart, a third or more are equal, whatever their density.
    """
    if len(values) < _LEAST_VALUES:
        return False
    steps = np.diff(values)
    adjacent = np.count_nonzero(steps == np.gcd.reduce(np.minimum(steps, 2**62).astype(np.int64)))
    visits = np.median(counts) if len(values) > _LONGEST_CYCLE else 1
    repeats = np.abs(counts - visits).sum()
    return bool(binom.cdf(repeats, repeats + adjacent, 0.3) < 1e-3)


def _are_uniform(values: np.ndarray) -> bool:
    """Whether a uniform distribution has less entropy than a normal or a log-normal one, and so fits better."""
    logs, width = np.log(np.maximum(values, 1)), np.sqrt(2 * np.pi * np.e)
    return bool(np.ptp(values) < width * min(values.std(), logs.std() * np.exp(logs.mean())))


def _are_dates(values: np.ndarray) -> bool:
    """Whether nearly all are years, or are written as yyyymm, yyyymmdd, or that and a time of day."""
    extra = len(f"{np.median(values):.0f}") - 4
    if extra not in (0, 2, 4, 6, 8, 10):
        return False
    year, month, day = values // 10**extra, values // 10.0 ** (extra - 2) % 100, values // 10.0 ** (extra - 4) % 100
    valid = (year >= FIRST_YEAR) & (year <= LAST_YEAR)
    valid &= ((month >= 1) & (month <= 12)) | (extra < 2)
    valid &= ((day >= 1) & (day <= 31)) | (extra < 4)
    return bool(valid.mean() > MOSTLY_DISTINCT)
