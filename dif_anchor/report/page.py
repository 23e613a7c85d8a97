"""What a page is made of besides the blocks of a summary, and the page as HTML that loads nothing from outside."""

import base64
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import count
from typing import NamedTuple, TypeAlias

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from dif_anchor.presentation.document import (
    Block,
    ClusterCell,
    Estimate,
    Grid,
    ItemsCell,
    number,
    printable,
)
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


def rows_of(grid: Grid, clusters: Mapping[str, int]) -> list[Row]:
    """`clusters` has each item's cluster. A row is about the cluster that it names, or else that of its first item."""
    rows = []
    for given in grid.rows:
        cells = [_cell(text, side == "r", clusters) for text, side in zip(given, grid.align, strict=True)]
        about = [cell.badge for cell in cells if cell.badge]
        about += [cell.items[0][1] for cell in cells if len(cell.items) == 1]
        rows.append(Row(about[0] if about else None, cells))
    return rows


def _cell(given: str, numeric: bool, clusters: Mapping[str, int]) -> Cell:
    match given:
        case ItemsCell():
            return Cell(False, items=[(name, clusters.get(name, 0)) for name in given.names])
        case ClusterCell():
            return Cell(False, badge=given.number, rest=given.remark)
        case Estimate():
            return Cell(True, number(given.value), rest=_uncertainty(given))
        case _:
            return Cell(numeric, given)


def _uncertainty(estimate: Estimate) -> str:
    star = "*" if estimate.weak else ""
    lower, upper = estimate.interval
    if not math.isnan(lower):
        return f"[{number(lower)}, {number(upper)}]{star}"
    return star if math.isnan(estimate.error) else f"({number(estimate.error)}){star}"


def render(page: Page) -> str:
    figures = count(1)
    script = _asset("page.js")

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
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
