"""Calls to the user's model, made so that no row's result depends on another row."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from iarc_plugin.models.model import Model
from iarc_plugin.tables import Rows

CELLS_A_CALL = 1_000_000
_SAME_SCORE = 1e-4  # in the scores' standard deviations: more than the order of a sum can move a score
_TRIES = 3  # A model that fails this often running on a row that it has scored before is down, not unlucky.
_FAILURES_BETWEEN_CHECKS = 16  # About as many as it takes to find one bad row in a large batch by halving.


class ModelFailure(RuntimeError):
    """The model fails whatever it is given, so there is no point in asking it again."""


class Caller:
    """Asks a model about rows. A row on which it raises gets NaN, and costs the other rows nothing.

    Attributes
    ----------
    sample_scores : the model's output for the training sample.
    scored : the positions of the rows of the sample that have one.
    tolerance : how far two scores may differ and still count as the same.
    shape : that of one row's output.
    takes_batches : whether the model answers for more than one row a call.
    takes_one_row : whether it answers for a batch of one. If not, as after a careless `squeeze`, the row is sent twice.
    alone : whether each row gets a call of its own.
    repeats : how many draws of a random model make one output.
    """

    def __init__(self, model: Model, sample: Rows) -> None:
        self.model = model
        self.takes_batches, self.takes_one_row, self.alone, self.repeats = True, True, False, 1
        try:
            output = _numbers(model.predict(model.batch(sample)))
            self.shape = self._shape_of(output, len(sample))
            self.sample_scores = output.reshape(len(sample), *self.shape)
        except Exception as error:
            self.sample_scores = self._score_with_care(sample, error)
        self.scored = np.flatnonzero(are_finite(self.sample_scores))
        if not len(self.scored):
            raise ValueError("The model returns NaN for every training row")
        self.tolerance = _SAME_SCORE * self.sample_scores[self.scored].std() + 1e-12
        self._known_good = sample.take(self.scored[:1])
        try:
            self.takes_one_row = not np.isnan(self._scores(self._known_good)).any()
        except Exception:
            self.takes_one_row = False

    def scores(self, rows: Rows, together: bool = False) -> np.ndarray:
        """The output of `Model.predict`. With `together`, the rows share a call even if that changes it."""
        return self._draws(self._scores, self.shape, rows, together).mean(axis=1)

    def labels(self, rows: Rows, together: bool = False) -> np.ndarray:
        """The output of `Model.decide`; of a random model, that of most draws."""
        return np.sort(self._draws(self._labels, (), rows, together), axis=1)[:, self.repeats // 2]

    def decides(self, rows: Rows) -> bool:
        """Whether the model has verdicts of its own, beside its scores."""
        rows = rows if self.takes_batches else rows.take(np.array([0]))
        try:
            return self.model.decide(self.model.batch(rows)) is not None
        except Exception as error:
            raise ValueError(f"The model scores the training table, but cannot predict it: {error!r}") from error

    def failure(self, row: Rows, with_labels: bool) -> str:
        """Why the model has no output for a row."""
        try:
            self._scores(row)
            if with_labels:
                self._labels(row)
        except Exception as error:
            return _raised(error)
        return "the model returned NaN"

    def _scores(self, rows: Rows) -> np.ndarray:
        return self._call(self.model.predict, self.shape, rows)

    def _labels(self, rows: Rows) -> np.ndarray:
        return self._call(self.model.decide, (), rows)

    def _call(self, method: Callable[[Any], Any], shape: tuple[int, ...], rows: Rows) -> np.ndarray:
        sent = rows if self.takes_one_row or len(rows) > 1 else rows.take(np.zeros(2, int))
        return _numbers(method(self.model.batch(sent))).reshape(len(sent), *shape)[: len(rows)]

    def _draws(
        self, call: Callable[[Rows], np.ndarray], shape: tuple[int, ...], rows: Rows, together: bool
    ) -> np.ndarray:
        """The results of `call`, by row and by draw. A batch that raises is halved until the bad rows are found."""
        count = len(rows)
        if self.repeats > 1:
            rows = rows.take(np.arange(count).repeat(self.repeats))
        results = np.full((len(rows), *shape), np.nan)
        size = 1 if self.alone and not (together and self.takes_batches) else max(1, CELLS_A_CALL // len(rows.cells))
        pending = [np.arange(start, min(start + size, len(rows))) for start in range(0, len(rows), size)]
        failures = 0
        while pending:
            part = pending.pop()
            try:
                results[part] = call(rows if len(part) == len(rows) else rows.take(part))
                failures = 0
            except Exception:
                failures += 1
                pending += np.array_split(part, 2) if len(part) > 1 else []
                if failures % _FAILURES_BETWEEN_CHECKS == 0:
                    self._check_alive(call)
        if count and np.isnan(results).all():
            self._check_alive(call)
        return results.reshape(count, self.repeats, *shape)

    def _check_alive(self, call: Callable[[Rows], np.ndarray]) -> None:
        for _ in range(_TRIES):
            try:
                if not np.isnan(call(self._known_good)).any():
                    return
                problem, cause = "the model returned NaN", None
            except Exception as error:
                problem, cause = _raised(error), error
        raise ModelFailure(f"{problem}, even on training rows that it scored before") from cause

    def _shape_of(self, output: np.ndarray, count: int) -> tuple[int, ...]:
        if output.size == count:
            return ()
        output = np.atleast_2d(output)
        if output.ndim == 2 and len(output) == count and self.model.kind not in ("detector", "regressor"):
            return output.shape[1:]
        raise ValueError(f"The model must return one number a row, but gave shape {output.shape} for {count} rows")

    def _score_with_care(self, sample: Rows, error: Exception) -> np.ndarray:
        """For a model that fails on the whole sample: it may refuse rows with gaps, or take only one row a call."""
        complete = np.flatnonzero(np.isfinite(sample.values).all(axis=1))
        for position in complete[:: max(1, len(complete) // 5)]:
            with suppress(Exception):
                self._known_good = sample.take(np.array([position]))
                self.shape = self._shape_of(_numbers(self.model.predict(self.model.batch(self._known_good))), 1)
                break
        else:
            raise ValueError(f"The model cannot score the training table: {error!r}") from error
        try:
            self._scores(self._known_good.take(np.zeros(math.prod(self.shape) + 1, int)))
        except Exception:
            self.takes_batches, self.alone = False, True
        scores = np.full((len(sample), *self.shape), np.nan)
        scores[complete] = self.scores(sample.take(complete))
        return scores


def are_finite(scores: np.ndarray) -> np.ndarray:
    """Which rows have nothing but finite scores."""
    return np.isfinite(scores).reshape(len(scores), -1).all(axis=1)


def _numbers(output: Any) -> np.ndarray:
    return np.asarray(output.detach().cpu() if hasattr(output, "detach") else output, dtype=float)


def _raised(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"the model raised {type(error).__name__}: {first_line}"
