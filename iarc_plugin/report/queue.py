"""One page for a whole queue. Its overview is plain HTML; the rows are data, which the browser shows in parts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.query import KINDS
from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.gauges import OVERHANG
from iarc_plugin.report.page import Section, render
from iarc_plugin.report.sentences import main_changes, sentence
from iarc_plugin.report.steps import Step
from iarc_plugin.report.summary import no_answer, score_change, tally

MOST_ANSWERS = 250_000  # rows and answers together, about 60 MB
MOST_BARS, MOST_SUSPECTS, MOST_LETTERS, ROWS_WITHOUT_SCRIPT = 8, 3, 200, 100
NO_SUSPECT = "no single column"


def as_page(findings: Findings, title: str | None, sections: Iterable[Section]) -> str:
    """The HTML for all the rows, followed by `sections`."""
    if (size := len(findings.rows) + len(findings.answers.owner)) > MOST_ANSWERS:
        raise ValueError(f"A page holds {MOST_ANSWERS:,} rows and answers together, not {size:,}. Use `to_json`.")
    queue, question, model = _Queue(findings), findings.question, findings.laws.model
    data = {
        "rows": queue.rows,
        "texts": list(queue.texts),
        "context": [words.label(name) for name in queue.context],
        "gauges": queue.gauges(),
        "overhang": OVERHANG,
        "score": question.score,
    }
    return render(
        "queue.html",
        title=title or ("Anomaly report" if question.about_anomalies else "What would change the outcome"),
        question=question,
        total=len(findings.rows),
        tally=tally(findings),
        causes=_largest(queue.causes),
        fixes=_largest(queue.fixes),
        obstacles=_largest(queue.obstacles),
        caveats=_largest(queue.caveats),
        notes=findings.laws.notes,
        laws=str(model) if model.graph or model.orderings else "",
        learned=bool(model.learned_edges or model.orderings),
        first_rows=queue.rows[:ROWS_WITHOUT_SCRIPT],
        data=data,
        sections=list(sections),
    )


class _Queue:
    """The rows in the form that queue.js reads, and their positions by what they have in common."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.narrator = findings, findings.narrator
        self.texts: dict[str, int] = {}  # What recurs is stored once, and referred to by number.
        self.causes, self.fixes, self.obstacles, self.caveats = (defaultdict[str, list[int]](list) for _ in range(4))
        self._shown: set[int] = set()
        rows = findings.rows
        features = {rows.labels[column.name] for column in rows.table.features}
        self.context: list[Hashable] = [name for name in findings.trained_labels if name not in features]
        context = [_texts(rows.cells[name]) for name in self.context]
        suspects: dict[int, list[int]] = {}
        if findings.question.about_anomalies:
            flagged = np.flatnonzero(~findings.already_normal & ~np.isnan(findings.row_scores))
            suspects = dict(zip(flagged.tolist(), self.narrator.suspects(flagged, MOST_SUSPECTS), strict=True))
        self.rows = [
            self._row(position, name, [column[position] for column in context], suspects.get(position))
            for position, name in enumerate(_texts(rows.index.to_flat_index()))
        ]

    def gauges(self) -> dict[int, list[Any]]:
        """For each number that is drawn: the ends of its normal range as text, then the places of its two bands."""
        gauges = (self.narrator.gauges[j] for j in sorted(self._shown))
        return {g.feature: [*g.ends, *(_percent(g.place(x)) for x in (g.low, g.high, *g.usual))] for g in gauges}

    def _row(self, position: int, name: str, context: list[str], suspects: list[int] | None) -> list[Any]:
        findings, narrator = self.findings, self.narrator
        reason, cause = findings.answers.reasons.get(position, ""), ""
        found = {answer: narrator.steps(answer) for answer in narrator.answers_of(position)}
        best = next(iter(found.values()), [])
        if found:
            self.fixes[main_changes(best)].append(position)
        if reason:
            (self.caveats if found else self.obstacles)[reason].append(position)
        if suspects is not None:
            cause = narrator.gauges[suspects[0]].name if suspects else NO_SUSPECT
            self.causes[cause].append(position)
        answers = [
            [sentence(steps), score_change(findings, position, i), [self._cell(step, position, i) for step in steps]]
            for i, steps in found.items()
        ] or [[no_answer(findings, position), score_change(findings, position), []]]
        changed = [step.feature for step in best]
        unusual = [self._cell(narrator.unchanged(position, j), position) for j in suspects or () if j not in changed]
        status = 0 if found else 2 if findings.already_normal[position] else 1  # in the order of `tally`
        return [name, status, context, answers, self._text(reason if found else ""), self._text(cause), unusual]

    def _cell(self, step: Step, position: int, answer: int | None = None) -> list[Any]:
        cell = [self._text(step.name), step.before, step.after, self._text(KINDS[step.kind]), self._text(step.because)]
        if not self.narrator.gauges[step.feature].measures:
            return cell
        self._shown.add(step.feature)
        return [*cell, step.feature, *map(_percent, self.narrator.places(step, position, answer))]

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))


def _largest(groups: dict[str, list[int]]) -> list[tuple[str, list[int]]]:
    """The largest groups; the others together come last, with no name."""
    ranked = sorted(groups.items(), key=lambda group: (group[0] == NO_SUSPECT, -len(group[1])))
    if len(ranked) > MOST_BARS:
        ranked[MOST_BARS - 1 :] = [("", sorted(p for _, positions in ranked[MOST_BARS - 1 :] for p in positions))]
    return ranked


def _texts(cells: Any) -> list[str]:
    return [words.clipped(words.label(cell), MOST_LETTERS) for cell in pd.Series(cells, dtype=cells.dtype).array]


def _percent(place: float | None) -> int | None:
    return None if place is None else round(100 * place)
