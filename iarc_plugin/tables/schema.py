"""The columns of a training table, without its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.tables.columns import Column, capacity
from iarc_plugin.tables.frames import as_frame, find, spelling
from iarc_plugin.tables.grid import Grid


class Schema:
    """`features` are the columns that are not ignored: one for each column of the arrays.

    `native` turns a pandas frame into the type of the training table.
    """

    def __init__(self, columns: list[Column], native: Callable[[pd.DataFrame], Any] = as_frame) -> None:
        self.columns, self.native = columns, native
        self.names = [column.name for column in columns]
        self.features = [column for column in columns if column.role != "ignored"]
        self.categorical = np.array([column.role == "categorical" for column in self.features])
        self._decimals = np.array([column.decimals for column in self.features], dtype=float)
        self.binary = np.zeros(len(self.features), dtype=bool)  # the numbers that are only ever 0 or 1

    @property
    def feature_names(self) -> list[Hashable]:
        """The name of each column of the arrays."""
        return [column.name for column in self.features]

    @property
    def discrete(self) -> np.ndarray:
        """Which features have no values between their own: the categorical and the binary ones."""
        return self.categorical | self.binary

    @property
    def roles(self) -> dict[Hashable, str]:
        """Each column's role: numeric, integer, categorical, date or ignored."""
        return {column.name: column.role for column in self.columns}

    @property
    def dates(self) -> np.ndarray:
        """Which features are dates. A table has such features only where no model reads it."""
        return np.array([column.role == "date" for column in self.features])

    def position(self, name: Hashable) -> int:
        """Where a feature that a law or a constraint names is in the arrays."""
        label = find(name, self._namesakes.get(spelling(name)) or self.names)
        if label not in self._positions:
            what = "a date" if self.roles[label] == "date" else "ignored"
            raise ValueError(f"Column {name!r} is {what}, so no law or constraint can use it")
        return self._positions[label]

    def grid_for(self, dtypes: Iterable[Any]) -> Grid:
        """The values that the features can hold in cells of these dtypes."""
        capacities = [
            (False, -np.inf, np.inf) if coded else capacity(dtype)
            for dtype, coded in zip(dtypes, self.categorical | self.dates, strict=True)
        ]
        single, least, most = map(np.array, zip(*capacities, strict=True))
        return Grid(self._decimals, single, least, most)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {column.name: j for j, column in enumerate(self.features) if column.role != "date"}

    @cached_property
    def _namesakes(self) -> dict[str, list[Hashable]]:
        """The columns by their spelling, so that a name is found at once in a wide table."""
        namesakes = defaultdict(list)
        for name in self.names:
            namesakes[spelling(name)].append(name)
        return namesakes
