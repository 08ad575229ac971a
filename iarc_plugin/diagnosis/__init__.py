"""Whether something in a row was recorded wrongly, how sure that is, and what the row should have been.

A `search` collects `accounts` of each row, from the error models and from `spreading` and `reversals`. The `posterior`
sums them, under `rates` that are fitted to the table. `restoring` turns the best into a row, and `root_causes` ranks
the cells. `Diagnoser` puts these together, and `fitting` makes one from training rows that have errors of their own.
`lessons` holds what reviewers have decided.
"""

from iarc_plugin.diagnosis.accounts import FOLLOWED, SOUND
from iarc_plugin.diagnosis.diagnoser import ALARM_GAIN, Diagnoser
from iarc_plugin.diagnosis.fitting import fit_diagnoser
from iarc_plugin.diagnosis.outcome import FAULT_ODDS, Diagnosis

__all__ = ["ALARM_GAIN", "FAULT_ODDS", "FOLLOWED", "SOUND", "Diagnoser", "Diagnosis", "fit_diagnoser"]
