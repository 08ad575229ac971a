"""What every tabular method shares: reading rows, batching, verification and the result."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from iarc_plugin.diagnosis import Diagnoser
from iarc_plugin.diagnosis.lessons import Lessons
from iarc_plugin.explainers.arguments import check_margin, check_random_state
from iarc_plugin.explainers.jobs import INTERRUPTED, Job, Progress
from iarc_plugin.explainers.teaching import lessons_after
from iarc_plugin.laws import CausalModel, check_model, fit_laws
from iarc_plugin.models import Goal, ModelFailure, Scorer, goals_for, has_output, wrap
from iarc_plugin.plugins import error_models
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.judges import ModelJudge
from iarc_plugin.report.names import Names
from iarc_plugin.report.priorities import Priorities
from iarc_plugin.report.question import Question
from iarc_plugin.report.verdicts import Alarms
from iarc_plugin.results.result import Result
from iarc_plugin.saving import archive, ids, lessons, settings, training
from iarc_plugin.search.examination import Examination, LazyDiagnoser, examine
from iarc_plugin.search.identifiers import idle_ids, unread_ids, without_id_numbers
from iarc_plugin.search.query import Aim, Query
from iarc_plugin.search.verification import Overruled, Submit, presumed_outputs
from iarc_plugin.tables import Constraints, Limits, Rows, Table, as_frame

MOST_ANSWERS = 1_000
MOST_ROWS = 10_000_000
FORMAT = "iarc-explainer"

E = TypeVar("E", bound="Explainer")


class Explainer(BaseEstimator):
    """The base of every tabular method. A new one implements `propose` or `propose_batch`, and maybe `learn`.

    Parameters
    ----------
    detector : a fitted scikit-learn or PyOD model or pipeline, a `Detector`, a classifier or a regressor.
    causal_model : the laws to keep. Left out, they are learned from the data; `CausalModel([])` means none.
    constraints : what may change, and how.
    random_state : the seed. A row's answers depend on it and on the row alone.
    n_jobs : joblib workers that share the rows.
    margin : how far inside the normal region answers lie: 0 is the threshold, 1 the median normal score.
        Left out, the method chooses.
    progress : whether work that takes more than two seconds shows a progress bar.

    Attributes
    ----------
    roles_ : what `fit` took each column for.
    causal_model_ : the laws in force.
    kind_, classes_ : what the model is, and its labels.
    seed_ : the seed, from which a method takes all its randomness.
    """

    uses_laws = False  # Whether `fit` learns laws when none are given, a waste if the method never reads them.
    reads_ids = True  # Whether `save` must keep id columns, even those that neither the model nor a law reads.

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
    ) -> None:
        self.detector = detector
        self.causal_model = causal_model
        self.constraints = constraints
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.margin = margin
        self.progress = progress

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """Also those that a subclass's constructor passes on as `**kwargs`."""
        constructors = [inspect.signature(base) for base in cls.__mro__ if issubclass(base, Explainer)]
        arguments = [argument for constructor in constructors for argument in constructor.parameters.values()]
        return list({a.name: None for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments by name. The detector is fitted, so its own are left out."""
        return {name: getattr(self, name) for name in self._get_param_names() if hasattr(self, name)}

    def __sklearn_clone__(self: E) -> E:
        """An unfitted explainer of the same fitted detector, which scikit-learn's own `clone` would reset."""
        return type(self)(**self.get_params())

    def fit(self: E, train: Any, categorical: Iterable[Hashable] = (), ignore: Iterable[Hashable] = ()) -> E:
        """Learn from the training table, whose anomalous rows the detector itself sets aside.

        `categorical` names numeric columns that are codes; `ignore` names columns to pass to the model untouched.
        """
        check_margin(self.margin)
        check_random_state(self.random_state)
        self.seed_ = int(np.random.default_rng().integers(2**31) if self.random_state is None else self.random_state)
        self.__dict__.pop("_as_fitted", None)
        self._lessons: Lessons | None = None
        self._priorities: Priorities | None = None
        self._fit(train, categorical, ignore)
        self.roles_ = self.table_.roles
        self._as_fitted = {name: getattr(self, name) for name in ("detector", "causal_model", "constraints")}
        return self

    def _fit(self, train: Any, categorical: Iterable[Hashable], ignore: Iterable[Hashable]) -> None:
        model = wrap(self.detector)
        table = self.table_ = train if isinstance(train, Table) else Table(train, categorical, ignore)
        ids.check_unread(model, table)
        self.limits_, stated = Limits(table, self.constraints), check_model(self.causal_model, table)
        scorer = self.scorer_ = Scorer(model, table)
        self.kind_, self.classes_ = scorer.kind, scorer.classes
        normal = self.normal_ = scorer.normal()
        unread = unread_ids(scorer, normal)
        normal.serial |= normal.ids & unread & ~table.categorical
        wanted = stated if self.uses_laws or self.causal_model is not None else CausalModel([])
        self.laws_ = fit_laws(
            wanted, without_id_numbers(normal, unread, stated), self.seed_, self.limits_.immutable, unread
        )
        checked = ~idle_ids(scorer, normal, self.laws_, self.limits_)  # A saved file has only stand-ins for the others.
        self._diagnoser: Callable[[], Diagnoser] = LazyDiagnoser(normal, self.laws_, self.seed_, checked)
        usual_goals = goals_for(scorer, None, np.empty(0)) if scorer.kind == "detector" else ()
        self.usual_aims_ = [Aim(scorer, goal, self.margin) for goal, _ in usual_goals]
        self.learn()

    def teach(self: E, rows: Any, decisions: Any) -> E:
        """Learn from a reviewer's decisions, in place, and return the explainer.

        In later results, `priority` puts the likes of accepted and real alerts first. The likes of a row that was real
        or dismissed are no longer called faults, and an accepted fix makes its kind of error likelier. No row is
        hidden. Decisions add up, the last one on a row holds, and `save` keeps them. `fit` forgets them.

        Parameters
        ----------
        rows : the table that was explained.
        decisions : "accept", "real", "dismiss" or None for each row, a dict of those by position, or the path of the
            file that the page saves.
        """
        self._check_fitted()
        self._adopt(lessons_after(self._lessons, self._read(rows), decisions, self._diagnoser().taught(None)))
        return self

    def _adopt(self, taught: Lessons | None) -> None:
        """Earlier results keep the diagnoser that they were made with."""
        if taught is not None:
            self._lessons, self._priorities = taught, Priorities(taught, self.normal_)
            self._diagnoser = partial(copy, self._diagnoser().taught(taught))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted explainer to a file, from which `load` builds one that gives the same answers.

        The file holds the settings, about 20,000 training rows at most and the rows that were taught, without their
        index and without the ids and free text that the model does not read. It holds no model and no pickle. An
        argument that is code, such as a causal model with a Python function, is left out with a warning, and `load`
        asks for it.
        """
        self._check_fitted()
        arguments = {name: value for name, value in self.get_params().items() if name != "detector"}
        content = {"class": type(self).__name__, "has_detector": self.detector is not None, "seed": self.seed_}
        content |= {"arguments": vars(settings.Settings.of(arguments)), "table": saved_table(self)}
        content |= {"lessons": saved_lessons(self), "error_models": [kind.name for kind in error_models()]}
        if self.constraints is not self._as_fitted["constraints"]:  # The laws were learned under the earlier ones.
            content["as_fitted"] = {"constraints": self._as_fitted["constraints"]}
        archive.write(path, FORMAT, content)

    @classmethod
    def load(cls: type[E], path: str | PathLike[str], detector: Any = None, **arguments: Any) -> E:
        """Read a file that `save` wrote, and fit the explainer again on the rows in it. No code in a file is ever run.

        Parameters
        ----------
        path : the file.
        detector : the model to explain. With a retrained one, the explainer is the one that `fit` would give for that
            model and the same training table. Leave it out only if the saved explainer had none.
        arguments : those of the constructor that are to replace the saved ones, or that `save` had to leave out.
        """
        content = archive.read(path, FORMAT)
        with archive.refusing(path):
            saved_by, has_detector, seed = content["class"], content["has_detector"], content["seed"]
            saved, table = settings.Settings(**content["arguments"]), training.SavedTable(content["table"])
        if saved_by not in (base.__name__ for base in cls.__mro__):
            raise ValueError(f"{path} was saved by {saved_by}, so {cls.__name__} cannot load it")
        if has_detector and detector is None:
            raise ValueError(f"{path} holds no model. Pass the one to explain: {cls.__name__}.load(path, detector).")
        if lost := sorted(set(content.get("error_models", ())) - {kind.name for kind in error_models()}):
            message = f"{path} was saved with the kinds of error {lost}. Without their plugin, answers may differ."
            warnings.warn(message, stacklevel=2)
        explainer = cls(detector, **saved.completed(arguments))
        as_fitted = {"random_state": seed, **content.get("as_fitted", {})}
        as_fitted = {name: value for name, value in as_fitted.items() if name not in arguments}
        own = {name: getattr(explainer, name) for name in as_fitted}
        explainer.__dict__.update(as_fitted)
        explainer.fit(table).__dict__.update(own)
        with archive.refusing(path):
            restore_lessons(explainer, content.get("lessons"))
        return explainer

    @property
    def causal_model_(self) -> CausalModel:
        """The laws in force, learned ones included."""
        return self.laws_.model

    def explain(
        self,
        rows: Any,
        n: int = 1,
        target: Any = None,
        constraints: Constraints | None = None,
        *,
        margin: float | None = None,
        random_state: int | None = None,
        include_normal: bool = False,
    ) -> Result:
        """Up to `n` verified answers for each row.

        Parameters
        ----------
        rows : a table, a Series, a dict, records or an array, with the training table's columns.
        n : the most answers a row, up to 1,000.
        target : a class or a `Target` for a classifier, and `(low, high)` for a regressor.
        constraints : those that hold for this call, beside the explainer's own.
        margin, random_state : in place of the explainer's own, for this call.
        include_normal : whether rows that meet the goal are answered too, first of all by themselves.

        Returns
        -------
        A `Result`, in which each row has a status, and answers or the reason why it has none.
        """
        self._check_fitted()
        margin = self.margin if margin is None else margin
        check_margin(margin)
        check_random_state(random_state)
        if random_state is not None:
            reseeded = copy(self)
            reseeded.seed_ = int(random_state)
            return reseeded.explain(rows, n, target, constraints, margin=margin, include_normal=include_normal)
        if not (isinstance(n, Integral) and 1 <= n <= MOST_ANSWERS):
            raise ValueError(f"n is a whole number from 1 to {MOST_ANSWERS}, not {n!r}")
        unchanged = constraints is None and self.constraints is self._as_fitted["constraints"]
        limits = self.limits_ if unchanged else Limits(self.table_, self.constraints, constraints)
        answered, done = partial(self._answered, rows, n, target, limits, margin, include_normal), Progress()
        try:
            with suppress(Overruled, ModelFailure):
                return answered(done, may_presume=True)
            done = Progress()
            return answered(done)
        except KeyboardInterrupt:  # Wherever it came, this pass only gathers what is done. A second one is raised.
            done.stop = INTERRUPTED
            return answered(done)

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
        """The work of `explain`, of which `done` keeps each finished part."""
        list(goals_for(self.scorer_, target, self.scorer_.sample_outputs[:1]))  # Raises for a bad target.
        read = self._read(rows)
        presumed = presumed_outputs(self.scorer_, read, target) if may_presume else None
        if presumed is not None:
            done.verdicts, done.presumed = (presumed, np.zeros(len(read), dtype=bool), {}), True
        elif not done.stop:
            done.verdicts = _verdicts(self.scorer_, read)
        outputs, misread, reasons = done.verdicts or _no_verdicts(self.scorer_, read, done.stop)
        (scores, rarity), (met, just_over) = np.full((2, len(read)), np.nan), np.zeros((2, len(read)), dtype=bool)
        aims: list[Aim] = []
        tasks, goal_of_row = [], np.zeros(len(read), dtype=int)
        for goal, positions in goals_for(self.scorer_, target, outputs):
            goal_of_row[positions] = len(aims)
            aims.append(aim := self._aim(goal, margin))
            query, own = Query(read, outputs, aim, limits, n, done.presumed), outputs[positions]
            met[positions] = aim.is_met(own)
            asked = positions[has_output(own) & (include_normal | ~met[positions])]
            tasks.append((query, asked[~misread[asked]]))
            if misread[asked].any():
                tasks.append((replace(query, aim=aim.wary()), asked[misread[asked]]))
        about_alarms = bool(aims) and aims[0].clears_alarms
        if about_alarms and not done.stop:
            reasons |= self.scorer_.doubts(read, np.flatnonzero(met))
        job = Job(self.propose_batch, self.rows_at_once, self.normal_, self.n_jobs, self.progress)
        answers, diagnoses = job.run(tasks, done)
        answers = replace(answers, reasons=reasons | answers.reasons)
        if done.presumed:  # A shortcut's score is never reported, even for a row that the model has yet to see.
            outputs = np.full(outputs.shape, np.nan)
            for position, output in done.confirmed.items():
                outputs[position] = output
        owners = [np.flatnonzero(has_output(outputs) & (goal_of_row == number)) for number in range(len(aims))]
        for aim, positions in zip(aims, owners, strict=True):
            own = outputs[positions]
            scores[positions], rarity[positions] = aim.goal.score(own), aim.rarity(own)
            just_over[positions] = aim.is_just_over(own)
        question = Question(
            self.scorer_.kind, self.scorer_.classes, [aim.goal for aim in aims], limits, names=self._everyday_names()
        )
        is_reached = has_output(outputs)
        if done.stop:  # The reports would take up the rows that the job has given up, and the user would wait again.
            is_reached[[position for position, reason in answers.reasons.items() if reason == done.stop]] = False
        flagged, passed = about_alarms & is_reached & ~met, about_alarms & met
        examination = Examination(read, flagged, passed, diagnoses, self._diagnoser, lambda: self.scorer_.used_features)
        judges = [
            ModelJudge(aim, read, outputs, own[is_reached[own]], self.seed_)
            for aim, own in zip(aims, owners, strict=True)
        ]
        alarms, blame = Alarms(just_over, rarity), Attribution(read, judges, self.normal_, self.laws_)
        findings = Findings(read, scores, met, answers, self.normal_, self.laws_, question, examination, alarms, blame)
        return Result(replace(findings, priorities=self._priorities), goal_of_row)

    def root_causes(self, rows: Any) -> pd.DataFrame:
        """How much each cell is to blame, in standard deviations: under 3 is ordinary.

        The cells that stand out come first in their row. A cell that only followed its cause scores low.
        """
        self._check_fitted()
        read = self.table_.read(rows)
        diagnoser, flagged, blames = self._diagnoser(), np.zeros(len(read), dtype=bool), np.zeros(read.values.shape)
        if self.usual_aims_:
            outputs, _, _ = _verdicts(self.scorer_, read)
            query = Query(read, outputs, self.usual_aims_[0], Limits(self.table_, self.constraints), 1)
            flagged = has_output(outputs) & ~query.aim.is_met(outputs)
            if flagged.any():
                blames[flagged] = examine(query.take(np.flatnonzero(flagged)), diagnoser).root_causes
        others = read.take(np.flatnonzero(~flagged))
        blames[~flagged] = diagnoser.with_root_causes(others, diagnoser.diagnose(others)).root_causes
        names = [read.labels[column.name] for column in self.table_.features]
        return pd.DataFrame(blames, read.index, names).reindex(columns=list(read.cells), fill_value=0.0)

    def learn(self) -> None:
        """The method's own share of `fit`; `table_`, `normal_` and `scorer_` are ready."""

    def propose(self, query: Query) -> Any:
        """A table of candidate answers, best first, for the one row of `query`. They are verified afterwards."""
        raise NotImplementedError(f"{type(self).__name__} has no `propose`")

    def propose_batch(self, query: Query, submit: Submit) -> None:
        """Answer all the rows of `query`, of which there are at most `rows_at_once(query)`.

        Pass candidates to `submit`, as often as you like. It verifies them, keeps those that pass, and returns the
        positions of the rows that still have no answer. What it has kept survives an exception or Ctrl-C.
        By default, this asks `propose` about each row.
        """
        for position in range(len(query)):
            proposal = self.propose(query.take(np.array([position])))
            if proposal is not None and len(proposal):
                submit(as_frame(proposal, self.table_.names).set_axis([position] * len(proposal)))

    def rows_at_once(self, query: Query) -> int:
        """The most rows of `query` that one call of `propose_batch` should get."""
        return 1

    def _everyday_names(self) -> Names:
        """What reports call the columns."""
        return Names()

    def _read(self, rows: Any) -> Rows:
        read = self.table_.read(rows)
        if len(read) > MOST_ROWS:
            raise ValueError(f"There are {len(read):,} rows; the limit is {MOST_ROWS:,} a call")
        return read

    def _saved_table(self) -> dict[str, Any]:
        """The training table as plain values, less the ids that no answer depends on."""
        idle = np.zeros(len(self.table_.features), dtype=bool)
        if not self.reads_ids:
            limits = Limits(self.table_, self.constraints, self._as_fitted["constraints"])
            idle = idle_ids(self.scorer_, self.normal_, self.laws_, limits)
        return ids.without_ids(self.scorer_, idle)

    def _aim(self, goal: Goal, margin: float | None) -> Aim:
        """The usual aim is kept from `fit`, with what it has worked out about the training rows."""
        aim = Aim(self.scorer_, goal, margin)
        return next((usual for usual in self.usual_aims_ if usual == aim), aim)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_as_fitted")

    def _check_fitted(self) -> None:
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {name} is not fitted yet. Call `fit(train)` first.")
        for setting in ("detector", "causal_model"):
            if getattr(self, setting) is not self._as_fitted[setting]:
                raise ValueError(f"The {setting} of this {name} has changed since it was fitted. Call `fit` again.")


def saved_table(explainer: Explainer) -> dict[str, Any]:
    """A fitted explainer's training table as plain values, less the ids that no answer depends on."""
    saved = explainer._saved_table()
    training.check_plain(saved)
    return saved


def saved_lessons(explainer: Explainer) -> dict[str, Any] | None:
    """What a fitted explainer was taught, as plain values."""
    return lessons.described(explainer._lessons, explainer.table_.feature_names) if explainer._lessons else None


def restore_lessons(explainer: Explainer, saved: dict[str, Any] | None) -> None:
    """Teach a fitted explainer what `saved_lessons` gave."""
    explainer._adopt(lessons.restored(saved, explainer.table_.feature_names) if saved else None)


def _no_verdicts(scorer: Scorer, rows: Rows, reason: str = "") -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """The `_verdicts` of rows that the model has not seen."""
    outputs = np.full((len(rows), *scorer.sample_outputs.shape[1:]), np.nan)
    return outputs, np.zeros(len(rows), dtype=bool), dict.fromkeys(range(len(rows)), reason) if reason else {}


def _verdicts(scorer: Scorer, rows: Rows) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """The model's outputs, the rows on which its score misleads, and the reasons of those that have no output."""
    outputs, misread, reasons = _no_verdicts(scorer, rows)
    try:
        scorer.check_unchanged()
        reasons = rows.troubles_but(scorer.unread_columns) if rows.unreadable else {}
        empty = np.flatnonzero(np.isnan(rows.values).all(axis=1))
        reasons = dict.fromkeys(empty.tolist(), "the row is empty") | reasons
        readable = np.delete(np.arange(len(rows)), list(reasons))
        outputs[readable], misread[readable] = scorer.judge(rows.take(readable) if reasons else rows)
        for position in readable[~has_output(outputs[readable])].tolist():
            reasons[position] = scorer.failure(rows.take(np.array([position])))
    except ModelFailure as failure:
        reasons = dict.fromkeys(np.flatnonzero(~has_output(outputs)).tolist(), str(failure)) | reasons
    return outputs, misread, reasons
