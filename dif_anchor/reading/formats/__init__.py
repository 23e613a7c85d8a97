"""One reader per family of files. Each imports its library only when it is called."""

from collections.abc import Callable
from pathlib import Path

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.formats.delimited import read_delimited, read_fixed
from dif_anchor.reading.formats.parquet import read_parquet
from dif_anchor.reading.formats.r_data import R_ENDINGS, read_r
from dif_anchor.reading.formats.statistical import read_statistical
from dif_anchor.reading.formats.workbook import read_workbook
from dif_anchor.reading.table import Request, Table

_READERS: dict[str, Callable[[Path, Request], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), read_statistical),
    **dict.fromkeys(R_ENDINGS, read_r),
}
_ARCHIVES = {".zip", ".gz", ".bz2", ".xz", ".7z"}


def has_sheets(path: Path) -> bool:
    return _READERS.get(path.suffix.lower()) in (read_workbook, read_r)


def is_text(path: Path) -> bool:
    return path.suffix.lower() not in _READERS


def has_header_rows(path: Path) -> bool:
    return _READERS.get(path.suffix.lower()) in (None, read_workbook)


def read_file(path: Path, request: Request) -> Table:
    """The name's ending decides the format; any other file is delimited text."""
    suffix = path.suffix.lower()
    if suffix in _ARCHIVES:
        raise DifAnchorError(f"{path} is an archive. Unpack it, and name the file inside.")
    reader = _READERS.get(suffix, read_fixed if request.positions else read_delimited)
    try:
        if path.is_dir() or suffix in _READERS:
            # The libraries would call a file that they cannot open damaged.
            path.open("rb").close()
        return reader(path, request)
    except OSError as error:
        raise DifAnchorError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
