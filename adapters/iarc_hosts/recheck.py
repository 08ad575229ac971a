"""How `Result.recheck` reaches a model whose input a host shapes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from iarc_hosts.models import WithInput, on_arrays
from iarc_plugin.models import Model, wrap
from iarc_plugin.results.recheck import Host
from iarc_plugin.tables import Rows


@dataclass(frozen=True)
class TableInput(Host):
    """The model gets the table as it is."""

    def model(self, model: Any) -> Model:
        return wrap(on_arrays(model))


@dataclass(frozen=True)
class ShapedInput(Host):
    """The model gets what `make_input` makes of the rows. With `is_plain`, that is an array of the table's columns."""

    make_input: Callable[[Rows], Any]
    is_plain: bool = False

    def model(self, model: Any) -> Model:
        wrapped = wrap(on_arrays(model))
        # An estimator finds its own inputs in a table of plain columns, and is searched faster that way.
        finds_its_own = self.is_plain and type(wrapped).batch is not Model.batch
        return wrapped if finds_its_own else WithInput(wrapped, self.make_input)

    def shareable(self, rows: Rows) -> Host:
        """A host's transform may hold the training table, or be a lambda. So a pickle gets only what it made."""
        return replace(self, make_input=partial(_lines_of, self.make_input(rows)))


def _lines_of(inputs: Any, rows: Rows) -> Any:
    return getattr(inputs, "iloc", inputs)[rows.index.to_numpy()]
