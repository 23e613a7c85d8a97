"""What a page is made of, besides the blocks of a summary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from matplotlib.figure import Figure

from dif_anchor.presentation.document import Block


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
