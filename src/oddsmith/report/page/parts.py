"""What a report is made of, and how it becomes a page. The template escapes all text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from oddsmith import __version__
from oddsmith.tabulate import Grid, printable

_QUOTED_RIGHT_TO_LEFT = re.compile(r"(?<!\w)'(?=[^']*[\u0590-\u08ff])([^']*)'")


class Headline(NamedTuple):
    figure: str
    meaning: str


class Picture(NamedTuple):
    """Users' text stays out of the picture, so that the browser sets it, in any script."""

    title: str
    source: str  # a data URI
    caption: str = ""
    legend: Sequence[tuple[str, str]] = ()  # each label and its colour


class Bar(NamedTuple):
    label: str
    figure: str
    start: float  # Both are shares of the width.
    length: float


class Bars(NamedTuple):
    title: str
    bars: Sequence[Bar]
    caption: str = ""


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str] = ()
    headlines: Sequence[Headline] = ()
    charts: Sequence[Picture | Bars] = ()
    tables: Sequence[Grid] = ()
    notes: Sequence[str] = ()


def _set_apart(text: str) -> str:
    """A browser would pull the punctuation and the number after a Hebrew or Arabic name into that name."""
    return _QUOTED_RIGHT_TO_LEFT.sub("'\u2068\\1\u2069'", printable(text))


def render(title: str, subtitle: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("oddsmith.report.page", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: _set_apart(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("template.html")
    return page.render(title=title, subtitle=subtitle, warnings=warnings, sections=sections, version=__version__)
