"""One question to an explainer, and the form of its reply."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from iarc_plugin.models import Goal, Scorer
from iarc_plugin.tables import Limits, Normal, Rows
from iarc_plugin.tables.rows import differs

UNCHANGED, ACTION, CONSEQUENCE, REPAIR = range(4)
KINDS = np.array(["", "action", "consequence", "repair"], dtype=object)

# A model that is trained again moves its threshold, and the further the fewer rows it has. An answer mostly survives
# that if it lies this share of the way from the threshold to the median accepted row, and a further `SAMPLING_DEPTH`
# over the root of the number of such rows.
SAFE_DEPTH, SAMPLING_DEPTH, DEEPEST = 0.2, 3.0, 0.8
# A classifier's answer leads by so many log odds and that share for sampling, or by more if the model is rough.
SAFE_LOG_ODDS, ROUGHNESS_RATE = 0.35, 1.5
SURE_LOG_ODDS = 3.0  # That is always enough. A forest is quite sure of its median row, which is then endlessly deep.
SAFE_SHARE = 0.95  # A regressor's goal stays where it is, so its answer need only be as far in as so many rows are.
# A row is only just flagged within this share of the median accepted row's depth, if it is also among this share of
# the flagged training rows that are nearest to the threshold.
JUST_OVER, WEAKEST = 0.15, 0.3
_CLEARANCE = 1e-5  # Nearer to the threshold than this, a verdict may turn on the order of a sum.
_TIE = 1e-14  # Many rows may share the very score that is a model's threshold, and those do pass.
_RESOLUTION = 2.0**22  # Losses are rounded, so that such last bits cannot steer a search either.
# These are in standard deviations of a random model's noise. A search picks lucky draws, so it aims beyond what passes.
_NOISE_TO_AIM_AT, _NOISE_TO_PASS, _NOISE_TO_BE_NORMAL = 4.0, 3.0, 2.0


@dataclass(frozen=True)
class Aim:
    """A goal, seen against the training rows that meet it."""

    scorer: Scorer
    goal: Goal
    margin: float | None  # None: the user gave none
    safely: bool = False  # whether, where the user says no more, answers lie far enough inside to survive retraining
    roughness: float = 0.0  # of a classifier near this goal, in log odds

    @cached_property
    def safer(self) -> Aim:
        """The same aim, met safely."""
        return replace(self, safely=True)

    @cached_property
    def clears_alarms(self) -> bool:
        """Whether the model is a detector, and the goal is that it accepts the rows."""
        return self.scorer.kind == "detector" and bool(self.goal.loss(np.array(self.scorer.threshold)) <= 0)

    @property
    def slack(self) -> float:
        """The loss up to which the aim is still met, only not safely."""
        return self._inset - (self.margin or 0.0) if self.safely and self._depth else 0.0

    @cached_property
    def _inset(self) -> float:
        """How far inside the goal an answer must be, as a share of `_depth`."""
        if self.margin is not None or not self.safely or getattr(self.goal, "probability", False):
            return self.margin or 0.0
        if self.scorer.kind == "regressor":
            return float(-np.quantile(self._accepted_loss, SAFE_SHARE)) / self._depth
        sampling = SAMPLING_DEPTH / len(self._accepted_loss) ** 0.5
        if self.scorer.kind == "detector":
            return min(SAFE_DEPTH + sampling, DEEPEST)
        lead = max(SAFE_LOG_ODDS + sampling, self.roughness * (ROUGHNESS_RATE + self.roughness))
        return min(min(lead, SURE_LOG_ODDS) / self._depth, DEEPEST)

    @cached_property
    def _accepted_loss(self) -> np.ndarray:
        return self._sample_loss[(self._sample_loss <= 0) & np.isfinite(self._sample_loss)]

    @cached_property
    def _sample_loss(self) -> np.ndarray:
        return self.goal.loss(self.scorer.sample_outputs)

    @cached_property
    def _depth(self) -> float:
        """How far inside the goal the median accepted row is."""
        return float(-np.median(self._accepted_loss)) if len(self._accepted_loss) else 0.0

    @cached_property
    def _noise(self) -> float:
        """The standard deviation of a random model's loss, in the third of the probed rows nearest to the threshold."""
        if not self.scorer.is_random:
            return 0.0
        losses = self.goal.loss(self.scorer.draws)
        nearest = np.argsort(np.abs(losses.mean(axis=0)))[: losses.shape[1] // 3]
        return float(np.sqrt(np.nanmean(losses[:, nearest].var(axis=0, ddof=1))))

    @cached_property
    def sample_loss(self) -> np.ndarray:
        """The `loss` of each row of the training sample."""
        return self.loss(self.scorer.sample_outputs)

    @cached_property
    def accepted(self) -> np.ndarray:
        """The positions in the training sample of the rows that meet the goal."""
        return np.flatnonzero(self.sample_loss <= 0)

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        """0 at the threshold (moved by margin and noise), about -1 at the median accepted row, and huge for NaN."""
        loss = (self.goal.loss(outputs) + _NOISE_TO_AIM_AT * self._noise) / (self._depth or 1.0)
        if self._depth:
            loss += self._inset
            loss += _CLEARANCE * (np.abs(loss) > _TIE)
        return np.ceil(np.fmax(np.fmin(loss, 1e15), -1e15) * _RESOLUTION) / _RESOLUTION

    def passes(self, outputs: np.ndarray) -> np.ndarray:
        """Which outputs are good enough for an answer: those with no loss, give or take a random model's noise."""
        return self.loss(outputs) <= (_NOISE_TO_AIM_AT - _NOISE_TO_PASS) * self._noise / (self._depth or 1.0)

    def is_met(self, outputs: np.ndarray) -> np.ndarray:
        """Which outputs need no answer: they meet the goal, and a random model's would nearly every time."""
        return self.goal.loss(outputs) + _NOISE_TO_BE_NORMAL * self._noise <= 0

    def is_just_over(self, outputs: np.ndarray) -> np.ndarray:
        """Which outputs are near the goal, beside both the median accepted row and the training rows that miss it."""
        return self.goal.loss(outputs) <= self._just_over

    @cached_property
    def _just_over(self) -> float:
        missing = self._sample_loss[self._sample_loss > 0]
        return min(JUST_OVER * self._depth, np.quantile(missing, WEAKEST, method="lower") if len(missing) else np.inf)

    def rarity(self, outputs: np.ndarray) -> np.ndarray:
        """How few training rows are as far out as each output, as the standard deviations that are as rare.

        It rises strictly with the loss: linearly between the training rows, and as a logarithm beyond them.
        """
        loss, (known, deviations) = self.goal.loss(outputs), self._rarities
        if not len(known):  # A range with two open ends has no outside.
            return np.zeros(len(loss))
        spread = self._depth or np.ptp(known) or 1.0
        above, below = (np.log1p((gap / spread).clip(min=0)) for gap in (loss - known[-1], known[0] - loss))
        return np.interp(loss, known, deviations) / (1 + below) + above

    @cached_property
    def _rarities(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct losses of the training rows, and the rarity of each."""
        known, counts = np.unique(self._sample_loss[np.isfinite(self._sample_loss)], return_counts=True)
        return known, -ndtri(counts[::-1].cumsum()[::-1] / (counts.sum() + 1) / 2)

    def wary(self) -> Aim:
        """The same aim, for rows on which the model's score and its verdict differ: its loss follows the verdict."""
        return replace(self, scorer=self.scorer.wary)


@dataclass(frozen=True, eq=False)
class Query:
    """Rows that miss one goal, and the limits on their answers: what a method's `propose` gets.

    Most methods need only `frame`, `accepted` and `loss`.

    Attributes
    ----------
    rows : the rows, with their cells as numbers in `rows.values`.
    outputs : what the model says of them.
    aim : the goal. `aim.loss(outputs)` is 0 or less where it is met.
    limits : the constraints, as arrays over the features.
    n : the number of answers wanted for each row.
    presumed : whether the `outputs` came from a shortcut, so that the model has yet to confirm them.
    blamed : by row and feature, the cells that are most to blame, where the method has asked.
    implausibility : what rows of values pay for being unlikely, where answers are to be believable.
    """

    rows: Rows
    outputs: np.ndarray
    aim: Aim
    limits: Limits
    n: int
    presumed: bool = False
    blamed: np.ndarray | None = None
    implausibility: Callable[[np.ndarray], np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> Query:
        """The same question for some of the rows."""
        blamed = None if self.blamed is None else self.blamed[positions]
        taken = replace(self, rows=self.rows.take(positions), outputs=self.outputs[positions], blamed=blamed)
        return self._knowing(taken, positions)

    def aimed(self, aim: Aim, occurring: dict[int, np.ndarray]) -> Query:
        """The same rows under another aim, to be changed only to the `occurring` values of some features."""
        rows = replace(self.rows, occurring=occurring) if occurring else self.rows
        return self._knowing(replace(self, aim=aim, rows=rows), slice(None))

    def blaming(self, root_causes: np.ndarray, normal: Normal) -> Query:
        """The same question, blaming each row's first root cause and the extreme numbers that the model reads."""
        values, (low, high) = self.rows.values, normal.common
        is_extreme = ((values < low) | (values > high)) & ~normal.table.discrete & self.read_by_model
        blamed = is_extreme | (root_causes == root_causes.max(axis=1, keepdims=True))
        return self._knowing(replace(self, blamed=blamed), slice(None))

    def believing(self, implausibility: Callable[[np.ndarray], np.ndarray]) -> Query:
        """The same question, for answers that are believable as a whole."""
        return self._knowing(replace(self, implausibility=implausibility), slice(None))

    def _knowing(self, query: Query, positions: np.ndarray | slice) -> Query:
        """Pass on what the model has been asked already."""
        if "read_by_model" in self.__dict__:
            query.__dict__["read_by_model"] = self.read_by_model[positions]
        return query

    @property
    def frame(self) -> pd.DataFrame:
        """The rows, with the training table's columns."""
        return self.rows.as_trained()

    @property
    def accepted(self) -> pd.DataFrame:
        """Training rows that meet the goal."""
        return self.aim.scorer.table.sample.take(self.aim.accepted).as_trained()

    @cached_property
    def read_by_model(self) -> np.ndarray:
        """By row and feature, whether the model responds to it."""
        return self.aim.scorer.responds_to(self.rows)

    def twins(self, values: np.ndarray, normal: Normal) -> np.ndarray:
        """The values after a trip through single precision, but for whole numbers and columns that need more."""
        with np.errstate(over="ignore"):
            return np.where((self.rows.grid.step == 1) | normal.needs_double, values, values.astype(np.float32))

    def loss(self, candidates: Any) -> np.ndarray:
        """Ask the model about a table of candidates; 0 or less means that it accepts the row."""
        return self.aim.loss(self.aim.scorer.outputs(self.aim.scorer.table.read(candidates)))

    def chance(self, candidates: Any) -> np.ndarray:
        """The loss as a probability of acceptance, for methods made for classifiers; over 0.5 means accepted."""
        return expit(-3 * self.loss(candidates) + 1e-9)


@dataclass(frozen=True)
class Answers:
    """Answers to a query, the best of each row first."""

    owner: np.ndarray  # the position of each answer's row
    values: np.ndarray  # (answer, feature)
    kinds: np.ndarray  # (answer, feature): UNCHANGED, ACTION, CONSEQUENCE or REPAIR
    scores: np.ndarray
    reasons: dict[int, str] = field(default_factory=dict)  # by position: why there is none, or a caveat

    @classmethod
    def proposed(cls, query: Query, owner: np.ndarray, values: np.ndarray) -> Answers:
        """Not verified yet, with every change taken for an action."""
        return cls(owner, values, ACTION * differs(query.rows.values[owner], values), np.full(len(owner), np.nan))

    @classmethod
    def join(cls, parts: list[Answers], width: int) -> Answers:
        """All the answers, by row. Of two reasons for one row, the later holds."""
        parts = [cls(np.empty(0, int), np.empty((0, width)), np.empty((0, width), np.int8), np.empty(0)), *parts]
        owner, values, kinds, scores = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("owner", "values", "kinds", "scores")
        )
        reasons = {position: reason for part in parts for position, reason in part.reasons.items()}
        return cls(owner, values, kinds, scores, reasons).take(np.argsort(owner, kind="stable"))

    @property
    def rank(self) -> np.ndarray:
        """Each answer's place among those of its row, from 0."""
        return np.arange(len(self.owner)) - np.searchsorted(self.owner, self.owner)

    def take(self, which: np.ndarray) -> Answers:
        """Some of the answers, with all the reasons."""
        return Answers(self.owner[which], self.values[which], self.kinds[which], self.scores[which], self.reasons)

    def placed_at(self, positions: np.ndarray) -> Answers:
        """For the larger query that this one's rows were taken from."""
        reasons = {int(positions[position]): reason for position, reason in self.reasons.items()}
        return replace(self, owner=positions[self.owner], reasons=reasons)
