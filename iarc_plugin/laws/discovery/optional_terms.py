"""Terms of an identity that are zero or blank where they do not apply, such as a late fee or a discount in a total.

The search for identities skips rows with a blank, and takes the few rows that have a rare term for errors.
"""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from iarc_plugin.laws.discovery.equations import RARE_TERM, Equation
from iarc_plugin.laws.discovery.known import Known
from iarc_plugin.tables import Expression, Table
from iarc_plugin.tables.expressions import MOST_CHARACTERS

ROWS = 5_000
HEADROOM = 2  # times the error that the other rows stay under
LEAST_MENDED, MENDED_SHARE = 2, 0.7  # Of the rows that have the term, it must mend so many.
LEAST_GROUP = 4  # rows
BLANKS_MENDED = 0.95  # If fewer blanks fit as zeros, some of them are values that are merely unknown.
# An amount, a share or a percentage, either way.
FORMS = [form.replace("±", sign) for form in ("{} ± {}", "({}) * (1 ± {})", "({}) * (1 ± {} / 100)") for sign in "+-"]
BLANK_AS_ZERO = "where(abs({0}) > 0, {0}, 0)"
_NAME = re.compile(r"`[^`]*`|\b\w+\b(?!\()")


class OptionalTerms:
    """Flagged rows take part, since a detector mostly flags those that have a rare term."""

    def __init__(self, table: Table, known: Known) -> None:
        self.table, self.written = table, known.written
        self.rows = table.sample.values[:: 1 + len(table.sample) // ROWS]
        self.blank, shares = np.isnan(self.rows), np.mean(np.abs(self.rows) > 0, axis=0)
        self.has_term = {j: np.abs(self.rows[:, j]) > 0 for j in known.written if 0 < shares[j] <= RARE_TERM}

    def completed(self, equation: Equation) -> Equation | None:
        """The equation with each rare column whose rows break it, and with the blanks that stand for zero.

        None if a rare column or value fits in no known way. Without it, the formula would call those rows wrong.
        """
        rows, effect = self.rows, equation.effect
        gappy = [j for j in sorted(equation.causes) if self.blank[:, j].any()]
        if not np.isfinite(errors := self._errors(equation.text, effect, rows)).any():
            return equation
        usual = HEADROOM * np.nanquantile(errors, 1 - RARE_TERM, method="lower")
        exactly = usual + 1e-6 * np.abs(rows[:, effect])
        for j in gappy:
            equation, errors = self._with_blank_as_zero(equation, j, exactly) or (equation, errors)
        tolerance = exactly + self.table.grid.step[effect] / 2  # A share of an amount is rounded anew.
        for j, own in self.has_term.items():
            needed = max(LEAST_MENDED, MENDED_SHARE * own.sum())
            if j == effect or j in equation.causes or (errors[own] > exactly[own]).sum() < needed:
                continue
            term = BLANK_AS_ZERO.format(self.written[j]) if self.blank[:, j].mean() > 1 / 2 else self.written[j]
            texts = (form.format(equation.text, term) for form in FORMS)
            fitting = [text for text in texts if len(text) <= MOST_CHARACTERS]
            fitting = [
                text for text in fitting if (self._errors(text, effect, rows[own]) <= tolerance[own]).sum() >= needed
            ]
            if not fitting:
                return None
            equation = replace(equation, text=fitting[0], causes=equation.causes | {j}, length=equation.length + 1)
        return None if self._spares_a_group(equation, tolerance) else equation

    def _spares_a_group(self, equation: Equation, tolerance: np.ndarray) -> bool:
        """Whether the rows with some value in another column mostly break it, as those with a reduced tax rate do."""
        is_broken = self._errors(equation.text, equation.effect, self.rows) > tolerance
        for cells in np.delete(self.rows, [equation.effect, *equation.causes], axis=1).T if is_broken.any() else ():
            values, counts = np.unique(cells[is_broken], return_counts=True)
            if any(
                count > MENDED_SHARE * np.sum(cells == value) > 0
                for value, count in zip(values, counts, strict=True)
                if count >= LEAST_GROUP
            ):
                return True
        return False

    def _with_blank_as_zero(
        self, equation: Equation, cause: int, exactly: np.ndarray
    ) -> tuple[Equation, np.ndarray] | None:
        """The equation and its errors with the cause's blanks as zeros; None unless those rows keep it `exactly`."""
        name = self.written[cause]
        text = _NAME.sub(lambda word: BLANK_AS_ZERO.format(name) if word[0] == name else word[0], equation.text)
        if len(text) > MOST_CHARACTERS:
            return None
        errors = self._errors(text, equation.effect, self.rows)
        own = self.blank[:, cause] & ~np.isnan(errors)
        holds = (errors <= exactly)[own].sum() >= max(LEAST_MENDED, BLANKS_MENDED * own.sum())
        return (replace(equation, text=text), errors) if holds else None

    def _errors(self, text: str, effect: int, rows: np.ndarray) -> np.ndarray:
        return np.abs(rows[:, effect] - Expression(text).on(self.table)(rows))
