"""A figure as markup to stand inside a page: its text stays text, and its marks say which cluster they show."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dif_anchor.presentation.figures.style import DRAWING, margin_for

# matplotlib escapes < and > in text, so these find its own markup and never a user's name.
_TAG = re.compile(r"<[^>]+>")
_NEEDLESS = re.compile(r"<!--.*?-->|<metadata>.*?</metadata>|<style.*?</style>", re.DOTALL)
_IN_TAGS: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(r'^<g id="cluster-(\d+)-\d+"'), r'<g data-cluster="\1"'),
    (re.compile(r'^<g id="group-(\d+)"'), r'<g data-group="\1"'),
    (re.compile(r'^<g id="[^"]*"'), "<g"),
    (re.compile(r"xlink:href"), "href"),
    (re.compile(r'font-family:[^;"]*;? ?'), ""),
    (re.compile(r"\s+"), " "),
    # A hundredth of a point is finer than any screen or printer.
    (re.compile(r'(?<= d=")[^"]*'), lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0])),
]


class Drawing(NamedTuple):
    title: str
    note: str
    view_box: str
    markup: str


def inline(draw: Callable[[], Figure], salt: str) -> Drawing:
    """The title and the note are taken out, for the page to set. `salt` keeps ids apart from other figures'."""
    text = io.StringIO()
    settings: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": salt}
    with DRAWING, matplotlib.style.context("default"), matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the letters, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = draw()
        title, note = figure.get_suptitle(), figure.get_supxlabel()
        top, bottom = _make_room(figure, title, note)
        figure.savefig(text, format="svg")
    body = text.getvalue().partition("<svg")[2].partition(">")[2].rpartition("</svg>")[0]
    markup = re.sub(r">\s+<", "><", _TAG.sub(_tidy, _NEEDLESS.sub("", body)))
    width, height = 72 * figure.get_size_inches()
    return Drawing(_plain(title), _plain(note), f"0 {top:.0f} {width:.0f} {height - top - bottom:.0f}", markup)


def _make_room(figure: Figure, title: str, note: str) -> tuple[float, float]:
    """Hide both, lay the figure out, and return the points that are left empty above and below."""
    for text in figure.texts:
        text.set(visible=False, in_layout=False)
    engine = figure.get_layout_engine()
    if not isinstance(engine, ConstrainedLayoutEngine):
        return 72 * (margin_for(title, "") - 0.27), 72 * (margin_for("", note) - 0.27)
    figure.set_figheight(figure.get_figheight() - margin_for(title, note) + 0.15)
    # Laid out here, with no engine left, the figure is drawn once and not twice.
    engine.execute(figure)
    figure.set_layout_engine(None)
    return 0, 0


def _tidy(found: re.Match[str]) -> str:
    tag = found[0]
    for pattern, replacement in _IN_TAGS:
        tag = pattern.sub(replacement, tag)
    return tag


def _plain(text: str) -> str:
    return text.replace("\n", " ").replace(r"\$", "$")
