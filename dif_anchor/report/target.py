"""Where a report may be written. Imports nothing heavy, so that the command can refuse a name before any work."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, check_target, write_text


def check_ending(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise DifAnchorError(f"The report is a web page, so {path} must end in .html. For a PDF, print that page.")


def write_page(path: PathLike, make: Callable[[], str], inputs: Sequence[Path]) -> Path:
    check_target(path, inputs)
    check_ending(path)
    write_text(path, make, inputs)
    return Path(path).expanduser()
