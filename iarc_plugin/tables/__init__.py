"""Between the user's tables and the arrays that the search works on."""

from iarc_plugin.tables.columns import Column, Unreadable
from iarc_plugin.tables.constraints import Constraints
from iarc_plugin.tables.expressions import Expression
from iarc_plugin.tables.frames import as_frame
from iarc_plugin.tables.grid import Grid
from iarc_plugin.tables.limits import Limits
from iarc_plugin.tables.normal import Normal
from iarc_plugin.tables.rows import Rows
from iarc_plugin.tables.schema import Schema
from iarc_plugin.tables.table import Table

__all__ = [
    "Column",
    "Constraints",
    "Expression",
    "Grid",
    "Limits",
    "Normal",
    "Rows",
    "Schema",
    "Table",
    "Unreadable",
    "as_frame",
]
