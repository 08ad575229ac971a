"""Running a method on many rows: in chunks, on workers, and so that no trouble loses the answers already found."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from iarc_plugin.diagnosis import Diagnosis
from iarc_plugin.models import ModelFailure
from iarc_plugin.search.query import Answers, Query
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Normal

Task = tuple[Query, np.ndarray]  # a query, and the positions in it of the rows to answer

INTERRUPTED, WORKER_DIED = "interrupted", "a worker process died"
CHUNKS_A_WORKER = 4  # A worker hands nothing back before its chunk is done, so trouble costs a whole chunk.
MOST_DEATHS = 3  # Each costs a new start of the workers.
_DEATHS = ("TerminatedWorkerError", "KilledWorker")  # as joblib and Dask report them


@dataclass
class Progress:
    """What one `explain` has finished, and why it must stop, if it must. It outlives an interrupt."""

    verdicts: tuple[np.ndarray, np.ndarray, dict[int, str]] | None = None
    presumed: bool = False  # whether the verdicts came from a shortcut
    confirmed: dict[int, np.ndarray] = field(default_factory=dict)  # by position, the model's own in their place
    answers: list[Answers] = field(default_factory=list)
    diagnoses: dict[int, Diagnosis] = field(default_factory=dict)
    odds: np.ndarray | None = None  # with no model, each row's log odds of an error
    stop: str = ""

    def warn(self) -> None:
        warnings.warn(f"{self.stop[0].upper()}{self.stop[1:]}; the result holds the answers found so far", stacklevel=5)


@dataclass(frozen=True)
class Job:
    """A method, and the way to run it."""

    propose_batch: Callable[[Query, Submit], None]
    rows_at_once: Callable[[Query], int]
    normal: Normal
    n_jobs: int | None
    progress: bool

    def run(self, tasks: list[Task], done: Progress) -> tuple[Answers, dict[int, Diagnosis]]:
        """Verified answers for the rows of all tasks, with a reason for each row that has none; and any diagnoses."""
        asked = np.concatenate([np.empty(0, int), *(positions for _, positions in tasks)])
        if not done.stop:
            with tqdm(
                total=len(asked), unit="row", delay=2, leave=False, disable=not self.progress or len(asked) < 2
            ) as bar:
                self._outlive_workers(dict(enumerate(self._chunks(tasks, len(asked)))), done, bar)
        answers = Answers.join(done.answers, self.normal.values.shape[1])
        if stop := done.stop:
            done.warn()
            unanswered = np.setdiff1d(asked, answers.owner).tolist()
            answers = replace(answers, reasons=dict.fromkeys(unanswered, stop) | answers.reasons)
        return answers, done.diagnoses

    def _chunks(self, tasks: list[Task], total: int) -> Iterator[Task]:
        workers = effective_n_jobs(self.n_jobs)
        share = total if workers == 1 else -(-total // (CHUNKS_A_WORKER * workers))
        for query, positions in tasks:
            size = max(1, min(self.rows_at_once(query), share))
            for start in range(0, len(positions), size):
                yield query, positions[start : start + size]

    def _outlive_workers(self, pending: dict[int, Task], done: Progress, bar: tqdm) -> None:
        """A worker that dies takes the others with it. So the chunks that were running are each tried again alone."""
        fatal = False
        for deaths in range(MOST_DEATHS):
            if self._survives(pending, list(pending), done, bar, batch_size=1 if deaths else "auto"):
                break
            for key in list(pending)[: effective_n_jobs(self.n_jobs)]:
                if not self._survives(pending, [key], done, bar):
                    fatal = True
                    del pending[key]
        if fatal or pending:
            done.stop = done.stop or WORKER_DIED

    def _survives(
        self, pending: dict[int, Task], keys: list[int], done: Progress, bar: tqdm, batch_size: int | str = 1
    ) -> bool:
        """Move these chunks from `pending` to `done`, and say whether the workers lived through it."""
        if done.stop:
            return True
        chunks = [(key, *pending[key]) for key in keys]
        calls = (delayed(self._answer)(key, query.take(positions), positions) for key, query, positions in chunks)
        try:
            for key, part in Parallel(self.n_jobs, return_as="generator_unordered", batch_size=batch_size)(calls):
                done.confirmed |= part.confirmed
                done.answers += part.answers
                done.diagnoses |= part.diagnoses
                bar.update(len(pending.pop(key)[1]))
                if part.stop:
                    done.stop = part.stop
                    break
        except Exception as error:
            if type(error).__name__ not in _DEATHS:
                raise
            return False
        return True

    def _answer(self, key: int, chunk: Query, positions: np.ndarray) -> tuple[int, Progress]:
        """The key of a chunk, with its answers and diagnoses, and why the whole job must stop, if it must."""
        pending, done = [(chunk, positions)], Progress()
        while pending and not done.stop:
            query, positions = pending.pop()
            submit = Submit(query, self.normal)
            try:
                self._propose(query, submit)
            except (KeyboardInterrupt, Exception) as error:
                if _is_interrupt(error) or isinstance(error, ModelFailure):
                    reason = done.stop = INTERRUPTED if _is_interrupt(error) else str(error)
                elif len(query) > 1:  # Find the rows at fault, so that the others get their answers.
                    halves = np.array_split(np.arange(len(query)), 2)
                    pending += [(query.take(half), positions[half]) for half in halves]
                    continue
                else:
                    reason = f"the method failed with {type(error).__name__}: {error}"
                submit(reasons=dict.fromkeys(submit.waiting, reason))
            if not done.stop:
                submit.confirm()
            waiting = submit.waiting
            reasons = dict.fromkeys(waiting.tolist(), "the method found no answer") | submit.answers.reasons
            # Where the score has misled the method, it tries again, guided by the model's verdict as well.
            if len(misled := waiting[submit.misled[waiting]]):
                pending.append((replace(query.take(misled), aim=query.aim.wary(), presumed=False), positions[misled]))
                reasons = {position: reason for position, reason in reasons.items() if position not in misled}
            done.confirmed |= {int(positions[position]): output for position, output in submit.confirmed.items()}
            done.answers.append(replace(submit.answers, reasons=reasons).placed_at(positions))
            done.diagnoses |= {int(positions[position]): diagnosis for position, diagnosis in submit.diagnoses.items()}
        return key, done

    def _propose(self, query: Query, submit: Submit) -> None:
        """A row that meets the goal already is its own first answer."""
        if len(met := np.flatnonzero(query.aim.is_met(query.outputs))):
            submit(Answers.proposed(query, met, query.rows.values[met]))
        if query.n > 1 or len(submit.waiting):
            self.propose_batch(query, submit)


def _is_interrupt(error: BaseException | None) -> bool:
    """Compiled code reports Ctrl-C as another error, which it has caused."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__))
