"""What the formats share: choosing a table, finding its header, and reporting a damaged file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import fold
from dif_anchor.reading.table import Request, find_name
from dif_anchor.text import counted, listing

PREVIEW_ROWS = 60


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
    return fitting[0], (
        Note("sheet_chosen", f"Read the {noun} {fitting[0]!r} of {path.name}, the only one with the group column."),
    )


def find_header(rows: Sequence[Sequence[str]], group: str | None) -> int | None:
    """The first row that is about as full as the fullest, preferring one that names the group column."""
    filled = [sum(map(bool, cells)) for cells in rows]
    full = [at for at, count in enumerate(filled) if count > max(filled) / 2]
    naming = [at for at in full if group is not None and fold(group) in map(fold, rows[at])]
    widest = [at for at in full if filled[at] >= max(filled) - 1]
    return next(iter(naming or widest), None)


def no_table(path: Path) -> DifAnchorError:
    return DifAnchorError(f"{path} holds no table. It needs a row of column names, then a row per person.")


def skipped_notes(path: Path, above: Sequence[Sequence[str]], noun: str) -> list[str]:
    count = sum(map(any, above))
    return (
        [Note("rows_above_header", f"Skipped {counted(count, noun)} above the column names in {path.name}.")]
        if count
        else []
    )
