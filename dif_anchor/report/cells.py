"""Reading a summary's table for the page: which cluster each row is about, and what kind of thing each cell holds."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dif_anchor.presentation.document import Grid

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
