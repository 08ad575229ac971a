"""What every tabular method shares: reading rows, batching, verification and the result."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from iarc_plugin.causal import CausalModel, blame, check_model, fit_laws
from iarc_plugin.models import Goal, Scorer, goals_for, wrap
from iarc_plugin.query import Aim, Answers, Query
from iarc_plugin.result import Question, Result
from iarc_plugin.tables import Constraints, Limits, Table, as_frame
from iarc_plugin.verification import verified

MOST_ANSWERS = 100
MOST_ROWS = 10_000_000

E = TypeVar("E", bound="Explainer")


class Explainer:
    """The base of every tabular method. A new one implements `propose`, and `learn` if it needs to.

    Parameters
    ----------
    detector : a fitted scikit-learn or PyOD model or pipeline, a `Detector`, a classifier or a regressor.
    causal_model : the laws to keep. Left out, they are learned from the data; `CausalModel([])` means none.
    constraints : what may change, and how.
    random_state : the seed. A row's answers depend on it and on the row alone.
    n_jobs : joblib workers that share the rows.
    margin : how far inside the normal region answers lie: 0 is the threshold, 1 the median normal score.
    progress : whether work that takes more than two seconds shows a progress bar.
    """

    uses_laws = False  # Whether `fit` fits `laws_`, which would be wasted on a method that never reads them.

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float = 0.0,
        progress: bool = True,
    ) -> None:
        self.detector = detector
        self.causal_model = causal_model
        self.constraints = constraints
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.margin = margin
        self.progress = progress

    def fit(self: E, train: Any, categorical: Iterable[Hashable] = (), ignore: Iterable[Hashable] = ()) -> E:
        """Learn from the training table, whose anomalous rows the detector itself sets aside.

        `categorical` names numeric columns that are codes; `ignore` names columns to pass to the model untouched.
        """
        if not 0 <= self.margin <= 1:
            raise ValueError(f"margin lies from 0 to 1, not at {self.margin!r}")
        if not (self.random_state is None or (isinstance(self.random_state, Integral) and self.random_state >= 0)):
            raise ValueError(f"random_state is a whole number of 0 or more, or None, not {self.random_state!r}")
        model = wrap(self.detector)
        table = Table(train, categorical, ignore)
        limits = Limits(table, self.constraints)
        check_model(self.causal_model, table)
        scorer = Scorer(model, table)
        normal = scorer.normal()
        usual_goals = goals_for(scorer, None, np.empty(0)) if scorer.kind == "detector" else ()
        self.seed_ = int(np.random.default_rng().integers(2**31) if self.random_state is None else self.random_state)
        self.table_, self.limits_, self.scorer_, self.normal_ = table, limits, scorer, normal
        self.roles_ = table.roles
        causal_model = self.causal_model if self.uses_laws else CausalModel([])
        self.laws_ = fit_laws(causal_model, normal, self.seed_, fixed=limits.immutable)
        self._aims: dict[Goal, Aim] = {goal: Aim(scorer, goal, self.margin) for goal, _ in usual_goals}
        self.learn()
        return self

    @property
    def causal_model_(self) -> CausalModel:
        """The laws in force, learned ones included."""
        return self.laws_.model

    def explain(self, rows: Any, n: int = 1, target: Any = None, constraints: Constraints | None = None) -> Result:
        """Up to `n` verified answers for each row.

        `target` is a class or a `Target` for a classifier, and `(low, high)` for a regressor.
        `constraints` hold for this call, beside the explainer's own.
        """
        self._check_fitted()
        if not (isinstance(n, Integral) and 1 <= n <= MOST_ANSWERS):
            raise ValueError(f"n is a whole number from 1 to {MOST_ANSWERS}, not {n!r}")
        list(goals_for(self.scorer_, target, self.scorer_.sample_outputs[:1]))  # Raises for a bad target.
        limits = self.limits_ if constraints is None else Limits(self.table_, self.constraints, constraints)
        read = self.table_.read(rows)
        if len(read) > MOST_ROWS:
            raise ValueError(f"There are {len(read):,} rows; the limit is {MOST_ROWS:,} a call")
        outputs = self.scorer_.outputs(read)
        scores, loss = np.full((2, len(read)), np.nan)
        tasks = []
        for goal, positions in goals_for(self.scorer_, target, outputs):
            scores[positions], loss[positions] = goal.score(outputs[positions]), goal.loss(outputs[positions])
            query = Query(read, outputs, self._aims.get(goal) or Aim(self.scorer_, goal, self.margin), limits, n)
            tasks.append((query, positions))
        empty = np.isnan(read.values).all(axis=1)
        loss[empty] = np.nan
        answers = self._answer_all([(query, positions[loss[positions] > 0]) for query, positions in tasks])
        for position in np.flatnonzero(np.isnan(loss)):
            row = read.take(np.array([position]))
            answers.reasons[int(position)] = "the row is empty" if empty[position] else self.scorer_.failure(row)
        question = Question(self.scorer_.kind, self.scorer_.classes, [query.aim.goal for query, _ in tasks], limits)
        return Result(read, scores, loss <= 0, answers, self.normal_, self.laws_, question)

    def root_causes(self, rows: Any) -> pd.DataFrame:
        """How much each cell is to blame: high where it broke, low where it only followed a cause that did."""
        self._check_fitted()
        read = self.table_.read(rows)
        names = [read.labels[column.name] for column in self.table_.features]
        scores = pd.DataFrame(blame(self.laws_, self.normal_, read.values), read.index, names)
        return scores.reindex(columns=list(read.cells), fill_value=0.0)

    def learn(self) -> None:
        """The method's own share of `fit`; `table_`, `normal_` and `scorer_` are ready."""

    def propose(self, query: Query) -> Any:
        """A table of candidate answers, best first, for the one row of `query`. They are verified afterwards."""
        raise NotImplementedError(f"{type(self).__name__} has no `propose`")

    def _rows_at_once(self, query: Query) -> int:
        return 1

    def _answer(self, query: Query) -> Answers:
        """Verified answers for at most `_rows_at_once` rows."""
        proposal = self.propose(query)
        values = np.empty((0, len(self.table_.features)))
        if proposal is not None and len(proposal):
            row, frame = query.frame, as_frame(proposal, self.table_.names)
            frame = frame.assign(**{str(c): row[c].iloc[0] for c in row if c not in frame})
            values, before = self.table_.read(frame).values, query.rows.values
            # A trip through float32 is not a change, and neither is a category that does not exist.
            stays = np.isclose(values, before, rtol=2e-7, atol=0) | (self.table_.categorical & ~(values >= 0))
            values = np.where(stays, before, query.rows.grid.snap(values))
        return verified(Answers.proposed(query, np.zeros(len(values), int), values), query, self.normal_)

    def _answer_part(self, query: Query, positions: np.ndarray) -> tuple[int, Answers]:
        try:
            answers = self._answer(query)
        except Exception as error:
            if len(query) > 1:  # Find the rows at fault, so that the others keep their answers.
                halves = np.array_split(np.arange(len(query)), 2)
                parts = [self._answer_part(query.take(half), half)[1] for half in halves]
            else:
                parts = [replace(Answers.join([], len(self.table_.features)), reasons={0: _failed(error)})]
            answers = Answers.join(parts, len(self.table_.features))
        return len(query), answers.placed_at(positions)

    def _answer_all(self, tasks: list[tuple[Query, np.ndarray]]) -> Answers:
        total, workers = sum(len(positions) for _, positions in tasks), effective_n_jobs(self.n_jobs)

        def chunks() -> Iterator[tuple[Query, np.ndarray]]:
            for query, positions in tasks:
                size = max(1, min(self._rows_at_once(query), -(-total // workers)))
                for start in range(0, len(positions), size):
                    yield query.take(positions[start : start + size]), positions[start : start + size]

        parallel = Parallel(self.n_jobs, return_as="generator_unordered")
        parts = []
        with tqdm(total=total, unit="row", delay=2, leave=False, disable=not self.progress or total < 2) as bar:
            try:
                for count, answers in parallel(delayed(self._answer_part)(*chunk) for chunk in chunks()):
                    parts.append((count, answers))
                    bar.update(count)
            except KeyboardInterrupt:
                warnings.warn("Interrupted; the result holds the answers that were finished", stacklevel=3)
        answers = Answers.join([part for _, part in parts], len(self.table_.features))
        lacking = "the method found no answer" if sum(count for count, _ in parts) == total else "interrupted"
        answered = set(answers.owner.tolist())
        unanswered = {p: lacking for _, positions in tasks for p in positions.tolist() if p not in answered}
        return replace(answers, reasons=unanswered | answers.reasons)

    def _check_fitted(self) -> None:
        if not hasattr(self, "_aims"):
            raise ValueError(f"This {type(self).__name__} is not fitted yet. Call `fit(train)` first.")


def _failed(error: Exception) -> str:
    return f"the method failed with {type(error).__name__}: {error}"
