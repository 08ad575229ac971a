"""Self-contained HTML pages, all with one look."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any

from iarc_plugin.files import replacing
from iarc_plugin.report.charts import HEIGHT, WIDTH, Chart

if TYPE_CHECKING:
    from jinja2 import Environment


@dataclass(frozen=True, eq=False)
class Section:
    """A part of a page: a sentence, a list, and charts over one span of time. No text in it is read as markup."""

    title: str
    text: str = ""
    lines: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    ticks: Sequence[str] = ()  # the moments to write under the charts
    legend: Mapping[str, str] = field(default_factory=dict)  # what each style in the charts stands for


def write_page(path: str | PathLike[str], title: str, sections: Iterable[Section]) -> None:
    """Write one HTML file that needs no network."""
    write(path, render("page.html", title=title, sections=list(sections)))


def render(template: str, **content: Any) -> str:
    """Fill in a template. Every text in `content` is escaped."""
    return _environment().get_template(template).render(content)


def write(path: str | PathLike[str], text: str) -> None:
    """Write text as UTF-8, with the same line ends on every system."""
    with replacing(path) as file:
        file.write(text.encode("utf-8", errors="replace"))


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("iarc_plugin.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["view_box"] = f"0 0 {WIDTH} {HEIGHT}"
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
