"""The default method."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from iarc_plugin.explainers.advising import Adviser
from iarc_plugin.explainers.base import Explainer
from iarc_plugin.explainers.checking import Check
from iarc_plugin.explainers.jobs import Progress
from iarc_plugin.laws import CausalModel, Laws
from iarc_plugin.models import Target
from iarc_plugin.report.names import Names
from iarc_plugin.results.result import Result
from iarc_plugin.saving import ids
from iarc_plugin.search import belief, impossible, reasons, stage1, stage2
from iarc_plugin.search.examination import examine, movable
from iarc_plugin.search.identifiers import idle_ids
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import Aim, Query
from iarc_plugin.search.settings import ATTEMPTS, LIKELY, Attempt
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Constraints, Limits
from iarc_plugin.tables.clocks import TIMES
from iarc_plugin.tables.personal import protected_features


class IARC(Explainer):
    """Say what is wrong with each flagged row, and give the believable change that the model accepts.

    Parameters
    ----------
    detector : a fitted scikit-learn or PyOD model or pipeline, a `Detector`, a classifier or a regressor.
        Left out, the rows are checked for recording errors.
    prefer : "likely" restores the cells at fault, and takes any other row safely inside what the model accepts.
        For a classifier or a regressor that is advice, which follows the model's trends and leaves protected columns
        such as age alone. "nearest" gives the least lawful change that this very model accepts.
    names : what sentences, plots and pages call some columns, as in `{"dti": "debt to income"}`.

    See `Explainer` for the other parameters.

    >>> import pandas as pd
    >>> train = pd.DataFrame({"width": range(1, 41), "height": [2, 3, 5, 7] * 10}).eval("area = width * height")
    >>> result = IARC().fit(train).explain({"width": 18, "height": 3, "area": 540})
    >>> result.changes[["feature", "after", "kind", "fault"]]
      feature  after    kind fault
    0    area   54.0  repair  slip
    """

    uses_laws = True
    reads_ids = False

    def __init__(
        self,
        detector: Any = None,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
        *,
        prefer: Literal["likely", "nearest"] = "likely",
        names: Mapping[Any, str] | None = None,
    ) -> None:
        super().__init__(detector, causal_model, constraints, random_state, n_jobs, margin, progress)
        self.prefer = prefer
        self.names = names

    def _fit(self, train: Any, categorical: Iterable[Hashable], ignore: Iterable[Hashable]) -> None:
        self._check: Check | None = None
        (self._fit_check if self.detector is None else super()._fit)(train, categorical, ignore)
        self._everyday_names()  # Raises for a bad name.

    def _everyday_names(self) -> Names:
        return Names.checked(self.names, self.table_)

    def _fit_check(self, train: Any, categorical: Iterable[Hashable], ignore: Iterable[Hashable]) -> None:
        check = self._check = Check(train, categorical, ignore, self.causal_model, self.constraints, self.seed_)
        self.table_, self.limits_, self.normal_, self.laws_ = check.table, check.limits, check.normal, check.laws
        self.scorer_, self.kind_, self.classes_, self.usual_aims_ = None, "detector", [0, 1], []  # type: ignore[assignment]
        self._diagnoser = check.get_diagnoser

    def _answered(
        self,
        rows: Any,
        n: int,
        target: Any,
        limits: Limits,
        margin: float | None,
        include_normal: bool,
        done: Progress,
        may_presume: bool = False,
    ) -> Result:
        if self._check is None:
            if self._advises:
                limits = limits.protecting(self._protected)
            return super()._answered(rows, n, target, limits, margin, include_normal, done, may_presume)
        if (target.label if isinstance(target, Target) else target) not in (None, 0):
            raise ValueError(f"With no model, rows can only be made normal, so there is no target {target!r}")
        check = copy(self._check)
        check.diagnoser = self._diagnoser()  # It may have been taught since.
        findings = check.findings(self._read(rows), limits, include_normal, self.progress, done)
        question = replace(findings.question, names=self._everyday_names())
        return Result(replace(findings, question=question, priorities=self._priorities))

    def _saved_table(self) -> dict[str, Any]:
        return super()._saved_table() if self._check is None else ids.without(self._check.given, self._check.unsaved())

    def learn(self) -> None:
        """Model the normal rows for stage 1, and index the accepted ones, which stage 2 borrows from."""
        # Neither a constant nor a serial number is worth offering as a change, unless the model responds to it.
        self._idle = ((self.table_.low == self.table_.high) | self.normal_.serial) & ~self.scorer_.used_features
        aims = [*self.usual_aims_, *(aim.safer for aim in self.usual_aims_ if self._is_likely)]
        self._neighbours = {aim: Neighbours(aim, self.limits_, self.normal_) for aim in aims}
        if self._is_likely:
            self._implausibility = belief.Implausibility(self._diagnoser().model)
        # A loose learned pattern is no reason to rewrite a column that the model does not read.
        read = self.scorer_.used_features
        kept = [law for law in self.laws_.mechanisms if read[law.effect] or not (law.learned and law.loose)]
        self._likely_laws = replace(self.laws_, mechanisms=kept)
        self._waived = Laws([law for law in self.laws_.mechanisms if law not in kept])
        # But where a column cannot pass another, as a width cannot pass a length, holding one would hold both.
        ordered = [j for ordering in self.laws_.orderings if read[ordering.features].any() for j in ordering.features]
        self._is_ordered = np.isin(np.arange(len(read)), ordered)
        if self.kind_ != "detector":
            self._protected = protected_features(self.table_)
            self._adviser = Adviser(self.scorer_, self.normal_, self._likely_laws, self.limits_, self.seed_)
            if self._is_likely:
                self._adviser.prepare()

    def rows_at_once(self, query: Query) -> int:
        """As many rows as fit in the search's working memory, since they all evolve in lock-step."""
        return stage2.rows_at_once(query)

    def propose_batch(self, query: Query, submit: Submit) -> None:
        """Stage 1 brings each row back to the normal rows, and stage 2 finds the least lawful change from there."""
        with np.errstate(all="ignore"):
            if self._is_likely:
                self._propose_likely(query, submit)
            else:
                query = query.aimed(query.aim, dict.fromkeys(self.normal_.clocks.features, TIMES))
                self._propose_nearest(query, np.arange(len(query)), submit, ATTEMPTS)

    def _propose_likely(self, query: Query, submit: Submit) -> None:
        """Restore the cells at fault, and take the rows that this does not settle safely inside."""
        rows, diagnoser = query.rows, self._diagnoser()
        # Counters stay, and so do columns that the model does not read and that no law ties to what it reads.
        held = ~(
            movable(rows.values, query.read_by_model, diagnoser) | self._is_ordered
        ) | diagnoser.model.columns.run_on(rows.values)
        held |= idle_ids(self.scorer_, self.normal_, self.laws_, query.limits) & ~query.read_by_model
        origin, waiting = rows.values, np.arange(len(query))
        caveats: dict[int, str] = {}
        if query.aim.clears_alarms:
            diagnosis = examine(query, diagnoser)
            submit.diagnoses = dict(enumerate(diagnosis.each()))
            held &= ~diagnosis.at_fault
            answers, origin, caveats = stage1.restored(query, diagnosis, self._likely_laws, held, self.normal_)
            query = query.blaming(diagnosis.root_causes, self.normal_).believing(self._implausibility)
            unsettled = submit(answers) if len(answers.owner) else waiting
            if query.n == 1:
                waiting = unsettled

        query = query.aimed(query.aim, diagnoser.model.columns.occurring)
        if self._advises:  # A row that meets its goal needs no advice, only alternatives.
            query, is_met = query.aimed(self._adviser.gauged(query.aim), {}), query.aim.is_met(query.outputs)
            self._adviser.propose(query, held, waiting[~is_met], self.seed_, submit)
            waiting = waiting[is_met]
        is_adrift = stage1.adrift(origin, self._likely_laws)[waiting]
        self._propose_safe(query, origin, self._likely_laws, held, waiting[~is_adrift], submit)
        self._propose_safe(query, origin, stage1.without_patterns(self._likely_laws), held, waiting[is_adrift], submit)
        caveats |= dict.fromkeys(waiting[is_adrift].tolist(), "learned laws gave way, as the row breaks too many")
        self._propose_nearest(query, np.intersect1d(waiting, submit.waiting), submit, ATTEMPTS[1:])
        unusual = reasons.newly_unusual(submit.answers, rows.values, self._waived, self.table_)
        if query.aim.clears_alarms:
            unusual |= stage1.overreach(submit.answers, rows.values, diagnosis)
        caveats = {position: text for position, text in caveats.items() if position not in submit.waiting}
        doubts = (
            belief.still_unusual(submit.answers, rows, diagnoser, self._implausibility)
            if query.aim.clears_alarms
            else {}
        )
        submit(reasons=unusual | doubts | submit.answers.reasons | caveats)

    def _propose_safe(
        self, query: Query, origin: np.ndarray, laws: Laws, held: np.ndarray, waiting: np.ndarray, submit: Submit
    ) -> None:
        """One run that aims safely inside; and where that finds nothing, one that aims at the threshold."""
        for aim in (query.aim.safer, query.aim):
            if len(waiting):
                aimed = query.aimed(aim, query.rows.occurring)
                near = self._near(aimed)
                start = impossible.repaired(aimed, origin, laws, held, near)
                stage2.search(aimed, start, laws, held, near, self.seed_, submit, waiting, [LIKELY])
                waiting = np.intersect1d(waiting, submit.waiting)

    def _propose_nearest(self, query: Query, waiting: np.ndarray, submit: Submit, attempts: list[Attempt]) -> None:
        """Stage 1 only replaces impossible values, and stage 2 stops at the model's threshold."""
        if len(waiting):
            held = self._idle & ~query.read_by_model if self._idle.any() else self._idle
            near = self._near(query)
            origin = impossible.repaired(query, query.rows.values, self.laws_, held, near)
            stage2.search(query, origin, self.laws_, held, near, self.seed_, submit, waiting, attempts)

    def _near(self, query: Query) -> Neighbours:
        kept: dict[Aim, Neighbours] = self._neighbours if query.limits is self.limits_ else {}
        return kept.get(query.aim) or Neighbours(query.aim, query.limits, self.normal_)

    @property
    def _advises(self) -> bool:
        return self._is_likely and self.kind_ != "detector"

    @property
    def _is_likely(self) -> bool:
        if self.prefer not in ("likely", "nearest"):
            raise ValueError(f"prefer is 'likely' or 'nearest', not {self.prefer!r}")
        return self.prefer == "likely"
