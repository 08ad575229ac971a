"""Terms of an identity that are zero or blank in nearly all rows, such as a late fee or a discount in a total.

The search for identities takes the few rows with such a term for errors, so it cannot find them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from iarc_plugin.causal.discovery.equations import Equation
from iarc_plugin.causal.discovery.known import Known
from iarc_plugin.causal.formulas import seldom_blank
from iarc_plugin.tables import Expression, Table
from iarc_plugin.tables.expressions import MOST_CHARACTERS

MOST_NONZERO = 0.1  # of the rows; the search itself finds a commoner term
ROWS = 5_000
HEADROOM = 2  # times the error that the other rows stay under
LEAST_MENDED, MENDED_SHARE = 2, 0.7  # Of the rows that have the term, it must mend so many.
# An amount, a share or a percentage, either way.
FORMS = [form.replace("±", sign) for form in ("{} ± {}", "({}) * (1 ± {})", "({}) * (1 ± {} / 100)") for sign in "+-"]
BLANK_AS_ZERO = "where(abs({0}) > 0, {0}, 0)"


class RareTerms:
    """Flagged rows take part, since a detector mostly flags those that have a rare term."""

    def __init__(self, table: Table, known: Known) -> None:
        self.table, self.written = table, known.written
        self.rows = table.sample.values[:: 1 + len(table.sample) // ROWS]
        shares = np.mean(np.abs(self.rows) > 0, axis=0)
        self.has_term = {j: np.abs(self.rows[:, j]) > 0 for j in known.written if 0 < shares[j] <= MOST_NONZERO}

    def completed(self, equation: Equation) -> Equation | None:
        """The equation with each rare column whose rows break it.

        None if such a column fits in no known way. Without it, the formula would call those rows wrong.
        """
        if not self.has_term:
            return equation
        rows, effect = self.rows, equation.effect
        errors = self._errors(equation.text, effect, rows)
        usual = HEADROOM * np.quantile(np.nan_to_num(errors), 1 - MOST_NONZERO, method="lower")
        exactly = usual + 1e-6 * np.abs(rows[:, effect])
        tolerance = exactly + self.table.grid.step[effect] / 2  # A share of an amount is rounded anew.
        for j, own in self.has_term.items():
            needed = max(LEAST_MENDED, MENDED_SHARE * own.sum())
            if j == effect or j in equation.causes or (errors[own] > exactly[own]).sum() < needed:
                continue
            term = self.written[j] if seldom_blank([j], self.table) else BLANK_AS_ZERO.format(self.written[j])
            texts = (form.format(equation.text, term) for form in FORMS)
            fitting = [text for text in texts if len(text) <= MOST_CHARACTERS]
            fitting = [
                text for text in fitting if (self._errors(text, effect, rows[own]) <= tolerance[own]).sum() >= needed
            ]
            if not fitting:
                return None
            equation = replace(equation, text=fitting[0], causes=equation.causes | {j}, length=equation.length + 1)
        return equation

    def _errors(self, text: str, effect: int, rows: np.ndarray) -> np.ndarray:
        return np.abs(rows[:, effect] - Expression(text).on(self.table)(rows))
