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
LEAST_SEGMENT = 20  # A label that so many training rows have, and no normal ones, is no mere name.


class Implausibility:
    """What each of some rows pays for being unlikely. Most normal rows pay nothing."""

    def __init__(self, model: NormalModel) -> None:
        self._model = model
        self._floor = np.nanquantile(self._log_density(model.laws.normal.values[:CALIBRATING_ROWS]), UNLIKELY_SHARE)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        # The last bits of a density depend on its batch.
        return COST_OF_A_NAT * np.fmax(self._floor - self._log_density(values), 0).round(4)

    def _log_density(self, values: np.ndarray) -> np.ndarray:
        """On the mixture's own scales, as in the table's units every row of large amounts would be unlikely."""
        rows, density = self._model.columns.readable(values), self._model.density
        return density.log_density(rows) - np.nansum(density.log_slopes(rows), axis=1)


def still_unusual(answers: Answers, rows: Rows, diagnoser: Diagnoser) -> dict[int, str]:
    """A caveat for each of the `rows` whose best answer the diagnosis would flag, or has no normal rows to judge by."""
    best, normal = answers.take(answers.rank == 0), diagnoser.model.laws.normal
    diagnosis = diagnoser.diagnose(rows.changed_to(best.values, best.owner))
    is_flagged = diagnoser.flags(diagnosis)
    misfits = diagnosis.stands_out & is_flagged[:, None]
    is_unseen = diagnoser.model.density.is_unseen(diagnoser.model.columns.readable(best.values))
    for k, j in np.argwhere(is_unseen & (best.values == rows.values[best.owner])):
        misfits[k, j] |= np.count_nonzero(normal.table.sample.values[:, j] == best.values[k, j]) >= LEAST_SEGMENT
    caveats = {}
    for k in np.flatnonzero(is_flagged | misfits.any(axis=1)):
        names = " and ".join(repr(rows.table.features[j].name) for j in np.flatnonzero(misfits[k]))
        caveats[int(best.owner[k])] = "the model accepts the answer, but it is unlike the normal rows" + (
            f" in its {names}" * bool(names)
        )
    return caveats
