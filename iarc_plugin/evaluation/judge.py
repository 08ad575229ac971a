"""The one judge that scores every method's answers alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from iarc_plugin.evaluation.laws import NEGLIGIBLE, ROUNDING, fit_checks
from iarc_plugin.laws import CausalModel, check_model
from iarc_plugin.models import Detector, Goal, Scorer, goals_for, wrap
from iarc_plugin.results.result import Result
from iarc_plugin.tables import Constraints, Expression, Limits, Rows, Table, as_frame
from iarc_plugin.tables.frames import spelling
from iarc_plugin.tables.rows import differs

SHARES, MEANS = ["valid", "usable"], ["distance", "changed", "contradiction"]
CELL_FAULTS = UNLAWFUL, OUT_OF_RANGE, NOT_WHOLE = "breaks its law", "is out of range", "is not whole"
ROWS_AT_ONCE = 200
GAP = -2  # as a label, apart from every category's code


class Judge:
    """Scores answers, wherever they were made, with the model and with laws that it fits itself.

    Parameters
    ----------
    detector : whatever an explainer takes; with a classifier or a regressor, `target` says what to reach.
    train : the training table. Its normal rows set the laws' tolerances and the unit of distance.
    causal_model : the laws to judge by. Left out, there are none: the judge never learns a graph.
    constraints : further rules that a usable answer keeps.
    categorical, ignore : as in an explainer's `fit`.
    target : as in an explainer's `explain`.

    >>> from iarc_plugin import Detector
    >>> judge = Judge(Detector(lambda rows: rows["x"], threshold=8), pd.DataFrame({"x": range(10)}))
    >>> judge.score({"x": [12, 12]}, answers={"x": [8, 9]})["valid"].tolist()
    [True, False]
    """

    def __init__(
        self,
        detector: Any,
        train: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        categorical: Iterable[Hashable] = (),
        ignore: Iterable[Hashable] = (),
        target: Any = None,
    ) -> None:
        model = wrap(detector)
        self.table = table = Table(train, categorical, ignore)
        self.limits, self.causal_model = Limits(table, constraints), check_model(causal_model, table)
        self.scorer, self.target = Scorer(model, table), target
        list(goals_for(self.scorer, target, self.scorer.sample_outputs[:1]))  # Raises for a bad target.
        self.normal = self.scorer.normal()
        self.checks = list(fit_checks(self.causal_model, table, self.normal.values))

    def score(self, rows: Any, answers: Any) -> pd.DataFrame:
        """One line for each of `rows`, on its best answer. `figures` sums the lines up.

        `answers` is a `Result`, or a table with one line for each row, in order and empty where there is no answer.
        A DataFrame with fewer lines or in another order, or indexed by (row, rank), is matched by its labels.

        The result is indexed like `rows`. `flagged`, `answered`, `valid` and `usable` are true or false; `distance`,
        `changed` and `contradiction` are numbers; and `faults` lists what keeps a valid answer from being usable.
        """
        read = self.table.read(rows)
        return self.score_rows(read, *self.best_answers(read, answers))

    def best_answers(self, rows: Rows, answers: Any) -> tuple[Rows, np.ndarray]:
        """The first answer of each row that has one, and those rows' positions."""
        if isinstance(answers, Result):
            if len(answers.status) != len(rows):
                raise ValueError(f"The result is for {len(answers.status)} rows, not these {len(rows)}")
            frame, owner = answers.counterfactuals, answers.positions
        else:
            frame = as_frame(answers, self.table.names)
            owner = _owners(rows.index, frame.index, labelled=isinstance(answers, pd.DataFrame))
        return self.first_answers(rows, frame, owner)

    def first_answers(self, rows: Rows, frame: pd.DataFrame, owner: np.ndarray) -> tuple[Rows, np.ndarray]:
        """As `best_answers`, given the position of each line's row. An ignored column may be left out."""
        frame, given_names = frame.copy(deep=False), set(map(spelling, frame.columns))
        for column in self.table.columns:
            if column.role == "ignored" and spelling(column.name) not in given_names:
                frame[column.name] = rows.column(column.name)[owner]
        read = self.table.read(frame)
        given = np.flatnonzero(~np.isnan(read.values).all(axis=1))
        owner, first = np.unique(owner[given], return_index=True)
        return read.take(given[first]), owner

    def flags(self, rows: Rows) -> np.ndarray:
        """Which rows need an answer: those that the model scores and does not accept."""
        outputs, flagged = self.scorer.verdicts(rows), np.zeros(len(rows), bool)
        for goal, positions in goals_for(self.scorer, self.target, outputs):
            flagged[positions] = goal.loss(outputs[positions]) > 0
        return flagged & ~np.isnan(rows.values).all(axis=1)

    def accepted(self, rows: Rows, answers: Rows, owner: np.ndarray, scorer: Scorer) -> np.ndarray:
        """For each row, whether `scorer`, the judge's model or a retrained one, accepts its answer."""
        outputs, accepted = scorer.verdicts(answers), np.zeros(len(rows), bool)
        for goal, own in self._goals(rows, owner, scorer):
            accepted[owner[own]] = goal.loss(outputs[own]) <= 0
        return accepted

    def score_rows(self, rows: Rows, answers: Rows, owner: np.ndarray) -> pd.DataFrame:
        """As `score`, for the answers of the rows at `owner`."""
        before = rows.values[owner]
        after = self.without_rounding(before, answers.values)
        valid, usable = self.accepted(rows, answers, owner, self.scorer), np.zeros(len(rows), bool)
        distance, changed, contradiction, nearest = np.full((4, len(rows)), np.nan)
        for goal, own in self._goals(rows, owner, self.scorer):
            nearest[owner[own]] = self._nearest(before[own], goal)
        faults: list[tuple[str, ...]] = [()] * len(rows)
        for fault, found in self._faults(before, after):
            for position in owner[found]:
                faults[position] += (fault,)
        usable[owner] = [valid[position] and not faults[position] for position in owner]
        distance[owner] = self.paired_distances(before, after)
        changed[owner], contradiction[owner] = differs(before, after).sum(axis=1), self._contradiction(before, after)
        columns = {
            "flagged": self.flags(rows),
            "answered": np.isin(np.arange(len(rows)), owner),
            "valid": valid,
            "usable": usable,
            "distance": distance / np.where(nearest > 0, nearest, np.nan),
            "changed": changed,
            "contradiction": contradiction,
            "faults": pd.Series(faults, dtype=object).to_numpy(),
        }
        return pd.DataFrame(columns, index=rows.index)

    def without_rounding(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """`after`, with each cell put back that only a trip through float32 has moved."""
        with np.errstate(invalid="ignore"):
            stays = np.abs(after - before) <= self._rounding(before)
        return np.where(stays, before, after)

    def paired_distances(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The L1 distance, in standard deviations, from each row to its own line of `others`."""
        return np.array(
            [self._distances(row[None], other[None]).item() for row, other in zip(rows, others, strict=True)]
        )

    def _goals(self, rows: Rows, owner: np.ndarray, scorer: Scorer) -> Iterator[tuple[Goal, np.ndarray]]:
        """Each goal that the rows have under `scorer`, with a mask of the answers that are for it."""
        for goal, positions in goals_for(scorer, self.target, self.scorer.verdicts(rows)):
            yield goal, np.isin(owner, positions)

    def _rounding(self, values: np.ndarray) -> np.ndarray:
        """How far a trip through float32 may move each value, short of a move that matters."""
        return np.minimum(ROUNDING * np.abs(values), NEGLIGIBLE * self.normal.scale)

    def _faults(self, before: np.ndarray, after: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each way in which a valid answer may still be unusable, and the answers that have it."""
        table, limits = self.table, self.limits
        for check in self.checks:
            yield f"{table.features[check.effect].name} {UNLAWFUL}", check.broken(after)
        for text in self.causal_model.orderings:
            yield f"breaks {text}", Expression(text).on(table).breach(after) > 0
        # A declared range takes the place of the training one.
        low = np.where(np.isfinite(limits.low), limits.low, table.low)
        high = np.where(np.isfinite(limits.high), limits.high, table.high)
        low, high = low - self._rounding(low), high + self._rounding(high)
        for column, values, least, most in zip(table.features, after.T, low, high, strict=True):
            yield f"{column.name} {OUT_OF_RANGE}", (values < least) | (values > most)
            if column.role == "integer":
                yield f"{column.name} {NOT_WHOLE}", np.abs(values - np.rint(values)) > 1e-6
        changed = differs(before, after)
        yield "empties a cell", (changed & np.isnan(after)).any(axis=1)
        for name, breach in limits.breaches(before, after, self.normal.impossible(before)):
            yield f"breaks {name}", breach > 0
        chosen = changed.copy()
        for check in self.checks:
            chosen[:, check.effect] &= ~changed[:, check.causes].any(axis=1)
        if not self.causal_model.learn:  # Otherwise the judge cannot tell a consequence, which is free, from an action.
            yield "breaks max_changes", chosen.sum(axis=1) > limits.max_changes

    def _distances(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """L1 in standard deviations. Another category counts as one, and so does filling a gap with the median."""
        categorical = self.table.categorical

        def numbers(values: np.ndarray) -> np.ndarray:
            return (self.normal.filled(values) / self.normal.scale)[:, ~categorical]

        def labels(values: np.ndarray) -> np.ndarray:
            return np.where(np.isfinite(values), np.where(categorical, values, 0), GAP)[:, has_labels]

        has_labels = categorical | ~np.isfinite(rows).all(axis=0) | ~np.isfinite(others).all(axis=0)
        distances = cdist(numbers(rows), numbers(others), "cityblock")
        if has_labels.any():
            distances += has_labels.sum() * cdist(labels(rows), labels(others), "hamming")
        return distances

    def _nearest(self, rows: np.ndarray, goal: Goal) -> np.ndarray:
        """The distance from each row to the nearest training row that meets the goal."""
        accepted = self.table.sample.values[goal.loss(self.scorer.sample_outputs) <= 0]
        if not (len(accepted) and len(rows)):
            return np.full(len(rows), np.nan)
        parts = np.array_split(rows, -(-len(rows) // ROWS_AT_ONCE))
        return np.concatenate([self._distances(part, accepted).min(axis=1) for part in parts])

    def _contradiction(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Eq. 13-15: the mean move of a cause and its effect, over the edges whose sign they go against."""
        moves = np.nan_to_num((after - before) / self.normal.scale)
        moves = np.where(self.table.categorical, np.sign(moves), moves)
        total = np.zeros(len(moves))
        for cause, effect, sign in self.causal_model.signed_edges:
            first, second = moves[:, self.table.position(cause)], moves[:, self.table.position(effect)]
            total += np.where(sign * first * second < 0, (np.abs(first) + np.abs(second)) / 2, 0)
        return total


def judge_without_model(normal: Any, **options: Any) -> Judge:
    """A judge for the figures that need no model. It takes every row of the table for normal."""
    return Judge(Detector(lambda batch: np.zeros(len(batch)), threshold=0), normal, **options)


def figures(scores: pd.DataFrame) -> pd.Series:
    """Sum up the table that `Judge.score` returns.

    `valid` and `usable` become shares of the flagged rows; `distance`, `changed` and `contradiction` become means
    over those rows' valid answers.
    """
    flagged = scores[scores["flagged"]]
    return pd.concat([flagged[SHARES].mean(), flagged.loc[flagged["valid"], MEANS].mean()]).astype(float)


def _owners(rows: pd.Index, answers: pd.Index, labelled: bool) -> np.ndarray:
    """The position of each answer's row."""
    renumbered = answers.equals(pd.RangeIndex(len(rows))) and not answers.isin(rows.to_flat_index()).all()
    if labelled and answers.names == ["row", "rank"]:
        answers = answers.get_level_values("row")
    elif len(answers) == len(rows) and (not labelled or answers.equals(rows) or renumbered):
        return np.arange(len(rows))
    if not labelled:
        raise ValueError(f"There are {len(answers)} answers for {len(rows)} rows; give a row without one an empty line")
    if not rows.is_unique:
        raise ValueError("The rows' labels repeat, so the answers need the very same index, with empty lines for gaps")
    owner = rows.to_flat_index().get_indexer(answers.to_flat_index())
    if (owner < 0).any():
        raise ValueError(f"There is an answer for the label {answers[owner < 0][0]!r}, which no row has")
    return owner
