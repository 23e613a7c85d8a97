"""What a page is made of besides the blocks of a summary, and the page as HTML that loads nothing from outside."""

import base64
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from dif_anchor.presentation.document import (
    Block,
    ClusterCell,
    Estimate,
    Grid,
    ItemsCell,
    number,
    printable,
)
from dif_anchor.presentation.figures.palette import cluster_style
from dif_anchor.report.charts import HeatMap, Intervals, Lines
from dif_anchor.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dif_anchor.report.svg import Drawing

_MOST_OPEN_ROWS = 12


@dataclass(frozen=True)
class Picture:
    """A figure from matplotlib. On a narrow screen it keeps its size, and scrolls."""

    draw: "Callable[[], Figure]"


@dataclass(frozen=True)
class Aside:
    """Quiet text: how to read a table, or why something is absent."""

    text: str


@dataclass(frozen=True)
class Fold:
    """Detail that scripts fold away. It is open while its cluster or group is chosen, and in print."""

    title: str
    parts: Sequence["Part"]
    cluster: int | None = None
    starts_open: bool = False
    group: str | None = None


@dataclass(frozen=True)
class References:
    entries: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Names and values."""

    entries: Mapping[str, str]


Chart: TypeAlias = Intervals | Lines | HeatMap | Picture


@dataclass(frozen=True)
class Beside:
    """Figures that share a row where there is room."""

    parts: Sequence[Chart]


Part: TypeAlias = Block | Chart | Beside | Aside | Fold | References | Facts


def folded_if_long(title: str, blocks: Sequence[Block]) -> list[Part]:
    """The first block stays in view."""
    rows = sum(len(block.rows) for block in blocks if isinstance(block, Grid))
    return [*blocks] if rows <= _MOST_OPEN_ROWS else [blocks[0], Fold(title, blocks[1:])]


@dataclass(frozen=True)
class Section:
    """`label` is its entry in the contents, and in lower case its address on the page."""

    label: str
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Opening:
    """The first screen: a finding, its number, what that number is, the grounds, and one figure."""

    finding: str = ""
    estimate: str = ""
    meaning: str = ""
    grounds: Sequence[Part] = ()
    figure: Chart | None = None
    withheld: bool = False
    """Whether the model failed a check, so that no number on the page can be relied on."""


@dataclass(frozen=True)
class Choices:
    """What a reader can highlight, each with the line that the page then shows."""

    clusters: Mapping[int, str] = field(default_factory=dict)
    noun: str = "cluster"
    items: Mapping[str, int] = field(default_factory=dict)
    """Each item's cluster; 0 for none."""
    groups: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The groups of each link in a chain, by its name."""


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    opening: Opening
    sections: Sequence[Section]
    choices: Choices = field(default_factory=Choices)


class Cell(NamedTuple):
    """`text`, then a cluster's badge, then `rest`, which is set more quietly. Or else a list of items."""

    numeric: bool
    text: str = ""
    badge: int | None = None
    rest: str = ""
    items: Sequence[tuple[str, int]] = ()


class Row(NamedTuple):
    cluster: int | None
    group: str | None
    cells: list[Cell]


def rows_of(grid: Grid, clusters: Mapping[str, int]) -> list[Row]:
    """`clusters` has each item's cluster. A row is about the cluster that it names, or else that of its first item."""
    # Badges stand on the left, and so must a word such as "none" among them.
    with_badges = {at for given in grid.rows for at, text in enumerate(given) if isinstance(text, ClusterCell)}
    numeric = [side == "r" and at not in with_badges for at, side in enumerate(grid.align)]
    rows = []
    for given in grid.rows:
        cells = [_cell(text, is_numeric, clusters) for text, is_numeric in zip(given, numeric, strict=True)]
        by_title = dict(zip(grid.header, given, strict=True))
        about = [cell.badge for cell in cells if cell.badge]
        about += [cell.items[0][1] for cell in cells if len(cell.items) == 1]
        cluster = about[0] if about else clusters.get(by_title.get("Item", ""))
        rows.append(Row(cluster, by_title.get("Group") or by_title.get("Link"), cells))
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
    choices = page.choices
    places = {group: str(place) for place, group in enumerate(choices.groups, 1)}
    places = {name: " ".join(places.get(group, "") for group in ends) for name, ends in choices.links.items()} | places

    def about(cluster: int | None, group: str | None = None) -> Markup:
        """The attributes by which the reader's choice finds an element. They hold numbers, and never a name."""
        of_cluster = f' data-cluster="{cluster:d}"' if cluster is not None and choices.clusters else ""
        return Markup(of_cluster + (f' data-group="{places[group]}"' if group in places else ""))

    return _template().render(
        page=page,
        version=__version__,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        kind=lambda part: type(part).__name__,
        rows_of=lambda grid: rows_of(grid, choices.items),
        next_figure=lambda: next(figures),
        about=about,
        drawn=_drawn,
        placings=_placings,
        known=math.isfinite,
        cluster_style=cluster_style,
    )


@cache
def _template() -> Template:
    # The optimizer takes longer than all that it could save on one page.
    settings: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "optimized": False}
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=_without_controls, **settings)
    return environment.from_string(_asset("page.html"))


def _drawn(picture: Picture, serial: int) -> "Drawing":
    # Loading matplotlib takes as long as all the rest, and most pages do without it.
    from dif_anchor.report.svg import inline

    return inline(picture.draw, f"figure {serial}")


def _placings(chart: Lines) -> dict[str, Any]:
    """By cluster: the anchor's name, and the style that moves each group's lines to their place under it."""
    placings = {}
    for cluster, own in chart.rescalings.items():
        moves = (f"--g{at}:{own.transform(group, chart.plots[0].x)}" for at, group in enumerate(own.shifts))
        placings[str(cluster or "")] = {"name": own.name, "style": ";".join(moves)}
    return placings


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _without_controls(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
