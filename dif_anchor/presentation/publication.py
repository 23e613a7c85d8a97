"""All that a result can write, and the writing of it. Nothing is drawn or rendered until its target is found fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, Writer, check_target, text_writer, write_folder, write_text
from dif_anchor.progress import working_on

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Drawers: TypeAlias = dict[str, Callable[[], "Figure"]]
"""Figures by name. None is drawn until it is called."""


@dataclass(frozen=True)
class Publication:
    page: Callable[[], str]
    texts: Mapping[str, Callable[[], str]]
    """Further files of the folder, by name."""
    tables: "Callable[[], Mapping[str, pd.DataFrame]]"
    figures: Callable[[], Drawers]
    inputs: Sequence[Path]
    others: Mapping[str, Writer] = field(default_factory=dict)
    """Files of the folder that are not text."""

    @working_on("Writing the report")
    def write_report(self, path: PathLike) -> Path:
        check_report_target(path, self.inputs)
        write_text(path, self.page, self.inputs)
        return Path(path).expanduser()

    @working_on("Writing")
    def write_folder(self, folder: PathLike) -> list[Path]:
        from dif_anchor.presentation.export import table_writers
        from dif_anchor.presentation.figures.style import FORMATS, laid_out, write_figure

        def write_drawn(draw: "Callable[[], Figure]", path: Path) -> None:
            write_figure(draw(), path)

        texts = {"report.html": self.page, **self.texts}
        writers: dict[str, Writer] = {name: text_writer(make) for name, make in texts.items()}
        for name, draw in self.figures().items():
            drawn_once = cache(partial(laid_out, draw))
            writers |= {f"{name}.{ending}": partial(write_drawn, drawn_once) for ending in FORMATS}
        return write_folder(folder, writers | table_writers(self.tables()) | dict(self.others), self.inputs)


def check_report_target(path: PathLike, inputs: Sequence[Path] = ()) -> None:
    check_target(path, inputs)
    check_report_ending(path)


def check_report_ending(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise DifAnchorError(f"The report is a web page, so {path} must end in .html. For a PDF, print that page.")


def check_workbook_ending(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".xlsx":
        raise DifAnchorError(f"The workbook is an Excel file, so {path} must end in .xlsx.")


@working_on("Drawing")
def plotted(draw: "Callable[[], Figure]", path: PathLike | None, inputs: Sequence[Path]) -> "Figure":
    """The figure, also saved if there is a path."""
    from dif_anchor.presentation.figures.style import save_figure

    figure = draw()
    if path is not None:
        save_figure(figure, path, inputs)
    return figure
