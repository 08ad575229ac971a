"""The method `exact`: it solves a row's integer program, verifies the answer, and claims only what it has proven."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from iarc_plugin.exact.aims import ways_to_meet
from iarc_plugin.exact.choices import choices_of, distance
from iarc_plugin.exact.domain import training_answers, unscreened
from iarc_plugin.exact.formulation import Formulation, leaders_of
from iarc_plugin.exact.linear import conditions
from iarc_plugin.exact.program import Program, Solution, TooLarge
from iarc_plugin.explainers.arguments import check_time_limit
from iarc_plugin.explainers.base import Explainer
from iarc_plugin.laws import CausalModel
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.search import settings, stage2
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR, Answers, Query
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Constraints
from iarc_plugin.tables.rows import differs

TOLERANCE = 1e-4  # An answer is proven nearest if none is nearer by this many times one plus its distance.
_SEARCH = replace(settings.FIRST, fee=0.0, keeps_held=False, brings_into_range=False)
_TRAINING_ROWS = 8  # The nearest so many of those that are lawful and accepted are verified.
_REJECTED = "the program's nearest point, or its float32 copy, failed verification"


class Exact(Explainer):
    """The nearest answer on a tree model, with proof, by an integer program.

    Each row's `reason` begins with "proven nearest", "proven to have no answer", "out of time" or "not proven". The
    last two give the least distance that is still possible. It learns no laws, and keeps stated ones only if they are
    linear formulas. `fit` refuses other laws, and other models.

    Parameters
    ----------
    time_limit : the seconds on the clock for each row's program. A row that runs out gets the nearest answer so far.

    The other arguments are those of `Explainer`.

    >>> import pandas as pd
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> train = pd.DataFrame({"debt": [*range(20)] * 2})
    >>> tree = DecisionTreeClassifier().fit(train, train["debt"] > 12)
    >>> result = Exact(tree).fit(train).explain({"debt": 18})
    >>> result.counterfactuals["debt"].item(), result.status["reason"].item()
    (12, 'proven nearest, at a distance of 1.041')
    """

    reads_ids = False

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
        *,
        time_limit: float = 10.0,
    ) -> None:
        super().__init__(detector, causal_model, constraints, random_state, n_jobs, margin, progress)
        self.time_limit = time_limit

    def learn(self) -> None:
        """Refuse what the program cannot express."""
        check_time_limit(self.time_limit)
        if (trees := self.scorer_.trees) is None or not trees.has_plain_steps:
            raise ValueError(
                "The exact method needs a tree, forest or booster of scikit-learn, XGBoost or LightGBM, or an "
                "isolation forest, behind at most imputers, encoders and scalers that do not clip, and "
                f"{self.scorer_.model.why_no_trees()}. Use the method 'iarc' for this model."
            )
        self._domain = unscreened(self.normal_)
        self.laws_ = self.laws_.stated()
        conditions(self.laws_, self.limits_)

    def propose_batch(self, query: Query, submit: Submit) -> None:
        """The search and the training rows cap the cost. The program finds a nearer answer, or rules one out."""
        normal, trees = self._domain, query.aim.scorer.trees
        try:
            conditions(self.laws_, query.limits)
        except ValueError as refusal:  # These constraints came with the call.
            submit(reasons={0: str(refusal)})
            return
        with np.errstate(all="ignore"):
            searched = self._searched(query)
            query = replace(query, rows=replace(query.rows, table=normal.table))
            best, bound = self._from_training(query, searched.take(searched.rank == 0)), 0.0
            bounds = Bounds.of(query, query.rows.values, normal, *np.zeros((2, *query.rows.values.shape), bool))
            if trees is None or not _are_known(trees, query, bounds):
                obstacle = "the trees are not known to hold for this row and its ranges"
            else:
                best, bound, obstacle = self._solved(query, trees, bounds, best, time.monotonic() + self.time_limit)
        submit(Answers.join([best, searched], len(normal.scale)))
        length = self._length(query, best) if len(submit.answers.owner) else np.inf
        caveat = "; this holds unless a gap is filled" * bool(np.isnan(query.rows.values).any())
        submit(reasons={0: _verdict(length, bound, obstacle) + caveat})

    def _searched(self, query: Query) -> Answers:
        """The verified answers of the usual search that fill no gap, the nearest first."""
        found, row = Submit(query, self.normal_), query.rows.values
        near, held = Neighbours(query.aim, query.limits, self.normal_), np.zeros(row.shape, dtype=bool)
        stage2.search(query, row, self.laws_, held, near, self.seed_, found, np.arange(1), [_SEARCH])
        answers = replace(found.answers, reasons={})
        return answers.take((np.isnan(answers.values) == np.isnan(row)).all(axis=1))

    def _from_training(self, query: Query, best: Answers) -> Answers:
        """The nearest training row that is an answer, if it is nearer than the `best` so far."""
        values = training_answers(query, self._domain, self.laws_)
        lengths = distance(query, self.normal_, values)
        values = values[lengths.argsort(kind="stable")][: np.count_nonzero(lengths < self._length(query, best))]
        if len(values):
            outputs = query.aim.scorer.quick_outputs(query.rows, values, np.zeros(len(values), dtype=int))
            values = values[query.aim.passes(outputs)]
        found = (self._verified(query, candidate) for candidate in values[:_TRAINING_ROWS])
        return next((answers for answers in found if len(answers.owner)), best)

    def _solved(
        self, query: Query, trees: Ensemble, bounds: Bounds, best: Answers, deadline: float
    ) -> tuple[Answers, float, str]:
        """The nearest verified answer; a distance below which there is none; and what kept the two apart, if any."""
        normal, grid, least, obstacle = self._domain, query.rows.grid, [], _REJECTED
        ends = {False: trees.bins.ends(grid), True: trees.safe_ends(grid, normal)}
        for way in ways_to_meet(query.aim, trees):
            bound = 0.0
            for cautious in (False, True):
                budget = _loosened(self._length(query, best))
                choices = [
                    own.take(own.cost <= budget)
                    for own in choices_of(query, normal, bounds, trees.bins, ends[cautious])
                ]
                solution = Solution(None, np.inf)
                try:
                    if all(len(own.cost) for own in choices):
                        problem = query, normal, self.laws_, trees, choices, way[cautious], budget, cautious
                        formulation = Formulation(*problem, Program(deadline))
                        solution = formulation.program.solve()
                except TooLarge:
                    obstacle = "the program for this row is too large"
                    break
                bound = bound if cautious else solution.bound
                if solution.point is None:
                    break
                found = self._verified(query, self._tidied(query, trees, formulation.values_at(solution.point)))
                best = min(best, found, key=lambda answers: self._length(query, answers))
                if _loosened(bound) >= self._length(query, best):
                    break
            least.append(bound)
        return best, min(least, default=np.inf), "" if time.monotonic() >= deadline else obstacle

    def _tidied(self, query: Query, trees: Ensemble, values: np.ndarray) -> np.ndarray:
        """A point of the program, with its last bits clear of the thresholds and in keeping with the laws."""
        (row,), grid = query.rows.values, query.rows.grid
        least, most = (end[trees.bins.holding(values)] for end in trees.safe_ends(grid, self.normal_))
        values = np.where(differs(row, values) & (grid.step == 0) & (least <= most), values.clip(least, most), values)
        for law in self.laws_.mechanisms:
            mended = law.mend(values[None, law.effect], law.expect(values[None]))
            if differs(mended, values[law.effect]).item():
                values[law.effect] = grid.snap(mended, law.effect).item()
        return values

    def _verified(self, query: Query, values: np.ndarray) -> Answers:
        """The values as an answer, if they are lawful and the model accepts them."""
        found = Submit(query, self.normal_)
        if not any(breach.any() for _, breach in law_breaches(self.laws_, self.table_, values[None])):
            found(replace(Answers.proposed(query, np.zeros(1, int), values[None]), kinds=self._kinds(query, values)))
        return replace(found.answers, reasons={})

    def _kinds(self, query: Query, values: np.ndarray) -> np.ndarray:
        row = query.rows.values
        changed, faulty = differs(row[0], values), self.normal_.impossible(row[0])
        for law in self.laws_.mechanisms:
            faulty[law.effect] |= law.breach(row[:, law.effect], law.expect(row)).any()
        follows = [changed[j] and changed[leaders_of(j, query, self.laws_)].any() for j in range(len(values))]
        return (np.select([follows, faulty], [CONSEQUENCE, REPAIR], ACTION) * changed).astype(np.int8)[None]

    def _length(self, query: Query, answers: Answers) -> float:
        return float(distance(query, self.normal_, answers.values[0])) if len(answers.owner) else np.inf


def _are_known(trees: Ensemble, query: Query, bounds: Bounds) -> bool:
    """Whether the trees hold for all that a row may become. Of an encoded number, they know only whole values."""
    places = np.vstack([query.rows.values, bounds.low[0], bounds.high[0]])
    between = np.isfinite(trees.encoding.first) & (query.rows.grid.step != 1) & bounds.free[0, 0]
    return bool(trees.encoding.knows(places).all() and not np.isinf(places).any() and not between.any())


def _loosened(length: float) -> float:
    return length + TOLERANCE * (1 + length)


def _verdict(length: float, bound: float, obstacle: str) -> str:
    """In words, what is known of a row whose best answer has this length. With no obstacle, time ran out."""
    if bound == length == np.inf:
        return "proven to have no answer within the constraints and the training range"
    if bound > _loosened(length):  # The solver has ruled out an answer that exists, so it is not to be believed.
        return f"not proven, as the solver lost its precision: the answer is at a distance of {length:.4g}"
    if _loosened(bound) >= length:
        return f"proven nearest, at a distance of {length:.4g}"
    found = f"the answer is at a distance of {length:.4g}" if length < np.inf else "no answer was found"
    start = f"not proven, as {obstacle}" if obstacle else "out of time"
    return f"{start}: {found}, and none is nearer than {math.floor(bound * 1e4) / 1e4:g}"
