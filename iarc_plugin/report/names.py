"""What sentences, plots and pages call each column."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from iarc_plugin.report import words
from iarc_plugin.tables import Rows, Schema
from iarc_plugin.tables.frames import find

_TERM = re.compile(r"""`([^`]*)`|"[^"]*"|'[^']*'|\b([^\W\d]\w*)\b(?!\()""")  # a column, or a category to skip


@dataclass(frozen=True)
class Names:
    """The user's everyday names, by training column. Tables and code keep the columns' own."""

    given: Mapping[Hashable, str] = field(default_factory=dict)

    @classmethod
    def checked(cls, names: Any, table: Schema) -> Names:
        """The argument `names`, which may be None."""
        if not isinstance(names, Mapping | None):
            raise TypeError(f"names is a dict from columns to their everyday names, not a {type(names).__name__}")
        given = {find(column, table.names): name for column, name in (names or {}).items()}
        uses = Counter(str(given.get(column, column)) for column in table.names)
        for column, name in given.items():
            if not (isinstance(name, str) and name.strip()):
                raise ValueError(f"The name for column {column!r} must be text, not {name!r}")
            if uses[name] > 1:
                raise ValueError(f"Two columns would both be called {name!r}")
        return cls(given)

    def by_label(self, rows: Rows) -> dict[Hashable, str]:
        """The name of each training column, by its label in the `rows`."""
        return {label: words.label(self.given.get(column, label)) for column, label in rows.labels.items()}

    def of(self, column: Hashable) -> str:
        """The name of one training column."""
        return words.label(self.given.get(column, column))

    def in_message(self, text: str) -> str:
        """A reason or a note, in which columns stand in quotes."""
        quoted = {repr(column): repr(name) for column, name in self.given.items() if isinstance(column, str)}
        return re.sub("|".join(map(re.escape, quoted)), lambda match: quoted[match[0]], text) if quoted else text

    def in_formula(self, text: str) -> str:
        """A formula or an ordering, in which columns stand bare or in backticks."""
        names = {str(column): words.label(name) for column, name in self.given.items()}
        return _TERM.sub(lambda match: names.get(match[1] or match[2], match[0]), text)
