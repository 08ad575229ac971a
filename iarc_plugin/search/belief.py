"""Whether an answer is believable as a whole.

A search for the least change finds the corners that no law rules out, such as a month of many sales and little revenue.
The density of the normal rows does rule them out.
"""

from __future__ import annotations

import numpy as np

from iarc_plugin.diagnosis import Diagnoser
from iarc_plugin.normal import NormalModel
from iarc_plugin.normal.model import CALIBRATING_ROWS
from iarc_plugin.search.query import Answers
from iarc_plugin.tables import Rows

UNLIKELY_SHARE = 0.05  # An answer pays for being less likely than all but this share of the normal rows,
COST_OF_A_NAT = 2.0  # in standard deviations of change.
UNBELIEVABLE_SHARE = 0.005  # Beyond this share, it comes with a caveat.


class Implausibility:
    """What rows pay for being unlikely. Most normal rows pay nothing, and hardly any more than `most`."""

    def __init__(self, model: NormalModel) -> None:
        self._model = model
        normal = model.laws.normal.values
        usual = self._log_density(normal[:: -(-len(normal) // CALIBRATING_ROWS)])
        self._floor, lowest = np.nanquantile(usual, [UNLIKELY_SHARE, UNBELIEVABLE_SHARE])
        self.most = COST_OF_A_NAT * (self._floor - lowest)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        # The last bits of a density depend on its batch.
        return COST_OF_A_NAT * np.fmax(self._floor - self._log_density(values), 0).round(4)

    def _log_density(self, values: np.ndarray) -> np.ndarray:
        """On the mixture's own scales, as in the table's units every row of large amounts would be unlikely."""
        rows, density = self._model.columns.readable(values), self._model.density
        return density.log_density(rows) - np.nansum(density.log_slopes(rows), axis=1)


def still_unusual(answers: Answers, rows: Rows, diagnoser: Diagnoser, implausibility: Implausibility) -> dict[int, str]:
    """A caveat for each row whose best answer the diagnosis would flag, or is less likely than nearly any other."""
    best, model = answers.take(answers.rank == 0), diagnoser.model
    if not len(best.owner):
        return {}
    is_flagged = diagnoser.flags(diagnoser.diagnose(rows.changed_to(best.values, best.owner)))
    best = best.take(is_flagged | (implausibility(best.values) > implausibility.most))
    if not len(best.owner):
        return {}
    misfits = model.surprises(model.columns.readable(best.values)).round(4).argmax(axis=1)
    caveat = "the model accepts the answer, but it is hard to believe: its {!r} does not fit the rest"
    return {int(p): caveat.format(rows.table.features[j].name) for p, j in zip(best.owner, misfits, strict=True)}
