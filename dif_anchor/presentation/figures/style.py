"""The look that all figures share, and saving them."""

import io
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.textpath import text_to_path

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, as_path, replacing
from dif_anchor.presentation.document import printable
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, PALE
from dif_anchor.text import listing

FORMATS = ("png", "pdf", "svg")
WIDTH = 7.2
"""Inches: the text of a journal's page. Figures grow downward, so that their letters keep their size."""
ROW = 0.17
"""Inches for one name in a list of names."""
LETTER = 0.065
"""Inches for one letter of such a name."""
_MOST_PIXELS = 30_000
_SANS = ("Arial", "Liberation Sans")
_FOR_OTHER_SCRIPTS = ("DejaVu Sans", "Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic")
_TITLE: dict[str, Any] = {"size": 10.5, "weight": "bold"}
_NOTE: dict[str, Any] = {"size": 7.5}
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # Spares matplotlib a slow search for the height.
    "axes.axisbelow": True,
    "grid.color": PALE,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}


class NotebookFigure(Figure):
    """A Figure that a notebook shows although pyplot does not hold on to it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with DRAWING:
            self.savefig(image, format="png")
        return image.getvalue()


# matplotlib's settings belong to the whole process, so threads take turns at drawing and saving.
DRAWING = threading.RLock()


@contextmanager
def styled() -> Iterator[None]:
    """Our style, wherever the user's matplotlib settings make no choice of their own. Also a decorator."""
    ours: dict[Any, Any] = _STYLE | {"font.family": _fonts()}
    with DRAWING:
        unset = {key: value for key, value in ours.items() if rcParams[key] == rcParamsDefault[key]}
        # TeX would run a name as code.
        unset["text.usetex"] = False
        with matplotlib.rc_context(unset):
            yield


@cache
def _fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in _SANS if name in installed][:1] + [n for n in _FOR_OTHER_SCRIPTS if n in installed]


def new_figure(height: float, title: str, note: str) -> Figure:
    """`height` inches for the panels, between a title and a note on how to read them."""
    title = printable(title)
    note = _wrapped(printable(note), _NOTE)
    if "\n" in _wrapped(title, _TITLE):
        title = "\n".join(_wrapped(part, _TITLE) for part in title.replace(": ", ":\n", 1).splitlines())
    layout = ConstrainedLayoutEngine(h_pad=0.075, w_pad=0.06)
    figure = NotebookFigure(figsize=(WIDTH, height + margin_for(title, note)), layout=layout)
    figure.suptitle(literal(title), x=0.008, ha="left", gid="title", **_TITLE)
    figure.supxlabel(literal(note), x=0.008, ha="left", color=MUTED, linespacing=1.35, gid="note", **_NOTE)
    return figure


def _wrapped(text: str, font: dict[str, Any]) -> str:
    points, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(**font), ismath=False)
    return textwrap.fill(text, int(0.93 * 72 * WIDTH * len(text) / points))


def margin_for(title: str, note: str) -> float:
    return 0.3 + 0.19 * len(title.splitlines()) + 0.14 * len(note.splitlines())


def keep_style(axes: Axes) -> Axes:
    """Ticks are made only when a figure is drawn, by which time `styled` has ended. Later ones copy the first."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_major_ticks(1)
    return axes


def literal(text: str) -> str:
    """A user's name, safe from being read as mathematics."""
    return text.replace("$", r"\$")


def figure_format(path: PathLike) -> str:
    kind = as_path(path).suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise DifAnchorError(f"Cannot tell the format of {path}. The known endings are {listing(FORMATS)}.")
    return kind


def laid_out(draw: Callable[[], Figure]) -> Figure:
    """The layout takes most of the time of saving, and one does for all formats."""
    figure = draw()
    if engine := figure.get_layout_engine():
        with DRAWING:
            engine.execute(figure)
    figure.set_layout_engine(None)
    return figure


def write_figure(figure: Figure, path: Path) -> None:
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with DRAWING, matplotlib.rc_context({"pdf.fonttype": 42, "text.usetex": False}):
        figure.savefig(path, format=figure_format(path), dpi=min(200, _MOST_PIXELS / figure.get_figheight()))


def save_figure(figure: Figure, path: PathLike, inputs: Iterable[Path] = ()) -> None:
    figure_format(path)
    with replacing(path, inputs) as draft:
        write_figure(figure, draft)
