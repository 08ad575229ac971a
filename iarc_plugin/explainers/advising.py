"""Advice: the likely answers of a classifier or a regressor, which a person is meant to act on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from iarc_plugin.laws import Laws, breach_in
from iarc_plugin.models import Goal, Scorer
from iarc_plugin.search import reasons, stage2
from iarc_plugin.search.dependence import Dependence, wants_more
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import Aim, Query
from iarc_plugin.search.roughness import roughness
from iarc_plugin.search.settings import ADVICE, ATTEMPTS, RELUCTANCE
from iarc_plugin.search.trends import Guide, Trends
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Limits, Normal
from iarc_plugin.tables.personal import past_features
from iarc_plugin.tables.ranks import Ranks

THOROUGH = [ADVICE, replace(ATTEMPTS[1], fee=ADVICE.fee, keeps_held=True)]


class Adviser:
    """Runs stage 2 along the model's trends. An applicant's facts are taken as true, so there is no stage 1."""

    def __init__(self, scorer: Scorer, normal: Normal, laws: Laws, limits: Limits, seed: int) -> None:
        self._scorer, self._normal, self._laws, self._limits, self._seed = scorer, normal, laws, limits, seed
        self._dependence: Dependence | None = None
        self._ranks, self._past = Ranks(normal), past_features(normal.table)
        self._trends: dict[tuple[Goal, bool], Trends] = {}
        self._roughness: dict[Goal, float] = {}

    def prepare(self) -> Dependence:
        """Ask the model for its partial dependence, unless that is done."""
        if self._dependence is None:
            self._dependence = Dependence(self._scorer, self._normal, self._laws, self._limits, self._seed)
        return self._dependence

    def gauged(self, aim: Aim) -> Aim:
        """The aim, with the roughness that sets its safe margin."""
        if aim.scorer.kind == "classifier" and aim.goal not in self._roughness:
            self._roughness[aim.goal] = roughness(aim.scorer, aim.goal, self._limits.dummies, self._seed)
        return replace(aim, roughness=self._roughness.get(aim.goal, 0.0))

    def propose(self, query: Query, held: np.ndarray, waiting: np.ndarray, seed: int, submit: Submit) -> None:
        """Answer the `waiting` rows. `held` cells and records of the past change only where there is no other way."""
        safer, table, values = query.aimed(query.aim.safer, {}), self._normal.table, query.rows.values
        near = {aimed: Neighbours(aimed.aim, query.limits, self._normal) for aimed in (safer, query)}
        past = query.limits.unless_freed(self._past)
        for rows, trends, laws in self._alike(query, waiting):
            costs = np.where(past | ~trends.clear | ~trends.typical, RELUCTANCE, 1.0)
            along, anywhere = Guide(self._ranks, costs, trends), Guide(self._ranks, costs, None)
            pending = rows
            for aimed, guide, staying, attempts in [
                *[(safer, along, held | past, [ADVICE]), (query, along, held | past, THOROUGH)] * bool(past.any()),
                (safer, along, held, [ADVICE]),
                (query, along, held, THOROUGH),
                (safer, anywhere, held, [ADVICE]),
                (query, anywhere, held, [ADVICE, *ATTEMPTS[1:]]),
            ]:
                stage2.search(aimed, values, laws, staying, near[aimed], seed, submit, pending, attempts, guide)
                answers = submit.answers.take(np.isin(submit.answers.owner, pending))
                if guide is anywhere:
                    submit(reasons=reasons.beside(answers, reasons.against_trends(answers, values, trends, table)))
                elif aimed is safer:
                    submit(reasons=reasons.beside(answers, reasons.without_margin(answers, safer)))
                if not len(pending := np.intersect1d(pending, submit.waiting)):
                    break
            if laws is not self._laws:
                answers = submit.answers.take(np.isin(submit.answers.owner, rows))
                submit(reasons=reasons.beside(answers, reasons.still_unusual(answers, self._laws, table)))
        answers = submit.answers.take(np.isin(submit.answers.owner, waiting))
        submit(reasons=reasons.beside(answers, reasons.undoing(answers, values, past, table)))

    def _alike(self, query: Query, waiting: np.ndarray) -> Iterator[tuple[np.ndarray, Trends, Laws]]:
        """The rows in groups, each with its trends and its laws. A pattern that a row breaks does not describe it."""
        laws, goal, values = self._laws, query.aim.goal, query.rows.values[waiting]
        keys = [wants_more(goal, query.outputs[waiting])]
        keys += [(breach_in(law, values) > 0) & (law.learned and not law.exact) for law in laws.mechanisms]
        keys += [ordering.breach(values) > 0 for ordering in laws.orderings]
        distinct, group = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
        for number, (upwards, *broken) in enumerate(distinct.tolist()):
            if (goal, upwards) not in self._trends:
                self._trends[goal, upwards] = self.prepare().trends(goal, upwards)
            holds = [not is_broken for is_broken in broken]
            mechanisms, orderings = (
                compress(laws.mechanisms, holds),
                compress(laws.orderings, holds[len(laws.mechanisms) :]),
            )
            own = laws if all(holds) else replace(laws, mechanisms=list(mechanisms), orderings=list(orderings))
            yield waiting[group.ravel() == number], self._trends[goal, upwards], own
