"""Refusing the name of an output now, and not after the wait."""

from collections.abc import Sequence
from pathlib import Path

from dif_anchor.files import check_folder, check_target


def check_targets(inputs: Sequence[Path] = (), *, plot: str | None = None, out: str | None = None) -> None:
    if plot is not None:
        from dif_anchor.presentation.figures.style import figure_format

        check_target(plot, inputs)
        figure_format(plot)
    if out is not None:
        check_folder(out)
