"""What a pipeline's transformers do to each feature, learned by asking them once, so that the search need not."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from iarc_plugin.tables import Rows, Table
from iarc_plugin.tables.columns import UNSEEN
from iarc_plugin.tables.rows import differs

Transform = Callable[[Rows], np.ndarray]

_MOST_LEVELS = 32  # An integer column with no more values than this may be encoded like a category.
_MOST_CELLS = 10_000_000  # in the probes' inputs, which are dense
_CHECKED_ROWS = 200
_FAR_WIDTHS = 10  # A line that holds this many ranges beyond the training range is not clipped.
_ROUNDING = 1e-5  # Transformers may work in single precision.
_PLAIN = (
    *(preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.RobustScaler, preprocessing.MaxAbsScaler),
    *(preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder),
)


@dataclass(frozen=True)
class Encoding:
    """Each input of the final model as a function of one feature: a straight line, or a list of levels.

    That covers scalers, imputers and encoders. Arrays are by input, but for `first`, `last` and `takes_gaps`.
    """

    source: np.ndarray  # the feature that it is made of
    slope: np.ndarray
    offset: np.ndarray
    levels: np.ndarray  # (input, level): its value at each whole number from the feature's `first` on
    at_gap: np.ndarray
    first: np.ndarray  # The least and the most of a listed feature; infinite for one that follows a line.
    last: np.ndarray
    takes_gaps: np.ndarray  # whether `at_gap` is known

    @classmethod
    def of(cls, transform: Transform, table: Table) -> Encoding | None:
        """None if the transformers do more, such as to mix columns, bend them, or read an ignored one."""
        encoding = _probed(transform, table)
        if encoding is None:
            return None
        encoding = _with_unseen(_with_gaps(_with_lines(encoding, transform, table), transform, table), transform, table)
        sample = table.sample
        known = np.flatnonzero(encoding.knows(sample.values))
        ends = [pick(np.nan_to_num(sample.values[known]), axis=0) for pick in (np.argmin, np.argmax)]
        rows = sample.take(known[np.union1d(np.linspace(0, len(known) - 1, _CHECKED_ROWS).astype(int), ends)])
        is_complete = (np.isfinite(encoding.first) <= _has_levels(table)).all()
        return encoding if is_complete and encoding.matches(rows.values, transform(rows)).all() else None

    @classmethod
    def identity(cls, width: int) -> Encoding:
        """Inputs that are the features themselves."""
        ones, gaps = np.ones(width), np.full(width, np.nan)
        return cls(np.arange(width), ones, 0 * ones, gaps[:, None], gaps, -np.inf * ones, np.inf * ones, ones > 0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The inputs for rows of features."""
        self.check(values)
        cells = values[:, self.source]
        inputs, gaps = cells * self.slope + self.offset, np.isnan(cells)
        if len(listed := self.listed):
            level = np.fmax(cells[:, listed] - self.first[self.source[listed]], 0).astype(int)
            inputs[:, listed] = self.levels[listed, level]
        return np.where(gaps, self.at_gap, inputs) if gaps.any() else inputs

    def knows(self, values: np.ndarray) -> np.ndarray:
        """Which rows hold only values that the transformers were seen to take."""
        unknown = np.isnan(values) & ~self.takes_gaps
        if len(self.listed):
            between = (np.floor(values) < values) & np.isfinite(self.first)
            unknown |= (values < self.first) | (values > self.last) | between
        return ~unknown.any(axis=-1)

    def check(self, values: np.ndarray) -> None:
        """Raise unless it `knows` all the rows. The model itself is then asked about them."""
        if (len(self.listed) or not self.takes_gaps.all()) and not self.knows(values).all():
            raise LookupError("The encoding of a value is not known")

    def matches(self, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """By input, whether the transformers' own `inputs` for some rows are as predicted."""
        predicted = self(values)
        size = np.fmax.reduce(np.abs(predicted), axis=0, initial=0.0)
        alike = (np.abs(inputs - predicted) <= _ROUNDING * size) | ~differs(inputs, predicted)
        return np.asarray(alike.all(axis=0))

    @cached_property
    def listed(self) -> np.ndarray:
        """The inputs that are read from `levels`."""
        return np.flatnonzero(np.isfinite(self.first[self.source]))


def is_plain(step: Any) -> bool:
    """Whether a transformer is known to hide nothing between the values that an `Encoding` has tried."""
    if type(step) in (Pipeline, ColumnTransformer):
        parts = step.steps if type(step) is Pipeline else step.transformers_
        return all(is_plain(part[1]) for part in parts)
    if type(step) is SimpleImputer:
        return bool(pd.isna(step.missing_values))
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None
    return step is None or isinstance(step, str | SelectorMixin) or type(step) in _PLAIN


def rows_of(table: Table, values: np.ndarray) -> Rows:
    """Rows with these values, and with the ignored cells of the first training row."""
    return table.sample.changed_to(values, np.zeros(len(values), dtype=int))


def _has_levels(table: Table) -> np.ndarray:
    return table.categorical | ((table.grid.step == 1) & (table.high - table.low < _MOST_LEVELS))


def _probed(transform: Transform, table: Table) -> Encoding | None:
    """Move each feature alone from its least value: to each of its levels, or else to the other end of its range."""
    low, width, listed = table.low, len(table.features), _has_levels(table)
    high = np.where((table.high > low) | listed, table.high, table.grid.snap(low + np.abs(low) + 1))
    moves = [np.arange(low[j] + 1, high[j] + 1) if listed[j] else high[j : j + 1] for j in range(width)]
    moved = np.arange(width).repeat([len(targets) for targets in moves])
    if len(moved) * max(width, transform(rows_of(table, low[None])).shape[1]) > _MOST_CELLS:
        return None
    values = np.tile(low, (len(moved) + 1, 1))
    values[np.arange(len(moved)) + 1, moved] = np.concatenate(moves)
    inputs = transform(rows_of(table, values))
    responds = differs(inputs[0], inputs[1:])
    source = np.where(responds.any(axis=0), moved[responds.argmax(axis=0)], -1)
    if (responds & (moved[:, None] != source)).any():
        return None
    source = _sources_of_flat_inputs(source, inputs[0], transform, table)
    levels = np.full((len(source), 1 + max(map(len, moves))), np.nan)
    for j in np.unique(source):
        own = inputs[np.r_[0, 1 + np.flatnonzero(moved == j)]][:, source == j].T
        levels[source == j] = np.pad(own, [(0, 0), (0, levels.shape[1] - own.shape[1])], mode="edge")
    slope = (levels[:, -1] - levels[:, 0]) / np.where(high > low, high - low, np.inf)[source]
    first, last = np.where(listed, low, -np.inf), np.where(listed, high, np.inf)
    unknown = np.full(len(source), np.nan), first, last, np.zeros(width, dtype=bool)
    return Encoding(source, slope, levels[:, 0] - slope * low[source], levels, *unknown)


def _sources_of_flat_inputs(source: np.ndarray, usual: np.ndarray, transform: Transform, table: Table) -> np.ndarray:
    """An input that no value in range moves may still mark a gap, or pass on a constant column."""
    gappy = np.isnan(table.sample.values).any(axis=0)
    constant = (table.low == table.high) & ~table.categorical
    for features, cells in ((gappy, np.nan), (constant, table.grid.snap(table.low + 1))):
        if (source < 0).any() and features.any():
            with suppress(Exception):
                values = np.where(np.eye(len(features), dtype=bool)[features], cells, table.low)
                responds = transform(_read(table, values)) != usual
                found = (source < 0) & responds.any(axis=0)
                source = np.where(found, np.flatnonzero(features)[responds.argmax(axis=0)], source)
    return source.clip(min=0)


def _with_lines(encoding: Encoding, transform: Transform, table: Table) -> Encoding:
    """Numbers follow a line if it holds at each level, within their range and far beyond. The others are listed."""
    grid, low, high = table.grid, table.low, table.high
    shares = np.r_[np.linspace(0, 1, _MOST_LEVELS), -_FAR_WIDTHS, _FAR_WIDTHS][:, None]
    spread = np.clip(grid.snap(low + shares * np.where(high > low, high - low, 1)), grid.least, grid.most)
    for numbers in (~table.categorical, ~_has_levels(table)):  # An encoder may refuse a level that it has not seen.
        with suppress(Exception):
            values = np.where(numbers, spread, low)
            inputs, trial = transform(rows_of(table, values)), _following_lines(encoding, numbers, table)
            straight = trial.matches(values[:-2], inputs[:-2]) & trial.matches(values[-2:], inputs[-2:])
            numbers[encoding.source[~straight]] = False
            return _following_lines(encoding, numbers, table)
    return _following_lines(encoding, np.zeros(len(low), dtype=bool), table)


def _following_lines(encoding: Encoding, features: np.ndarray, table: Table) -> Encoding:
    return replace(encoding, first=np.where(features, -np.inf, table.low), last=np.where(features, np.inf, table.high))


def _with_gaps(encoding: Encoding, transform: Transform, table: Table) -> Encoding:
    """With what becomes of gaps, in as many features as the transformers allow them."""
    seen = np.isnan(table.sample.values).any(axis=0)
    for features in (np.ones_like(seen), seen | ~table.categorical, seen):
        with suppress(Exception):
            (at_gap,) = transform(_read(table, np.where(features, np.nan, table.low)[None]))
            return replace(encoding, at_gap=at_gap, takes_gaps=features)
    return encoding


def _with_unseen(encoding: Encoding, transform: Transform, table: Table) -> Encoding:
    """With a level for the words that no training row has. A new number has none, as it may be passed on as it is."""
    words = [c.categories is not None and c.categories.inferred_type == "string" for c in table.features]
    if (features := np.array(words) & (table.low == 0)).any():
        with suppress(Exception):
            (unseen,) = transform(_read(table, np.where(features, UNSEEN, table.low)[None]))
            levels = encoding.levels
            with_it, without = np.column_stack([unseen, levels]), np.column_stack([levels, levels[:, -1]])
            levels = np.where(features[encoding.source, None], with_it, without)
            return replace(encoding, levels=levels, first=np.where(features, UNSEEN, encoding.first))
    return encoding


def _read(table: Table, values: np.ndarray) -> Rows:
    """As `rows_of`, for values that the training dtypes may not hold: gaps and unseen categories."""
    gaps, unseen = np.isnan(values), table.categorical & (values == UNSEEN)
    frame = rows_of(table, np.where(gaps | unseen, table.low, values)).as_trained()
    for j in np.flatnonzero((gaps | unseen).any(axis=0)):
        column = table.features[j]
        if unseen[:, j].any():
            frame[column.name] = frame[column.name].astype(object).mask(unseen[:, j], "no such category")
        else:
            frame[column.name] = frame[column.name].where(~gaps[:, j])
    return table.read(frame)
