"""The user's log: its readings as an array for each machine, and the way back to its own form."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.timeseries.incidents.states import machine_column, with_numbers
from iarc_plugin.timeseries.panel import Panel, native, read, series_of
from iarc_plugin.timeseries.stamps import chronological


def machines(frame: pd.DataFrame, column: Hashable | None) -> dict[Hashable, np.ndarray]:
    """The positions of each machine's rows, earliest first. Without a `column` there is one machine, called None."""
    if column is None:
        return {None: chronological(frame.index)}
    if column not in frame.columns or frame[column].isna().any():
        raise ValueError(f"Every row needs the name of its machine in the column {column!r}")
    groups = {name: np.flatnonzero(frame[column] == name) for name in frame[column].drop_duplicates().tolist()}
    return {name: rows[chronological(frame.index[rows])] for name, rows in groups.items()}


@dataclass(frozen=True, eq=False)
class Log:
    """One machine's rows in the order of time, with their positions (`rows`) and `labels` in the user's table."""

    machine: Hashable
    frame: pd.DataFrame  # with the timestamps as its index
    panel: Panel
    rows: np.ndarray
    labels: pd.Index

    @property
    def readings(self) -> np.ndarray:
        return self.panel.values[0]

    @property
    def times(self) -> pd.Index:
        """The timestamps, from the index or from a column; without any, the index."""
        return self.frame.index


class Logs:
    """The table that the user `gave`, as one log for each machine that its `column` names."""

    def __init__(self, log: Any, features: pd.Index, column: Hashable | None) -> None:
        frame, *others = series_of(log).values()
        if others:
            raise ValueError(
                f"A log is one series of shape (time, sensor), but this holds {len(others) + 1:,}. "
                "Pass one at a time, or name each row's machine in a column; windows go to `explain`"
            )
        given = native(log)
        is_named = all(name in frame.columns for name in features)
        # An explainer that was fitted on one machine serves for several of its kind.
        self.column = machine_column(frame.drop(columns=features)) if column is None and is_named else column
        is_table = isinstance(given, pd.DataFrame)
        self.given = given if is_table else frame.set_axis(read(frame, features=features).features, axis=1)
        self.logs = []
        for name, rows in machines(frame, self.column).items():
            part = with_numbers(frame.iloc[rows], features)
            self.logs.append(Log(name, part, read(part, features=features), rows, self.given.index[rows]))
        self.given = self.given if is_table else self.given.astype(self.logs[0].panel.dtype)
        self.sensors = list(features if all(name in self.given.columns for name in features) else frame.columns)

    def with_readings(self, values: np.ndarray) -> pd.DataFrame:
        """The table with other readings, given for the logs end to end. A column keeps a dtype that holds them."""
        frame, order = self.given.copy(), np.argsort(np.concatenate([log.rows for log in self.logs]))
        for j in np.flatnonzero((values != np.concatenate([log.readings for log in self.logs])).any(axis=0)):
            name, column = self.sensors[j], pd.Series(values[order, j], frame.index)
            kind = frame[name].dtype
            holds = kind.kind == "f" or (kind.kind in "iu" and (column % 1 == 0).all()) or column.isin([0, 1]).all()
            frame[name] = (column.astype(kind) if holds and kind.kind != "O" else column).array
        return frame
