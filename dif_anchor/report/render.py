"""A page as HTML that loads nothing from outside."""

import base64
import hashlib
from importlib.resources import files
from itertools import count

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from dif_anchor.presentation.document import printable
from dif_anchor.presentation.figures.style import cluster_style
from dif_anchor.report.cells import rows_of
from dif_anchor.report.parts import Page, Picture
from dif_anchor.report.svg import Drawing, inline
from dif_anchor.version import __version__


def render(page: Page) -> str:
    figures, script = count(1), _asset("page.js")

    def drawn(picture: Picture) -> tuple[int, Drawing]:
        number = next(figures)
        return number, inline(picture.draw, f"figure {number}")

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_without_controls
    )
    return environment.from_string(_asset("page.html")).render(
        page=page,
        version=__version__,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        kind=lambda part: type(part).__name__,
        rows_of=lambda grid: rows_of(grid, page.items),
        drawn=drawn,
        cluster_style=cluster_style,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _without_controls(value: object) -> object:
    return printable(value) if type(value) is str else value
