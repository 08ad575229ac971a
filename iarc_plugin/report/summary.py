"""The first rows of a result, for a terminal or a notebook."""

from __future__ import annotations

import math
import textwrap
from typing import NamedTuple

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.page import render
from iarc_plugin.report.sentences import sentence

MOST_ROWS, MOST_ANSWERS, MOST_NOTES, MOST_LETTERS, WIDTH = 10, 3, 5, 600, 100


class Line(NamedTuple):
    """One answer or remark, with the change of score that goes with it."""

    text: str
    score: str = ""


def as_text(findings: Findings) -> str:
    """The summary for a terminal."""

    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            text, WIDTH, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
        )

    parts = [wrapped(headline(findings))]
    for name, lines in _first_rows(findings):
        parts.append(f"row {name}" + f" ({findings.question.score} {lines[0].score})" * bool(lines[0].score))
        parts += [wrapped(line.text, "  ") for line in lines]
    return "\n".join([*parts, *map(wrapped, _footer(findings))])


def as_html(findings: Findings) -> str:
    """The summary for a notebook."""
    content = {"headline": headline(findings), "rows": _first_rows(findings), "footer": _footer(findings)}
    return render("notebook.html", score=findings.question.score, **content)


def tally(findings: Findings) -> dict[str, int]:
    """How many rows are answered, are not, and need no answer."""
    found, met = len(np.unique(findings.answers.owner)), int(findings.already_normal.sum())
    return {"with an answer": found, "with no answer": len(findings.rows) - found - met, findings.question.met: met}


def headline(findings: Findings) -> str:
    """How many rows have each status, and what the aim was."""
    counts = ", ".join(f"{count:,} {what}" for what, count in tally(findings).items() if count)
    rows = words.counted(len(findings.rows), "row")
    return f"{rows}{': ' * bool(counts)}{counts}. The aim is to {findings.question.aim}."


def no_answer(findings: Findings, position: int) -> str:
    """What to say of a row that has no answer."""
    if findings.already_normal[position]:
        return findings.question.met
    reason = findings.answers.reasons.get(position, "no answer")
    return reason if reason.startswith("no answer") else f"no answer: {reason}"


def score_change(findings: Findings, position: int, answer: int | None = None) -> str:
    """A row's score, and after an arrow its answer's."""
    before = float(findings.row_scores[position])
    if answer is None:
        return "" if math.isnan(before) else words.number(before)
    return f" {words.ARROW} ".join(words.pair(before, float(findings.answers.scores[answer])))


def _first_rows(findings: Findings) -> list[tuple[str, list[Line]]]:
    """The first rows that needed an answer; those that did not only fill what room is left."""
    positions = np.sort(np.argsort(findings.already_normal, kind="stable")[:MOST_ROWS]).tolist()
    return [(words.clipped(words.label(findings.rows.index[p]), 60), _lines(findings, p)) for p in positions]


def _lines(findings: Findings, position: int) -> list[Line]:
    answers = findings.narrator.answers_of(position)
    lines = [
        Line("or " * (rank > 0) + sentence(findings.narrator.steps(answer)), score_change(findings, position, answer))
        for rank, answer in enumerate(answers[:MOST_ANSWERS])
    ]
    if len(answers) > MOST_ANSWERS:
        lines.append(Line(f"and {words.counted(len(answers) - MOST_ANSWERS, 'more answer')}"))
    if not answers:
        lines.append(Line(no_answer(findings, position), score_change(findings, position)))
    if (answers or findings.already_normal[position]) and (caveat := findings.reasons.get(position)):
        lines.append(Line(f"note: {caveat}"))
    if (verdict := findings.verdict(position)).verdict:
        lines.append(Line(f"why ({verdict.verdict}): {verdict.why}"))
    return [line._replace(text=words.clipped(line.text, MOST_LETTERS)) for line in lines]


def _footer(findings: Findings) -> list[str]:
    notes, rest = findings.laws.notes, len(findings.rows) - MOST_ROWS
    lines = [f"... and {words.counted(rest, 'more row')}: see .status, .sentences or .to_html(path)"] * (rest > 0)
    lines += [f"Note: {words.clipped(note, MOST_LETTERS)}" for note in notes[:MOST_NOTES]]
    if len(notes) > MOST_NOTES:
        lines.append(f"... and {words.counted(len(notes) - MOST_NOTES, 'more note')}: see .laws.notes")
    return lines
