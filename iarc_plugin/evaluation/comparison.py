"""What `compare` returns."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.evaluation.judge import CELL_FAULTS, figures
from iarc_plugin.evaluation.laws import ROUNDING
from iarc_plugin.evaluation.truth import TRUTH_FIGURES
from iarc_plugin.report import words
from iarc_plugin.tables import Column, Rows
from iarc_plugin.tables.columns import UNSEEN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMES = ["ms", "one_row_ms", "fit_ms"]
MOST_REASONS, LONGEST_REASON = 3, 300


@dataclass(frozen=True)
class Entry:
    """One method's part in a comparison."""

    answers: Rows
    owner: np.ndarray  # the position of each answer's row
    scores: pd.DataFrame  # as from `Judge.score`
    reasons: dict[int, str]
    times: pd.Series

    @property
    def line(self) -> dict[str, float]:
        """The method's line of the table."""
        optional = self.scores[self.scores["flagged"]].filter(["survive", *TRUTH_FIGURES]).mean()
        return {**figures(self.scores), **self.times, "failures": len(self.failures), **optional}

    @property
    def failures(self) -> dict[int, str]:
        """By position, why each flagged row has no valid answer."""
        failed = np.flatnonzero(self.scores["flagged"] & ~self.scores["valid"]).tolist()
        rejected = dict.fromkeys(self.owner.tolist(), "the model rejected the method's answer")
        return {p: rejected.get(p) or self.reasons.get(p, "the method found no answer") for p in failed}

    @property
    def remarks(self) -> list[str]:
        """Why rows failed, and how each caveat on an answer begins, such as "out of time"."""
        failures = self.failures
        caveats = [re.split("[:,] ", text)[0] for p, text in self.reasons.items() if p not in failures]
        return [*failures.values(), *filter(None, caveats)]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several methods' answers for the same rows, as `compare` returns them.

    `table` has the figures, one line a method. Behind them stand `answers`, `scores` and `failures`, row by row.
    `side_by_side` shows one row beside each method's answer, and `plot` draws the table. Printing a comparison shows
    the table, what was not measured, why rows failed, and the methods' caveats.
    """

    rows: Rows
    entries: dict[str, Entry]
    _left_out: list[str]  # what was not measured, and why

    @cached_property
    def table(self) -> pd.DataFrame:
        """One line a method. `failures` counts the flagged rows that have no valid answer."""
        return pd.DataFrame(
            [entry.line for entry in self.entries.values()], pd.Index(list(self.entries), name="method")
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The judge's figures and the faults that it found, indexed by (method, row)."""
        return self._stacked([entry.scores for entry in self.entries.values()])

    @cached_property
    def answers(self) -> pd.DataFrame:
        """Each best answer, indexed by (method, row)."""
        return self._stacked([e.answers.frame(self.rows.index[e.owner]) for e in self.entries.values()])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """One line for each flagged row that a method has no valid answer for, with the reason."""
        labels = self.rows.index.to_flat_index()
        lines = [(name, labels[p], p, why) for name, e in self.entries.items() for p, why in e.failures.items()]
        return pd.DataFrame(lines, columns=["method", "row", "position", "reason"])

    def side_by_side(self, row: Hashable = None, *, position: int | None = None) -> pd.DataFrame:
        """One row beside each method's answer, as a DataFrame of text with one line a feature and a verdict.

        `row` is a label of the rows, and by default the first flagged one; where labels repeat, give a `position`.
        A cell that stays is empty, and one at fault is marked, as in `[breaks its law]`.
        """
        position = self._position(row) if position is None else range(len(self.rows))[position]
        features, before = self.rows.table.features, self.rows.values[position]
        columns = [[*(_shown(column, value) for column, value in zip(features, before, strict=True)), ""]]
        for entry in self.entries.values():
            score, cells = entry.scores.iloc[position], [""] * len(features)
            for after in entry.answers.values[entry.owner == position]:
                for j, column in enumerate(features):
                    stays = np.isclose(after[j], before[j], rtol=ROUNDING, atol=0, equal_nan=True)
                    marks = [f"[{fault}]" for fault in CELL_FAULTS if f"{column.name} {fault}" in score["faults"]]
                    cells[j] = " ".join([_shown(column, after[j], before[j]), *marks]) if marks or not stays else ""
            columns.append([*cells, _verdict(score)])
        names = [*(self.rows.labels[column.name] for column in features), "(verdict)"]
        return pd.DataFrame(columns, ["(row)", *self.entries], pd.Index(names, tupleize_cols=False)).T

    def plot(self) -> Figure:
        """A new matplotlib figure, with a panel for each figure of `table` and a bar for each method."""
        from iarc_plugin.evaluation.plot import plot

        return plot(self.table)

    def __repr__(self) -> str:
        return "\n".join([self._rounded.to_string(), *self._notes()])

    def _repr_html_(self) -> str:
        return self._rounded.to_html() + "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())

    @property
    def _rounded(self) -> pd.DataFrame:
        return self.table.round(2).round(dict.fromkeys(TIMES, 1))

    def _notes(self) -> list[str]:
        flagged = int(next(iter(self.entries.values())).scores["flagged"].sum())
        skipped = len(self.rows) - flagged
        notes = [f"{words.counted(flagged, 'flagged row')}" + f"; {skipped:,} not flagged, left out" * bool(skipped)]
        notes += self._left_out
        for method, entry in self.entries.items():
            for reason, count in Counter(entry.remarks).most_common(MOST_REASONS):
                notes.append(f"{method}, {words.counted(count, 'row')}: {words.clipped(str(reason), LONGEST_REASON)}")
        return notes

    def _position(self, row: Hashable) -> int:
        if row is None:
            return int(next(iter(self.entries.values())).scores["flagged"].argmax())
        found = [position for position, label in enumerate(self.rows.index) if label == row]
        if len(found) != 1:
            raise KeyError(f"{len(found)} rows have the label {row!r}; for the n-th row, pass `position=`")
        return found[0]

    def _stacked(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        flat = {name: f.set_axis(f.index.to_flat_index()) for name, f in zip(self.entries, frames, strict=True)}
        return pd.concat({name: f for name, f in flat.items() if len(f)} or flat, names=["method", "row"])


def _shown(column: Column, value: float, other: float = np.nan) -> str:
    if column.categories is not None:
        return words.label(column.decode(np.array([value]))[0]) if value != UNSEEN else "(unseen)"
    return words.pair(value, other, column.decimals or 0)[0]


def _verdict(score: Any) -> str:
    if not score["flagged"]:
        return "not flagged"
    if not score["valid"]:
        return "rejected" if score["answered"] else "no answer"
    others = [fault for fault in score["faults"] if not fault.endswith(CELL_FAULTS)]
    return "usable" if score["usable"] else "; ".join(["not usable", *others])
