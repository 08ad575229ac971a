"""Running a method on many rows: in chunks, on workers, and so that no trouble loses the answers already found."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from iarc_plugin.models import ModelFailure
from iarc_plugin.normality import Diagnosis
from iarc_plugin.search.query import Answers, Query
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Normal

Task = tuple[Query, np.ndarray]  # a query, and the positions in it of the rows to answer

_INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Job:
    """A method, and the way to run it."""

    propose_batch: Callable[[Query, Submit], None]
    rows_at_once: Callable[[Query], int]
    normal: Normal
    n_jobs: int | None
    progress: bool

    def run(self, tasks: list[Task]) -> tuple[Answers, dict[int, Diagnosis]]:
        """Verified answers for the rows of all tasks, with a reason for each row that has none; and any diagnoses."""
        total = sum(len(positions) for _, positions in tasks)
        parallel = Parallel(self.n_jobs, return_as="generator_unordered")
        parts, stop = [], ""
        diagnoses: dict[int, Diagnosis] = {}
        with tqdm(total=total, unit="row", delay=2, leave=False, disable=not self.progress or total < 2) as bar:
            try:
                for count, found, made, stop in parallel(delayed(self._answer)(*c) for c in self._chunks(tasks, total)):
                    parts += found
                    diagnoses |= made
                    bar.update(count)
                    if stop:
                        break
            except KeyboardInterrupt:
                stop = _INTERRUPTED
        answers = Answers.join(parts, self.normal.values.shape[1])
        if not stop:
            return answers, diagnoses
        warnings.warn(f"{stop[0].upper()}{stop[1:]}; the result holds the answers found so far", stacklevel=3)
        unanswered = np.setdiff1d(np.concatenate([positions for _, positions in tasks]), answers.owner)
        return replace(answers, reasons=dict.fromkeys(unanswered.tolist(), stop) | answers.reasons), diagnoses

    def _chunks(self, tasks: list[Task], total: int) -> Iterator[tuple[Query, np.ndarray]]:
        share = -(-total // effective_n_jobs(self.n_jobs))
        for query, positions in tasks:
            size = max(1, min(self.rows_at_once(query), share))
            for start in range(0, len(positions), size):
                yield query.take(positions[start : start + size]), positions[start : start + size]

    def _answer(self, chunk: Query, positions: np.ndarray) -> tuple[int, list[Answers], dict[int, Diagnosis], str]:
        """The number of rows in a chunk, their answers and diagnoses, and why the whole job must stop, if it must."""
        pending, found, stop = [(chunk, positions)], [], ""
        diagnoses: dict[int, Diagnosis] = {}
        while pending and not stop:
            query, positions = pending.pop()
            submit = Submit(query, self.normal)
            try:
                self._propose(query, submit)
            except (KeyboardInterrupt, ModelFailure) as error:
                stop = str(error) if isinstance(error, ModelFailure) else _INTERRUPTED
                submit(reasons=dict.fromkeys(submit.waiting, stop))
            except Exception as error:
                if len(query) > 1:  # Find the rows at fault, so that the others get their answers.
                    halves = np.array_split(np.arange(len(query)), 2)
                    pending += [(query.take(half), positions[half]) for half in halves]
                    continue
                submit(reasons=dict.fromkeys(submit.waiting, f"the method failed with {type(error).__name__}: {error}"))
            if not stop:
                submit.confirm()
            waiting = submit.waiting
            reasons = dict.fromkeys(waiting.tolist(), "the method found no answer") | submit.answers.reasons
            # Where the score has misled the method, it tries again, guided by the model's verdict as well.
            if len(misled := waiting[submit.misled[waiting]]):
                pending.append((replace(query.take(misled), aim=query.aim.wary(), presumed=False), positions[misled]))
                reasons = {position: reason for position, reason in reasons.items() if position not in misled}
            found.append(replace(submit.answers, reasons=reasons).placed_at(positions))
            diagnoses |= {int(positions[position]): diagnosis for position, diagnosis in submit.diagnoses.items()}
        return len(chunk), found, diagnoses, stop

    def _propose(self, query: Query, submit: Submit) -> None:
        """A row that meets the goal already is its own first answer."""
        if len(met := np.flatnonzero(query.aim.is_met(query.outputs))):
            submit(Answers.proposed(query, met, query.rows.values[met]))
        if query.n > 1 or len(submit.waiting):
            self.propose_batch(query, submit)
