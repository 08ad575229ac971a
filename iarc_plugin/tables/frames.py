"""Whatever holds the user's rows, to and from pandas."""

from __future__ import annotations

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

MOST_CELLS = 1_000_000_000
_SEPARATORS = {";": ";", "\t": r"\t", "|": r"\|", ",": r",(?! )"}  # A comma before a space is punctuation.


def as_frame(data: Any, columns: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Read a DataFrame of any library, a Series, a dict, records or an array; `columns` names an array's columns."""
    if issparse(data):
        raise TypeError("Expected a table, got a SciPy sparse matrix. Call its `toarray()` first.")
    shape = getattr(data, "shape", ())  # The size is checked before anything is copied.
    if all(isinstance(length, int) for length in shape) and math.prod(shape) > MOST_CELLS:
        raise ValueError(f"The table has {math.prod(shape):,} cells; the limit is {MOST_CELLS:,}")
    if isinstance(data, pd.DataFrame):
        return _well_split(data)
    if isinstance(data, pd.Series):
        return data.to_frame().T.infer_objects()
    if isinstance(data, Mapping):
        return pd.DataFrame(data if any(np.ndim(cell) for cell in data.values()) else [data])
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping | pd.Series):
        return pd.DataFrame(list(data))
    if nw.dependencies.is_into_dataframe(data):
        return _well_split(pd.DataFrame({s.name: _as_series(s) for s in nw.from_native(data).iter_columns()}))
    if nw.dependencies.is_polars_lazyframe(data):
        raise TypeError("Expected a table, got a LazyFrame. Call its `collect()` first.")
    array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else object)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        raise TypeError(f"Expected a table or one row, got a {type(data).__name__} of shape {array.shape}")
    array = np.atleast_2d(array)
    if columns is not None and array.shape[1] != len(columns):
        raise ValueError(f"The rows have {array.shape[1]} columns, but the training table has {len(columns)}")
    frame = pd.DataFrame(array, columns=columns, copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def dense(cells: pd.Series) -> pd.Series:
    """A sparse column with every cell written out; any other as it is."""
    return cells.sparse.to_dense() if isinstance(cells.dtype, pd.SparseDtype) else cells


def array_of(cells: pd.Series) -> Any:
    """A dense copy of a column's cells: a numpy array, or a pandas array for the dtypes that only pandas has."""
    cells = dense(cells)
    return (cells.values if isinstance(cells.dtype, np.dtype) else cells.array).copy()


def arrays_of(frame: pd.DataFrame) -> tuple[dict[Hashable, Any], dict[Hashable, pd.SparseDtype]]:
    """A dense copy of each column's cells, and the dtypes of the columns that were sparse."""
    dtypes = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    if _are_alike(list(dtypes.values())):
        return dict(zip(dtypes, frame.to_numpy().T.copy(), strict=True)), {}
    sparse = {label: dtype for label, dtype in dtypes.items() if isinstance(dtype, pd.SparseDtype)}
    return {label: array_of(cells) for label, cells in frame.items()}, sparse


def frame_of(cells: Mapping[Hashable, Any], index: pd.Index) -> pd.DataFrame:
    """A frame that holds copies of these arrays, each in its own dtype."""
    if _are_alike([column.dtype for column in cells.values()]):
        return pd.DataFrame(np.array(list(cells.values())).T, index, _header(*cells).copy(), copy=False)
    # pandas 3 would turn a bare array of objects into strings.
    columns = (pd.Series(c, index, dtype=object) if c.dtype == object else c for c in cells.values())
    frame = pd.DataFrame(dict(enumerate(columns)), index=index)
    frame.columns = _header(*cells).copy()  # To read the names anew would take as long as all the rest.
    return frame


def converter_to(data: Any) -> Callable[[pd.DataFrame], Any]:
    """A function that turns a pandas frame into the type of `data`."""
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return pd.DataFrame.to_numpy
    if nw.dependencies.is_into_dataframe(data) and not isinstance(data, pd.DataFrame):
        frame = nw.from_native(data)
        return partial(_as_native, dict(frame.schema), frame.implementation)
    return as_frame


def spelling(label: Any) -> str:
    """What a label has in common with its other spellings: " Male" with "male", "1" with 1.0."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split()).casefold()
    return text.removesuffix(".0")


def find(name: Hashable, among: Sequence[Hashable], what: str = "column") -> Hashable:
    """The one label that `name` spells, or an error that suggests it."""
    alike = [label for label in among if label == name] or [x for x in among if spelling(x) == spelling(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise ValueError(f"The {what} {name!r} is ambiguous: it could be any of {alike}")
    labels = pd.Index(list(among[:20]), tupleize_cols=False).tolist()  # as plain numbers, which print as such
    close = difflib.get_close_matches(str(name), [str(label) for label in among], n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"There are {labels}."
    raise ValueError(f"There is no {what} {name!r}. {advice}")


def _well_split(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, unless it is a text file that was read with the wrong separator."""
    name = str(frame.columns[0]) if len(frame.columns) else ""
    if stated := re.fullmatch(r"\ufeff?sep=(.?)", name):
        raise ValueError(
            f"The table's header is {name!r}, a line that only names the file's separator. "
            f"Read the file with `pd.read_csv(path, sep={stated[1] or ','!r}, skiprows=1)`."
        )
    if len(frame.columns) != 1 or (frame.dtypes.iloc[0].kind != "O" and frame.index.dtype.kind != "O"):
        return frame
    # Where the lines have decimal commas, pandas takes all but their ends for the index.
    first = frame.iloc[:20, 0].dropna()
    lines = [" ".join(map(str, [*(key if isinstance(key, tuple) else [key]), cell])) for key, cell in first.items()]
    for separator, pattern in _SEPARATORS.items():
        counts = [len(re.findall(pattern, line)) for line in lines]
        lacks_header = name == "0" and len(set(counts)) == 1 and counts[0] > 1
        if (re.search(pattern, name) or lacks_header) and 2 * np.count_nonzero(counts) > len(counts):
            raise ValueError(
                f"The table has only one column, {name!r:.60}, so its file probably has the separator {separator!r}. "
                f"Read it with `pd.read_csv(path, sep={separator!r})`, and `decimal=','` if it has decimal commas."
            )
    return frame


def _are_alike(dtypes: list[Any]) -> bool:
    """Whether columns are numbers of one numpy dtype. One block of them is far quicker to move than each column."""
    first = dtypes[0] if dtypes else None
    return isinstance(first, np.dtype) and first.kind in "iuf" and all(dtype is first for dtype in dtypes)


@lru_cache(maxsize=16, typed=True)
def _header(*names: Hashable) -> pd.Index:
    return pd.Index(list(names))


def _as_series(series: nw.Series) -> pd.Series:
    # Column by column, because Polars' own `to_pandas` needs pyarrow.
    if series.dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    if isinstance(series.dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), series.dtype.categories, ordered=True))
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        return pd.Series(pd.to_datetime(series.to_numpy(), utc=True).tz_convert(series.dtype.time_zone))
    if series.null_count() and (series.dtype.is_integer() or series.dtype == nw.Boolean):
        return pd.Series(pd.array(series.to_list()))
    return pd.Series(series.to_numpy())


def _as_native(schema: dict[str, Any], backend: Any, frame: pd.DataFrame) -> Any:
    cells = {name: column.astype(object).where(column.notna(), None).tolist() for name, column in frame.items()}
    loose = nw.from_dict(cells, backend=backend)
    return loose.select(nw.col(name).cast(schema[name]) for name in cells).to_native()
