"""The laws that normal rows obey: stated or learned, and fitted."""

from iarc_plugin.laws.fitting import check_model, fit_laws
from iarc_plugin.laws.laws import Law, Laws, breach_in
from iarc_plugin.laws.model import CausalModel

__all__ = ["CausalModel", "Law", "Laws", "breach_in", "check_model", "fit_laws"]
