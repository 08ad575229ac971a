"""A list to work through, of rows or of incidents, in the form that the page's script reads."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.report.page import render

ITEMS_WITHOUT_SCRIPT = 100
VERDICTS = {
    "fault": "some values look wrong",
    "rare": "unusual, but nothing looks wrong",
    "borderline": "only just flagged",
}


class Field(NamedTuple):
    """One text for each item. A text that recurs is stored once, so the page is small and a search is quick."""

    name: str
    texts: list[str]  # in the order in which they sort
    codes: list[int]  # for each item, the position of its text, or -1 if it has none

    @classmethod
    def of(cls, name: str, cells: Any, spell: Callable[[Any], str] | None = None) -> Field:
        """From any array. Unless `spell` says how to write a cell, it is written in full."""
        cells = pd.Series(cells, dtype=getattr(cells, "dtype", object), copy=False)
        try:
            codes, values = cells.factorize(sort=True)
        except (TypeError, NotImplementedError):  # Such cells, as lists are, can only be compared as text.
            codes, values = cells.astype(object).map(_in_full, na_action="ignore").factorize(sort=True)
        if spell is None and isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
            numbers = values.to_numpy(cells.dtype)
            # As a Python float, 0.1 in float32 would be written 0.10000000149.
            texts = [str(n).removesuffix(".0") for n in (numbers if cells.dtype.itemsize < 8 else numbers.tolist())]
        else:
            texts = list(map(spell or _in_full, values))
        return cls(name, texts, codes.tolist())

    def text(self, item: int) -> str:
        return self.texts[code] if (code := self.codes[item]) >= 0 else ""


@dataclass(frozen=True, eq=False)
class Worklist:
    """The items of a page. The script searches, sorts, groups and downloads any of their fields."""

    noun: str  # what an item is called
    order: np.ndarray  # the items' positions, worst first
    fields: dict[str, Field]  # by their keys in the page's address: name, verdict, severity, why, and any others
    verdicts: Mapping[str, str]  # what each verdict means, the gravest first
    groups: Sequence[str]  # the keys of the fields by which the summary counts the items
    record: Sequence[Field] = ()  # the user's own columns
    captions: Sequence[int] = ()  # which of those stand under an item's name
    details: Mapping[str, Any] = field(default_factory=dict)  # what the template's own scripts read
    id: int | None = None  # which of the user's columns stands for an item's name

    def heading(self, key: str) -> str:
        """What stands above a column of the list."""
        return (self.record[self.id] if key == "name" and self.id is not None else self.fields[key]).name

    def page(self, template: str, **content: Any) -> str:
        """Fill in a template that extends worklist.html."""
        data = {
            "noun": self.noun,
            "order": self.order.tolist(),
            "fields": [{"key": key, **field._asdict()} for key, field in self.fields.items()],
            "record": [field._asdict() for field in self.record],
            "captions": list(self.captions),
            "id": self.id,
            "verdicts": list(self.verdicts.items()),
            "groups": [key for key in self.groups if self.fields[key].texts],
            **self.details,
        }
        # The browser keeps each page's decisions under this name.
        data["page"] = hashlib.sha256(json.dumps([content["title"], data]).encode()).hexdigest()[:24]
        first = self.order[:ITEMS_WITHOUT_SCRIPT].tolist()
        first_items = [{key: field.text(item) for key, field in self.fields.items()} for item in first]
        return render(template, worklist=self, data=data, first_items=first_items, **content)


def _in_full(cell: Any) -> str:
    return str(cell) if isinstance(cell, str) else words.label(cell)
