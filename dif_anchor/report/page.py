"""What a page is made of besides the blocks of a summary, and the page as HTML that loads nothing from outside."""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import count
from typing import NamedTuple, TypeAlias

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from dif_anchor.presentation.document import Block, Grid, printable
from dif_anchor.presentation.figures.style import cluster_style
from dif_anchor.report.svg import Drawing, inline
from dif_anchor.version import __version__


@dataclass(frozen=True)
class Picture:
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Aside:
    """Quiet text: how to read a table, or why something is absent."""

    text: str


@dataclass(frozen=True)
class Fold:
    """Detail that scripts fold away. It opens when its cluster is chosen, and is open in print and without scripts."""

    title: str
    parts: Sequence["Part"]
    cluster: int | None = None
    starts_open: bool = False


@dataclass(frozen=True)
class References:
    entries: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Names and values."""

    entries: Mapping[str, str]


Part: TypeAlias = Block | Picture | Aside | Fold | References | Facts


@dataclass(frozen=True)
class Section:
    """`label` is its entry in the contents, and in lower case its address on the page."""

    label: str
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    answers: Mapping[str, str]
    """Each opening question, and its answer."""
    opening: Sequence[Part]
    sections: Sequence[Section]
    clusters: Mapping[int, str] = field(default_factory=dict)
    """The clusters that a reader can choose, each with a line on its items and its estimate."""
    items: Mapping[str, int] = field(default_factory=dict)
    """Each item's cluster; 0 for none."""
    cautions: Sequence[str] = ()


_CLUSTER_NAMES = {"Cluster": r"()(\d+)(\*?)", "Anchor": r"(cluster )(\d+)(\*?)", "Mostly in cluster": r"()(\d+)( .*)"}
_ITEM_COLUMNS = ("Item", "Items", "Other item", "Anchor")


class Cell(NamedTuple):
    """`text`, then a cluster's badge, then `rest`, which is set more quietly. Or else a list of items."""

    numeric: bool
    text: str = ""
    badge: int | None = None
    rest: str = ""
    items: Sequence[tuple[str, int]] = ()


class Row(NamedTuple):
    cluster: int | None
    cells: list[Cell]


def rows_of(grid: Grid, items: Mapping[str, int]) -> list[Row]:
    rows = []
    for texts in grid.rows:
        cells = [_cell(*column, items) for column in zip(grid.header, texts, grid.align, strict=True)]
        badges = [cell.badge for cell in cells if cell.badge]
        own = [
            cell.items[0][1] for title, cell in zip(grid.header, cells, strict=True) if title == "Item" and cell.items
        ]
        rows.append(Row(next(iter(badges + own), None), cells))
    return rows


def _cell(title: str, text: str, side: str, items: Mapping[str, int]) -> Cell:
    if title in _ITEM_COLUMNS and side == "l":
        names = [text] if text in items else text.split(", ")
        if all(name in items for name in names):
            return Cell(False, items=[(name, items[name]) for name in names])
    if title in _CLUSTER_NAMES and (found := re.fullmatch(_CLUSTER_NAMES[title], text)):
        return Cell(False, badge=int(found[2]), rest=found[3].strip())
    if side == "r" and title != "Cluster":
        value, *rest = re.split(r" (?=[\[(])", text, maxsplit=1)
        return Cell(True, value, rest="".join(rest).replace("[ ", "["))
    return Cell(False, text)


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
