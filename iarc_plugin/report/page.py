"""Self-contained HTML pages, all with one look."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Section:
    """A titled part of a page. The title, the text and the table's cells are shown as text, never read as markup."""

    title: str
    text: str = ""
    figure: Figure | None = None
    table: pd.DataFrame | None = None


def write_page(path: str | PathLike[str], title: str, sections: Iterable[Section]) -> None:
    """Write one HTML file that needs no network."""
    write(path, render("page.html", title=title, sections=list(sections)))


def render(template: str, **content: Any) -> str:
    """Fill in a template. Every text in `content` is escaped."""
    return _environment().get_template(template).render(content)


def write(path: str | PathLike[str], text: str) -> None:
    """Write text as UTF-8, with the same line ends on every system."""
    Path(path).write_bytes(text.encode("utf-8", errors="replace"))


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("iarc_plugin.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(image=_image, table=_table, count="{:,}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=144, bbox_inches="tight")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _table(table: pd.DataFrame) -> str:
    counts_rows = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    return table.to_html(index=not counts_rows, escape=True, border=0, na_rep="", float_format="{:.4g}".format)
