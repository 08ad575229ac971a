"""What normal rows look like, which cells of a row are at fault, and what they should have been.

`faults`, `spreading` and `reversals` propose accounts of a row, and `inquiry` weighs them by the `model`.
`restoring` turns the best into a row, and `blame` ranks the cells. `Examiner` puts these together.
"""

from iarc_plugin.normality.check import FaultCheck
from iarc_plugin.normality.diagnosis import Diagnosis, Examiner
from iarc_plugin.normality.faults import FAULT_NAMES, Fault
from iarc_plugin.normality.fitting import fit_examiner

__all__ = ["FAULT_NAMES", "Diagnosis", "Examiner", "Fault", "FaultCheck", "fit_examiner"]
