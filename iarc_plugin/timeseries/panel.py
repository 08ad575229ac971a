"""Tensors, arrays and DataFrames, read into one form."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals
import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import is_single
from iarc_plugin.tables.frames import as_frame
from iarc_plugin.timeseries import stamps

STEPS_PER_BATCH = 8192


@dataclass(frozen=True)
class Panel:
    """Several series of the same features. Each array in `values` is (time, feature); NaN is a gap."""

    values: list[np.ndarray]
    times: list[pd.Index]
    labels: pd.Index
    features: pd.Index
    dtype: np.dtype  # float32 if the input was; `values` are always float64.

    def __len__(self) -> int:
        return len(self.values)

    def frame(self, position: int) -> pd.DataFrame:
        return pd.DataFrame(self.values[position], self.times[position], self.features)

    def batches(self, size: int | None = None) -> Iterator[tuple[list[int], np.ndarray]]:
        """Positions and stacked values of equally long series. Padding would change what most models answer."""
        by_length = defaultdict(list)
        for position, series in enumerate(self.values):
            by_length[len(series)].append(position)
        for length, positions in by_length.items():
            count = size or max(1, STEPS_PER_BATCH // length)
            for start in range(0, len(positions), count):
                batch = positions[start : start + count]
                yield batch, np.stack([self.values[position] for position in batch])


def read(x: Any, lengths: Sequence[int] | None = None, features: Sequence[Hashable] | pd.Index | None = None) -> Panel:
    """Read one series (time, feature), a stack, list or dict of them, or a DataFrame indexed by (series, time).

    `features` are the model's columns in its order; left out, they are those of the first series.
    """
    series = series_of(x)
    labels, frames = list(series), list(series.values())
    if lengths is not None:
        frames = _trimmed(frames, [int(length) for length in lengths])
    frames = [_in_order(frame, label) for label, frame in zip(labels, frames, strict=True)]
    names = frames[0].columns if features is None else pd.Index(features)
    frames = [_selected(frame, names, label) for label, frame in zip(labels, frames, strict=True)]
    values = [_numbers(frame, label) for label, frame in zip(labels, frames, strict=True)]
    dtype = np.dtype("float32" if all(is_single(kind) for frame in frames for kind in frame.dtypes) else "float64")
    times = [frame.index for frame in frames]
    return Panel(values, times, pd.Index(labels, tupleize_cols=False), frames[0].columns, dtype)


def series_of(x: Any) -> dict[Hashable, pd.DataFrame]:
    """Each series as a table, by its label. The index holds its timestamps, if it has any."""
    labels, members = _members(native(x))
    if not members:
        raise ValueError("There are no series")
    return {label: _frame(member, label) for label, member in zip(labels, members, strict=True)}


def stacked(arrays: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """One (series, time, feature) array where the lengths allow it, else the list."""
    return np.stack(arrays) if len({len(array) for array in arrays}) == 1 else arrays


def native(x: Any) -> Any:
    """A tensor as an array, and any table as a pandas DataFrame."""
    torch = sys.modules.get("torch")  # Whoever has a tensor has imported it.
    if torch and isinstance(x, torch.Tensor):
        return x.detach().cpu().to(torch.promote_types(x.dtype, torch.float32)).numpy()
    if isinstance(x, pd.Series):
        return x.to_frame()
    if not isinstance(x, pd.DataFrame) and narwhals.dependencies.is_into_dataframe(x):
        return as_frame(x)
    return x


def _members(x: Any) -> tuple[list[Hashable], list[Any]]:
    if isinstance(x, pd.DataFrame) and x.index.nlevels == 2:
        x = {label: group.droplevel(0) for label, group in x.groupby(level=0, sort=False, observed=True, dropna=False)}
    if isinstance(x, Mapping):
        return list(x), [native(member) for member in x.values()]
    if isinstance(x, pd.DataFrame):
        return [0], [x]
    if not isinstance(x, np.ndarray | list | tuple):
        raise TypeError(f"Expected a tensor, an array, a DataFrame or a list of them, not {type(x).__name__}")
    members = [native(member) for member in x]
    if members and np.ndim(members[0]) < 2:
        return [0], [members]
    return list(range(len(members))), members


def _frame(series: Any, label: Hashable) -> pd.DataFrame:
    if not isinstance(series, pd.DataFrame):
        if np.ndim(series) != 2:
            raise ValueError(f"A series must have the shape (time, feature), but {label!r} has {np.shape(series)}")
        series = pd.DataFrame(np.asarray(series))
    series = series.infer_objects()
    if series.columns.has_duplicates:
        raise ValueError(f"The columns {list(series.columns[series.columns.duplicated()])} appear more than once")
    clocks = [name for name, kind in series.dtypes.items() if kind.kind in "mM"]
    if not clocks and stamps.moments(series.index) is None:
        texts = [name for name, kind in series.dtypes.items() if kind.kind == "O"]
        clocks = [name for name in texts if stamps.moments(pd.Index(series[name])) is not None]
    if len(clocks) == 1:
        series = series.set_index(clocks)
    if series.empty:
        raise ValueError(f"Series {label!r} is empty")
    return series


def _in_order(series: pd.DataFrame, label: Hashable) -> pd.DataFrame:
    if (np.diff(stamps.chronological(series.index)) < 0).any():
        raise ValueError(f"The timestamps of series {label!r} are out of order; put the earliest row first")
    return series


def _selected(series: pd.DataFrame, features: pd.Index, label: Hashable) -> pd.DataFrame:
    """Columns are matched by name where both sides have names, and by position otherwise."""
    if isinstance(series.columns, pd.RangeIndex) or isinstance(features, pd.RangeIndex):
        if series.shape[1] != len(features):
            raise ValueError(f"Series {label!r} has {series.shape[1]} features, not {len(features)}")
        series = series if isinstance(features, pd.RangeIndex) else series.set_axis(features, axis=1)
    elif missing := [name for name in features if name not in series.columns]:
        raise ValueError(f"Series {label!r} lacks the columns {missing}; it has {list(series.columns)}")
    else:
        series = series[features]
    if others := [name for name, kind in series.dtypes.items() if kind.kind not in "biuf"]:
        raise ValueError(f"The columns {others} are not numeric; drop them, or parse them if they hold the time")
    return series


def _trimmed(frames: list[pd.DataFrame], lengths: list[int]) -> list[pd.DataFrame]:
    if len(lengths) != len(frames) or not all(0 < n <= len(frame) for n, frame in zip(lengths, frames, strict=True)):
        raise ValueError(f"lengths needs one number for each of the {len(frames)} series, from 1 to its padded length")
    return [frame.iloc[:length] for frame, length in zip(frames, lengths, strict=True)]


def _numbers(frame: pd.DataFrame, label: Hashable) -> np.ndarray:
    values = frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if np.isinf(values).any():
        step, feature = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"Series {label!r} has an infinite value in feature {frame.columns.tolist()[feature]!r} at time "
            f"{frame.index[step]}. If the reading is missing, write NaN; if it is padding, pass lengths="
        )
    return values
