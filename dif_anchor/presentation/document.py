"""A few kinds of block, rendered alike as plain text and as notebook HTML. Users' text stays text."""

import io
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, TypeAlias

from dif_anchor.progress import working_on

WIDTH = 100


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Grid:
    """`align` has a letter per column: l for left, r for right.

    A cell is text. One that is an `Estimate`, a `ClusterCell` or an `ItemsCell` also tells a page what it holds.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block: TypeAlias = str | Heading | Grid | Bullets


@dataclass(frozen=True)
class Chapter:
    """Blocks under a title. A summary unpacks it, heading first; the report places the two itself."""

    title: str
    blocks: Sequence[Block]

    def __iter__(self) -> Iterator[Block]:
        return iter((Heading(self.title), *self.blocks))


class Summary(str):
    """Plain text that shows itself as HTML in a notebook."""

    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, blocks: Sequence[Block], notes: Sequence[str] = ()) -> "Summary":
        blocks = (*blocks, Heading("Notes"), Bullets(notes)) if notes else tuple(blocks)
        summary = cls("\n\n".join(map(_text, blocks)))
        summary.blocks = blocks
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, self.blocks))}</div>'


class Summarised(ABC):
    """What every kind of result can do."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """Everything that was dropped, merged, recoded or doubtful, as sentences."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    @working_on("Summarising")
    def summary(self, *, notes: bool = True) -> Summary:
        """The findings in plain words: text, which a notebook shows as HTML."""
        return Summary.of(self._blocks(), self.notes if notes else ())

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def number(value: float, digits: int = 2) -> str:
    """A number for a table; empty if it is missing."""
    return "" if math.isnan(value) else f"{value:z.{digits}f}" if abs(value) < 1e10 else f"{value:.1e}"


class Estimate(str):
    """A cell such as '0.52 (0.04)' or '0.52 [0.44, 0.60]'. It keeps its numbers, for a page to set in its own way."""

    value: float
    error: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    weak: bool = False


class ClusterCell(str):
    """A cell that names a cluster, such as 'cluster 2*' or '2 (3 of 4)'."""

    before: str
    number: int
    remark: str


class ItemsCell(str):
    """A cell that lists items."""

    names: tuple[str, ...]


def with_error(value: float, error: float) -> Estimate:
    cell = Estimate(number(value) + ("" if math.isnan(error) else f" ({number(error)})"))
    cell.value = value
    cell.error = error
    return cell


def with_interval(row: Mapping[Any, Any], quantity: str, width: int = 0, *, weak: bool = False) -> Estimate:
    """From a row of a table. The ends are padded to `width`, to line up in a column; a weak one gets a star."""
    value, lower, upper = (row[quantity + end] for end in ("", "_lower", "_upper"))
    interval = "" if math.isnan(lower) else f" [{number(lower):>{width}}, {number(upper):>{width}}]"
    cell = Estimate(number(value) + interval + ("*" if weak else ""))
    cell.value = value
    cell.interval = lower, upper
    cell.weak = weak
    return cell


def cluster_cell(cluster: int, before: str = "", remark: str = "") -> ClusterCell:
    cell = ClusterCell(f"{before}{cluster}{remark}")
    cell.before = before
    cell.number = cluster
    cell.remark = remark.strip()
    return cell


def items_cell(*names: str) -> ItemsCell:
    cell = ItemsCell(", ".join(names))
    cell.names = names
    return cell


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else number(p_value, 3)


def named(label: str, noun: str = "group") -> str:
    """A label for a sentence, in which "1 minus 0" would read as a sum."""
    return label if any(letter.isalpha() for letter in label) else f"{noun} {label}"


def printable(text: str) -> str:
    """Text without the control characters that would steer a terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def _text(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{printable(text)}\n{'-' * min(len(text), WIDTH)}"
        case Bullets(items):
            return "\n".join(_wrapped(item, "- ", "  ") for item in items)
        case Grid():
            return _text_grid(block)
        case _:
            return _wrapped(block, "", "")


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _text_grid(grid: Grid) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for title, side in zip(grid.header, grid.align, strict=True):
        table.add_column(Text(printable(title)), justify="left" if side == "l" else "right", overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    page = io.StringIO()
    Console(file=page, width=WIDTH, color_system=None, force_jupyter=False, legacy_windows=False).print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _html(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h4>{escape(text)}</h4>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Grid(header, rows, align):
            body = "".join(_html_row("td", row, align) for row in rows)
            return f"<table><thead>{_html_row('th', header, align)}</thead><tbody>{body}</tbody></table>"
        case _:
            return f"<p>{escape(block)}</p>"


def _html_row(tag: str, cells: Sequence[str], align: str) -> str:
    sides = ("left" if side == "l" else "right" for side in align)
    inner = (
        f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>' for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(inner)}</tr>"
