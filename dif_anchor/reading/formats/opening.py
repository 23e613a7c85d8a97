"""What the formats share: choosing a table, finding its header, and reporting a damaged file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path

from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import fold, value_of
from dif_anchor.reading.names import find_name, named
from dif_anchor.reading.table import Request, column_name
from dif_anchor.text import counted, listing, suggestion

PREVIEW_ROWS = 60
_MOST_HEADER_ROWS = 8
WITHOUT_HEADER = (
    "If the file has no names, give header=False (--header none) and call the columns by their numbers, as in "
    "--group 9 --items 1-8. Columns that nothing separates need positions= (--positions sex=7,answers=9-16)."
)
# A name, and what stands below it, in the current and the older exports of Qualtrics.
_QUALTRICS = {
    ("startdate", "start date"),
    ("responseid", "response id"),
    ("v1", "responseid"),
}


def damaged(path: Path, kind: str, cause: str) -> DifAnchorError:
    return DifAnchorError(
        f"Cannot read {path} as {kind} ({cause}). It may be damaged, incomplete, protected by a password, or in "
        "another format than its name says. Download or save it again."
    )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (DifAnchorError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    # Parsers fail with any type of error, and a panic in one that is written in Rust is no `Exception`.
    except BaseException as error:
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            raise DifAnchorError(
                f"{path} holds text in another encoding than it states. Name that with encoding= (--encoding), such as "
                "cp1252 or latin1."
            ) from error
        raise damaged(path, kind, " ".join(str(error).split())[:200] or type(error).__name__) from error


def choose_sheet(
    path: Path, headers: Mapping[str, Sequence[str]], request: Request, noun: str
) -> tuple[str, tuple[str, ...]]:
    """The one named, the only one, or the only one with the group column; and a note on the choice."""
    names = list(headers)
    if request.sheet is not None:
        return names[find_name(request.sheet, [name.strip() for name in names], f"{noun} in {path.name} named")], ()
    if len(names) == 1:
        return names[0], ()
    fitting = [name for name in names if request.group and fold(request.group) in map(fold, headers[name])]
    if len(fitting) != 1:
        raise DifAnchorError(
            f"{path} holds the {noun}s {listing(map(repr, names), 12)}. Choose one with sheet= (--sheet)."
        )
    sentence = f"Read the {noun} {fitting[0]!r} of {path.name}, the only one with the group column."
    return fitting[0], (Note("sheet_chosen", sentence),)


@dataclass(frozen=True)
class Header:
    """The columns' names, and the first row of data among the rows in which they were found."""

    names: list[str]
    end: int
    notes: tuple[str, ...] = ()


def read_header(path: Path, rows: Sequence[Sequence[str]], request: Request, noun: str) -> Header:
    """From a table's first rows. Columns without names are called by their numbers."""
    if not any(map(any, rows)):
        raise no_table(path)
    if request.header == ():
        return Header([str(at + 1) for at in range(max(map(len, rows)))], 0)
    held = request.header or _header_rows(path, rows, request.group)
    if held[-1] >= len(rows):
        raise DifAnchorError(f"header= (--header) names {noun} {held[-1] + 1}, which is not among {path}'s first.")
    notes = []
    if skipped := sum(map(any, rows[: held[0]])):
        notes.append(
            Note("rows_above_header", f"Skipped {counted(skipped, noun)} above the column names in {path.name}.")
        )
    if len(held) > 1:
        notes.append(Note("header_rows", f"Read {len(held)} rows of {path.name} as its header."))
    return Header([column_name(name) for name in _names([rows[at] for at in held])], held[-1] + 1, tuple(notes))


def _header_rows(path: Path, rows: Sequence[Sequence[str]], group: str | None) -> tuple[int, ...]:
    """The row of names, and those that a survey tool writes below it."""
    if survey := _survey_rows(rows):
        return survey
    first = find_header(rows, group) or 0
    filled = [cell for cell in rows[first] if cell]
    if 2 * sum(not isinstance(value_of(cell), str) for cell in filled) >= len(filled):
        if group is not None and not named(group.split(",")[0].strip(), filled) and not named(group, filled):
            raise DifAnchorError(
                f"There is no column {group!r} in {path}. {suggestion(group, filled)} {WITHOUT_HEADER}"
            )
        numbers = [cell for cell in filled if not isinstance(value_of(cell), str)]
        # Items may be called by their numbers, but no two by the same.
        if len(set(numbers)) < len(numbers):
            raise DifAnchorError(f"{path} begins with answers ({listing(filled, 5)}), not with names. {WITHOUT_HEADER}")
    return (first,)


def _survey_rows(rows: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """The header rows of an export from Qualtrics or SurveyMonkey; none if it is no such export."""
    filled = [at for at, cells in enumerate(rows) if any(cells)][:_MOST_HEADER_ROWS]
    folded = [list(map(fold, rows[at])) for at in filled]
    # Qualtrics: the names, the questions' texts, and the identifiers for importing.
    for last, cells in enumerate(folded):
        if any(cell.startswith('{"importid"') for cell in cells):
            return tuple(filled[max(last - 2, 0) : last + 1])
    for first, (above, below) in enumerate(pairwise(folded)):
        # SurveyMonkey's second row holds the answer options, and nothing under the respondent's number.
        options = sum(cell in ("response", "open-ended response") for cell in below) > 1
        numbers = [name.replace(" ", "") for name in above[:2]] == ["respondentid", "collectorid"] and not below[0]
        if options or numbers or _QUALTRICS.intersection(zip(above, below, strict=False)):
            return filled[first], filled[first + 1]
    return ()


def _names(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """The first row's. Where a question spans several columns, the second row tells them apart."""
    if len(rows) == 1:
        return rows[0]
    pairs = list(zip_longest(*rows[:2], fillvalue=""))
    questions: list[str] = []
    for upper, lower in pairs:
        continues = lower and not upper and questions
        questions.append(questions[-1] if continues else upper)
    spans = Counter(questions)
    return [
        question if question and spans[question] == 1 else " - ".join(filter(None, (question, lower)))
        for question, (_, lower) in zip(questions, pairs, strict=True)
    ]


def find_header(rows: Sequence[Sequence[str]], group: str | None) -> int | None:
    """The first row that is about as full as the fullest, preferring one that names the group column."""
    filled = [sum(map(bool, cells)) for cells in rows]
    full = [at for at, count in enumerate(filled) if count > max(filled) / 2]
    naming = [at for at in full if group is not None and fold(group) in map(fold, rows[at])]
    widest = [at for at in full if filled[at] >= max(filled) - 1]
    return next(iter(naming or widest), None)


def no_table(path: Path) -> DifAnchorError:
    return DifAnchorError(f"{path} holds no table. It needs a row of column names, then a row per person.")
