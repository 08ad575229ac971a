"""Columns of text in a log: states such as a mode or the weather, and the names of machines."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iarc_plugin.tables import spans
from iarc_plugin.timeseries import stamps

MOST_STATES = 30  # A column with more holds free text.


@dataclass(frozen=True, eq=False)
class States:
    """The states that each column showed in training, the commonest first. `unread` columns hold free text."""

    known: dict[Hashable, pd.Index]
    unread: list[Hashable]

    @classmethod
    def of(cls, frames: list[pd.DataFrame]) -> States:
        texts = [name for name, kind in frames[0].dtypes.items() if kind.kind not in "biuf"]
        seen = {name: pd.concat([_spelt(frame[name]) for frame in frames]).value_counts().index for name in texts}
        known = {name: states for name, states in seen.items() if 0 < len(states) <= MOST_STATES}
        return cls(known, [name for name in texts if name not in known])

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Each state's number, as (step, column); -1 where it is missing or new."""
        if missing := [name for name in self.known if name not in frame.columns]:
            raise ValueError(f"The series lack the columns {missing}; they have {list(frame.columns)}")
        codes = {name: known.get_indexer(_spelt(frame[name])) for name, known in self.known.items()}
        return pd.DataFrame(codes, range(len(frame))).to_numpy(dtype=int)

    def new(self, frame: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        """For each column, the steps with a state that training never showed."""
        return {
            name: (frame[name].notna() & ~_spelt(frame[name]).isin([*known, None, np.nan])).to_numpy()
            for name, known in self.known.items()
        }


def settled(codes: np.ndarray, deviations: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """One column's codes, with no unknown state. The one before goes on, until the readings fit the one after better.

    `deviations` are (step, sensor) and `effects` (state, sensor), both in standard deviations.
    """
    codes, logs_changes = codes.copy(), (codes < 0).mean() > 0.5  # Then each entry dates its change.
    for run in spans.runs(codes < 0):
        misfits = np.array([np.nansum(np.abs(deviations[run] - effect), axis=1) for effect in effects])
        before = codes[run.start - 1] if run.start else np.median(misfits, axis=1).argmin()
        after = codes[run.stop] if run.stop < len(codes) and not logs_changes else before
        gains = np.cumsum(np.r_[0, (misfits[before] - misfits[after])[::-1]])
        codes[run], codes[run.stop - gains.argmax() : run.stop] = before, after
    return codes


def spelt_sensors(frame: pd.DataFrame) -> list[Hashable]:
    """The text columns that mostly spell numbers. A few whole ones are states, unless they are restless among words."""

    def is_sensor(cells: pd.Series) -> bool:
        numbers = _numbers(cells).dropna()
        is_restless = len(numbers) < cells.count() and (numbers.diff() != 0).mean() > 0.1
        is_measured = numbers.nunique() > MOST_STATES or (numbers % 1).any() or is_restless
        return len(numbers) > cells.count() / 2 and bool(is_measured)

    return [name for name, cells in frame.items() if cells.dtype.kind == "O" and is_sensor(cells)]


def with_numbers(frame: pd.DataFrame, sensors: Collection[Hashable]) -> pd.DataFrame:
    """The table with numbers in the text columns that are `sensors`. A word there is a gap."""
    frame = frame.copy(deep=False)
    for name in [name for name, kind in frame.dtypes.items() if kind.kind == "O" and name in sensors]:
        if (numbers := _numbers(frame[name])).count() or not frame[name].count():
            frame[name] = numbers
    return frame


def machine_column(frame: pd.DataFrame) -> Hashable | None:
    """The column that parts rows with overlapping timestamps into series that each keep a steady pace, if one does."""

    def steadiness(seconds: pd.Series, codes: np.ndarray) -> float:
        groups = pd.Series(codes)
        waits = seconds.groupby(groups).diff().dropna()
        pace = waits.groupby(groups).transform("median")
        return float(((waits - pace).abs() < pace / 4).sum() / max(len(waits), 1))

    if (elapsed := stamps.elapsed(frame.index)) is None:
        return None
    seconds = pd.Series(elapsed).sort_values()
    together, scores = steadiness(seconds, np.zeros(len(frame))), {}
    if together > 0.98:
        return None
    for name, cells in frame.items():
        codes, labels = pd.factorize(cells)
        is_label = (cells.dtype.kind != "f" or (labels % 1 == 0).all()) and 1 < len(labels) < len(frame) / 10
        # It must halve the share of waits that are off the pace. Among equals, text goes before numbers.
        if is_label and (score := steadiness(seconds, codes)) > (1 + together) / 2:
            scores[name] = round(score, 2), cells.dtype.kind == "O"
    return max(scores, key=lambda name: scores[name], default=None)


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype(object), errors="coerce").astype(float)


def _spelt(cells: pd.Series) -> pd.Series:
    """Letter case and spaces at the ends make no other state."""
    texts = cells.astype(object).map(lambda cell: str(cell).strip().casefold(), na_action="ignore").astype(object)
    return texts.where(texts != "")
