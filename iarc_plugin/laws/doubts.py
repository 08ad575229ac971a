"""Notes on what the data say against a stated model."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from iarc_plugin.laws.formulas import FormulaLaw
from iarc_plugin.laws.laws import Law, signs_of
from iarc_plugin.laws.model import CausalModel
from iarc_plugin.laws.regression import complete, straight_fit
from iarc_plugin.tables import Normal, Table

NOTICEABLE, WIDE = 0.1, 0.3  # an error and a tolerance, in the effect's standard deviations
LOPSIDED = 0.25  # Noise errs both ways, so a formula is biased if this share more of the rows err one way.
STANDARD_ERRORS = 2  # by which a correlation must have the wrong sign


def doubts(model: CausalModel, laws: dict[Hashable, Law], normal: Normal) -> Iterator[str]:
    """A sentence for each formula that hardly fits, each sign that is contradicted, and each law that is missing."""
    for name in model.graph:
        law, signs = laws.get(name), signs_of(model, name, normal.table)
        if isinstance(law, FormulaLaw):
            yield from _of_formula(law, normal)
        elif signs:
            rows = complete(normal.values, [normal.table.position(name), *signs])
            if law is None:
                yield f"{name!r} has no law: only {len(rows)} normal rows have it together with all its causes."
            elif len(rows):
                yield from _of_signs(law.effect, signs, rows, normal.table)


def _of_formula(law: FormulaLaw, normal: Normal) -> Iterator[str]:
    name = normal.table.features[law.effect].name
    effect, expected = normal.values[:, law.effect], law.expect(normal.values)
    above, below = effect > expected + NOTICEABLE * law.scale, effect < expected - NOTICEABLE * law.scale
    is_biased = abs(above.mean() - below.mean()) > LOPSIDED and law.tolerance > WIDE * law.scale
    if law.tolerance > law.scale or is_biased:
        yield f"The formula of {name!r} hardly fits: normal rows are off by up to {law.tolerance:.3g}."
    if broken := np.count_nonzero(law.breach(effect, expected)):
        yield f"{broken:,} of the normal rows break the formula of {name!r} grossly; they do not widen its tolerance."


def _of_signs(effect: int, signs: dict[int, int], rows: np.ndarray, table: Table) -> Iterator[str]:
    """The declared signs that the data go clearly against, with the other causes held fixed."""
    for cause in (j for j, sign in signs.items() if sign):
        others = {j: 0 for j in signs if j != cause}
        x, y = (
            straight_fit(rows, j, others, table.categorical).errors if others else rows[:, j] - rows[:, j].mean()
            for j in (cause, effect)
        )
        correlation = x @ y / (np.sqrt((x @ x) * (y @ y)) or 1.0)
        if correlation * signs[cause] < -STANDARD_ERRORS / np.sqrt(len(rows)):
            yield (
                f"The data contradict the sign of {table.features[cause].name!r} -> {table.features[effect].name!r}: "
                f"declared {signs[cause]:+d}, but r = {correlation:+.2f}. The mechanism keeps the declared sign."
            )
