"""The first rows of a result, for a terminal or a notebook."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.report.page import render
from iarc_plugin.report.sentences import sentence

if TYPE_CHECKING:
    from iarc_plugin.result import Result

MOST_ROWS, MOST_ANSWERS, MOST_NOTES, MOST_LETTERS, WIDTH = 10, 3, 5, 600, 100


class Line(NamedTuple):
    text: str
    score: str = ""


def as_text(result: Result) -> str:
    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            text, WIDTH, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
        )

    parts = [wrapped(headline(result))]
    for name, lines in _first_rows(result):
        parts.append(f"row {name}" + f" ({result.question.score} {lines[0].score})" * bool(lines[0].score))
        parts += [wrapped(line.text, "  ") for line in lines]
    return "\n".join([*parts, *map(wrapped, _footer(result))])


def as_html(result: Result) -> str:
    content = {"headline": headline(result), "rows": _first_rows(result), "footer": _footer(result)}
    return render("notebook.html", score=result.question.score, **content)


def tally(result: Result) -> dict[str, int]:
    """How many rows are answered, are not, and need no answer."""
    found, met = len(np.unique(result.positions)), int(result.already_normal.sum())
    return {"with an answer": found, "with no answer": len(result.rows) - found - met, result.question.met: met}


def headline(result: Result) -> str:
    counts = ", ".join(f"{count:,} {what}" for what, count in tally(result).items() if count)
    rows = words.counted(len(result.rows), "row")
    return f"{rows}{': ' * bool(counts)}{counts}. The aim is to {result.question.aim}."


def no_answer(result: Result, position: int) -> str:
    """What to say of a row that has no answer."""
    if result.already_normal[position]:
        return result.question.met
    reason = result.answers.reasons.get(position, "no answer")
    return reason if reason.startswith("no answer") else f"no answer: {reason}"


def score_change(result: Result, position: int, answer: int | None = None) -> str:
    before = float(result.row_scores[position])
    if answer is None:
        return "" if math.isnan(before) else words.number(before)
    return f" {words.ARROW} ".join(words.pair(before, float(result.answers.scores[answer])))


def _first_rows(result: Result) -> list[tuple[str, list[Line]]]:
    """The first rows that needed an answer; those that did not only fill what room is left."""
    positions = np.sort(np.argsort(result.already_normal, kind="stable")[:MOST_ROWS]).tolist()
    return [(words.clipped(words.label(result.rows.index[p]), 60), _lines(result, p)) for p in positions]


def _lines(result: Result, position: int) -> list[Line]:
    answers = result.narrator.answers_of(position)
    lines = [
        Line("or " * (rank > 0) + sentence(result.narrator.steps(answer)), score_change(result, position, answer))
        for rank, answer in enumerate(answers[:MOST_ANSWERS])
    ]
    if len(answers) > MOST_ANSWERS:
        lines.append(Line(f"and {words.counted(len(answers) - MOST_ANSWERS, 'more answer')}"))
    if not answers:
        lines.append(Line(no_answer(result, position), score_change(result, position)))
    elif caveat := result.answers.reasons.get(position):
        lines.append(Line(f"note: {caveat}"))
    return [line._replace(text=words.clipped(line.text, MOST_LETTERS)) for line in lines]


def _footer(result: Result) -> list[str]:
    notes, rest = result.laws.notes, len(result.rows) - MOST_ROWS
    lines = [f"... and {words.counted(rest, 'more row')}: see .status, .sentences or .to_html(path)"] * (rest > 0)
    lines += [f"Note: {words.clipped(note, MOST_LETTERS)}" for note in notes[:MOST_NOTES]]
    if len(notes) > MOST_NOTES:
        lines.append(f"... and {words.counted(len(notes) - MOST_NOTES, 'more note')}: see .laws.notes")
    return lines
