"""What an explainer returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np
import pandas as pd

from iarc_plugin.laws.laws import Laws
from iarc_plugin.report import export, page, queue, summary
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.sentences import sentence
from iarc_plugin.report.sharing import shareable
from iarc_plugin.report.status import status_table
from iarc_plugin.report.stories.telling import Story
from iarc_plugin.results import groups
from iarc_plugin.results.applying import applied
from iarc_plugin.results.recheck import Host, Recheck
from iarc_plugin.search.query import KINDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Result", "findings_of", "hosted"]


class Result:
    """The answers for some rows: as tables, as sentences, and as a plot, a page or JSON.

    `explain` makes it. Printed, it lists the first rows with their answers. It keeps its own copy of the rows, and
    its pickle holds no other row.

    >>> from iarc_plugin import IARC, Detector
    >>> train = pd.DataFrame({"speed": [40, 50, 60, 60, 70]})
    >>> explainer = IARC(Detector(lambda rows: rows["speed"], threshold=60)).fit(train)
    >>> explainer.explain(train).status["status"].tolist()[-2:]
    ['already_normal', 'found']
    """

    def __init__(self, findings: Findings, goal_of_row: np.ndarray | None = None) -> None:
        self._findings = findings
        self._recheck = Recheck(np.zeros(len(findings.rows), dtype=int) if goal_of_row is None else goal_of_row)

    @cached_property
    def counterfactuals(self) -> pd.DataFrame:
        """One line an answer, with the input's columns and dtypes. The index is (row, rank), and rank 0 is the best."""
        return self._findings.answer_rows.frame(self._index)

    @cached_property
    def scores(self) -> pd.Series:
        """For each answer: the anomaly score, the probability of the target class, or the prediction."""
        return pd.Series(self._findings.answers.scores, self._index, name="score", copy=True)

    @cached_property
    def costs(self) -> pd.Series:
        """What each answer asks of its row, indexed like `counterfactuals`.

        A number costs its move in standard deviations, or 2.5 times the share of training rows that it passes if that
        is more. Another category, or filling a gap, costs 1. The constraints' `costs` multiply these.
        """
        return pd.Series(self._findings.costs, self._index, name="cost", copy=True)

    def by(self, column: Any) -> pd.DataFrame:
        """Who pays more: one line for each group of the rows that need an answer.

        `rows` counts them, `answered` is the share that have an answer, and `cost` is the mean cost of their cheapest.
        Each has a 95% bootstrap interval, as from `cost_low` to `cost_high`.

        Parameters
        ----------
        column : a column of the explained rows, which the model need not read; a Series that is labelled like them;
            or one label a row. Numbers with more than ten values are grouped by their quartiles.
        """
        return groups.by_group(self._findings, column)

    def plot_by(self, column: Any) -> Figure:
        """Draw what `by` returns, and return the matplotlib figure."""
        from iarc_plugin.report import disparities

        table = self.by(column)
        label = "group" if table.index.name is None else table.index.name
        return disparities.plot(table, self._findings.names.get(label, str(label)))

    @cached_property
    def positions(self) -> np.ndarray:
        """For each line of `counterfactuals`, the position of its input row, which helps where labels repeat."""
        return self._findings.answers.owner.copy()

    @cached_property
    def status(self) -> pd.DataFrame:
        """One line an input row, with its `status`, a `reason`, its own `score` and its `position`.

        The status is "found", "already_normal" or "not_found". The reason says why a row has no answer; beside an
        answer, it is a caveat. `error_probability` is that the row holds a recording error. The `verdict` on a flagged
        row is "fault" (that is 0.9 or more), "rare" (something stands out, and may well be true) or "borderline" (it is
        only just flagged). `severity` ranks the rows, `why` is a sentence, and `story` is the row's line of `stories`.
        `priority` is higher where a row is more worth a person's time; until `teach` is called, it is the severity.
        """
        findings = self._findings
        columns: dict[str, Any] = {
            "score": findings.row_scores,
            "error_probability": findings.error_probabilities,
            "position": np.arange(len(findings.rows)),
        }
        verdict, why = np.full((2, len(findings.rows)), "", dtype=object)
        for position in np.flatnonzero(~np.isnan(summary.severities(findings)) | ~findings.already_normal).tolist():
            verdict[position], _, why[position] = findings.verdict(position)
        verdict, why = (pd.Series(texts).astype(str).array for texts in (verdict, why))
        columns |= {"verdict": verdict, "severity": findings.alarms.rarity.copy(), "why": why}
        columns["priority"] = findings.priority.copy()
        story = pd.arrays.IntegerArray(findings.stories.of_row.copy(), mask=findings.stories.of_row < 0)
        return status_table(findings.rows.index, findings.status, findings.reasons, **columns, story=story)

    @cached_property
    def blame(self) -> pd.DataFrame:
        """Each cell's share in the model's verdict: one line an input row, by the training columns.

        Positive is towards the alarm or the refusal. A row adds up to how much further from its goal it is than
        accepted training rows are, in the units of the score, the log odds or the prediction. With no model, it holds
        the root causes of the flagged rows.
        """
        findings = self._findings
        blame = pd.DataFrame(findings.blame, findings.rows.index, findings.trained_labels, copy=True)
        if findings.attribution.troubles:
            raise ValueError(f"The blame needs the model as it was explained. {findings.attribution.troubles[0]}")
        return blame[[findings.rows.labels[name] for name in findings.rows.table.names]]

    @cached_property
    def stories(self) -> pd.DataFrame:
        """The rows that miss their goal as a few stories, the largest first. `status.story` points here.

        `rule` is text for `DataFrame.query`, and is empty for rows that share only their blame. `alerts` counts the
        story's rows, and `precision` is the share of flagged rows among the training rows that match the rule. `why`
        tells the story. `change` is one change for all its rows, after which the model accepts the share `mended`.
        It is a what-if: `apply` writes each row's own values.
        """
        stories = pd.DataFrame(self._findings.stories.told, columns=Story._fields).rename_axis("story")
        return stories.astype(get_type_hints(Story))

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One line a changed cell, causes before their effects.

        `row`, `position` and `rank` name the answer, and `feature`, `before` and `after` the change. Its `kind` is
        "action" (made on purpose), "consequence" (it follows from a changed cause) or "repair" (the value broke its
        law or was impossible), and `because` gives the reason in words. `error_probability` is that the cell
        was recorded wrongly. For a cell at fault, `fault` names the error, such as "slip" or "typo". The true value of
        a restored number lies from `low` to `high` nine times in ten.
        """
        findings = self._findings
        rows, answers, narrator = findings.rows, findings.answers, findings.narrator
        answer, feature = np.nonzero(answers.kinds[:, narrator.causal_order])
        feature, position = narrator.causal_order[feature], answers.owner[answer]
        before, after, names = np.empty((3, len(answer)), dtype=object)
        for j in np.unique(feature):
            here, name = np.flatnonzero(feature == j), rows.table.features[j].name
            before[here] = pd.Series(rows.as_given(rows.labels[name])[position[here]]).astype(object).to_numpy()
            after[here] = pd.Series(findings.answer_rows.column(name)[answer[here]]).astype(object).to_numpy()
            names[here] = pd.Series([rows.labels[name]], dtype=object).to_numpy()  # A label may be a tuple.
        cells = list(zip(answer.tolist(), feature.tolist(), strict=True))
        faults = pd.DataFrame([narrator.fault(*cell) for cell in cells], columns=["fault", "low", "high"])
        columns: dict[str, Any] = {
            "row": rows.index.to_flat_index()[position],
            "position": position,
            "rank": answers.rank[answer],
            "feature": names,
            "before": pd.Series(before, dtype=object),
            "after": pd.Series(after, dtype=object),
            "kind": KINDS[answers.kinds[answer, feature]],
            "because": [narrator.because(*cell)[0] for cell in cells],
            **faults.astype({"fault": str, "low": float, "high": float}),
        }
        columns["error_probability"] = np.array([narrator.error_probability(*cell) for cell in cells], dtype=float)
        if not (rows.table.categorical.any() or rows.table.dates.any() or rows.unreadable):
            columns |= {side: pd.to_numeric(columns[side]).astype(float) for side in ("before", "after")}
        return pd.DataFrame(columns)

    @cached_property
    def sentences(self) -> pd.Series:
        """Each answer in plain words, indexed like `counterfactuals`."""
        texts = [sentence(self._findings.narrator.steps(answer)) for answer in range(len(self._index))]
        return pd.Series(texts, self._index, dtype=str, name="sentence")

    @property
    def notes(self) -> list[str]:
        """Sentences about whole columns: one that is protected or not checked, a pile of zeros, or a dead feed."""
        return list(self._findings.notes)

    @property
    def laws(self) -> Laws:
        """The laws that the answers keep. `laws.notes` lists doubts about them, such as a contradicted sign."""
        return self._findings.laws

    def apply(self, table: Any, decisions: Any = None) -> Any:
        """A mended copy of the table that was explained, of the same kind. All other cells stay bit for bit.

        Parameters
        ----------
        table : the rows that were explained, in the same order. The first cell that differs is named in an error.
        decisions : left out, the faults are corrected, with what follows from them, and nothing else. Otherwise only
            the accepted rows change, and one that is no fault gets its best answer. Pass "accept", "real" or "dismiss"
            in a dict by position or in a list with one a row, or the path of the file that the page saves.

        >>> from iarc_plugin import IARC
        >>> train = pd.DataFrame({"width": range(1, 41), "height": [2, 3, 5, 7] * 10}).eval("area = width * height")
        >>> rows = pd.DataFrame({"width": [18, 4], "height": [3, 7], "area": [540, 28]})
        >>> IARC().fit(train).explain(rows).apply(rows)["area"].tolist()
        [54, 28]
        """
        return applied(self._findings, table, decisions)

    def recheck(self, detector: Any) -> pd.Series:
        """Which answers another model accepts, such as the detector after it was trained again.

        The model is of the same kind as the one that was explained, and takes the same input. Its own `predict` judges
        each answer, for the goal that `explain` was given; a margin is no part of that. An answer on which the model
        fails is not accepted. Returns booleans, indexed like `counterfactuals`.

        >>> from iarc_plugin import IARC, Detector
        >>> train = pd.DataFrame({"speed": [40, 50, 60, 60, 70]})
        >>> result = IARC(Detector(lambda rows: rows["speed"], threshold=60)).fit(train).explain({"speed": 70})
        >>> result.recheck(Detector(lambda rows: rows["speed"], threshold=35)).tolist()
        [False]
        """
        return pd.Series(self._recheck.accepted(self._findings, detector), self._index, name="accepted")

    def plot(self, row: Hashable = None, *, position: int | None = None, rank: int = 0) -> Figure:
        """Draw one answer against the normal ranges and on the causal graph, and return the matplotlib figure.

        Parameters
        ----------
        row : the input row's label. A result of one row needs neither this nor `position`.
        position : the input row's position, for labels that repeat.
        rank : which of the row's answers to draw; 0 is the best.
        """
        from iarc_plugin.report import plots

        position = self._position(row, position)
        answers = self._findings.narrator.answers_of(position)
        if rank not in range(max(len(answers), 1)):
            raise ValueError(f"There is no rank {rank!r}: ranks count from 0, and the row's answers are {len(answers)}")
        return plots.plot(self._findings, position, answers[rank] if answers else None)

    def plot_blame(self, row: Hashable = None, *, position: int | None = None) -> Figure:
        """Draw the blame as bars, and return the matplotlib figure.

        With a `row` or a `position`, as for `plot`, the bars are that row's cells. With neither, they are the columns
        that the whole queue is blamed on, parted by story.
        """
        from iarc_plugin.report import bars

        if row is None and position is None and len(self.blame) != 1:
            return bars.of_queue(self._findings)
        return bars.of_row(self._findings, self._position(row, position))

    def to_html(self, path: str | PathLike[str], series: Iterable[Any] = (), title: str | None = None) -> None:
        """Write one page, which needs no network. It holds the rows that need a look, and only counts the others.

        Parameters
        ----------
        path : the file to write.
        series : time-series results to add at the end.
        title : the page's heading.
        """
        sections = [section for result in series for section in result.sections()]
        page.write(path, queue.as_page(self._findings, title, sections))

    def to_json(self) -> str:
        """Every row and answer as strict JSON, with numbers exact and gaps as null."""
        return export.as_json(self._findings)

    def __getstate__(self) -> dict[str, Any]:
        return {"_findings": shareable(self._findings), "_recheck": self._recheck.shareable(self._findings)}

    def __repr__(self) -> str:
        return summary.as_text(self._findings)

    def _repr_html_(self) -> str:
        return summary.as_html(self._findings)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        answers = self._findings.answers
        codes, labels = self._findings.rows.index.to_flat_index().factorize()
        ranks = answers.rank
        levels = [labels, np.arange(ranks.max(initial=0) + 1)]
        return pd.MultiIndex(levels, [codes[answers.owner], ranks], names=["row", "rank"], verify_integrity=False)

    def _position(self, row: Hashable, position: int | None) -> int:
        index = self._findings.rows.index
        positions = np.arange(len(index))
        if row is not None:
            try:
                positions = np.atleast_1d(positions[index.get_loc(row)])
            except (KeyError, TypeError, pd.errors.InvalidIndexError):
                raise KeyError(f"No row has the label {row!r}; the first labels are {index[:5].tolist()}") from None
        if position is None and len(positions) == 1:
            return int(positions[0])
        if position is None or position not in positions:
            which = "rows" if row is None else f"rows labelled {row!r}"
            choices = np.array2string(positions, separator=", ", threshold=10)
            raise ValueError(
                f"Pick one of the {len(positions):,} {which} by its label, or with position= one of {choices}"
            )
        return int(position)


def hosted(result: Result, host: Host) -> Result:
    """Tell a result how an adapter reaches the user's model, and return it."""
    result._recheck = replace(result._recheck, host=host)
    return result


def findings_of(result: Result) -> Findings:
    """The arrays behind a result, for the adapters and for `compare`."""
    return result._findings
