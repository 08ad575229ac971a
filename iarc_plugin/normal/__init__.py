"""The model of normal rows: the density of any subset of a row's cells, and the distribution of the others.

`columns` sorts the features. Numbers follow a `mixture`, corrected by their `marginals`, and labels a tree of
`categories`; `density` joins the two. `model` adds the true values that ignore their row, and the laws as `factors`.
"""

from iarc_plugin.normal.columns import Columns
from iarc_plugin.normal.factors import LawFactors
from iarc_plugin.normal.model import NormalModel

__all__ = ["Columns", "LawFactors", "NormalModel"]
