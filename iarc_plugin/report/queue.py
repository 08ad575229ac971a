"""The rows of a result as a list to work through: what each is called, why it is there, and what to change."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.gauges import OVERHANG
from iarc_plugin.report.naming import id_and_captions
from iarc_plugin.report.page import Section
from iarc_plugin.report.review import review_data, undecided
from iarc_plugin.report.sentences import main_changes, sentence
from iarc_plugin.report.steps import Step
from iarc_plugin.report.summary import has_own_priorities, headline, no_answer, severities, worst_first
from iarc_plugin.report.verdicts import BORDERLINE, FAULT
from iarc_plugin.report.worklist import VERDICTS, Field, Worklist
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR

MOST_ANSWERS = 250_000  # rows and answers together
MOST_SUSPECTS = 3
NORMAL, UNCHECKED, OFF_TARGET, ON_TARGET = "normal", "not checked", "off target", "on target"
OTHER_VERDICTS = {
    OFF_TARGET: "needs a change",
    UNCHECKED: "the model gave no score",
    NORMAL: "not flagged",
    ON_TARGET: "needs no change",
}
WEAK_ALARM, RARE_MIX, NO_CHANGE = "only a weak alarm", "a rare mix of ordinary values", "none was found"
NO_ONE_CELL = "cells that do not fit each other"
FAULTS = {"slip": "slipped decimal point", "unit": "wrong unit", "swap": "swapped values", "sentinel": "placeholder"}
FAULTS |= {
    "typo": "misspelling",
    "sign": "wrong sign",
    "year": "wrong year",
    "day and month": "day and month exchanged",
}
KINDS = {ACTION: "change", CONSEQUENCE: "follows", REPAIR: "restored"}
HEADINGS = {
    "verdict": "Verdict",
    "why": "Why",
    "change": "Suggested change",
    "note": "Note",
    "cause": "What stands out",
    "fault": "Kind of fault",
    "fix": "Kind of change",
    "obstacle": "Why no change was found",
}


def as_page(findings: Findings, title: str | None, sections: Iterable[Section]) -> str:
    """The HTML for the rows that need a look, followed by `sections`. The other rows are only counted."""
    needs_look = ~findings.already_normal
    needs_look[[*findings.examination.diagnoses, *(p for p, note in findings.reasons.items() if note)]] = True
    listed = np.flatnonzero(needs_look)
    if (size := len(listed) + needs_look[findings.answers.owner].sum()) > MOST_ANSWERS:
        raise ValueError(f"A page holds {MOST_ANSWERS:,} rows and answers together, not {size:,}. Use `to_json`.")
    question, model = findings.question, findings.laws.model
    return (
        _Queue(findings, listed)
        .worklist()
        .page(
            "queue.html",
            title=title or ("Anomaly report" if question.about_anomalies else "What would change the outcome"),
            question=question,
            headline=headline(findings),
            left_out=words.counted(rest, "row") if (rest := len(findings.rows) - len(listed)) else "",
            notes=findings.all_notes,
            laws=question.names.in_formula(str(model)) if model.graph or model.orderings else "",
            learned=bool(model.learned_edges or model.orderings),
            sections=list(sections),
        )
    )


class _Queue:
    """Reads each `listed` row once, for the texts of its line and for the cells that it shows when it is opened."""

    def __init__(self, findings: Findings, listed: np.ndarray) -> None:
        self.listed = listed  # For each item of the page, the position of its row.
        self.findings, self.narrator, rows = findings, findings.narrator, findings.rows
        self.diagnoses, labels = findings.examination.diagnoses, findings.trained_labels
        self.column_of = [labels.index(rows.labels[column.name]) for column in rows.table.features]
        self.lines: dict[str, list[str | None]] = {key: [None] * len(listed) for key in HEADINGS}
        self.opened: dict[int, list[Any]] = {}  # by item: the row's answers, and its other unusual cells
        self.phrases: dict[str, int] = {}  # What recurs in those is stored once, and referred to by number.
        self.drawn: set[int] = set()  # the features that need a gauge
        for item, position in enumerate(listed.tolist()):
            for key, text in self._read(item, position).items():
                self.lines[key][item] = text or None

    def worklist(self) -> Worklist:
        findings, listed, rows = self.findings, self.listed, self.findings.rows
        texts = {key: Field.of(HEADINGS[key], line) for key, line in self.lines.items()}
        index_name = ", ".join(words.label(name) for name in rows.index.names if name is not None)
        stories = findings.stories.of_row[listed]
        fields = {
            "name": Field.of(index_name or "Row", rows.index[listed].to_flat_index()),
            "verdict": texts.pop("verdict"),
            "severity": Field.of("Severity", severities(findings)[listed], words.severity),
            **texts,
            "score": Field.of(findings.question.score.capitalize(), findings.row_scores[listed], words.score),
            "story": Field.of("Story", pd.arrays.IntegerArray(stories, mask=stories < 0)),
            "decision": undecided(len(listed)),
        }
        if has_own_priorities(findings):
            fields["priority"] = Field.of("Priority", findings.priority[listed], words.severity)
        record = [Field.of(findings.names[label], rows.as_given(label)[listed]) for label in findings.trained_labels]
        name, captions = id_and_captions(rows, findings.normal, listed)
        details = {"opened": self.opened, "phrases": list(self.phrases), "gauges": self._gauges(), "overhang": OVERHANG}
        details |= {"stories": self._stories(), **review_data(findings, listed)}
        groups = ["decision", "cause", "fault", "fix", "obstacle", "note"]
        ranks = np.argsort(worst_first(findings))
        order, verdicts = np.argsort(ranks[listed]), VERDICTS | OTHER_VERDICTS
        place = findings.trained_labels.index
        id_place = None if name is None else place(name)
        return Worklist("row", order, fields, verdicts, groups, record, list(map(place, captions)), details, id_place)

    def _stories(self) -> list[list[str]]:
        """Each story's number, what it tells, and its shared change. That of a lone row would only repeat the row."""
        return [
            [
                str(number),
                story.why,
                f"What if: with {story.change}, {words.percent(story.mended)} would pass" if story.change else "",
            ]
            for number, story in enumerate(self.findings.stories.told)
            if story.alerts > 1
        ]

    def _read(self, item: int, position: int) -> dict[str, str]:
        """The texts of one row, by the keys of `HEADINGS`."""
        findings, about_anomalies = self.findings, self.findings.question.about_anomalies
        is_met, reason = findings.already_normal[position], findings.reasons.get(position, "")
        if is_met and position not in self.diagnoses:
            return {"verdict": NORMAL if about_anomalies else ON_TARGET, "note": reason}
        verdict, _, why = findings.verdict(position)
        line = {"verdict": verdict or (UNCHECKED if math.isnan(findings.row_scores[position]) else OFF_TARGET)}
        found = {answer: self.narrator.steps(answer) for answer in self.narrator.answers_of(position)}
        best, suspects = next(iter(found.values()), []), self._suspects(position)
        if found:
            line |= {"change": sentence(best), "fix": main_changes(best), "note": reason}
        elif is_met:
            line |= {"note": "the model accepts this row all the same"}
        else:
            line |= {"change": no_answer(findings, position), "fix": NO_CHANGE, "obstacle": reason}
        if suspects:
            line |= {"cause": self.narrator.gauges[suspects[0]].name}
        elif verdict:
            line |= {"cause": WEAK_ALARM if verdict == BORDERLINE else RARE_MIX}
        if verdict == FAULT:
            fault = findings.verdicts.main_fault(position)
            line |= {"fault": FAULTS.get(fault, fault) or NO_ONE_CELL}
        changed = {step.feature for step in best}
        unusual = [self._cell(self.narrator.unchanged(position, j), position) for j in suspects if j not in changed]
        self.opened[item] = [[self._answer(position, *answer, why) for answer in found.items()], unusual]
        return line | {"why": why}

    def _suspects(self, position: int) -> list[int]:
        """The cells that the row's `why` names, the most to blame first."""
        return self.findings.verdicts.named(position)[:MOST_SUSPECTS] if position in self.diagnoses else []

    def _answer(self, position: int, answer: int, steps: list[Step], why: str) -> list[Any]:
        # A reason that the row's own line gives already is not said again.
        cells = [self._cell(s._replace(because="") if s.because in why else s, position, answer) for s in steps]
        return [words.score(self.findings.answers.scores[answer]), cells]

    def _cell(self, step: Step, position: int, answer: int | None = None) -> list[Any]:
        """One cell, in the order in which changes.js unpacks it."""
        gauge, fault = self.narrator.gauges[step.feature], self.findings.verdicts.fault_name(position, step.feature)
        tag = FAULTS.get(fault, fault) or KINDS.get(step.kind, "")
        phrases = [self.phrases.setdefault(text, len(self.phrases)) for text in (step.name, tag, step.because)]
        cell = [self.column_of[step.feature], step.before, step.after, *phrases]
        if not gauge.measures:
            return cell
        self.drawn.add(step.feature)
        cell += map(_percent, self.narrator.places(step, position, answer))
        _, low, high = ("", math.nan, math.nan) if answer is None else self.narrator.fault(answer, step.feature)
        if low < high and (texts := (gauge.text(low), gauge.text(high)))[0] != texts[1]:
            cell += [" to ".join(texts), _percent(gauge.place(low)), _percent(gauge.place(high))]
        return cell

    def _gauges(self) -> dict[int, list[Any]]:
        """By column of the record: the ends of its normal range as text, then the places of its two bands."""
        return {
            self.column_of[gauge.feature]: [
                *gauge.ends,
                *(_percent(gauge.place(value)) for value in (gauge.low, gauge.high, *gauge.usual)),
            ]
            for gauge in (self.narrator.gauges[j] for j in sorted(self.drawn))
        }


def _percent(place: float | None) -> int | None:
    return None if place is None else round(100 * place)
