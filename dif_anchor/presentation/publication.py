"""All that a result can write, and the writing of it. Nothing is drawn or rendered until its target is found fit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, TextMaker, Writer, check_target, text_writer, write_folder, write_text
from dif_anchor.progress import working_on

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Drawers: TypeAlias = dict[str, Callable[[], "Figure"]]
"""Figures by name. None is drawn until it is called."""

CONTENTS = "README.txt"
_MAIN_FILES = {
    "report.html": "Begin here: the report, for any browser.",
    "summary.txt": "The summary, as the command prints it.",
    "result.json": "The saved result, for dif_anchor.load.",
    "pairs.json": "The saved result, for dif_anchor.load.",
    "review.xlsx": "The workbook for item writers.",
    "tables.xlsx": "Every table below as a sheet.",
    "tables/notes.csv": "What was dropped, merged, recoded or doubtful.",
    CONTENTS: "This list.",
}


@dataclass(frozen=True)
class Publication:
    page: Callable[[], str]
    texts: Mapping[str, TextMaker]
    """Further files of the folder, by name."""
    tables: "Callable[[], Mapping[str, pd.DataFrame]]"
    figures: Callable[[], Drawers]
    inputs: Sequence[Path]
    meanings: Mapping[str, str] = field(default_factory=dict)
    """What each table holds, by its name."""
    others: Mapping[str, Writer] = field(default_factory=dict)
    """Files of the folder that are not text."""

    @working_on("Writing the report")
    def write_report(self, path: PathLike) -> Path:
        check_report_target(path, self.inputs)
        write_text(path, self.page, self.inputs)
        return Path(path).expanduser()

    @working_on("Writing")
    def write_folder(self, folder: PathLike, kinds: Collection[str] | None = None) -> list[Path]:
        """The main files stand at the top, with a list of all. `kinds` limits the figures."""
        from dif_anchor.presentation.export import nested_table_writers
        from dif_anchor.presentation.figures.style import laid_out, write_figure

        contents = {f"tables/{name}.csv": meaning for name, meaning in self.meanings.items()} | _MAIN_FILES

        # A figure is drawn once for both its files, and then let go.
        drawn = lru_cache(maxsize=1)(laid_out)

        def write_drawn(name: str, draw: "Callable[[], Figure]", path: Path) -> None:
            figure = drawn(draw)
            contents[name] = figure.get_suptitle().replace("\n", " ").replace(r"\$", "$")
            write_figure(figure, path)

        def list_contents() -> str:
            names = sorted(writers, key=lambda name: "/" in name)
            return "".join(f"{name:<36} {contents.get(name.removesuffix('.gz'), '')}".rstrip() + "\n" for name in names)

        texts = {"report.html": self.page, **self.texts}
        writers: dict[str, Writer] = {name: text_writer(make) for name, make in texts.items()}
        writers |= dict(self.others) | nested_table_writers(self.tables())
        for kind, draw in self.figures().items():
            if kinds is None or kind in kinds:
                names = f"figures/{kind}.png", f"figures/{kind}.pdf"
                writers |= {name: partial(write_drawn, name, draw) for name in names}
        writers[CONTENTS] = text_writer(list_contents)
        return write_folder(folder, writers, self.inputs)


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
