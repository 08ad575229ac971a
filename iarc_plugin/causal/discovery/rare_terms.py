"""Terms of an identity that are zero in nearly all rows, such as a late fee in a total.

The search for identities takes the few rows with such a term for errors, so it cannot find them.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from iarc_plugin.causal.discovery.equations import Equation
from iarc_plugin.causal.discovery.known import Known
from iarc_plugin.causal.formulas import WILD_SHARE
from iarc_plugin.tables import Expression, Table
from iarc_plugin.tables.expressions import MOST_CHARACTERS

MOST_NONZERO = 0.1  # of the rows; the search itself finds a commoner term
LEAST_MENDED, MENDED_SHARE = 2, 0.7  # Of the rows that have the term, it must mend so many.


def with_rare_terms(equation: Equation, table: Table, known: Known) -> Equation:
    """The equation, plus or minus each rare column that accounts for its errors in the rows that have one.

    Flagged rows take part, since a detector mostly flags those that have a rare term.
    """
    rows, effect = table.sample.values, equation.effect
    errors = rows[:, effect] - Expression(equation.text).on(table)(rows)
    tolerance = np.nanquantile(np.abs(errors), 1 - WILD_SHARE, method="lower") + table.grid.step[effect] / 2
    shares = np.mean(np.abs(rows) > 0, axis=0)
    rare = [j for j in known.written if 0 < shares[j] <= MOST_NONZERO and j != effect and j not in equation.causes]
    for j, (sign, operator) in product(rare, [(1, "+"), (-1, "-")]):
        has_term, left = np.abs(rows[:, j]) > 2 * tolerance, errors - sign * rows[:, j]
        mended = np.count_nonzero(has_term & (np.abs(left) <= tolerance + 1e-9 * np.abs(rows[:, j])))
        text, causes = f"{equation.text} {operator} {known.written[j]}", equation.causes | {j}
        is_term = mended >= max(LEAST_MENDED, MENDED_SHARE * has_term.sum())
        if is_term and len(text) <= MOST_CHARACTERS and known.allows_formula(effect, causes):
            equation, errors = replace(equation, text=text, causes=causes), left
    return equation
