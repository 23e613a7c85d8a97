"""Everything that a result has, as the files of one folder."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from dif_anchor.files import Writer, text_writer
from dif_anchor.presentation.export import table_writers, with_notes
from dif_anchor.presentation.figures.style import FORMATS, write_figure


def bundle(
    tables: Mapping[str, pd.DataFrame],
    notes: Sequence[str],
    figures: Mapping[str, Callable[[], Figure]],
    texts: Mapping[str, Callable[[], str]],
) -> dict[str, Writer]:
    """By file name. Nothing is drawn or rendered until the folder has been found fit to write in."""
    writers: dict[str, Writer] = {name: text_writer(make) for name, make in texts.items()}
    for name, draw in figures.items():
        once = cache(partial(_laid_out, draw))
        writers |= {f"{name}.{kind}": partial(_write_figure, once) for kind in FORMATS}
    return writers | table_writers(with_notes(tables, notes))


def _laid_out(draw: Callable[[], Figure]) -> Figure:
    """The layout takes most of the time of saving, and one does for all formats."""
    figure = draw()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure


def _write_figure(draw: Callable[[], Figure], path: Path) -> None:
    write_figure(draw(), path)
