"""The user's log: its readings as an array, and the way back to its own form."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.timeseries.panel import Panel, native, read, timed
from iarc_plugin.timeseries.stamps import chronological


@dataclass(frozen=True, eq=False)
class Log:
    """One long series. `frame` is the log as it came, in which the sensors are the `columns`.

    Everything else is in the order of time, and `rows` are the positions of those steps in `frame`.
    """

    panel: Panel
    frame: pd.DataFrame
    columns: list[Hashable]
    rows: np.ndarray

    @classmethod
    def read(cls, log: Any, features: pd.Index) -> Log:
        panel, given = read(log, features=features, sort=True), native(log)
        if len(panel) > 1:
            raise ValueError(
                f"A log is one series of shape (time, sensor), but this holds {len(panel):,}. "
                "Pass one at a time; windows go to `explain`"
            )
        if not isinstance(given, pd.DataFrame):
            return cls(panel, panel.frame(0).astype(panel.dtype), list(panel.features), np.arange(len(panel.times[0])))
        is_named = all(name in given.columns for name in panel.features)
        series = timed(given.droplevel(0) if given.index.nlevels == 2 else given)
        return cls(panel, given, list(panel.features if is_named else series.columns), chronological(series.index))

    @property
    def readings(self) -> np.ndarray:
        return self.panel.values[0]

    @property
    def times(self) -> pd.Index:
        """The timestamps, from the index or from a column; without any, the index."""
        return self.panel.times[0]

    @property
    def labels(self) -> pd.Index:
        return self.frame.index[self.rows]

    def with_readings(self, values: np.ndarray) -> pd.DataFrame:
        """The log with other readings. Columns keep their dtype where it holds them."""
        frame = self.frame.copy()
        for j in np.flatnonzero((values != self.readings).any(axis=0)):
            name, column = self.columns[j], pd.Series(values[np.argsort(self.rows), j], frame.index)
            kind = frame[name].dtype
            holds = kind.kind == "f" or (kind.kind in "iu" and (column % 1 == 0).all()) or column.isin([0, 1]).all()
            frame[name] = (column.astype(kind) if holds else column).array
        return frame

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with labels in place of the positions `start` and `end`, and with times too if those differ."""
        ends = {side: table[side].to_numpy() for side in ("start", "end")}
        columns = {side: self.labels.to_flat_index()[steps] for side, steps in ends.items()}
        if not self.times.equals(self.labels):
            columns |= {f"{side}_time": self.times[steps] for side, steps in ends.items()}
        return table.assign(**columns)
