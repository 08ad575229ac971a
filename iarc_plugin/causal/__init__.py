"""The laws that normal rows obey: stated or learned, fitted, and used to find what broke."""

from iarc_plugin.causal.fitting import check_model, fit_laws
from iarc_plugin.causal.laws import Law, Laws
from iarc_plugin.causal.model import CausalModel
from iarc_plugin.causal.root_causes import blame

__all__ = ["CausalModel", "Law", "Laws", "blame", "check_model", "fit_laws"]
