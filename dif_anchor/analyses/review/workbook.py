"""The review as a workbook for item writers: plain headings, the flagged rows first, and room for decisions."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dif_anchor.analyses.review import summary
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import named
from dif_anchor.presentation.export import write_cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TINTS = {"large": "#f4b8a4", "moderate": "#fad7b5", "small": "#fdf0c9"}
_TEXT_WIDTH = 110
_LINE_POINTS = 15
_DPI = 130
_ROWS_PER_INCH = 72 / _LINE_POINTS


@dataclass(frozen=True)
class Column:
    source: str
    title: str
    meaning: str
    number_format: str = ""
    """Empty for text."""
    width: int = 11


def _columns(record: ReviewRecord) -> list[Column]:
    reference, unit = named(record.data.groups[0]), summary.unit(record)
    focal = summary.placed(record)
    percent = "The share of the item's points that the group earned. A higher group earns more even on a fair item."
    return [
        Column("item", "Item", ""),
        Column("domain", "Domain", ""),
        Column("group", "Group", f"The group that is compared with {reference}."),
        Column("review", "Review?", "Yes if the item is flagged."),
        Column("grade", "Grade", "How much the difference matters. Negligible also stands for one that is not clear."),
        Column("favoured", "Favours", "Who scores higher at the same trait level; 'neither' if that depends on it."),
        Column("finding", "Finding", "What the item does for persons at the same trait level.", width=42),
        Column("logit_dif", f"Shift ({unit})", f"Above 0, scores are lower {focal}; below 0, higher.", "0.00"),
        Column("logit_dif_lower", "Shift, at least", "The lower end of the shift's 95% interval.", "0.00"),
        Column("logit_dif_upper", "Shift, at most", "The upper end.", "0.00"),
        Column("chance_outside", "Chance of standing out", "That the item is not one of the largest set.", "0%"),
        Column("signed_effect", "Points gained", f"What a person {focal} gains or loses on average.", "+0.00;-0.00"),
        Column("percent_reference", f"Percent earned in {reference}", percent, "0", 13),
        Column("percent_focal", f"Percent earned {focal}", "The same.", "0", 13),
        Column("mh_delta", "ETS delta", f"A second opinion (Mantel-Haenszel). Below 0, lower {focal}.", "0.00"),
        Column("ets_class", "ETS class", "Its class: A is negligible, B moderate and C large.", width=7),
    ]


def write_workbook(
    record: ReviewRecord, table: pd.DataFrame, figures: "Sequence[Callable[[], Figure]]", path: Path
) -> None:
    from xlsxwriter import Workbook

    shown = table.assign(
        review=table["flagged"].map({True: "yes", False: "no"}),
        favoured=table["favours"].where(table["flagged"], ""),
        finding=[summary.finding(record, row) for row in table.to_dict("records")],
    )
    columns = [column for column in _columns(record) if shown[column.source].notna().any()]
    columns.append(Column("decision", "Decision and comments", "For you to fill in.", width=36))
    misfit = [block for block in misfit_blocks(record.checks) if isinstance(block, str)]
    opening = misfit or [summary.verdict(record, table)]
    packed = io.BytesIO()
    with Workbook(packed, {"in_memory": True}) as book:
        _write_list(book, shown.assign(decision=""), columns, opening[0])
        if figures:
            _write_curves(book, figures)
        guide = [("Result", text) for text in opening]
        guide += [("Assumption", summary.assumption(record, table)), ("Flags", summary.rule(record))]
        guide += [(column.title, column.meaning) for column in columns if column.meaning]
        _write_guide(book, guide + [("Note", note) for note in record.notes])
    path.write_bytes(packed.getvalue())


def _write_list(book: Any, table: pd.DataFrame, columns: list[Column], opening: str) -> None:
    sheet = book.add_worksheet("Items")
    wrapped = {"text_wrap": True, "valign": "top"}
    sheet.merge_range(0, 0, 0, min(9, len(columns) - 1), "", book.add_format(wrapped))
    write_cell(sheet, 0, 0, opening, book.add_format(wrapped | {"bold": True}))
    sheet.set_row(0, _LINE_POINTS * (1.4 + len(opening) // _TEXT_WIDTH))
    sheet.set_row(1, 3.2 * _LINE_POINTS)
    heading = book.add_format(wrapped | {"bold": True, "bottom": 1, "bg_color": "#eceef1"})
    for at, column in enumerate(columns):
        cells = table[column.source]
        longest = 0 if column.number_format or column.source == "finding" else cells.astype(str).str.len().max()
        sheet.set_column(at, at, min(max(column.width, longest + 2), 45))
        write_cell(sheet, 1, at, column.title, heading)
        plain = wrapped | {"num_format": column.number_format or "@"}
        looks = {grade: book.add_format(plain | {"bg_color": tint}) for grade, tint in _TINTS.items()}
        untinted = book.add_format(plain)
        values = cells.astype(object).where(cells.notna(), None)
        for row, (value, grade) in enumerate(zip(values, table["grade"], strict=True), 2):
            write_cell(sheet, row, at, value, looks.get(grade, untinted))
    sheet.autofilter(1, 0, len(table) + 1, len(columns) - 1)
    sheet.freeze_panes(2, 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(1)


def _write_curves(book: Any, figures: "Sequence[Callable[[], Figure]]") -> None:
    from dif_anchor.presentation.figures.style import DRAWING

    sheet = book.add_worksheet("Curves")
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    row = 0
    for draw in figures:
        figure, image = draw(), io.BytesIO()
        with DRAWING:
            figure.savefig(image, format="png", dpi=_DPI)
        sheet.insert_image(row, 0, "curves.png", {"image_data": image, "description": "The flagged items' curves"})
        row += int(figure.get_figheight() * _ROWS_PER_INCH) + 2


def _write_guide(book: Any, entries: list[tuple[str, str]]) -> None:
    sheet = book.add_worksheet("How to read")
    sheet.set_column(0, 0, 30, book.add_format({"bold": True, "text_wrap": True, "valign": "top"}))
    sheet.set_column(1, 1, _TEXT_WIDTH, book.add_format({"text_wrap": True, "valign": "top"}))
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    for row, entry in enumerate(entries):
        for column, text in enumerate(entry):
            write_cell(sheet, row, column, text)
