"""The nearest answer on a tree model, with proof.

For one row, `choices` lists where in the `domain` each cell may go, and `leaves` what each tree can then reach.
`formulation` joins them, the `aims` and the `linear` laws in an integer `program`, and `method` solves that and says
what it has proven.
"""

from iarc_plugin.exact.method import Exact

__all__ = ["Exact"]
